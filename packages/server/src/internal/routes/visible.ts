/** How much of a table a caller may see. */
import type { CatalogError } from "@effect-iceberg/core/CatalogError"
import * as Counts from "@effect-iceberg/core/private/Counts"
import type { Table } from "@effect-iceberg/core/Table"
import * as ReadRestrictions from "@effect-iceberg/format/ReadRestrictions"
import * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import * as TableSchema from "@effect-iceberg/format/TableSchema"
import * as Effect from "effect/Effect"
import type { Restricted } from "../filtered/copies.js"
import { restrictionsOf } from "./rights.js"
import { type Call, inCatalog, permits, type Result, targetOf } from "./route.js"
import type { Identifier } from "@effect-iceberg/format/Identifier"

type Metadata = TableMetadata.TableMetadata

/** The table with the caller's roles applied, beside any `Policy` of an application that the server runs in. */
export const restricted = (call: Call, table: Table): Effect.Effect<Table, CatalogError> =>
  Effect.map(restrictionsOf(call, table.identifier, table.metadata), (byRoles) =>
    byRoles === undefined
      ? table
      : { ...table, restrictions: ReadRestrictions.all([table.restrictions, byRoles], table.metadata) }
  )

/** Every route loads a table this way. */
export const load = (call: Call, identifier: Identifier = call.identifier): Result<Table> =>
  Effect.flatMap(
    inCatalog(call, (catalog) => catalog.loadTable(identifier)),
    (table) => restricted(call, table)
  )

/** Whether the caller gets filtered copies in place of the table's files. Only an engine is trusted with the files. */
export const isFiltered = (call: Call, table: Table): table is Restricted =>
  table.restrictions !== undefined && !call.caller.isEngine

/** Whether any table may be filtered for this caller. */
export const mayBeFiltered = ({ caller }: Call): boolean =>
  !caller.isEngine &&
  caller.standings.some(({ grants = [] }) => grants.some(({ masks, where }) => where !== undefined || !!masks?.size))

/** The spec of the copies, which have no partitions. No table comes near this id. */
export const copiesSpecId = 1_000_000

/** Leaves out every figure that tells of hidden rows, and adds the spec of the copies. */
const withoutCounts = (metadata: Metadata): Metadata => ({
  ...metadata,
  specs: [...metadata.specs.filter(({ specId }) => specId !== copiesSpecId), { specId: copiesSpecId, fields: [] }],
  snapshots: metadata.snapshots.map(Counts.omit),
  nextRowId: Counts.zero(metadata.nextRowId),
  statistics: [],
  partitionStatistics: []
})

/** The protocol has every change answered with metadata. This is the least that clients can parse. */
const blank = ({ formatVersion, location, tableUuid = "" }: Metadata) =>
  TableMetadata.make(
    { schema: TableSchema.make({}), location, properties: { "format-version": String(formatVersion) } },
    { tableUuid, nowMs: 0 }
  )

/** The metadata of a load's reply. */
export const metadataFor = (call: Call, table: Table): Metadata =>
  isFiltered(call, table) ? withoutCounts(table.metadata) : table.metadata

/** The metadata of a change's reply. Leave to write is no leave to read. */
export const visibleTo = (call: Call, table: Table): Result<Metadata> =>
  Effect.flatMap(permits(call, "table:read", targetOf(call, table.identifier)), (reads) =>
    reads ? Effect.succeed(metadataFor(call, table)) : blank(table.metadata)
  )
