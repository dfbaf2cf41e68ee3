/** Loads files into a table in one commit, and creates the table if it is missing. */
import { Invalid } from "@effect-iceberg/format/FormatError"
import type * as Identifier from "@effect-iceberg/format/Identifier"
import * as TableSchema from "@effect-iceberg/format/TableSchema"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Predicate from "effect/Predicate"
import * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import { Importer, type Options, type Reading, type Source } from "../../Importer.js"
import type { WriteResult } from "../../QueryEngine.js"
import { type QueryError, RowMismatch } from "../../QueryError.js"
import type { Requirements } from "../../Write.js"
import { find, withNamespace } from "../byName.js"
import { callback, check, flag, listOf, type Rule, type Rules, text } from "../options.js"
import { overwrite, upsert } from "./rules.js"
import { type AnyTarget, commitTo, run } from "./target.js"

const oneOf = (...values: ReadonlyArray<string>): Rule => ({
  expected: `one of ${values.map((value) => `"${value}"`).join(", ")}`,
  accepts: (value) => values.some((allowed) => allowed === value)
})

const lines: Rule = {
  expected: "a whole number from 0 up",
  accepts: (value) => Predicate.isNumber(value) && Number.isSafeInteger(value) && value >= 0
}

const rules: Rules<Options> = {
  mode: oneOf("append", "overwrite", "upsert"),
  format: oneOf("csv", "json", "ndjson", "parquet"),
  inPlace: flag,
  encoding: text,
  dateFormat: text,
  decimalSeparator: oneOf(".", ","),
  delimiter: text,
  skipLines: lines,
  footerRows: lines,
  columns: listOf("column names", Predicate.isString),
  nulls: listOf("strings", Predicate.isString),
  exact: flag,
  ignoreUnknownColumns: flag,
  types: {
    expected: "an object of SQL types",
    accepts: (value) => Predicate.isRecord(value) && Object.values(value).every(Predicate.isString)
  },
  onProgress: callback,
  ...overwrite,
  ...upsert
}

const isSource = (source: unknown): boolean =>
  Predicate.isString(source) || Predicate.hasProperty(source, Stream.StreamTypeId) || Effect.isEffect(source)

const problemOf = (sources: ReadonlyArray<unknown>, { inPlace, keys, mode, where }: Options): string | undefined => {
  if (sources.length === 0 || !sources.every(isSource)) return "An import takes one or more paths, or streams of bytes"
  if (where !== undefined && mode !== "overwrite") return 'The option where goes with the mode "overwrite"'
  if (keys !== undefined && mode !== "upsert") return 'The option keys goes with the mode "upsert"'
  if (inPlace && (mode === "upsert" || where !== undefined))
    return "Files in place can only be appended, or replace all rows"
  return undefined
}

const isName = (target: AnyTarget): target is Identifier.Input =>
  typeof target === "string" || !("base" in target || "metadata" in target)

/** The table is staged, so that it appears together with its rows or not at all. */
const create = Effect.fnUntraced(function* (name: Identifier.Input, reading: Reading) {
  const place = yield* find(name)
  const schema = yield* reading.schema
  const properties = Either.isLeft(TableSchema.validate(schema, 2)) ? { "format-version": "3" } : {}
  const staged = yield* withNamespace(place, place.catalog.stageTable(place.identifier, { schema, properties }))
  return yield* commitTo(staged, (_, transaction) => reading.write(transaction))
})

const load = <T extends AnyTarget>(
  target: T,
  reading: Reading,
  { mode = "append" }: Options
): Effect.Effect<WriteResult, QueryError, Requirements<T>> => {
  let exists = false
  const toExisting = run<T, Omit<WriteResult, "snapshotId">, QueryError, never>(
    target,
    (_, transaction) =>
      Effect.zipRight(
        Effect.sync(() => (exists = true)),
        reading.write(transaction)
      ),
    { readsRows: mode !== "append", isRepeatable: true }
  )
  if (!isName(target)) return toExisting
  // A table that is dropped during the import does not come back.
  const toAny = Effect.catchIf(
    toExisting,
    ({ _tag }) => (_tag === "NoSuchTable" || _tag === "NoSuchNamespace") && !exists,
    () => create(target, reading)
  )
  // For a name, those are the services that `create` needs.
  return toAny as Effect.Effect<WriteResult, QueryError, Requirements<T>>
}

const isList = <E, R>(sources: Source<E, R> | ReadonlyArray<Source<E, R>>): sources is ReadonlyArray<Source<E, R>> =>
  Array.isArray(sources)

/**
 * Loads CSV, JSON, NDJSON or Parquet in one commit and in bounded memory. Columns match by name, in any letter case. A
 * name that has no table yet gets one, with the files' columns, and its namespace if need be. If one value does not fit, nothing is loaded.
 */
export const importFiles = <T extends AnyTarget, E = never, R = never>(
  target: T,
  sources: Source<E, R> | ReadonlyArray<Source<E, R>>,
  options: Options = {}
): Effect.Effect<WriteResult, QueryError | NoInfer<E>, Importer | Requirements<T> | NoInfer<R>> =>
  Effect.scopedWith((scope) =>
    Effect.gen(function* () {
      yield* check("Write.import", rules, options)
      const all = isList(sources) ? sources : [sources]
      const reason = problemOf(all, options)
      if (reason !== undefined) return yield* new Invalid({ reason })

      const { careful, quick } = yield* Scope.extend((yield* Importer).open(all, options), scope)
      // What a failed try wrote goes with its transaction, so the caller's own transaction gets no such try.
      if (quick === undefined || Predicate.hasProperty(target, "base")) return yield* load(target, careful, options)
      return yield* Effect.catchIf(
        load(target, quick, options),
        (error) => error instanceof RowMismatch,
        () => load(target, careful, options)
      )
    })
  )
