import { createReadStream } from "node:fs"
import { buffer } from "node:stream/consumers"
import { QueryEngine, type Result } from "@effect-iceberg/core/QueryEngine"
import * as Session from "@effect-iceberg/core/Session"
import * as SessionContext from "@effect-iceberg/core/SessionContext"
import * as Sql from "@effect-iceberg/core/Sql"
import * as DuckDbEngine from "@effect-iceberg/duckdb/DuckDbEngine"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Record from "effect/Record"
import * as Stream from "effect/Stream"
import { atMost, type Command, parse, required, text, UsageError } from "../arguments.js"
import { connect, connectionFlags } from "../connection.js"
import { type Format, formatOf, formatRows } from "../formats.js"
import { type Reporter, reporter } from "../progress.js"
import { print } from "../streams.js"

const flags = {
  ...connectionFlags,
  format: text,
  file: text,
  namespace: text,
  timezone: text,
  exact: { type: "boolean" }
} as const

// A lenient decoder would store U+FFFD in place of another encoding's letters.
const utf8 = new TextDecoder("utf-8", { fatal: true })

const readScript = (path: string): Effect.Effect<string, Error> =>
  Effect.tryPromise({
    try: async () => utf8.decode(await buffer(path === "-" ? process.stdin : createReadStream(path))),
    catch: (error) => new Error(`Could not read ${path}: ${error instanceof Error ? error.message : String(error)}`)
  })

const printResult = (
  { batches, columns, write }: Result,
  format: Format,
  onRows: Reporter["onRows"]
): Effect.Effect<void, Error, Session.Session> => {
  if (columns.length === 0 && write !== undefined) {
    const row = [write.snapshotId ?? null, write.rowsInserted, write.rowsUpdated, write.rowsDeleted]
    return print(formatRows(format, ["snapshot_id", "rows_inserted", "rows_updated", "rows_deleted"], [row]))
  }
  const printer = format(columns)
  return Effect.flatMap(
    Stream.runForEach(batches, (batch) => {
      onRows(batch.rowCount)
      return print(printer.batch(batch))
    }),
    () => print(printer.end())
  )
}

export const sql: Command = Effect.fnUntraced(function* (args) {
  const { positionals, values } = yield* parse(args, flags)
  if (positionals.length > 1) return yield* new UsageError({ message: "Put the statements in quotes, as one argument" })
  if (values.file !== undefined) yield* atMost(0, positionals)
  const format = yield* formatOf(values.format, values.exact)
  const connection = yield* connect(values)
  const script = yield* values.file === undefined ? required(positionals[0], '"STATEMENTS"') : readScript(values.file)
  const { namespace, timezone } = values
  const context = SessionContext.make({
    properties: Record.filter({ namespace, timezone }, (value) => value !== undefined)
  })

  yield* Effect.gen(function* () {
    const engine = yield* QueryEngine
    const { onProgress, onRows } = yield* reporter
    const result = yield* engine.execute(Sql.sql.unsafe(script), { onProgress })
    yield* printResult(result, format, onRows)
  }).pipe(
    Effect.scoped,
    Session.withSession(context),
    Effect.provide(Layer.provide(DuckDbEngine.layer({ isolation: "instance" }), connection))
  )
})
