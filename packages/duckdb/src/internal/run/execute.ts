/** Runs a script: block after block, each statement in a sandbox of its own. */
import { AlreadyExists } from "@effect-iceberg/core/CatalogError"
import * as Catalogs from "@effect-iceberg/core/Catalogs"
import * as MetadataTable from "@effect-iceberg/core/MetadataTable"
import * as RowChanges from "@effect-iceberg/core/private/RowChanges"
import { sum } from "@effect-iceberg/core/private/sum"
import type { Options, Result } from "@effect-iceberg/core/QueryEngine"
import { InvalidStatement, type QueryError } from "@effect-iceberg/core/QueryError"
import * as Reference from "@effect-iceberg/core/Reference"
import * as Session from "@effect-iceberg/core/Session"
import * as Sql from "@effect-iceberg/core/Sql"
import type * as TableWriter from "@effect-iceberg/core/TableWriter"
import * as Transaction from "@effect-iceberg/core/Transaction"
import * as Identifier from "@effect-iceberg/format/Identifier"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import type { Sandbox } from "../driver/Sandbox.js"
import type { Engine } from "../Engine.js"
import * as Query from "../analyze/Query.js"
import * as Tables from "../analyze/Tables.js"
import { parse } from "../syntax/parse.js"
import { isolatingViews } from "./isolation.js"
import { nothing, type Run, type Running, type Writes } from "./Run.js"
import { alterTable } from "./runAlter.js"
import { changeCatalog, list } from "./runCatalog.js"
import { createTable, createView } from "./runCreate.js"
import { explainExecution, explainScans } from "./runExplain.js"
import { runQuery } from "./runQuery.js"
import { changeRows } from "./runRowChange.js"
import { upkeep } from "./runUpkeep.js"
import type { Block, Script as Syntax, Statement } from "../syntax/syntax.js"

type Script = Pick<Run, "engine" | "catalogs" | "parameters" | "options">

const reading = new Set<Statement["kind"]>([
  "query",
  "explain",
  "describe",
  "show",
  "show-schemas",
  "show-properties",
  "show-create"
])

const written = (counts: TableWriter.Counts | undefined): Result => ({
  ...nothing,
  write: counts && { ...counts, snapshotId: undefined }
})

const dispatch = (run: Run, statement: Statement, block: Block): Running => {
  switch (statement.kind) {
    case "query":
      return runQuery(run, statement.query, block.end !== undefined)
    case "explain":
      return (statement.analyze ? explainExecution : explainScans)(run, statement.query)
    case "insert":
    case "modify":
    case "merge":
      return changeRows(run, statement)
    case "create-table":
      return Effect.map(createTable(run, statement, block.end === undefined), written)
    case "create-view":
      return Effect.as(createView(run, statement), nothing)
    case "alter-table":
      return Effect.as(alterTable(run, statement), nothing)
    case "create-schema":
    case "alter-schema":
    case "drop-schema":
    case "drop":
    case "rename":
      return Effect.as(changeCatalog(run, statement), nothing)
    case "describe":
    case "show":
    case "show-schemas":
    case "show-properties":
    case "show-create":
      return list(run, statement)
    case "optimize":
    case "expire-snapshots":
    case "remove-orphans":
      return upkeep(run, statement)
  }
}

/** Within a block each table is loaded once, and one that was written to is read with those writes. */
const openBlock = Effect.fnUntraced(function* (catalogs: Catalogs.Service) {
  const scope = yield* Scope.Scope
  const transactions = new Map<string, Transaction.Transaction>()
  const defaults = Reference.defaultsOf(yield* Session.current, catalogs.defaultName)
  const tables = Tables.make(catalogs, defaults, (key) => transactions.get(key)?.current)

  const adopt: Writes["adopt"] = (table) => {
    const key = Tables.keyOf({ catalog: table.catalogName, ...table.identifier })
    if (transactions.has(key)) {
      return Effect.fail(new AlreadyExists({ kind: "Table", subject: Identifier.format(table.identifier) }))
    }
    return Transaction.begin(table).pipe(
      Scope.extend(scope),
      Effect.tap((transaction) => transactions.set(key, transaction))
    )
  }
  const on: Writes["on"] = (reference) =>
    Effect.flatMap(Reference.qualify(reference, tables.defaults), (name) => {
      const open = transactions.get(Tables.keyOf(name))
      if (open !== undefined) return Effect.succeed(open)
      if (MetadataTable.parseName(name.name) === undefined) return Effect.flatMap(tables.table(reference), adopt)
      return Effect.fail(new InvalidStatement({ reason: `${name.name} is a metadata table, which cannot be changed` }))
    })
  return { tables, transactions, nowMs: yield* Clock.currentTimeMillis, writes: { on, adopt } }
})

/** The result of a statement that only reads lives in the caller's scope. */
const runReading = Effect.fnUntraced(function* (script: Script, statement: Statement, block: Block) {
  const { catalogs, engine, options, parameters } = script
  const { nowMs, tables, writes } = yield* openBlock(catalogs)
  const sandbox = yield* engine.sandbox
  return yield* dispatch({ engine, catalogs, parameters, options, tables, writes, nowMs, sandbox }, statement, block)
})

