/** The filter that the keys of a merge's source put on the target. It prunes files, and says which commits conflict. */
import type { QueryError } from "@effect-iceberg/core/QueryError"
import * as Expression from "@effect-iceberg/format/Expression"
import * as Type from "@effect-iceberg/format/Type"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { typeSql } from "../sql/types.js"
import type { Fragment, Path } from "../syntax/syntax.js"
import { follow } from "./assignment.js"
import type { Workspace } from "./Workspace.js"

/** A field of the target, and the expression over the source's columns that it has to equal. */
export interface Key {
  readonly path: Path
  readonly value: Fragment
}

/** The keys are cast first, so that they sort as the target's values do, and not as an enum's or as text. */
export const keyFilter = <R>(
  { engine, sandbox, schema }: Workspace<R>,
  source: string,
  { path, value }: Key
): Effect.Effect<Expression.Expression, QueryError> =>
  Effect.gen(function* () {
    const type = follow(schema.fields, path).at(-1)?.type
    // To DuckDB, NaN equals itself and the two zeros are one.
    if (type === undefined || !Type.isPrimitive(type) || Type.isFloating(type)) return Expression.alwaysTrue

    const { listedKeys } = engine.limits
    const collated = type.kind === "string" ? ' COLLATE "binary"' : ""
    const keys = `FROM (SELECT TRY_CAST(${value} AS ${typeSql(type)})${collated} AS key FROM ${source}) WHERE key IS NOT NULL`
    const listed = yield* sandbox.rows(`SELECT DISTINCT key ${keys} LIMIT ${listedKeys + 1}`)
    let filter = Expression.isIn(
      path,
      listed.map((row) => row["key"])
    )
    if (listed.length > listedKeys) {
      const [range] = yield* sandbox.rows(`SELECT min(key) AS lower, max(key) AS upper ${keys}`)
      filter = Expression.and(
        Expression.greaterThanOrEqual(path, range?.["lower"]),
        Expression.lessThanOrEqual(path, range?.["upper"])
      )
    }
    return Either.isRight(Expression.bind(filter, schema)) ? filter : Expression.alwaysTrue
  })
