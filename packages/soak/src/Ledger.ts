/** What writers were told about their changes, and whether the tables agree. */
import * as Query from "@effect-iceberg/core/Query"
import type { QueryEngine } from "@effect-iceberg/core/QueryEngine"
import type { QueryError } from "@effect-iceberg/core/QueryError"
import type { Session } from "@effect-iceberg/core/Session"
import { SessionCatalog } from "@effect-iceberg/core/SessionCatalog"
import { sql, type Statement } from "@effect-iceberg/core/Sql"
import * as Arr from "effect/Array"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Schema from "effect/Schema"
import * as Batched from "./Batched.js"

const base = { id: Schema.String, tables: Schema.Array(Schema.String) }

/** An insert of three rows, the deletion of one insert's rows, an increment of the table's counter, or a compaction. */
const BySql = Schema.Union(
  Schema.Struct({ ...base, kind: Schema.Literal("insert", "increment", "compact") }),
  Schema.Struct({ ...base, kind: Schema.Literal("delete"), target: Schema.String })
)

/** Three rows through the appender, or the upkeep of its table. */
const OfBatched = Schema.Struct({ ...base, kind: Schema.Literal("append", "upsert", "maintain") })
const isOfBatched = Schema.is(OfBatched)

export const Change = Schema.Union(BySql, OfBatched)
export type Change = typeof Change.Type

/** A change that was interrupted or killed is `unknown`, as is one that failed with `CommitStateUnknown`. */
export const Outcome = Schema.Literal("acknowledged", "failed", "unknown")
export type Outcome = typeof Outcome.Type

export const Entry = Schema.Struct({ change: Change, outcome: Outcome })
export type Entry = typeof Entry.Type

/** The latest entry for each change, by its id. */
export type Ledger = Map<string, Entry>

type Needs = QueryEngine | Session

const rowsPerInsert = 3
const counter = "counter"

/** The suite's own text, which `sql.unsafe` would send to a child process. */
const own = (text: string): Statement => sql.compiled({ sql: text, parameters: [] })

export const nameOf: (table: string) => Statement = own

/** Makes a table with its counter at zero. */
export const createTable = (table: string, properties: string): Effect.Effect<void, QueryError, Needs> =>
  Query.execute(sql`
    CREATE TABLE ${nameOf(table)} (change VARCHAR, n INTEGER) WITH (${own(properties)});
    INSERT INTO ${nameOf(table)} VALUES (${counter}, 0)`)

const statementOf = (change: typeof BySql.Type, table: Statement): Statement => {
  switch (change.kind) {
    case "insert":
      return sql`INSERT INTO ${table} SELECT ${change.id}, range::INTEGER FROM range(${rowsPerInsert})`
    case "delete":
      return sql`DELETE FROM ${table} WHERE change = ${change.target}`
    case "increment":
      return sql`UPDATE ${table} SET n = n + 1 WHERE change = ${counter}`
    case "compact":
      return sql`OPTIMIZE ${table}`
  }
}

const outcomeOf = (exit: Exit.Exit<unknown, QueryError>): Outcome => {
  if (Exit.isSuccess(exit)) return "acknowledged"
  const failures = Array.from(Cause.failures(exit.cause))
  return failures.length > 0 && failures.every(({ _tag }) => _tag !== "CommitStateUnknown") ? "failed" : "unknown"
}

/** One commit, whose snapshots bear the change's id. */
const execute = (change: typeof BySql.Type): Effect.Effect<unknown, QueryError, Needs> => {
  const statements = sql.join(
    change.tables.map((table) => statementOf(change, nameOf(table))),
    sql`; `
  )
  const atomic = change.tables.length > 1 ? sql`BEGIN; ${statements}; COMMIT` : statements
  return Query.execute(atomic, { summary: { change: change.id } })
}

const submit = ({ id, kind }: typeof OfBatched.Type): Effect.Effect<unknown, QueryError, Batched.Batched | Session> =>
  Effect.flatMap(Batched.Batched, (batched) =>
    kind === "maintain" ? batched.maintain : batched[kind](Arr.makeBy(rowsPerInsert, (n) => ({ change: id, n })))
  )

/** Makes the change. `note` gets an entry before it, and one after. */
export const apply = (
  change: Change,
  note: (entry: Entry) => void
): Effect.Effect<void, QueryError, Needs | Batched.Batched> =>
  Effect.gen(function* () {
    note({ change, outcome: "unknown" })
    yield* isOfBatched(change) ? submit(change) : execute(change)
  }).pipe(Effect.onExit((exit) => Effect.sync(() => note({ change, outcome: outcomeOf(exit) }))))

