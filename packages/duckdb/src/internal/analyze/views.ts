/** A stored view as a subquery. */
import type { View } from "@effect-iceberg/core/CatalogBackend"
import { InvalidStatement, type QueryError } from "@effect-iceberg/core/QueryError"
import type * as Reference from "@effect-iceberg/core/Reference"
import { Unsupported } from "@effect-iceberg/format/FormatError"
import * as Identifier from "@effect-iceberg/format/Identifier"
import * as ViewMetadata from "@effect-iceberg/format/ViewMetadata"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { fold, sameName } from "../sql/names.js"
import { quoteName, typeSql } from "../sql/types.js"
import type { Compiler } from "./Context.js"
import type { Columns, Segments } from "./Relation.js"
import * as Stubs from "./Stubs.js"

export interface Definition {
  readonly name: Reference.Qualified
  readonly view: View
  readonly sql: string
  readonly dialect: string
  /** What its short names mean. */
  readonly defaults: Reference.Defaults
}

export const definitionOf = (
  name: Reference.Qualified,
  view: View,
  dialects: ReadonlyArray<string>
): Either.Either<Definition, Unsupported> => {
  const {
    defaultCatalog = name.catalog,
    defaultNamespace,
    representations
  } = ViewMetadata.currentVersion(view.metadata)
  const [chosen] = dialects.flatMap((wanted) => representations.filter(({ dialect }) => sameName(dialect, wanted)))
  if (chosen === undefined) {
    const written = representations.map(({ dialect }) => dialect).join(" and ") || "no SQL dialect"
    const feature = `the view ${Identifier.format(name)}, which is written for ${written} (see viewDialects)`
    return Either.left(new Unsupported({ feature }))
  }
  const defaults = {
    catalog: defaultCatalog,
    namespace: defaultNamespace.length > 0 ? defaultNamespace : name.namespace
  }
  return Either.right({ name, view, sql: chosen.sql, dialect: fold(chosen.dialect), defaults })
}

const broken = ({ name }: Definition, cause: string): InvalidStatement =>
  new InvalidStatement({
    reason: `The view ${Identifier.format(name)} does not fit its tables as they are now: ${cause}`
  })

/**
 * The view's query under the view's own columns. It is first bound by itself: within the reader's query, a name that its
 * tables have lost would be taken for a column of the reader's.
 */
export const subqueryOf = <A extends Columns>(
  compiler: Compiler,
  definition: Definition,
  query: Segments<A>
): Effect.Effect<Segments<A>, QueryError> =>
  Effect.gen(function* () {
    const names =
      (yield* Stubs.columnNames(compiler, query, [])) ||
      (yield* Stubs.describe(compiler, query, []).pipe(
        Effect.catchTag("InvalidStatement", ({ reason }) => broken(definition, reason))
      )).map(({ name }) => name)

    // Ours go by name and take their tables' types. Other engines rename by position, which says nothing once a `*` grows.
    const { fields } = ViewMetadata.currentSchema(definition.view.metadata)
    const isOurs = definition.dialect === "duckdb"
    const columns: Array<string> = []
    for (const [position, { name, type }] of fields.entries()) {
      const index = isOurs || names.length !== fields.length ? names.findIndex((one) => sameName(one, name)) : position
      if (index < 0) return yield* broken(definition, `its query no longer gives the column ${name}`)
      columns.push(`${isOurs ? `#${index + 1}` : `CAST(#${index + 1} AS ${typeSql(type)})`} AS ${quoteName(name)}`)
    }
    return [`(SELECT ${columns.join(", ")} FROM (`, ...query, "))"]
  })
