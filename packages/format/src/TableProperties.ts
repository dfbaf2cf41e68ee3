/** The table properties that this library obeys: each key once, with its default and the one way that it is read. */
import * as Either from "effect/Either"
import { Invalid } from "./FormatError.js"

/** A table's properties, as they are stored. */
export type Properties = Readonly<Record<string, string>>

/** What a manifest keeps of a column: nothing, counts, or counts and bounds of at most this length. */
export type MetricsMode = "none" | "counts" | number

interface Property<A> {
  readonly fallback: A
  readonly expected: string
  /** Gives `undefined` for a bad value. */
  readonly parse: (text: string) => A | undefined
}

const normal = (text: string): string => text.trim().toLowerCase()

const wholeNumber = <D extends number | undefined>(fallback: D, least = 0): Property<number | D> => ({
  fallback,
  expected: `a whole number from ${least} up`,
  parse: (text) =>
    /^[+-]?\d+$/.test(text.trim()) && Number(text) >= least
      ? Math.min(Number(text), Number.MAX_SAFE_INTEGER)
      : undefined
})

/** The first choice is the default. */
const oneOf = <const A extends string>(...choices: readonly [A, ...Array<A>]): Property<A> => ({
  fallback: choices[0],
  expected: `one of ${choices.join(", ")}`,
  parse: (text) => choices.find((choice) => choice === normal(text))
})

const flag = (fallback: boolean): Property<boolean> => ({
  fallback,
  expected: "true or false",
  parse: (text) => (normal(text) === "true" ? true : normal(text) === "false" ? false : undefined)
})

const text: Property<string | undefined> = { fallback: undefined, expected: "text", parse: (value) => value }

const metrics: Property<MetricsMode | undefined> = {
  fallback: undefined,
  expected: "none, counts, truncate(n) or full",
  parse: (value) => {
    const mode = normal(value)
    if (mode === "none" || mode === "counts") return mode
    const length = mode === "full" ? Infinity : Number(/^truncate\((\d+)\)$/.exec(mode)?.[1])
    return length > 0 ? length : undefined
  }
}

const mebibyte = 2 ** 20
const minute = 60_000
const day = 24 * 60 * minute
const isolationLevel = oneOf("serializable", "snapshot")
const rowChangeMode = oneOf("copy-on-write", "merge-on-read")

// A choice lists all that Iceberg allows, since other engines set properties through our catalog too.
const definitions = {
  "format-version": wholeNumber(2),
  "gc.enabled": flag(true),
  "encryption.key-id": text,

  "commit.retry.num-retries": wholeNumber(undefined),
  "commit.retry.min-wait-ms": wholeNumber(undefined),
  "commit.retry.max-wait-ms": wholeNumber(undefined),
  "commit.retry.total-timeout-ms": wholeNumber(30 * minute),
  "commit.status-check.num-retries": wholeNumber(3),
  "commit.status-check.min-wait-ms": wholeNumber(100),
  "commit.status-check.max-wait-ms": wholeNumber(minute),
  "commit.status-check.total-timeout-ms": wholeNumber(30 * minute),
  "commit.manifest.target-size-bytes": wholeNumber(8 * mebibyte),
  "commit.manifest.min-count-to-merge": wholeNumber(100),
  "commit.manifest-merge.enabled": flag(true),

  "history.expire.max-snapshot-age-ms": wholeNumber(5 * day),
  "history.expire.min-snapshots-to-keep": wholeNumber(1),
  "history.expire.max-ref-age-ms": wholeNumber(Infinity),

  "write.data.path": text,
  "write.metadata.path": text,
  "write.object-storage.path": text,
  "write.folder-storage.path": text,
  "write.metadata.compression-codec": oneOf("none", "gzip"),
  "write.metadata.delete-after-commit.enabled": flag(false),
  "write.metadata.previous-versions-max": wholeNumber(100),
  "write.metadata.metrics.default": metrics,
  "write.metadata.metrics.max-inferred-column-defaults": wholeNumber(100),
  "write.summary.partition-limit": wholeNumber(0),

  "write.delete.isolation-level": isolationLevel,
  "write.update.isolation-level": isolationLevel,
  "write.merge.isolation-level": isolationLevel,
  "write.overwrite.isolation-level": isolationLevel,
  "write.delete.mode": rowChangeMode,
  "write.update.mode": rowChangeMode,
  "write.merge.mode": rowChangeMode,

  "write.format.default": oneOf("parquet", "avro", "orc"),
  "write.target-file-size-bytes": wholeNumber(512 * mebibyte, 1),
  "write.parquet.compression-codec": oneOf("zstd", "snappy", "gzip", "brotli", "lz4", "lz4_raw", "lzo", "uncompressed"),
  "write.parquet.compression-level": wholeNumber(undefined, -7),
  "write.parquet.row-group-size-bytes": wholeNumber(128 * mebibyte, 1),
  "write.parquet.row-group-limit": wholeNumber(122_880, 1)
}