const runWriting = Effect.fnUntraced(function* (script: Script, block: Block) {
  const { transactions, ...shared } = yield* openBlock(script.catalogs)
  const results = yield* Effect.forEach(block.statements, (statement) =>
    script.engine.sandbox.pipe(
      Effect.flatMap((sandbox) => dispatch({ ...script, ...shared, sandbox }, statement, block)),
      Effect.tap((result) => (block.end === undefined ? Effect.void : Stream.runDrain(result.batches))),
      Effect.scoped
    )
  )
  if (block.end === "rollback") return nothing

  const [first, ...others] = transactions.values()
  let committed: ReadonlyArray<Transaction.Committed> = []
  if (first !== undefined) {
    committed =
      others.length === 0 ? [yield* Transaction.commit(first)] : yield* Transaction.commitAll([first, ...others])
  }

  const result = block.end === undefined ? (results[0] ?? nothing) : nothing
  const writes = results.flatMap(({ write }) => write ?? [])
  if (writes.length === 0) return result
  const write = {
    snapshotId: committed.findLast(({ snapshotId }) => snapshotId !== undefined)?.snapshotId,
    rowsInserted: sum(writes, ({ rowsInserted }) => rowsInserted),
    rowsUpdated: sum(writes, ({ rowsUpdated }) => rowsUpdated),
    rowsDeleted: sum(writes, ({ rowsDeleted }) => rowsDeleted)
  }
  return { ...result, write }
}, Effect.scoped)

const loneRead = ({ end, statements: [first] }: Block): Statement | undefined =>
  end === undefined && first !== undefined && reading.has(first.kind) ? first : undefined

const loneQuery = ({ blocks: [block, other] }: Syntax): string | undefined => {
  const only = block && other === undefined ? loneRead(block) : undefined
  return only?.kind === "query" ? only.query : undefined
}

/** Only a query's syntax is kept, since other statements take some values, such as a location, as they are parsed. */
const parseOnce = (
  { compiled }: Engine,
  text: string,
  parameters: ReadonlyArray<Sql.Parameter>
): Either.Either<Syntax, QueryError> => {
  const key = `${parameters.length} ${text}`
  const known = compiled.scripts.get(key)
  if (known !== undefined) return Either.right(known)
  const parsed = parse(text, parameters)
  if (Either.isRight(parsed) && loneQuery(parsed.right) !== undefined) compiled.scripts.set(key, parsed.right)
  return parsed
}

/** The table whose rows the statement reads in order to change them, and so conflicts over. */
const contended = (statement: Statement): Reference.Reference | undefined => {
  switch (statement.kind) {
    case "insert":
      return statement.replace || statement.onConflict ? statement.target.table : undefined
    case "modify":
    case "merge":
    case "optimize":
      return statement.target.table
    default:
      return undefined
  }
}

const runBlock = (script: Script, block: Block): Running => {
  const read = loneRead(block)
  if (read !== undefined) return runReading(script, read, block)
  const writing = isolatingViews(script.engine, (engine) =>
    RowChanges.redoOnConflict(runWriting({ ...script, engine }, block))
  )
  const table = block.statements.map(contended).find((reference) => reference !== undefined)
  return table === undefined
    ? writing
    : Effect.provideService(RowChanges.inTurn(table, writing), Catalogs.Catalogs, script.catalogs)
}

const notReadOnly = Effect.failSync(
  () => new InvalidStatement({ reason: "Only a single query is allowed here: this call is read-only" })
)

const checkSyntax = Effect.fnUntraced(function* (engine: Engine, queries: ReadonlyArray<string>) {
  const [failure] = yield* (yield* engine.sandbox).rows(
    `SELECT tree ->> 'error_message' AS message
     FROM (SELECT json_serialize_sql(query) AS tree FROM (SELECT unnest($1) AS query))
     WHERE (tree ->> 'error_type') = 'parser' LIMIT 1`,
    [queries]
  )
  const message = failure?.["message"]
  if (typeof message === "string") return yield* new InvalidStatement({ reason: `Parser Error: ${message}` })
}, Effect.scoped)

/** SQL for a single query, which runs in the sandbox until the scope closes. */
export const prepareQuery = (
  engine: Engine,
  catalogs: Catalogs.Service,
  statement: Sql.Statement
): Effect.Effect<
  { readonly sandbox: Sandbox; readonly sql: string; readonly parameters: ReadonlyArray<Sql.Parameter> },
  QueryError,
  Session.Session | Scope.Scope
> =>
  Effect.gen(function* () {
    const { parameters, text } = Sql.compile(statement, (position) => `$${position}`)
    const only = loneQuery(yield* parseOnce(engine, text, parameters))
    if (only === undefined) return yield* notReadOnly
    const { nowMs, tables } = yield* openBlock(catalogs)
    const sandbox = yield* engine.sandbox
    const sql = yield* Query.prepare({ engine, sandbox, tables, nowMs }, { text: only, parameters })
    return { sandbox, sql, parameters }
  })

export const execute = Effect.fnUntraced(function* (
  engine: Engine,
  catalogs: Catalogs.Service,
  statement: Sql.Statement,
  options: Options
): Effect.fn.Return<Result, QueryError, Session.Session | Scope.Scope> {
  const { parameters, text } = Sql.compile(statement, (position) => `$${position}`)
  const { blocks, checks } = yield* parseOnce(engine, text, parameters)
  if (options.readOnly && (blocks.length > 1 || !blocks.every(loneRead))) return yield* notReadOnly
  // A lone statement meets its own syntax errors before it changes anything.
  const isLone = blocks.length === 1 && blocks[0]?.end === undefined
  if (!isLone && checks.length > 0) yield* checkSyntax(engine, checks)

  const script = { engine, catalogs, parameters, options }
  for (const block of blocks.slice(0, -1)) {
    yield* Effect.scoped(Effect.flatMap(runBlock(script, block), (result) => Stream.runDrain(result.batches)))
  }
  const last = blocks.at(-1)
  return last === undefined ? nothing : yield* runBlock(script, last)
})
