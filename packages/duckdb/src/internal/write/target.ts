/**
 * The table that a change names, as the caller's SQL sees it. DuckDB binds that SQL in its whole context, and what it
 * bound says which columns and files the change needs.
 */
import type { QueryError } from "@effect-iceberg/core/QueryError"
import type { Task } from "@effect-iceberg/core/Scan"
import { Unsupported } from "@effect-iceberg/format/FormatError"
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import * as Query from "../analyze/Query.js"
import { fold } from "../sql/names.js"
import { tokenize } from "../sql/tokens.js"
import { quoteName } from "../sql/types.js"
import type { Fragment } from "../syntax/syntax.js"
import * as TableScan from "../table/TableScan.js"
import { invalid } from "./assignment.js"
import { place, prepare, queryOf, scanOf, type Workspace } from "./Workspace.js"

export interface Target {
  readonly alias: string
  /** The view of its rows, each with its file and position. */
  readonly view: string
  /** What follows `FROM` to name it. */
  readonly relation: Fragment
}

/** A table's name that stands for a temporary table or view, so that a column may still begin with its namespace. */
export const standingFor = (name: Fragment, local: string): Fragment => `${name} AT (VERSION => ${local})`

export const targetOf = <R>(
  { sandbox, table }: Workspace<R>,
  alias: string,
  view = sandbox.uniqueName("rows")
): Target => {
  const { name, namespace } = table.identifier
  const relation = standingFor([table.catalogName, namespace.join("."), name].map(quoteName).join("."), view)
  return { alias, view, relation: alias === name ? relation : `${relation} AS ${quoteName(alias)}` }
}

/** Some rows, and what the caller computes from each. */
export interface Probe {
  /** Relations, the target among them or not. */
  readonly from: Fragment
  readonly where?: Fragment | undefined
  readonly value?: Fragment | undefined
  readonly locals?: ReadonlyArray<string> | undefined
}

const placeFields = TableScan.metadataColumnsOf(place)

const isPlace = (column: string): boolean => placeFields.some(({ name }) => name === column)

const wholeRow = ({ alias }: Target): Unsupported =>
  new Unsupported({ feature: `COLUMNS, or ${alias} as a whole row, in a change of rows: name the columns` })

/** A row's file and position are no part of it, and on a restricted table they would tell of the hidden rows. */
const checkPlaceIsHidden = Effect.fnUntraced(function* <R>(
  workspace: Workspace<R>,
  target: Target,
  text: string,
  { columns }: Query.TargetRead
) {
  const count = workspace.schema.fields.length
  const isPastColumns = (): boolean =>
    tokenize(text).some(({ key }, index, tokens) => key === "#" && Number(tokens[index + 1]?.value) > count)
  if (text.includes("#") && isPastColumns()) {
    return yield* new Unsupported({ feature: `a position past #${count} in a change of rows: name the column` })
  }
  // A query that DuckDB gives no plan for counts as reading every column, so there the syntax has to agree.
  if (!columns.some(isPlace)) return
  const { wholeRows } = yield* Query.inspect(workspace, text)
  if (workspace.table.restrictions !== undefined || wholeRows.has(fold(target.alias))) return yield* wholeRow(target)
})

const bindOverData = Effect.fnUntraced(function* <R>(
  workspace: Workspace<R>,
  { view }: Target,
  text: string,
  locals: ReadonlyArray<string>
) {
  const { parameters, sandbox, schema } = workspace
  yield* sandbox.run(`CREATE OR REPLACE TEMP VIEW ${view} AS ${TableScan.empty(schema, place)}`)
  yield* sandbox.run(`FROM (${yield* prepare(workspace, text, [view, ...locals])}) LIMIT 0`, parameters)
})

/** Binds the probe, which never runs. */
export const read = <R>(
  workspace: Workspace<R>,
  target: Target,
  { from, locals = [], value, where = "true" }: Probe
): Effect.Effect<Query.TargetRead, QueryError, R> =>
  Effect.gen(function* () {
    const { schema } = workspace
    const bind = (text: string): Effect.Effect<Query.TargetRead, QueryError, R> =>
      Query.targetRead(workspace, queryOf(workspace, text), {
        target: { name: target.view, schema: { ...schema, fields: [...schema.fields, ...placeFields] }, hidden: [] },
        locals: [...(workspace.locals ?? []), ...locals]
      }).pipe(
        Effect.tap((found) => checkPlaceIsHidden(workspace, target, text, found)),
        Effect.tap(({ isUnbound }) => (isUnbound ? bindOverData(workspace, target, text, locals) : Effect.void)),
        Effect.map((found) => ({ ...found, columns: found.columns.filter((name) => !isPlace(name)) }))
      )

    // In a condition, DuckDB refuses whatever would make more or fewer rows, as it does in its own `UPDATE`.
    const text = `SELECT 1 FROM ${from} WHERE ${where}${value === undefined ? "" : ` AND hash(${value}) = 0`}`
    if ((yield* Query.inspect(workspace, text)).wholeRows.has("*")) return yield* wholeRow(target)
    if (value === undefined) return yield* bind(text)
    return yield* Effect.catchTag(bind(text), "InvalidStatement", () =>
      Effect.zipRight(
        bind(`SELECT ${value} FROM ${from} WHERE ${where}`),
        invalid("A change computes each row's values from that row: they cannot hold UNNEST, an aggregate or a window")
      )
    )
  })

/** What the caller may see of the target: its filtered and masked rows. */
export const visibleRows = <R>(
  workspace: Workspace<R>,
  { columns, filter }: Pick<Query.TargetRead, "columns" | "filter">
): TableScan.TableScan<R> => scanOf(workspace, { columns, filter, access: "change", metadataColumns: place })

/** Makes a query over the target's rows in these files runnable, until the scope closes. */
export const open = <R>(
  workspace: Workspace<R>,
  { view }: Target,
  { scan, tasks }: { readonly scan: TableScan.TableScan<R>; readonly tasks: ReadonlyArray<Task> },
  text: string,
  locals: ReadonlyArray<string> = []
): Effect.Effect<string, QueryError, R | Scope> =>
  TableScan.openScoped(workspace, scan, tasks).pipe(
    Effect.flatMap((rows) => workspace.sandbox.run(`CREATE OR REPLACE TEMP VIEW ${view} AS ${rows}`)),
    Effect.zipRight(prepare(workspace, text, [view, ...locals]))
  )
