/** `MERGE`, and the upserts that are one. The target is joined with the source once, and each row then meets its clauses. */
import type { QueryError } from "@effect-iceberg/core/QueryError"
import type { Counts } from "@effect-iceberg/core/TableWriter"
import * as Expression from "@effect-iceberg/format/Expression"
import * as Effect from "effect/Effect"
import { findName } from "../sql/names.js"
import { quoteName } from "../sql/types.js"
import type { When } from "../syntax/rowChange.js"
import type { Fragment } from "../syntax/syntax.js"
import * as TableScan from "../table/TableScan.js"
import { applyChanges, record } from "./applyChanges.js"
import { changesOf, choice, type Clause, clausesOf, fragmentsOf } from "./clauses.js"
import { type Key, keyFilter } from "./keyFilter.js"
import * as Target from "./target.js"
import { keep, place, type Workspace } from "./Workspace.js"

/** The source's rows, in a temporary table, so that they are the same each time that they are read. */
export interface Source {
  readonly table: string
  readonly columns: ReadonlyArray<string>
  /** The column that tells its rows apart. */
  readonly rowId: string
}

export const sourceOf = <R>(
  workspace: Workspace<R>,
  table: string,
  columns: ReadonlyArray<{ readonly name: string }>
): Effect.Effect<Source, QueryError> => {
  const names = columns.map(({ name }) => name)
  if (findName(columns, "rowid") === undefined) return Effect.succeed({ table, columns: names, rowId: "rowid" })
  // A column of that name hides the one that DuckDB gives every table.
  const rowId = "__iceberg_source_row"
  const numbered = keep(workspace, `SELECT *, row_number() OVER () AS ${rowId} FROM ${table}`)
  return Effect.map(numbered, (kept) => ({ table: kept, columns: names, rowId }))
}

export interface Merger {
  readonly alias: string
  readonly source: Source
  readonly sourceAlias: string
  /** What follows `FROM` to name the source under its alias. */
  readonly relation: Fragment
  /** The source as the join and the clauses for matched rows see it, and its row id there, where those differ. */
  readonly joined?: { readonly relation: Fragment; readonly rowId: Fragment } | undefined
  /** `ON condition` or `USING (columns)`. */
  readonly join: Fragment
  /** Where the join equates these and says nothing else. */
  readonly keys?: ReadonlyArray<Key> | undefined
  readonly whens: ReadonlyArray<When>
}

/** The clauses of each side, and the rows that they choose among. */
interface Sides {
  readonly target: Target.Target
  readonly join: Fragment
  readonly clauses: Readonly<Record<When["side"], ReadonlyArray<Clause>>>
}

/** The target's rows that can join the source: by the join's terms on the target alone, and by the source's keys. */
const readJoined = Effect.fnUntraced(function* <R>(workspace: Workspace<R>, merger: Merger, sides: Sides) {
  const { keys: known, source, whens } = merger
  const read =
    known !== undefined && fragmentsOf(whens).length === 0
      ? { columns: known.flatMap(({ path }) => path[0] ?? []), filter: Expression.alwaysTrue, equalities: [] }
      : yield* Target.read(workspace, sides.target, {
          from: sides.join,
          value: choice(sides.clauses.both),
          locals: [source.table]
        })
  const keys =
    known ??
    read.equalities.flatMap(({ column, local, localColumn }) =>
      local === source.table ? { path: [column], value: quoteName(localColumn) } : []
    )
  const ranges = yield* Effect.forEach(keys, (key) => keyFilter(workspace, source.table, key))
  return { columns: read.columns, filter: Expression.and(read.filter, ...ranges) }
})

const readAll = Effect.fnUntraced(function* <R>(workspace: Workspace<R>, merger: Merger, sides: Sides) {
  const { clauses, target } = sides
  if (fragmentsOf(merger.whens.filter(({ side }) => side === "source")).length > 0) {
    const probe = { from: merger.relation, value: choice(clauses.source), locals: [merger.source.table] }
    yield* Target.read(workspace, target, probe)
  }
  const joined = yield* readJoined(workspace, merger, sides)
  if (clauses.target.length === 0) return joined

  const alone = yield* Target.read(workspace, target, {
    from: target.relation,
    where: `(${clauses.target.map(({ condition }) => condition ?? "true").join(" OR ")})`,
    value: choice(clauses.target)
  })
  return { columns: [...joined.columns, ...alone.columns], filter: Expression.or(joined.filter, alone.filter) }
})

const searchOf = ({ joined, relation, source, sourceAlias }: Merger, { clauses, join, target }: Sides): string => {
  const rowId = `${quoteName(sourceAlias)}.${source.rowId}`
  const pairs = `SELECT ${place.file}, ${place.position}, ${choice(clauses.both)}, ${joined?.rowId ?? rowId} FROM ${join}`
  const unmatched = {
    source: `SELECT NULL::VARCHAR, NULL::BIGINT, ${choice(clauses.source)} FROM ${relation}
      ANTI JOIN __iceberg_pairs ON __iceberg_pairs.__iceberg_r = ${rowId}`,
    target: `SELECT ${place.file}, ${place.position}, ${choice(clauses.target)} FROM ${target.relation}
      ANTI JOIN __iceberg_pairs ON __iceberg_f = ${place.file} AND __iceberg_p = ${place.position}`
  }
  const parts = (["source", "target"] as const)
    .filter((side) => clauses[side].length > 0)
    .map((side) => `${changesOf(unmatched[side])} WHERE chosen.clause > 0`)
  // A matched row that no clause takes still counts when it matches twice.
  if (clauses.both.length > 0) parts.push(changesOf("FROM __iceberg_pairs"))
  return `WITH __iceberg_pairs(__iceberg_f, __iceberg_p, __iceberg_c, __iceberg_r) AS MATERIALIZED (${pairs})
    ${parts.join(" UNION ALL BY NAME ")}`
}

export const merge = <R>(workspace: Workspace<R>, merger: Merger): Effect.Effect<Counts, QueryError, R> =>
  Effect.gen(function* () {
    const { alias, joined, relation, source, sourceAlias, whens } = merger
    const clauses = yield* clausesOf(whens, {
      fields: workspace.schema.fields,
      alias,
      source: { alias: sourceAlias, columns: source.columns }
    })
    const on = (side: When["side"]): ReadonlyArray<Clause> => clauses.filter((clause) => clause.side === side)
    const target = Target.targetOf(workspace, alias)
    const sides = {
      target,
      join: `${target.relation} JOIN ${joined?.relation ?? relation} ${merger.join}`,
      clauses: { both: on("both"), source: on("source"), target: on("target") }
    }

    const scan = Target.visibleRows(workspace, yield* readAll(workspace, merger, sides))
    const tasks = yield* TableScan.plan(scan)
    const table = yield* Target.open(workspace, target, { scan, tasks }, searchOf(merger, sides), [source.table]).pipe(
      Effect.flatMap((query) => keep(workspace, query)),
      Effect.scoped
    )
    const changes = { table, clauses, operation: "merge", scan, tasks, repeats: "refused" } as const
    return yield* record(workspace, "merge", scan, yield* applyChanges(workspace, changes))
  })
