import { createReadStream } from "node:fs"
import { buffer } from "node:stream/consumers"
import * as Export from "@effect-iceberg/core/Export"
import { QueryEngine } from "@effect-iceberg/core/QueryEngine"
import * as Sql from "@effect-iceberg/core/Sql"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { atMost, type Command, flag, parse, required, text, UsageError } from "../arguments.js"
import { engineFlags, formatWrite, type Services, withEngine } from "../engine.js"
import { type Format, formatOf } from "../formats.js"
import { type Write, writingTo } from "../output.js"
import { reporter, reporterWhen } from "../progress.js"
import { print } from "../streams.js"

const flags = { ...engineFlags, format: text, file: text, output: text, exact: flag } as const

// A lenient decoder would store U+FFFD in place of another encoding's letters.
const utf8 = new TextDecoder("utf-8", { fatal: true })

const readScript = (path: string): Effect.Effect<string, Error> =>
  Effect.tryPromise({
    try: async () => utf8.decode(await buffer(path === "-" ? process.stdin : createReadStream(path))),
    catch: (error) => new Error(`Could not read ${path}: ${error instanceof Error ? error.message : String(error)}`)
  })

type Run = (script: string, write: Write) => Effect.Effect<void, Error, Services>

const printing = (format: Format, isSaved: boolean): Run =>
  Effect.fnUntraced(function* (script, write) {
    const engine = yield* QueryEngine
    const { onProgress, onRows } = yield* reporterWhen(isSaved)
    const result = yield* engine.execute(Sql.sql.unsafe(script), { onProgress })
    if (result.columns.length === 0 && result.write !== undefined)
      return yield* write(formatWrite(format, result.write))

    const printer = format(result.columns)
    yield* Stream.runForEach(result.batches, (batch) => {
      onRows(batch.rowCount)
      return write(printer.batch(batch))
    })
    yield* write(printer.end())
  }, Effect.scoped)

const exporting =
  (bytesOf: typeof Export.parquet): Run =>
  (script, write) =>
    Effect.scoped(Effect.zipRight(reporter, Stream.runForEach(bytesOf(Sql.sql.unsafe(script)), write)))

const formatFor = (output: string | undefined): string | undefined =>
  /\.(csv|json|ndjson|jsonl|parquet|arrows?)$/i
    .exec(output ?? "")?.[1]
    ?.toLowerCase()
    .replace("jsonl", "ndjson")
    .replace("arrows", "arrow")

export const sql: Command = Effect.fnUntraced(function* (args) {
  const { positionals, values } = yield* parse(args, flags)
  const { exact, file, output, format = formatFor(output) } = values
  if (positionals.length > 1) return yield* new UsageError({ message: "Put the statements in quotes, as one argument" })
  if (file !== undefined) yield* atMost(0, positionals)

  const isBinary = format === "parquet" || format === "arrow"
  const isSaved = output !== undefined && output !== "-"
  if (isSaved && format === undefined) {
    const message = `The name ${output} shows no format: end it in .csv, .json, .ndjson, .parquet or .arrow, or give --format`
    return yield* new UsageError({ message })
  }
  if (isBinary && !isSaved && process.stdout.isTTY) {
    return yield* new UsageError({ message: `--format ${format} needs --output PATH, or a pipe` })
  }
  const run = isBinary
    ? exporting(format === "arrow" ? Export.arrow : Export.parquet)
    : printing(yield* formatOf(format, exact), isSaved)

  if (file === undefined && positionals.length === 0 && process.stdin.isTTY && !isBinary && !isSaved) {
    const { shell } = yield* Effect.promise(() => import("../shell.js"))
    return yield* withEngine(
      values,
      shell((script) => run(script, print))
    )
  }
  const script = yield* file === undefined ? required(positionals[0], '"STATEMENTS"') : readScript(file)
  yield* withEngine(
    values,
    writingTo(output, (write) => run(script, write))
  )
})