/** The key of each of these is the prefix and then a column's name. */
const columnDefinitions = {
  "write.metadata.metrics.column.": metrics,
  "write.parquet.bloom-filter-enabled.column.": flag(false)
}

type ValuesOf<Definitions> = { readonly [K in keyof Definitions]: Definitions[K] extends Property<infer A> ? A : never }

/** The type of each property's value. One that may be `undefined` has no fixed default. */
export type Values = ValuesOf<typeof definitions>

/** The type of each property that is set for one column, by the prefix of its key. */
export type ColumnValues = ValuesOf<typeof columnDefinitions>

/** The name of a property. */
export type Key = keyof Values

const byKey: { readonly [K in Key]: Property<Values[K]> } = definitions
const byPrefix: { readonly [K in keyof ColumnValues]: Property<ColumnValues[K]> } = columnDefinitions

const read = <A>(properties: Properties, key: string, property: Property<A>): Either.Either<A, Invalid> => {
  const stored = properties[key]
  if (stored === undefined) return Either.right(property.fallback)
  const value = property.parse(stored)
  return value === undefined
    ? Either.left(new Invalid({ reason: `The table property ${key} must be ${property.expected}, and is "${stored}"` }))
    : Either.right(value)
}

/** A property's value, or its default where it is not set. A bad value is an error. */
export const get = <K extends Key>(properties: Properties, key: K): Either.Either<Values[K], Invalid> =>
  read(properties, key, byKey[key])

/** As {@link get}, for the property of one column. */
export const getForColumn = <K extends keyof ColumnValues>(
  properties: Properties,
  prefix: K,
  column: string
): Either.Either<ColumnValues[K], Invalid> => read(properties, prefix + column, byPrefix[prefix])

/** For what every commit reads. A bad value takes the default, or it would also fail the commit that mends it. */
export const getOrDefault = <K extends Key>(properties: Properties, key: K): Values[K] =>
  Either.getOrElse(get(properties, key), () => byKey[key].fallback)

/** Whether a property lets files be deleted. A bad value never does. */
export const allows = (
  properties: Properties,
  key: "gc.enabled" | "write.metadata.delete-after-commit.enabled"
): boolean => Either.getOrElse(get(properties, key), () => false)

const definitionOf = (key: string): Property<unknown> | undefined => {
  const known: Readonly<Record<string, Property<unknown>>> = definitions
  if (Object.hasOwn(known, key)) return known[key]
  return Object.entries(columnDefinitions).find(([prefix]) => key.startsWith(prefix))?.[1]
}

/** Refuses a bad value among properties that are being set. Keys that this library does not know pass. */
export const check = (properties: Properties): Either.Either<void, Invalid> =>
  Either.gen(function* () {
    for (const key of Object.keys(properties)) {
      const property = definitionOf(key)
      if (property !== undefined) yield* read(properties, key, property)
    }
  })

/** What a new table is given, unless its definition says otherwise. They are stored, so other engines obey them too. */
export const initial: Properties = {
  "write.parquet.compression-codec": "zstd",
  "write.metadata.delete-after-commit.enabled": "true"
}

/** The properties that send a table's files elsewhere. The last two are older names of the first, which Java obeys. */
export const writePaths: ReadonlyArray<Key> = [
  "write.data.path",
  "write.metadata.path",
  "write.object-storage.path",
  "write.folder-storage.path"
]

/** The parts of a table's or a view's metadata that say where its files go. */
export interface Placed {
  readonly location: string
  readonly properties: Properties
}

const trimmed = (folder: string): string => (folder.endsWith("/") ? trimmed(folder.slice(0, -1)) : folder)

/** The folder of new data and delete files, with no slash at its end. */
export const dataFolder = ({ location, properties }: Placed): string =>
  trimmed(getOrDefault(properties, "write.data.path") || `${trimmed(location)}/data`)

/** The folder of new manifests and metadata files, with no slash at its end. */
export const metadataFolder = ({ location, properties }: Placed): string =>
  trimmed(getOrDefault(properties, "write.metadata.path") || `${trimmed(location)}/metadata`)
