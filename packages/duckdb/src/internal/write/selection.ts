/** Filters that cover the rows of a change. They prune files, and say which concurrent commits conflict. */
import type { DuckDBType } from "@duckdb/node-api"
import type { QueryError } from "@effect-iceberg/core/QueryError"
import * as Expression from "@effect-iceberg/format/Expression"
import type { Invalid } from "@effect-iceberg/format/FormatError"
import type * as TableSchema from "@effect-iceberg/format/TableSchema"
import * as Type from "@effect-iceberg/format/Type"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { conditionOf } from "../sql/condition.js"
import * as Pushdown from "../analyze/Pushdown.js"
import type { Sandbox } from "../driver/Sandbox.js"
import { conjuncts, equatedColumns, hasSubquery, mayNameAnother } from "../syntax/fragments.js"
import type { Fragment } from "../syntax/syntax.js"
import { icebergTypeOf, quoteName } from "../sql/types.js"
import { findName, invalid } from "./assignment.js"
import type { Workspace } from "./Workspace.js"

export interface Selection {
  readonly where: Fragment | undefined
  /** Matches at least the rows that `where` does. */
  readonly filter: Expression.Expression
  /** Whether it matches no others. */
  readonly exact: boolean
}

/** The source of a merge, held in a temporary table. */
export interface Source {
  readonly table: string
  readonly alias: string
  readonly columns: ReadonlyArray<{ readonly name: string; readonly type: DuckDBType }>
}

const everything: Selection = { where: undefined, filter: Expression.alwaysTrue, exact: true }

const translate = <R>(
  workspace: Workspace<R>,
  alias: string,
  where: Fragment,
  isJoined: boolean
): Effect.Effect<Omit<Selection, "where"> | undefined, QueryError> =>
  hasSubquery(where) || (isJoined && mayNameAnother(where))
    ? Effect.succeed(undefined)
    : Pushdown.filterOf(workspace, { schema: workspace.schema, alias, where, parameters: workspace.parameters }).pipe(
        // It names the columns of another table, or else it fails again when it runs.
        Effect.catchTag("InvalidStatement", () => Effect.succeed(undefined))
      )

/** A condition `isJoined` if it also sees the columns of other tables. */
export const select = <R>(
  workspace: Workspace<R>,
  alias: string,
  where: Fragment | undefined,
  isJoined = false
): Effect.Effect<Selection, QueryError> =>
  Effect.gen(function* () {
    if (where === undefined) return everything
    const whole = yield* translate(workspace, alias, where, isJoined)
    if (whole !== undefined) return { ...whole, where }

    const parts = conjuncts(where)
    const known =
      parts.length > 1 ? yield* Effect.forEach(parts, (part) => translate(workspace, alias, part, isJoined)) : []
    return { where, filter: Expression.and(...known.flatMap((part) => part?.filter ?? [])), exact: false }
  })

/** For a condition that never runs on rows, and so has to be checked here. */
export const selectFiles = <R>(
  workspace: Workspace<R>,
  alias: string,
  where: Fragment | undefined
): Effect.Effect<Expression.Expression, QueryError> => {
  if (where === undefined) return Effect.succeed(Expression.alwaysTrue)
  if (hasSubquery(where)) return invalid("The condition that picks files to compact cannot hold a subquery")
  const { parameters, schema } = workspace
  return Effect.map(Pushdown.filterOf(workspace, { schema, alias, where, parameters }), ({ filter }) => filter)
}

export const fromExpression = (
  filter: Expression.Expression,
  schema: TableSchema.TableSchema
): Either.Either<Selection, Invalid> =>
  Either.map(Expression.bind(filter, schema), (bound) => ({ where: conditionOf(bound, schema), filter, exact: true }))

/** Past this many, the keys of a source are summed up by their range. */
const maxListedKeys = 200

const isInteger = (type: Type.Type): boolean => type.kind === "int" || type.kind === "long"

/** The driver's types do not show it. */
const hasCollation = (sandbox: Sandbox, { table }: Source): Effect.Effect<boolean, QueryError> =>
  Effect.map(
    sandbox.rows("SELECT 1 FROM duckdb_tables() WHERE table_name = $1 AND contains(sql, ' COLLATE ')", [table]),
    (rows) => rows.length > 0
  )

const keyFilter = Effect.fnUntraced(function* <R>(
  { sandbox, schema }: Workspace<R>,
  source: Source,
  [targetName, sourceName]: readonly [string, string]
) {
  const field = findName(schema.fields, targetName)
  const column = findName(source.columns, sourceName)
  const type = column && Either.getOrUndefined(icebergTypeOf(column.type))
  if (field === undefined || column === undefined || type === undefined) return Expression.alwaysTrue
  // Across types, or under a collation, equal values need not be the same ones.
  const comparesPlainly = Type.format(type) === Type.format(field.type) || (isInteger(type) && isInteger(field.type))
  if (!comparesPlainly || (type.kind === "string" && (yield* hasCollation(sandbox, source))))
    return Expression.alwaysTrue

  const keys = `SELECT ${quoteName(column.name)} AS key FROM ${source.table} WHERE ${quoteName(column.name)} IS NOT NULL`
  const listed = yield* sandbox.rows(`SELECT DISTINCT key FROM (${keys}) LIMIT ${maxListedKeys + 1}`)
  let filter = Expression.isIn(
    [field.name],
    listed.map((row) => row["key"])
  )
  if (listed.length > maxListedKeys) {
    const [range] = yield* sandbox.rows(`SELECT min(key) AS lower, max(key) AS upper FROM (${keys})`)
    filter = Expression.and(
      Expression.greaterThanOrEqual([field.name], range?.["lower"]),
      Expression.lessThanOrEqual([field.name], range?.["upper"])
    )
  }
  return Either.isRight(Expression.bind(filter, schema)) ? filter : Expression.alwaysTrue
})

/** Covers the target rows that can join the source: by the terms on the target alone, and by the source's own keys. */
export const joinFilter = <R>(
  workspace: Workspace<R>,
  alias: string,
  source: Source,
  on: Fragment
): Effect.Effect<Expression.Expression, QueryError> =>
  Effect.forEach(conjuncts(on), (part) => {
    const columns = equatedColumns(part, alias, source.alias)
    return columns === undefined
      ? Effect.map(select(workspace, alias, part, true), ({ filter }) => filter)
      : keyFilter(workspace, source, columns)
  }).pipe(Effect.map((filters) => Expression.and(...filters)))
