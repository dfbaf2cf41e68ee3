/** Metadata files in a table's folder that the table does not name. They may show that another catalog writes there. */
import type { FormatError } from "@effect-iceberg/format/FormatError"
import * as Identifier from "@effect-iceberg/format/Identifier"
import * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import * as ViewMetadata from "@effect-iceberg/format/ViewMetadata"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { type CatalogError, Forbidden } from "../../CatalogError.js"
import type { FileInfo } from "../../FileIO.js"
import { type Table, whyNotOwned } from "../../Table.js"
import { nameOf } from "./reachable.js"

type Metadata = TableMetadata.TableMetadata

export const isMetadataFile = (location: string): boolean => /\.metadata\.json(?:\.gz)?$/.test(location)

const logOf = (metadata: Metadata): ReadonlyArray<string> =>
  metadata.metadataLog.map((entry) => nameOf(entry.metadataFile))

interface Circumstances {
  /** The file is too new to count as an orphan. */
  readonly young: boolean
  /** The table's catalog owns the folder, so a file that follows one of ours is most likely a commit that failed. */
  readonly owned: boolean
}

/** Why this metadata is not a leftover of the table's own. */
const objection = <R>(table: Table<R>, other: Metadata, { young, owned }: Circumstances): string | undefined => {
  const { metadata } = table
  if (other.tableUuid !== metadata.tableUuid) return "is another table's"

  const current = nameOf(table.metadataLocation ?? "")
  const history = new Set([...logOf(metadata), current])
  const parent = other.metadataLog.at(-1)
  const followsOurs = parent !== undefined && history.has(nameOf(parent.metadataFile))
  // A commit writes its file before it lands, and adds only files as young as that.
  if (young && followsOurs) return undefined

  const isNewer =
    logOf(other).includes(current) ||
    other.lastUpdatedMs > metadata.lastUpdatedMs ||
    other.lastSequenceNumber > metadata.lastSequenceNumber
  if (isNewer) return "is newer than the table's own"

  // A commit that failed has no successor. One that follows a file which we never had landed in another catalog.
  const branchesOff = !(owned && followsOurs) && logOf(other).some((name) => history.has(name))
  return branchesOff ? "continues the table in another catalog" : undefined
}

/** A file that is no metadata at all was cut short, and is an orphan. */
const objectionToUnreadable = (bytes: Uint8Array, error: FormatError): string | undefined => {
  if (Either.isRight(ViewMetadata.decode(bytes))) return "is a view's"
  return error._tag === "Unsupported" ? "is of a format that this library cannot read" : undefined
}

/** Refuses if one of these files is not the table's own. Each that is vouches for its log, so few are read. */
export const checkStrayMetadata = <R>(
  table: Table<R>,
  files: ReadonlyArray<FileInfo>,
  olderThanMs: number
): Effect.Effect<void, CatalogError, R> =>
  Effect.gen(function* () {
    if (files.length === 0) return
    const owned = (yield* whyNotOwned(table)) === undefined
    const explained = new Set<string>()
    for (const { location, modifiedMs } of files.toSorted((a, b) => b.modifiedMs - a.modifiedMs)) {
      if (explained.has(nameOf(location))) continue
      const bytes = yield* Effect.catchTag(table.files.read(location), "FileNotFound", () => Effect.succeed(undefined))
      if (bytes === undefined) continue

      const other = TableMetadata.decode(bytes)
      if (Either.isRight(other)) for (const name of logOf(other.right)) explained.add(name)
      const why = Either.isRight(other)
        ? objection(table, other.right, { young: modifiedMs > olderThanMs, owned })
        : objectionToUnreadable(bytes, other.left)
      if (why !== undefined) {
        return yield* new Forbidden({
          reason:
            `cannot remove orphan files of ${Identifier.format(table.identifier)}: the metadata file ${location} ` +
            `${why}, so files in its folder may be in use. If nothing uses that file, delete it`
        })
      }
    }
  })
