/** Empty tables that stand in for a query's relations, so that DuckDB can bind and plan it before any file is read. */
import type { Parameter } from "@effect-iceberg/core/Sql"
import type { TableSchema } from "@effect-iceberg/format/TableSchema"
import * as Type from "@effect-iceberg/format/Type"
import * as Effect from "effect/Effect"
import { hash } from "node:crypto"
import type { TypedColumn } from "../driver/Driver.js"
import type { EngineError } from "../driver/errors.js"
import { quoteName, typeSql } from "../sql/types.js"
import { attempt } from "./attempt.js"
import type { Compiler } from "./Context.js"
import { placeholderSql } from "./parameters.js"
import { type Columns, render, type Segments } from "./Relation.js"

/** The name of each relation's stub. */
export type Stubs<A extends Columns = Columns> = ReadonlyMap<A, string>

const columnsSql = (columns: Columns["hidden"]): string =>
  columns.map(({ name, type }) => `${quoteName(name)} ${typeSql(type)}`).join(", ")

const digestOf = (text: string): string => hash("sha256", text).slice(0, 32)

const shapeOf = ({ id, name, type }: Type.Field): unknown => [
  id,
  name,
  Type.format(type),
  Type.children(type).map(shapeOf)
]

const digests = new WeakMap<TableSchema, string>()

/** It covers the field ids and Iceberg's types too, since a plan's filters are in those terms. */
const digest = ({ hidden, schema }: Columns): string => {
  const known = digests.get(schema) ?? digestOf(JSON.stringify(schema.fields.map(shapeOf)))
  digests.set(schema, known)
  return hidden.length === 0 ? known : digestOf(known + columnsSql(hidden))
}

/** A name follows from the columns, so a query over stubs has the same text for as long as its schemas are the same. */
export const of = <A extends Columns>(segments: Segments<A>): Stubs<A> => {
  const stubs = new Map<A, string>()
  for (const segment of segments) {
    if (typeof segment === "object" && !stubs.has(segment)) stubs.set(segment, `stub_${digest(segment)}_${stubs.size}`)
  }
  return stubs
}

export const creationSql = (stubs: Stubs): string =>
  Array.from(
    stubs,
    ([{ hidden, schema }, name]) =>
      `CREATE TEMP TABLE IF NOT EXISTS ${name} (${columnsSql([...schema.fields, ...hidden])});`
  ).join("")

export const querySql = (segments: Segments<Columns>, stubs: Stubs, parameter?: (position: number) => string): string =>
  render(segments, (relation) => stubs.get(relation) ?? "", parameter)

/** A column that is a subquery without an alias is named after its text, in which no stub should show. */
const stubName = /\bstub_[\da-f]{32}_\d+ AS /g

/** The columns of the query's result. */
export const describe = (
  { sandbox }: Compiler,
  segments: Segments<Columns>,
  parameters: ReadonlyArray<Parameter>
): Effect.Effect<ReadonlyArray<TypedColumn>, EngineError> =>
  Effect.gen(function* () {
    const stubs = of(segments)
    if (stubs.size > 0) yield* sandbox.run(creationSql(stubs))
    const columns = yield* sandbox.describe(querySql(segments, stubs), parameters)
    return columns.map(({ name, type }) => ({ name: name.replace(stubName, ""), type }))
  })

/** The names of those columns, or `false` if the query does not bind. DuckDB is asked once. */
export const columnNames = (
  compiler: Compiler,
  segments: Segments<Columns>,
  parameters: ReadonlyArray<Parameter>
): Effect.Effect<ReadonlyArray<string> | false, EngineError> =>
  Effect.flatMap(
    attempt(() => querySql(segments, of(segments), (position) => placeholderSql(parameters, position))),
    (key) => {
      const { columns } = compiler.engine.compiled
      const known = columns.get(key)
      if (known !== undefined) return Effect.succeed(known)
      return describe(compiler, segments, parameters).pipe(
        Effect.map((described) => described.map(({ name }) => name)),
        Effect.catchTag("InvalidStatement", () => Effect.succeed(false as const)),
        Effect.tap((names) => columns.set(key, names, { size: 2 * (key.length + String(names).length) + 512 }))
      )
    }
  )
