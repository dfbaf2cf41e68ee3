/** Resolves the names in a query, through its views, to tables at snapshots. */
import type { View } from "@effect-iceberg/core/CatalogBackend"
import * as MetadataTable from "@effect-iceberg/core/MetadataTable"
import { InvalidStatement, LimitExceeded, type QueryError } from "@effect-iceberg/core/QueryError"
import * as Reference from "@effect-iceberg/core/Reference"
import type { Parameter } from "@effect-iceberg/core/Sql"
import type { Table } from "@effect-iceberg/core/Table"
import * as Identifier from "@effect-iceberg/format/Identifier"
import * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import { checkNames } from "../sql/names.js"
import { maxTokens, tokenize } from "../sql/tokens.js"
import { quoteName } from "../sql/types.js"
import * as Changes from "../table/changes.js"
import { metadataColumnsOf } from "../table/TableScan.js"
import { attempt } from "./attempt.js"
import type { Context, Query } from "./Context.js"
import { stopClockSql } from "./functions.js"
import { changeRangeOf, type Evaluate, selectorOf } from "./history.js"
import * as MetadataColumns from "./metadataColumns.js"
import * as ParsedQuery from "./ParsedQuery.js"
import type { Traits } from "./references.js"
import type { Relation, Segments, TableRows, Target } from "./Relation.js"
import * as Stubs from "./Stubs.js"
import { keyOf } from "./Tables.js"
import * as Views from "./views.js"

export interface Binding<R> {
  readonly segments: Segments<Relation<R>>
  /** Each relation of the segments, once. */
  readonly stubs: Stubs.Stubs<Relation<R>>
  /** Of the query's own text. What follows holds if it does for the query or for one of its views. */
  readonly traits: Traits
  readonly hasOpenPivot: boolean
  readonly readsClock: boolean
  readonly readsLocals: boolean
  readonly isVolatile: boolean
}

/** Where a text stands: in the statement itself, or within these views. */
export interface Place {
  readonly defaults: Reference.Defaults
  readonly views: ReadonlyArray<Reference.Qualified>
}

export interface Options<R> {
  readonly place?: Place | undefined
  /** Temporary tables and views that the query may name. */
  readonly locals?: ReadonlyArray<string> | undefined
  readonly target?: Target | undefined
  /** Makes a query runnable. An `AT` clause has to run before the rest can be bound. */
  readonly prepare: (query: Query, place: Place) => Effect.Effect<string, QueryError, R>
}

/** One statement's resolution, as far as it has come. */
interface Binder<R> {
  readonly context: Context<R>
  readonly options: Options<R>
  /** So that a table that is named twice is read once. */
  readonly tables: Map<string, TableRows<R>>
  readonly named: Set<string>
  references: number
  /** Of the SQL of the views, each time that one is named. */
  viewLength: number
  hasOpenPivot: boolean
  readsClock: boolean
  readsLocals: boolean
  isVolatile: boolean
}

/** What takes the place of a table's name, given which metadata columns it gets. */
type Replacement<R> = (isChosen: (name: string) => boolean) => Segments<Relation<R>>

type Resolving<A, R> = Effect.Effect<A, QueryError, R>

/** Views that each name another twice would otherwise grow without bound. */
const maxReferences = 10_000
const maxViewLength = 4_000_000

const count = <R>(binder: Binder<R>, names: ReadonlyArray<Reference.Qualified>): Effect.Effect<void, LimitExceeded> => {
  const { tables: maxTables } = binder.context.engine.limits
  for (const name of names) binder.named.add(keyOf(name))
  binder.references += names.length
  if (binder.named.size <= maxTables && binder.references <= maxReferences) return Effect.void
  const reason = `a statement may name ${maxTables} tables and views, ${maxReferences} times in all`
  return new LimitExceeded({ limit: "tables", reason })
}

