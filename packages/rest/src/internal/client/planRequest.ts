/** What a scan asks of a catalog that plans it. */
import type { Request } from "@effect-iceberg/core/ScanPlanner"
import * as Expression from "@effect-iceberg/format/Expression"
import { Unsupported } from "@effect-iceberg/format/FormatError"
import * as ExpressionJson from "@effect-iceberg/format/private/ExpressionJson"
import * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import type { TableSchema } from "@effect-iceberg/format/TableSchema"
import * as Either from "effect/Either"
import * as Predicate from "effect/Predicate"
import type { ScanTasks } from "../../private/ScanTasks.js"
import type * as Protocol from "../../private/Protocol.js"

/** Longer lists prune little, and would pass a server's limit on the size of a request. */
const maxListed = 1000

/** A bound filter has no negation, so leaving a test out only lets more files through. */
const keeping = (filter: Expression.Bound, isKept: (test: Expression.BoundPredicate) => boolean): Expression.Bound => {
  if (filter.kind === "predicate") return isKept(filter) ? filter : Expression.alwaysTrue
  if (!("operands" in filter)) return filter
  const operands = filter.operands.map((operand) => keeping(operand, isKept)).filter(({ kind }) => kind !== "true")
  const isTrue = filter.kind === "or" ? operands.length < filter.operands.length : operands.length === 0
  return isTrue ? Expression.alwaysTrue : { kind: filter.kind, operands }
}

/**
 * Columns go by name, and servers differ on whether that is their name now or in the snapshot. So a request names only
 * the columns for which both agree.
 */
export const planRequestOf = (
  request: Request,
  metadata: TableMetadata.TableMetadata
): Protocol.Request<"planScan"> => {
  const { appendedAfter, columns, schema, snapshot } = request
  const schemas = [
    TableMetadata.currentSchema(metadata),
    ...metadata.schemas.filter(({ schemaId }) => schemaId === snapshot.schemaId)
  ]
  const isIn = (other: TableSchema, test: Expression.BoundPredicate): boolean => {
    const again = Either.getOrUndefined(Expression.bind(Expression.unbind(test, schema), other))
    return again?.kind === "predicate" && again.fieldId === test.fieldId && again.type.kind === test.type.kind
  }
  const filter = keeping(
    request.filter,
    (test) => test.datums.length <= maxListed && schemas.every((other) => isIn(other, test))
  )
  const stable = schema.fields.filter(({ id, name }) =>
    schemas.every(({ fields }) => fields.some((field) => field.id === id && field.name === name))
  )
  const isStable = (name: string): boolean => stable.some((field) => field.name === name)

  return {
    ...(appendedAfter === undefined
      ? { "snapshot-id": snapshot.snapshotId }
      : { "start-snapshot-id": appendedAfter, "end-snapshot-id": snapshot.snapshotId }),
    "use-snapshot-schema": schema.schemaId !== metadata.currentSchemaId,
    "case-sensitive": true,
    select: columns?.length && columns.every(isStable) ? columns : undefined,
    filter: filter.kind === "true" ? undefined : ExpressionJson.write(filter, schema, "term"),
    "stats-fields": request.statistics ? stable.map(({ name }) => name) : undefined
  }
}

const columnsIn = (json: unknown): ReadonlyArray<unknown> => {
  if (!Predicate.isRecord(json)) return []
  if (json["type"] === "reference") return [json["name"] ?? json["term"] ?? json["id"]]
  const { child, left, right, term } = json
  return typeof term === "string" ? [term] : [child, left, right, term].flatMap(columnsIn)
}

/**
 * The reader applies the scan's own filter, of which a residual is a part. One that tests another column may be how a
 * catalog hides rows, and must not be passed over.
 */
export const checkResiduals = (page: ScanTasks, request: Request): Either.Either<void, Unsupported> => {
  const names = columnsIn(ExpressionJson.write(request.filter, request.schema, "term"))
  const asked = new Set([...names, ...Expression.fieldIds(request.filter)])
  const isForeign = (column: unknown): boolean => !asked.has(column)
  return page["file-scan-tasks"]?.some((task) => columnsIn(task["residual-filter"]).some(isForeign))
    ? Either.left(new Unsupported({ feature: "a scan plan whose residual-filter goes beyond the scan's own filter" }))
    : Either.void
}
