/** Files that hold only what a restricted caller may see, for callers that cannot be trusted to hide the rest. */
import { type CatalogError, CatalogUnavailable, Forbidden } from "@effect-iceberg/core/CatalogError"
import { LimitExceeded, type QueryError } from "@effect-iceberg/core/QueryError"
import type * as Scan from "@effect-iceberg/core/Scan"
import type { Session } from "@effect-iceberg/core/Session"
import * as SingleFlight from "@effect-iceberg/core/private/SingleFlight"
import { refresh, type Table } from "@effect-iceberg/core/Table"
import { TableCopier } from "@effect-iceberg/core/TableCopier"
import type { DataFile } from "@effect-iceberg/format/DataFile"
import { Invalid } from "@effect-iceberg/format/FormatError"
import * as Identifier from "@effect-iceberg/format/Identifier"
import * as ReadRestrictions from "@effect-iceberg/format/ReadRestrictions"
import * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import * as Folders from "@effect-iceberg/sql-catalog/private/Copies"
import { Warehouse } from "@effect-iceberg/sql-catalog/Warehouse"
import * as Location from "@effect-iceberg/storage/Location"
import type { SqlClient } from "@effect/sql/SqlClient"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { createHash, randomUUID } from "node:crypto"
import * as Descriptions from "./descriptions.js"
import * as Store from "./store.js"

/** The bounds on filtered copies. */
export interface Limits {
  /** What one copy may read: the table's data files that the row filter cannot rule out. The default is 8 GiB. */
  readonly maxScanBytes?: number | undefined
  /** What all copies may hold together. Those that were used least lately go first. The default is 64 GiB. */
  readonly maxTotalBytes?: number | undefined
  /** When a copy is deleted. Plans reuse it for the first three quarters of that time. The default is 8 hours. */
  readonly maxAge?: Duration.DurationInput | undefined
}

export type Restricted = Table & { readonly restrictions: ReadRestrictions.ReadRestrictions }

export type Selection = Pick<Scan.Options, "at" | "appendedAfter">

export interface Copies {
  /** The folder that callers with these restrictions on this table share. Without an engine they are refused. */
  readonly folderOf: (table: Restricted) => Effect.Effect<string, CatalogError>
  readonly filesOf: (
    table: Restricted,
    selection: Selection
  ) => Effect.Effect<ReadonlyArray<DataFile>, CatalogError, Session>
}

const gibibyte = 2 ** 30

const digest = (text: string): string => createHash("sha256").update(text).digest("hex")

/** An engine's error may quote a hidden row, or name a file by its partition. */
const concealed = (name: string, error: QueryError): Effect.Effect<never, CatalogError> =>
  error instanceof LimitExceeded && error.limit === "fetch"
    ? new Invalid({ reason: `The server cannot filter this much of ${name}: ${error.reason}` })
    : Effect.zipRight(
        Effect.logError(`Could not make a filtered copy of ${name}: ${error.message}`),
        new CatalogUnavailable({ reason: `it could not filter ${name}, and its log has the cause` })
      )

export const make = (limits: Limits = {}): Effect.Effect<Copies, CatalogError, SqlClient | Warehouse> =>
  Effect.gen(function* () {
    const { maxScanBytes = 8 * gibibyte, maxTotalBytes = 64 * gibibyte } = limits
    const maxAgeMs = Math.floor(Duration.toMillis(limits.maxAge ?? "8 hours"))
    if (![maxScanBytes, maxTotalBytes, maxAgeMs].every((limit) => Number.isSafeInteger(limit) && limit > 0)) {
      return yield* new Invalid({ reason: "Each limit on filtered copies must be a whole number above 0" })
    }
    const [store, warehouse] = [yield* Store.make, yield* Warehouse]
    const flights = SingleFlight.make<ReadonlyArray<DataFile>, CatalogError>()
    const given = yield* Effect.serviceOption(TableCopier)
    const copier = Effect.suspend(() =>
      Option.isSome(given)
        ? Effect.succeed(given.value)
        : new Forbidden({
            reason:
              "this server has no engine to filter rows with, so only a client marked as an engine may read for a restricted caller"
          })
    )

    const folderOf: Copies["folderOf"] = ({ catalogName, entryId, metadata, restrictions }) =>
      Effect.gen(function* () {
        yield* copier
        if (entryId === undefined)
          return yield* new Forbidden({ reason: "the table's catalog keeps no filtered copies" })
        const { location } = yield* warehouse.loadCatalog(catalogName)
        const shown = yield* ReadRestrictions.key(restrictions, metadata)
        return Location.join(Folders.ofEntry(location, entryId), digest(shown))
      })

    /** Someone may have emptied the folder, or restored the database without it. */
    const isThere = (folder: string, [first]: ReadonlyArray<DataFile>): Effect.Effect<boolean, CatalogError> =>
      first === undefined
        ? Effect.succeed(true)
        : Effect.as(warehouse.filesIn(folder).readTail(first.location, 1, first.sizeInBytes), true).pipe(
            Effect.catchTag("FileNotFound", () => Effect.succeed(false))
          )

    const filesOf: Copies["filesOf"] = (table, selection) =>
      Effect.gen(function* () {
        const shared = yield* folderOf(table)
        const { schema, snapshot } = yield* TableMetadata.select(table.metadata, selection.at)
        if (snapshot === undefined) return []
        const { manifestList, snapshotId } = snapshot
        const name = Identifier.format(table.identifier)
        // The salt of such a mask is for one query alone.
        const salt = [...table.restrictions.masks.values()].includes("sha-256-query-local") ? randomUUID() : ""
        const key = digest([shared, snapshotId, manifestList, schema.schemaId, selection.appendedAfter, salt].join(" "))

        const write = Effect.fnUntraced(function* (folder: string) {
          const options = { ...selection, folder, files: warehouse.filesIn(folder), maxScanBytes }
          const files = yield* Effect.catchAll((yield* copier).copy(table, options), (error) => concealed(name, error))
          const bytes = files.reduce((sum, file) => sum + file.sizeInBytes, 0)
          if (bytes > maxTotalBytes) {
            return yield* new Invalid({ reason: `The filtered rows of ${name} take more than ${maxTotalBytes} bytes` })
          }
          // A drop or an expiry that came meanwhile has not seen all of these files.
          const now = yield* refresh(table)
          const isWanted = now.entryId === table.entryId && !!TableMetadata.snapshotById(now.metadata, snapshotId)
          const copy = { folder, files: Descriptions.encode(files) }
          if (isWanted && (yield* store.finish(copy, bytes, maxTotalBytes))) return files
          return yield* new CatalogUnavailable({
            reason: `the snapshot of ${name} or its copy expired while it was filtered`
          })
        })

        const obtain = Effect.gen(function* () {
          const found = yield* store.find(key, Math.floor(maxAgeMs / 4))
          if (found !== undefined) {
            const files = yield* Descriptions.decode(found.files)
            if (yield* isThere(found.folder, files)) return files
            yield* store.remove(found.folder)
          }
          yield* store.removeExpired
          const folder = Folders.fresh(shared, snapshotId)
          yield* store.begin(key, folder, maxAgeMs)
          return yield* Effect.onError(write(folder), () => Effect.ignore(store.remove(folder)))
        })
        return yield* flights(key, obtain)
      })

    return { folderOf, filesOf }
  })
