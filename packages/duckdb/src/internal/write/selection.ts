/** A condition on the target's rows, with the filter that covers it. */
import type { QueryError } from "@effect-iceberg/core/QueryError"
import * as Expression from "@effect-iceberg/format/Expression"
import type { Invalid } from "@effect-iceberg/format/FormatError"
import type { TableSchema } from "@effect-iceberg/format/TableSchema"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Query from "../analyze/Query.js"
import { conditionOf } from "../sql/condition.js"
import type { Fragment } from "../syntax/syntax.js"
import { invalid } from "./assignment.js"
import * as Target from "./target.js"
import type { Workspace } from "./Workspace.js"

export interface Selection {
  readonly where: Fragment | undefined
  /** Matches the very same rows. Without it, DuckDB's plan gives a filter. */
  readonly filter?: Expression.Expression | undefined
}

export const fromExpression = (filter: Expression.Expression, schema: TableSchema): Either.Either<Selection, Invalid> =>
  Either.map(Expression.bind(filter, schema), (bound) => ({
    where: bound.kind === "true" ? undefined : conditionOf(bound, schema),
    filter
  }))

/** For a condition that picks files, and never runs on rows. */
export const selectFiles = <R>(
  workspace: Workspace<R>,
  alias: string,
  where: Fragment | undefined
): Effect.Effect<Expression.Expression, QueryError, R> =>
  Effect.gen(function* () {
    if (where === undefined) return Expression.alwaysTrue
    const { tables } = yield* Query.inspect(workspace, `SELECT ${where}`)
    if (tables.length > 0) return yield* invalid("The condition that picks files to compact cannot hold a subquery")
    const target = Target.targetOf(workspace, alias)
    return (yield* Target.read(workspace, target, { from: target.relation, where })).filter
  })