const bindChanges = <R>(
  binder: Binder<R>,
  reference: ParsedQuery.ChangesReference,
  evaluate: Evaluate<R>,
  { defaults }: Place
): Resolving<Replacement<R>, R> =>
  Effect.gen(function* () {
    const range = yield* changeRangeOf(reference, evaluate)
    const name = yield* Reference.qualify(range.table, defaults)
    yield* count(binder, [name])
    const [found] = MetadataTable.parseName(name.name) ? [] : yield* binder.context.tables.resolve([name])
    if (found?.kind !== "table") {
      return yield* new InvalidStatement({ reason: `${Identifier.format(name)} is no table, and so has no changes` })
    }
    const { table } = found
    const { after, to } = yield* range.within(table.metadata)
    const { schema } = yield* TableMetadata.select(table.metadata, to)
    const hidden = (yield* Changes.fieldsOf(table, to)).slice(schema.fields.length)
    const relation: Relation<R> = { kind: "changes", table, after, to, schema, hidden }
    return () => [relation]
  })

const bindTable = Effect.fnUntraced(function* <R>(
  { tables }: Binder<R>,
  name: Reference.Qualified,
  table: Table<R>,
  reference: ParsedQuery.TableReference,
  evaluate: Evaluate<R>
): Effect.fn.Return<Replacement<R>, QueryError, R> {
  const at = reference.at && (yield* selectorOf(table.metadata, reference.at, evaluate))
  const { schema, snapshot } = yield* TableMetadata.select(table.metadata, at)

  const metadataTable = MetadataTable.parseName(name.name)?.kind
  if (metadataTable !== undefined) {
    const columns = MetadataTable.schema(table, metadataTable)
    const relation: Relation<R> = { kind: "metadata", table, at, metadataTable, schema: columns, hidden: [] }
    return () => [relation]
  }

  yield* checkNames(schema.fields)
  return (isChosen) => {
    const metadataColumns = MetadataColumns.namesFor(schema, isChosen)
    const hidden = metadataColumnsOf(metadataColumns)
    const key = `${keyOf(name)}/${snapshot?.snapshotId}/${schema.schemaId}/${Object.keys(metadataColumns).join()}`
    const relation = tables.get(key) ?? { kind: "table", table, at, schema, metadataColumns, hidden }
    tables.set(key, relation)
    return [relation]
  }
})

const bindView = <R>(
  binder: Binder<R>,
  name: Reference.Qualified,
  view: View,
  outer: Place
): Resolving<Replacement<R>, R> =>
  Effect.gen(function* () {
    const views = [...outer.views, name]
    if (outer.views.some((other) => keyOf(other) === keyOf(name))) {
      return yield* new InvalidStatement({
        reason: `These views form a cycle: ${views.map(Identifier.format).join(" -> ")}`
      })
    }
    const definition = yield* Views.definitionOf(name, view, binder.context.engine.limits.viewDialects)
    binder.viewLength += definition.sql.length
    if (binder.viewLength > maxViewLength) {
      const reason = `a statement's views may hold ${maxViewLength} characters of SQL, counted each time that one is named`
      return yield* new LimitExceeded({ limit: "tables", reason })
    }
    if (definition.sql.length > maxTokens) yield* attempt(() => tokenize(definition.sql, maxTokens))
    // Whoever may create a view wrote this text, and not the program.
    yield* binder.context.sandbox.isolate
    const parsed = yield* ParsedQuery.of(binder.context, definition.sql)
    if (parsed.hasOpenPivot || parsed.segments.some((segment) => typeof segment === "number")) {
      const held = parsed.hasOpenPivot ? "a PIVOT whose columns depend on the data" : "a parameter"
      return yield* new InvalidStatement({ reason: `The view ${Identifier.format(name)} holds ${held}` })
    }
    const query = yield* bindText(binder, parsed, [], { defaults: definition.defaults, views })
    const subquery = yield* Views.subqueryOf(binder.context, definition, query)
    return () => subquery
  })

