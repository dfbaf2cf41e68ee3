/** Resolves the names in a query, through its views, to tables at snapshots. */
import type { View } from "@effect-iceberg/core/CatalogBackend"
import * as MetadataTable from "@effect-iceberg/core/MetadataTable"
import { InvalidStatement, LimitExceeded, type QueryError } from "@effect-iceberg/core/QueryError"
import * as Reference from "@effect-iceberg/core/Reference"
import type { Session } from "@effect-iceberg/core/Session"
import type { Table } from "@effect-iceberg/core/Table"
import { Unsupported } from "@effect-iceberg/format/FormatError"
import * as Identifier from "@effect-iceberg/format/Identifier"
import type { Selector } from "@effect-iceberg/format/Snapshot"
import * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import * as ViewMetadata from "@effect-iceberg/format/ViewMetadata"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Record from "effect/Record"
import type { Site } from "../Engine.js"
import { checkNames, quoteName, typeSql } from "../sql/types.js"
import { forEachRun, stage } from "../write/staging.js"
import * as Outline from "./Outline.js"
import { extrasOf, type Source } from "./Source.js"
import type { At } from "./spelling.js"
import { keyOf, type Tables } from "./Tables.js"

export interface Context extends Site {
  readonly tables: Tables
}

/** Each holds if it does for the query or for one of its views. */
type Traits = Pick<Outline.Outline, "hasOpenPivot" | "readsClock" | "namesSubquery">

export interface Binding extends Traits, Pick<Outline.Outline, "lookup"> {
  /** SQL, a table, or the number of a parameter. */
  readonly pieces: ReadonlyArray<string | Source | number>
  readonly sources: ReadonlyArray<Source>
}

export interface Options {
  /** Temporary tables and views that the query may name. */
  readonly locals: ReadonlyArray<string>
  /** Says which snapshot an `AT` clause means. */
  readonly select: (table: Table, at: At) => Effect.Effect<Selector, QueryError, Session>
}

/** Where a text stands: in the statement itself, or within these views. */
interface Place {
  readonly defaults: Reference.Defaults
  readonly views: ReadonlyArray<Reference.Qualified>
}

type Pieces = Effect.Effect<Binding["pieces"], QueryError, Session>

/** Views that each name another twice would otherwise grow without bound. */
const maxMentions = 10_000

export const render = (
  { pieces }: Pick<Binding, "pieces">,
  source: (source: Source) => string = ({ name }) => name,
  parameter: (position: number) => string = (position) => `$${position}`
): string =>
  pieces
    .map((piece) => (typeof piece === "string" ? piece : typeof piece === "number" ? parameter(piece) : source(piece)))
    .join("")

const stageMetadata = Effect.fnUntraced(function* (site: Site, table: Table, kind: MetadataTable.Kind, at?: Selector) {
  const { fields } = MetadataTable.schema(table, kind)
  const staged = yield* stage(site, fields)
  yield* forEachRun(site.engine, fields, MetadataTable.rows(table, kind, at), staged.add)
  return staged.table
})

