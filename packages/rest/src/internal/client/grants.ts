/** Which files the credentials in a reply are tried on. */
import type { Grant } from "@effect-iceberg/core/FileIO"
import type { Credentials } from "@effect-iceberg/core/SessionContext"
import * as TableProperties from "@effect-iceberg/format/TableProperties"
import * as Location from "@effect-iceberg/storage/Location"
import { hasCredential, storeOfScheme } from "@effect-iceberg/storage/private/StorageProperties"
import * as Either from "effect/Either"
import * as Record from "effect/Record"
import * as Redacted from "effect/Redacted"
import * as Protocol from "../../private/Protocol.js"
import { type Properties, reveal } from "./settings.js"

export type Vended = Protocol.Reply<"loadCredentials">["storage-credentials"]

export type Loaded = Protocol.Reply<"loadTable">

const clouds = [
  { store: "s3", prefix: "s3://" },
  { store: "gcs", prefix: "gs://" },
  { store: "adls", prefix: "abfss://" }
] as const

/** Every file that is not on this machine. */
export const everyCloud: ReadonlyArray<string> = clouds.map(({ prefix }) => prefix)

export const hasStorageKeys = (config: Properties): boolean => clouds.some(({ store }) => hasCredential(store, config))

export const isStorageKey = (name: string): boolean =>
  /^(?:s3\.(?:access-key-id|secret-access-key|session-token)|gcs\.oauth2\.token|adls\.(?:sas-token|token|account-key|auth\.))/.test(
    name
  )

const parsed = (location: string): Location.Location | undefined => Either.getOrUndefined(Location.parse(location))

/** A prefix may also be a bare scheme, such as `s3`. */
const storeOf = (prefix: string): Location.Location["store"] | undefined =>
  storeOfScheme(prefix.replace(/:(?:\/\/)?$/, "")) ?? parsed(prefix)?.store

export const isLocal = ({ metadata }: Loaded): boolean => storeOf(metadata.location) === "file"

/** Where the files that this caller reads are. */
export const filesFolder = ({ config, metadata }: Loaded): string =>
  config[Protocol.tableConfig.filesLocation] ?? metadata.location

const covers = (prefix: string, location: string): boolean =>
  parsed(prefix)?.store === storeOf(prefix)
    ? Location.contains(prefix, location)
    : storeOf(prefix) === storeOf(location)

/**
 * The folders outside a cloud table's location that its properties send new files to. Our server allows none, so there
 * such a property can only be a writer's attempt to lead a reader elsewhere.
 */
export const writeFolders = (loaded: Loaded): ReadonlyArray<string> => {
  const { location, properties } = loaded.metadata
  if (isLocal(loaded) || Protocol.tableConfig.entryId in loaded.config) return []
  return TableProperties.writePaths
    .flatMap((key) => properties[key] ?? [])
    .filter((folder) => parsed(folder)?.store === storeOf(location) && !Location.contains(location, folder))
}

/** A local grant needs no credential, so nothing but its prefix limits it. */
const placed = (loaded: Loaded, { config, prefix }: Vended[number]): Vended => {
  const { location } = loaded.metadata
  const table = parsed(location)
  if (table === undefined) return []
  // Cloudflare R2 means its bucket by `/`.
  if (table.store !== "file" && (prefix === "/" || prefix === "")) {
    return [{ prefix: Location.format({ ...table, key: "" }), config }]
  }
  if (storeOf(prefix) !== "file") return [{ prefix, config }]
  if (table.store !== "file") return []
  if ("file.access" in config || Location.contains(location, prefix)) return [{ prefix, config }]
  return covers(prefix, location) ? [{ prefix: location, config }] : []
}

/** The store itself holds such a credential to what the catalog meant it for. */
const isTemporary = (config: Properties): boolean =>
  Object.keys(config).some((name) => /^(?:s3\.session-token|gcs\.oauth2\.token|adls\.sas-token(?:\..+)?)$/.test(name))

/**
 * The credentials that can be used, and where those leave the table's location out, the ones in `config`. Polaris and
 * Gravitino label a credential with the location alone, although it covers the write folders too.
 */
export const usable = (loaded: Loaded, vended: Vended, config: Properties = loaded.config): Vended => {
  const location = filesFolder(loaded)
  const isComplete = (one: Vended[number]): boolean => hasCredential(storeOf(one.prefix) ?? "s3", one.config)
  const labelled = vended.flatMap((one) => placed(loaded, one)).filter(isComplete)
  const covering = (folder: string): Vended[number] | undefined =>
    labelled.filter(({ prefix }) => covers(prefix, folder)).sort((a, b) => b.prefix.length - a.prefix.length)[0]

  const inConfig = isLocal(loaded) || covering(location) ? [] : [{ prefix: location, config }].filter(isComplete)
  const main = covering(location) ?? inConfig[0]
  const widened =
    main === undefined || !isTemporary(main.config)
      ? []
      : writeFolders(loaded).flatMap((prefix) => (covering(prefix) ? [] : [{ prefix, config: main.config }]))
  return [...labelled, ...inConfig, ...widened]
}

export const grantsOf = (vended: Vended): ReadonlyArray<Grant> =>
  vended.map(({ config, prefix }) => ({ prefix, config: Redacted.make(config) }))

/** A session may bring storage keys of its own, under their property names. They cover their whole cloud. */
export const broughtBy = (credentials: Credentials): Vended =>
  clouds.flatMap(({ prefix, store }) => {
    const keys = Record.filter(credentials, (_, name) => name.startsWith(`${store}.`))
    return Record.isEmptyRecord(keys) ? [] : [{ prefix, config: Record.map(keys, reveal) }]
  })