const bindText = Effect.fnUntraced(function* <R>(
  binder: Binder<R>,
  parsed: ParsedQuery.ParsedQuery,
  parameters: ReadonlyArray<Parameter>,
  place: Place
): Effect.fn.Return<Segments<Relation<R>>, QueryError, R> {
  const { context, options } = binder
  const { clockFunctions, isVolatile } = parsed.traits
  binder.hasOpenPivot ||= parsed.hasOpenPivot
  binder.readsClock ||= clockFunctions.size > 0
  binder.isVolatile ||= isVolatile
  if (clockFunctions.size > 0) yield* context.sandbox.run(stopClockSql(clockFunctions, context.nowMs))

  const evaluate: Evaluate<R> = (text) =>
    Effect.flatMap(options.prepare({ text, parameters }, place), (sql) =>
      Effect.map(context.sandbox.rows(sql, parameters), ([row]) => row)
    )
  const replacements = new Map<object, Replacement<R>>()
  const names = new Map<ParsedQuery.TableReference, Reference.Qualified>()
  for (const reference of parsed.segments) {
    if (typeof reference !== "object") continue
    if (reference.kind === "changes") {
      replacements.set(reference, yield* bindChanges(binder, reference, evaluate, place))
      continue
    }
    // A row change names its target as the table that it is, with the name of its rows in place of a version.
    const written = reference.at?.expression.trim() ?? reference.parts.join(".")
    const { locals, target } = options
    if (target?.name === written) replacements.set(reference, () => [target])
    else if (locals?.includes(written)) {
      binder.readsLocals = true
      replacements.set(reference, () => [written])
    } else {
      names.set(reference, yield* Reference.qualify(yield* Reference.fromParts(reference.parts), place.defaults))
    }
  }

  const qualified = [...names.values()]
  yield* count(binder, qualified)
  const resolved = qualified.length === 0 ? [] : yield* context.tables.resolve(qualified)
  for (const [[reference, name], found] of Arr.zip(names, resolved)) {
    if (found.kind === "table") {
      replacements.set(reference, yield* bindTable(binder, name, found.table, reference, evaluate))
    } else if (reference.at === undefined) {
      replacements.set(reference, yield* bindView(binder, name, found.view, place))
    } else {
      return yield* new InvalidStatement({ reason: `${Identifier.format(name)} is a view, which has no snapshots` })
    }
  }

  let segments: Segments<Relation<R>> = []
  const choices = MetadataColumns.choicesFor(parsed)
  for (const choice of choices) {
    segments = parsed.segments.flatMap((segment) => {
      if (typeof segment !== "object") return segment
      const replacement = replacements.get(segment)?.((name) => segment.kind === "table" && choice(segment, name)) ?? []
      return segment.alias === undefined ? replacement : [...replacement, ` AS ${quoteName(segment.alias)}`]
    })
    if (choice === choices.at(-1)) break
    if (!parsed.hasOpenPivot && (yield* Stubs.columnNames(context, segments, parameters))) break
  }
  return segments
})

export const bind = <R>(context: Context<R>, query: Query, options: Options<R>): Resolving<Binding<R>, R> =>
  Effect.flatMap(ParsedQuery.of(context, query.text), (parsed) => {
    const binder: Binder<R> = {
      context,
      options,
      tables: new Map(),
      named: new Set(),
      references: 0,
      viewLength: 0,
      hasOpenPivot: false,
      readsClock: false,
      readsLocals: false,
      isVolatile: false
    }
    const place = options.place ?? { defaults: context.tables.defaults, views: [] }
    return Effect.map(bindText(binder, parsed, query.parameters, place), (segments) => {
      const { hasOpenPivot, isVolatile, readsClock, readsLocals } = binder
      return {
        segments,
        stubs: Stubs.of(segments),
        traits: parsed.traits,
        hasOpenPivot,
        readsClock,
        readsLocals,
        isVolatile
      }
    })
  })
