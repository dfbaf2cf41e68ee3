/** A table's row filter and masks, between its live rows and anything of the caller's. */
import type { QueryError } from "@effect-iceberg/core/QueryError"
import * as Expression from "@effect-iceberg/format/Expression"
import { Invalid } from "@effect-iceberg/format/FormatError"
import type { ReadRestrictions } from "@effect-iceberg/format/ReadRestrictions"
import type { Snapshot } from "@effect-iceberg/format/Snapshot"
import * as TableSchema from "@effect-iceberg/format/TableSchema"
import type * as Type from "@effect-iceberg/format/Type"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { conditionOf } from "../sql/condition.js"
import { quoteName, typeSql } from "../sql/types.js"
import { newObject, type Reader } from "./Context.js"
import { maskedSql } from "./masks.js"

/** An older schema may lack a column of the filter. Its rows then cannot be judged, and so are not shown. */
export const boundRowFilter = (
  { rowFilter }: ReadRestrictions,
  schema: TableSchema.TableSchema
): Either.Either<Expression.Bound, Invalid> =>
  Either.mapLeft(
    Expression.bind(rowFilter, schema),
    () => new Invalid({ reason: "The table's row filter cannot be applied to the columns that this snapshot has" })
  )

/** A caller's predicate on a masked column is about the masked values, so the raw ones and their bounds must not meet it. */
export const withoutMasked = (
  filter: Expression.Bound,
  { masks }: ReadRestrictions,
  schema: TableSchema.TableSchema
): Expression.Bound => {
  const visit = (part: Expression.Bound): Expression.Bound => {
    if ("operands" in part) return { kind: part.kind, operands: part.operands.map(visit) }
    const isMasked =
      part.kind === "predicate" && TableSchema.pathTo(schema, part.fieldId)?.some(({ id }) => masks.has(id))
    return isMasked ? Expression.alwaysTrue : part
  }
  return visit(filter)
}

export interface Restricted {
  /** SQL for raw rows, with the schema's columns and then the `extra` ones. */
  readonly rows: string
  readonly schema: TableSchema.TableSchema
  readonly snapshot: Snapshot | undefined
  /** The columns that the caller asked for. The others, which the filter may have needed, hold NULL. */
  readonly columns: ReadonlyArray<string> | undefined
  readonly extra: ReadonlyArray<Type.Field>
  /** The row filter, with what prunes of the caller's. */
  readonly filter: Expression.Bound
  readonly masks: ReadRestrictions["masks"]
  readonly salt: string
}

/**
 * The visible rows, masked, behind a barrier. Without one, DuckDB may run a caller's expression on a hidden row before the
 * filter, or fold it by the statistics of such rows, and its errors would tell.
 *
 * A secure view stops both at almost no cost. Only the order of joins still follows the size of the files, as the time of
 * a query does. A small table is cheap to copy, and then even that depends on the visible rows alone.
 */
export const restrict = (reader: Reader, restricted: Restricted): Effect.Effect<string, QueryError> => {
  const { columns, extra, filter, masks, rows, salt, schema, snapshot } = restricted
  const isShown = ({ name, type }: Type.Field): boolean => type.kind !== "unknown" && (columns?.includes(name) ?? true)
  const shown = [
    ...schema.fields.filter(isShown).map((field) => {
      const name = quoteName(field.name)
      const value = maskedSql(field, `raw.${name}`, { byId: masks, salt })
      return `${value} AS ${name}`
    }),
    ...extra.map(({ name }) => quoteName(name))
  ]
  const isSmall = Number(snapshot?.summary["total-files-size"]) <= reader.limits.materializedBytes
  const name = newObject(reader, isSmall ? "TABLE" : "VIEW", "visible")
  const outputs = [
    ...schema.fields.map(
      (field) => `${isShown(field) ? "" : `NULL::${typeSql(field.type)} AS `}${quoteName(field.name)}`
    ),
    ...extra.map((field) => quoteName(field.name))
  ]
  return Effect.as(
    reader.sandbox.run(
      `CREATE TEMP ${isSmall ? "TABLE" : "SECURE VIEW"} ${name} AS
       SELECT ${shown.join(", ") || "true"} FROM (${rows}) AS raw WHERE ${conditionOf(filter, schema)}`
    ),
    `SELECT ${outputs.join(", ")} FROM ${name}`
  )
}