export const bind = (context: Context, text: string, options: Options): Effect.Effect<Binding, QueryError, Session> =>
  Effect.gen(function* () {
    const { engine, sandbox, tables } = context
    const sources = new Map<string, Source>()
    const named = new Set<string>()
    let mentions = 0
    let lookup: Binding["lookup"]
    const traits = { hasOpenPivot: false, readsClock: false, namesSubquery: false }

    const tablePieces = (name: Reference.Qualified, clause: At | undefined, outline: Outline.Outline): Pieces =>
      Effect.gen(function* () {
        const table = yield* tables.table(name)
        const at = clause && (yield* options.select(table, clause))
        const kind = MetadataTable.parseName(name.name)?.kind
        if (kind !== undefined) return [yield* stageMetadata(context, table, kind, at)]

        const { schema, snapshot } = yield* TableMetadata.select(table.metadata, at)
        yield* checkNames(schema.fields)
        const extras = extrasOf(schema, outline.underscored)
        const key = [keyOf(name), snapshot?.snapshotId, schema.schemaId, ...Object.keys(extras)].join("/")
        const source = sources.get(key) ?? { name: sandbox.uniqueName("scan"), table, at, schema, extras }
        sources.set(key, source)
        return [source]
      })

    const viewPieces = (name: Reference.Qualified, { metadata }: View, { views }: Place): Pieces =>
      Effect.gen(function* () {
        const path = [...views, name]
        if (views.some((outer) => keyOf(outer) === keyOf(name))) {
          const reason = `These views form a cycle: ${path.map(Identifier.format).join(" -> ")}`
          return yield* new InvalidStatement({ reason })
        }
        const {
          defaultCatalog = name.catalog,
          defaultNamespace,
          representations
        } = ViewMetadata.currentVersion(metadata)
        const [chosen] = engine.limits.viewDialects.flatMap((wanted) =>
          representations.filter(({ dialect }) => dialect.toLowerCase() === wanted.toLowerCase())
        )
        if (chosen === undefined) {
          const dialects = representations.map(({ dialect }) => dialect).join(" and ")
          const feature = `the view ${Identifier.format(name)}, which is written for ${dialects} (see viewDialects)`
          return yield* new Unsupported({ feature })
        }

        const namespace = defaultNamespace.length > 0 ? defaultNamespace : name.namespace
        const inner = yield* textPieces(chosen.sql, { defaults: { catalog: defaultCatalog, namespace }, views: path })
        if (inner.some((piece) => typeof piece === "number")) {
          return yield* new InvalidStatement({ reason: `The view ${Identifier.format(name)} holds a parameter` })
        }
        // Ours go by name and keep their types, so that they follow their tables' changes. Others may rename columns.
        const isOurs = chosen.dialect.toLowerCase() === "duckdb"
        const columns = ViewMetadata.currentSchema(metadata).fields.map(({ name, type }, index) =>
          isOurs ? quoteName(name) : `CAST(#${index + 1} AS ${typeSql(type)}) AS ${quoteName(name)}`
        )
        return [`(SELECT ${columns.join(", ")} FROM (`, ...inner, "))"]
      })

    const textPieces = (query: string, place: Place): Pieces =>
      Effect.gen(function* () {
        const outline = yield* Outline.of(context, query)
        for (const trait of Record.keys(traits)) traits[trait] ||= outline[trait]
        // A view comes later than the query that names it, which then is no lookup.
        lookup = place.views.length === 0 ? outline.lookup : undefined
        // A filter that is planned at one time and run at another could prune rows that match.
        if (outline.readsClock) yield* sandbox.stopClock

        const names = new Map<Outline.Mention, Reference.Qualified>()
        for (const piece of outline.pieces) {
          if (typeof piece !== "object" || options.locals.includes(piece.parts.join("."))) continue
          const name = yield* Either.flatMap(Reference.fromParts(piece.parts), (reference) =>
            Reference.qualify(reference, place.defaults)
          )
          names.set(piece, name)
          named.add(keyOf(name))
        }
        if (named.size > engine.limits.tables || (mentions += names.size) > maxMentions) {
          const reason = `a statement may name ${engine.limits.tables} tables and views, ${maxMentions} times in all`
          return yield* new LimitExceeded({ limit: "tables", reason })
        }
        yield* tables.load([...names.values()])

        const mentionPieces = Effect.fnUntraced(function* (mention: Outline.Mention) {
          const name = names.get(mention)
          if (name === undefined) return mention.parts
          const alias = mention.alias === undefined ? "" : ` AS ${quoteName(mention.alias)}`
          const view = yield* tables.view(name)
          if (view === undefined) return [...(yield* tablePieces(name, mention.at, outline)), alias]
          if (mention.at === undefined) return [...(yield* viewPieces(name, view, place)), alias]
          return yield* new InvalidStatement({ reason: `${Identifier.format(name)} is a view, which has no snapshots` })
        })
        const pieces: Array<Binding["pieces"]> = []
        for (const piece of outline.pieces)
          pieces.push(typeof piece === "object" ? yield* mentionPieces(piece) : [piece])
        return pieces.flat()
      })

    const pieces = yield* textPieces(text, { defaults: tables.defaults, views: [] })
    return { pieces, sources: [...sources.values()], lookup, ...traits }
  })
