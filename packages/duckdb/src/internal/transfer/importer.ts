/** The `Importer` service. No row passes through JavaScript: DuckDB reads the files and writes the table's. */
import type { Options, Reading, Service } from "@effect-iceberg/core/Importer"
import { sum } from "@effect-iceberg/core/private/sum"
import { ExecutionFailure, InvalidStatement, type QueryError, RowMismatch } from "@effect-iceberg/core/QueryError"
import type { Transaction } from "@effect-iceberg/core/Transaction"
import { Invalid } from "@effect-iceberg/format/FormatError"
import * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import type * as Type from "@effect-iceberg/format/Type"
import * as Effect from "effect/Effect"
import type { Sandbox } from "../driver/Sandbox.js"
import type { Engine } from "../Engine.js"
import { writeRelation } from "../run/tableWriter.js"
import { typeSql } from "../sql/types.js"
import type { Column, FileRows, TextColumn } from "./columns.js"
import { examineCsv } from "./csv.js"
import { fieldFor, fit, type Fitting, match } from "./fit.js"
import { inPlace } from "./inPlace.js"
import { examineJson } from "./json.js"
import { inferSchema } from "./newTable.js"
import { examineParquet } from "./parquet.js"
import { hasSpelling, type Profile, profile, spellingsOf } from "./profile.js"
import { gather, lend, type LocalFile, option } from "./sources.js"

interface Examined {
  readonly rows: FileRows
  readonly profiles: ReadonlyMap<TextColumn, Profile>
  /** Its columns, but for those with neither a name nor a value. */
  readonly columns: ReadonlyArray<Column>
}

const examiners = { csv: examineCsv, json: examineJson, ndjson: examineJson, parquet: examineParquet }

const nothing: Profile = new Set()

/** A failure that the contents of a file may have caused. */
const isOfContents = (error: QueryError): boolean =>
  error instanceof ExecutionFailure || error instanceof InvalidStatement || error instanceof Invalid

