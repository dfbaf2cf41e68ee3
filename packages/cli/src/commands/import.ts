import type * as Importer from "@effect-iceberg/core/Importer"
import * as Write from "@effect-iceberg/core/Write"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { type Command, flag, parse, type Parsed, required, text, texts, UsageError, wholeNumber } from "../arguments.js"
import { engineFlags, formatWrite, withEngine } from "../engine.js"
import { formatOf } from "../formats.js"
import { reporter } from "../progress.js"
import { print } from "../streams.js"

const flags = {
  ...engineFlags,
  mode: text,
  key: texts,
  branch: text,
  format: text,
  "in-place": flag,
  encoding: text,
  "date-format": text,
  "decimal-separator": text,
  delimiter: text,
  "skip-lines": text,
  "footer-rows": text,
  columns: text,
  null: texts,
  type: texts,
  exact: flag,
  "ignore-unknown-columns": flag
} as const

type Flags = Parsed<typeof flags>["values"]

const optionsOf = Effect.fnUntraced(function* (values: Flags) {
  const oneOf = <const A extends string>(
    name: "mode" | "format" | "decimal-separator",
    ...allowed: ReadonlyArray<A>
  ) => {
    const found = allowed.find((one) => one === values[name])
    return found === values[name]
      ? Effect.succeed(found)
      : new UsageError({ message: `--${name} is "${allowed.join('" or "')}"` })
  }
  const count = (name: "skip-lines" | "footer-rows") => {
    const given = values[name]
    return given === undefined ? Effect.succeed(undefined) : wholeNumber(given, `--${name}`, 1_000_000)
  }
  if (values.type?.some((pair) => pair.lastIndexOf("=") < 1))
    return yield* new UsageError({ message: "--type takes COLUMN=TYPE" })

  return {
    mode: yield* oneOf("mode", "append", "overwrite", "upsert"),
    keys: values.key,
    branch: values.branch,
    format: yield* oneOf("format", "csv", "json", "ndjson", "parquet"),
    inPlace: values["in-place"],
    encoding: values.encoding,
    dateFormat: values["date-format"],
    decimalSeparator: yield* oneOf("decimal-separator", ".", ","),
    delimiter: values.delimiter,
    skipLines: yield* count("skip-lines"),
    footerRows: yield* count("footer-rows"),
    columns: values.columns?.split(",").map((name) => name.trim()),
    nulls: values.null,
    types: values.type && Object.fromEntries(values.type.map((pair) => pair.split(/=(?=[^=]*$)/))),
    exact: values.exact,
    ignoreUnknownColumns: values["ignore-unknown-columns"]
  } satisfies Importer.Options
})

const standardInput = Stream.suspend(() =>
  Stream.fromAsyncIterable<Uint8Array, Error>(
    process.stdin,
    (error) => new Error(`Could not read standard input: ${String(error)}`)
  )
)

export const importFiles: Command = Effect.fnUntraced(function* (args) {
  const { positionals, values } = yield* parse(args, flags)
  const [name, ...files] = positionals
  const table = yield* required(name, "NAMESPACE.TABLE")
  yield* required(files[0], "FILE")
  const options = yield* optionsOf(values)
  const sources = files.map((file) => (file === "-" ? standardInput : file))

  const load = Effect.flatMap(reporter, ({ onProgress }) => Write.import(table, sources, { ...options, onProgress }))
  yield* print(formatWrite(yield* formatOf(), yield* withEngine(values, Effect.scoped(load))))
})
