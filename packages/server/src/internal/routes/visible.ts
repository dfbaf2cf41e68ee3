/** How much of a table's metadata a reply may hold. */
import type { Table } from "@effect-iceberg/core/Table"
import * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import * as TableSchema from "@effect-iceberg/format/TableSchema"
import * as Effect from "effect/Effect"
import { type Call, permits, type Result, targetOf } from "./route.js"

/** The protocol has every change answered with metadata. This is the least that clients can parse. */
const blank = ({ formatVersion, location, tableUuid = "" }: TableMetadata.TableMetadata) =>
  TableMetadata.make(
    { schema: TableSchema.make({}), location, properties: { "format-version": String(formatVersion) } },
    { tableUuid, nowMs: 0 }
  )

/** The table as the reply to a change shows it. Leave to write is no leave to read. */
export const visibleTo = (call: Call, table: Table): Result<Table> =>
  Effect.gen(function* () {
    if (yield* permits(call, "table:read", targetOf(call, table.identifier))) return table
    return { ...table, metadata: yield* blank(table.metadata) }
  })