const readingOf = (engine: Engine, files: ReadonlyArray<LocalFile>, options: Options, isCareful: boolean): Reading => {
  const { mode = "append", onProgress = () => Effect.void } = options
  /** Set once the files have given a new table its schema. */
  let forNewTable: ReadonlyArray<Examined> | undefined

  const examine = (sandbox: Sandbox, needsProfile: (column: TextColumn) => boolean) =>
    Effect.forEach(files, (file, index) =>
      Effect.gen(function* () {
        const path = yield* lend(sandbox, file)
        const rows = yield* examiners[file.format]({ sandbox, file, path, options, isCareful })
        const texts = rows.columns
          .filter((column) => column.kind === "text")
          .filter((one) => one.isUnnamed || needsProfile(one))
        const sample = isCareful ? rows.rows(path) : `FROM (${rows.rows(path)}) LIMIT ${engine.limits.sampledRows}`
        const profiles = yield* Effect.mapError(profile(sandbox, sample, texts, options), rows.explain)
        const columns = rows.columns.filter(
          (column) => column.kind !== "text" || !column.isUnnamed || profiles.get(column)?.size
        )
        yield* onProgress({ task: "files examined", done: index + 1, total: files.length })
        return { rows, profiles, columns } satisfies Examined
      })
    )

  const schema = Effect.gen(function* () {
    const examined = yield* examine(
      yield* engine.sandbox,
      ({ declared }) => typeof declared !== "object" || options.types !== undefined
    )
    const [reason] = examined.flatMap(({ rows }) => rows.doubtOfNames ?? [])
    if (reason !== undefined) return yield* new Invalid({ reason })
    const profiles = new Map(examined.flatMap((one) => [...one.profiles]))
    forNewTable = examined
    return yield* inferSchema(
      examined.flatMap(({ columns }) => columns),
      (column) => profiles.get(column) ?? nothing,
      options
    )
  }).pipe(Effect.scoped)

  const fitTo = Effect.fnUntraced(function* (fields: ReadonlyArray<Type.Field>, { columns, profiles, rows }: Examined) {
    const matches = yield* match(rows.file.label, columns, fields, options)
    const sparse = matches.find(({ column }) => column.kind === "text" && column.isSparse)
    if (sparse !== undefined && forNewTable === undefined && !options.exact) {
      return yield* new Invalid({
        reason: `Some objects of ${rows.file.label} lack the key ${sparse.column.name}, so an upsert would clear it. If that is meant, give ${option("exact")}`
      })
    }
    const texts = matches.flatMap(({ column, field }) =>
      column.kind === "text" ? { column, type: field.type, found: profiles.get(column) ?? nothing } : []
    )
    const typed = Object.keys(options.types ?? {}).map((name) => ({ name }))
    // No profile looks within a nested value, or at Parquet.
    const isGuessed = (column: Column): boolean =>
      !isCareful || column.kind === "typed" || typeof column.declared === "object"
    const assumptions = {
      spellings: yield* spellingsOf(rows, texts, options),
      inferred: new Set(
        forNewTable === undefined ? [] : columns.filter((column) => isGuessed(column) && !fieldFor(typed, column.name))
      ),
      empty: rows.columns.filter((column) => !columns.includes(column))
    }
    return yield* fit(rows, matches, assumptions, options)
  })

  const reportProgress = (sandbox: Sandbox) =>
    Effect.flatMap(sandbox.watchProgress, (percent) =>
      Effect.flatMap(percent, (done) =>
        onProgress({ task: "percent written", done: Math.floor(done), total: 100 })
      ).pipe(Effect.delay("500 millis"), Effect.forever, Effect.forkScoped)
    )

  const write = <R>(transaction: Transaction<R>) =>
    Effect.gen(function* () {
      const { fields } = TableMetadata.currentSchema((yield* transaction.current).metadata)
      const isSpelled = ({ name }: TextColumn): boolean =>
        fields.some((field) => hasSpelling(field.type) && field === fieldFor(fields, name))
      let fittings: ReadonlyArray<Fitting> = []

      const relation = Effect.fnUntraced(function* (sandbox: Sandbox) {
        const all = yield* Effect.forEach(forNewTable ?? (yield* examine(sandbox, isSpelled)), (one) =>
          fitTo(fields, one)
        )
        const filled = all.filter((one) => one.fields.length > 0)
        const given =
          filled.length === 0 ? fields : fields.filter((field) => filled.some((one) => one.fields.includes(field)))
        const narrow = filled.find((one) => one.fields.length < given.length)
        if (mode === "upsert" && narrow !== undefined) {
          return yield* new Invalid({
            reason: `${narrow.rows.file.label} lacks columns that other files have, so an upsert would clear them`
          })
        }
        const queries = yield* Effect.forEach(filled, (one) =>
          Effect.map(lend(sandbox, one.rows.file), (path) => one.query(path, given))
        )
        if (options.onProgress !== undefined) yield* reportProgress(sandbox)
        fittings = filled
        const none = `SELECT ${given.map(({ type }) => `CAST(NULL AS ${typeSql(type)})`).join(", ")} WHERE false`
        return { query: queries.join(" UNION ALL ") || none, like: none, columns: given.map(({ name }) => name) }
      })

      /** Finding the place of a bad value takes a pass of its own, so it waits until there is one. */
      const explain = Effect.fnUntraced(function* (error: QueryError) {
        const sandbox = yield* engine.sandbox
        for (const { check, rows } of fittings)
          yield* Effect.mapError(check(sandbox, yield* lend(sandbox, rows.file)), rows.explain)
        return yield* Effect.fail(fittings.reduce((said, { rows }) => rows.explain(said), error))
      })

      return yield* Effect.catchIf(
        Effect.scoped(writeRelation(engine, transaction, mode, options, relation)),
        (error) => isCareful && error instanceof ExecutionFailure,
        (error) => Effect.scoped(explain(error))
      )
    })

  if (isCareful) return { schema, write }
  const inDoubt = (error: QueryError): QueryError =>
    isOfContents(error)
      ? new RowMismatch({ during: "write", reason: "the first rows of a file did not tell how to read it" })
      : error
  return {
    schema: Effect.mapError(schema, inDoubt),
    write: (transaction) => Effect.mapError(write(transaction), inDoubt)
  }
}

export const make = (engine: Engine): Service => ({
  open: (sources, options) =>
    Effect.gen(function* () {
      if (options.inPlace) return { careful: yield* inPlace(engine, sources, options), quick: undefined }
      const { limits } = engine
      const { engineFolder: root } = yield* Effect.scoped(engine.sandbox)
      const files = yield* gather(sources, options, { root, maxBytes: limits.spillBytes })
      const isLarge = sum(files, ({ size }) => size) > limits.sampledImportBytes
      return {
        careful: readingOf(engine, files, options, true),
        quick: isLarge && !options.footerRows ? readingOf(engine, files, options, false) : undefined
      }
    })
})