const Row = Schema.Struct({ change: Schema.String, n: Schema.Number })

/** The values of `n`, for each insert and for the counter. */
export type Contents = ReadonlyMap<string, ReadonlyArray<number>>

export const read = (source: Statement): Effect.Effect<Contents, QueryError, Needs> =>
  Effect.map(Query.rows(Row, sql`SELECT change, n FROM ${source} ORDER BY n`), (rows) => {
    const groups = Object.entries(Arr.groupBy(rows, (row) => row.change))
    return new Map(groups.map(([id, group]) => [id, group.map((row) => row.n)]))
  })

/** What is wrong with any one view of a table, whenever it was read. */
export const flaws = (table: string, contents: Contents): ReadonlyArray<string> => [
  ...(contents.get(counter)?.length === 1 ? [] : [`${table} has not exactly one counter`]),
  ...Array.from(contents)
    .filter(([id, values]) => id !== counter && values.join() !== Arr.range(0, rowsPerInsert - 1).join())
    .map(([id, values]) => `${table} has the rows ${values.join()} of ${id}`)
]

const checkTable = Effect.fnUntraced(function* (table: string, ledger: Ledger) {
  const { metadata } = yield* (yield* SessionCatalog).loadTable(table)
  const contents = yield* read(nameOf(table))
  // A batch's snapshot bears no one change's id, and expires. Nothing deletes its rows, so they tell instead.
  const ids =
    table === Batched.table
      ? [...contents.keys()]
      : metadata.snapshots.flatMap((snapshot) => snapshot.summary?.["change"] ?? [])
  const landed = new Set(ids)
  const entries = Array.from(ledger.values()).filter(({ change }) => change.tables.includes(table))
  const changes = entries.map(({ change }) => change).filter(({ id }) => landed.has(id))
  const deleted = new Set(changes.flatMap((change) => (change.kind === "delete" ? [change.target] : [])))
  const increments = changes.filter(({ kind }) => kind === "increment").length

  const violations = [...flaws(table, contents)]
  if (ids.length !== landed.size) violations.push(`${ids.length - landed.size} changes landed twice in ${table}`)
  if (contents.get(counter)?.[0] !== increments) {
    violations.push(`the counter of ${table} is ${contents.get(counter)?.[0]} after ${increments} increments`)
  }
  for (const { change, outcome } of entries) {
    const { id, kind } = change
    // A compaction that finds nothing to do makes no snapshot.
    const mustShow = outcome === "acknowledged" && kind !== "compact" && kind !== "maintain"
    if (mustShow && !landed.has(id)) violations.push(`${kind} ${id} was lost`)
    if (outcome === "failed" && landed.has(id)) violations.push(`${kind} ${id} failed, and yet landed`)
    if (contents.has(id) !== (["insert", "append", "upsert"].includes(kind) && landed.has(id) && !deleted.has(id))) {
      violations.push(`the rows of ${outcome} ${kind} ${id} are ${contents.has(id) ? "in" : "missing from"} ${table}`)
    }
  }
  return { violations, landed }
})

/** Reads the tables once nothing is being written, and says where they contradict the ledger. */
export const check = (
  tables: ReadonlyArray<string>,
  ledger: Ledger
): Effect.Effect<ReadonlyArray<string>, never, Needs | SessionCatalog> =>
  Effect.forEach(tables, (table) => checkTable(table, ledger)).pipe(
    Effect.map((results) => {
      const partial = Array.from(ledger.values()).filter(
        ({ change }) =>
          ![0, change.tables.length].includes(results.filter(({ landed }) => landed.has(change.id)).length)
      )
      return [
        ...results.flatMap(({ violations }) => violations),
        ...partial.map(({ change }) => `${change.id} landed in only some of its tables`)
      ]
    }),
    Effect.catchAll((error) => Effect.succeed([`a table cannot be read: ${error.message}`]))
  )

/** How many changes had each outcome. */
export const tally = (ledger: Ledger): Readonly<Record<Outcome, number>> => {
  const count = (wanted: Outcome): number =>
    Array.from(ledger.values()).filter(({ outcome }) => outcome === wanted).length
  return { acknowledged: count("acknowledged"), failed: count("failed"), unknown: count("unknown") }
}
