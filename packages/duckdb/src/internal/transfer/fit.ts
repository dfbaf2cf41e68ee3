/** Gives a file's columns to a table's: matches the names, and builds the query that converts and checks each value. */
import type { Options } from "@effect-iceberg/core/Importer"
import { type QueryError, RowMismatch } from "@effect-iceberg/core/QueryError"
import { Invalid } from "@effect-iceberg/format/FormatError"
import * as Type from "@effect-iceberg/format/Type"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { Sandbox } from "../driver/Sandbox.js"
import { findName } from "../sql/names.js"
import { icebergTypeOf, literalSql, quoteText, typeSql } from "../sql/types.js"
import { convert } from "../write/assignment.js"
import type { Column, FileRows, TextColumn, TypedColumn } from "./columns.js"
import { option } from "./sources.js"
import type { Spelling } from "./spellings.js"
import { type Fitted, fromJson, fromText, isDated, isNumeric, isPlain } from "./values.js"

export interface Match {
  readonly column: Column
  readonly field: Type.Field
}

/** People do not tell `É` from `é` in a header, although SQL does. */
export const looseName = (name: string): string => name.normalize().toLowerCase()

export const fieldFor = <A extends { readonly name: string }>(fields: ReadonlyArray<A>, name: string): A | undefined =>
  findName(fields, name) ?? fields.find((field) => looseName(field.name) === looseName(name))

/** `columns` are those of the file that count. */
export const match = (
  label: string,
  columns: ReadonlyArray<Column>,
  fields: ReadonlyArray<Type.Field>,
  { ignoreUnknownColumns }: Options
): Either.Either<ReadonlyArray<Match>, Invalid> => {
  const refuse = (problem: string) => Either.left(new Invalid({ reason: `${label} ${problem}` }))
  const matches = columns.flatMap((column) => {
    const field = fieldFor(fields, column.name)
    return field === undefined ? [] : { column, field }
  })
  const unknown = columns.find((column) => !matches.some((one) => one.column === column))
  if (unknown !== undefined && matches.length === 0) {
    return refuse(`has none of the table's columns. If it has no header, give ${option("columns")}`)
  }
  if (unknown !== undefined && !ignoreUnknownColumns) {
    return refuse(
      `has the column ${unknown.name}, which the table lacks: add it, or leave it out with ${option("ignoreUnknownColumns")}`
    )
  }
  const twice = matches.find(({ field }, index) => matches.findIndex((one) => one.field === field) < index)
  return twice === undefined ? Either.right(matches) : refuse(`has two columns named ${twice.field.name}`)
}

/** A value that changes its type must come back unchanged, unless it only becomes text or a float that was asked for. */
const fromTyped = (
  { sql, type: from }: TypedColumn,
  field: Type.Field,
  isInferred: boolean
): Either.Either<Fitted & { readonly isSafe: boolean }, QueryError> =>
  Either.map(convert(sql, from, field), (value) => {
    const own = Either.getOrUndefined(icebergTypeOf(from))
    const { type } = field
    const isSafe =
      own === undefined || typeSql(own) === typeSql(type) || type.kind === "opaque" || own.kind === "unknown"
    const mayChange =
      type.kind === "string" ||
      (!isInferred && Type.isFloating(type) && own !== undefined && (Type.isFloating(own) || own.kind === "decimal"))
    const vanishes = Type.isFloating(type) ? ` OR (TRY(${value}) = 0 AND ${sql} <> 0)` : ""
    const changes = isSafe
      ? "false"
      : mayChange
        ? `TRY(${value}) IS NULL${vanishes}`
        : `TRY(CAST(${value} AS ${typeSql(own)})) IS DISTINCT FROM ${sql}`
    return { value, isSafe, misfits: `CASE WHEN ${sql} IS NULL THEN ${field.required} ELSE ${changes} END` }
  })

/** A file's rows as the columns of a table. */
export interface Fitting {
  readonly rows: FileRows
  readonly fields: ReadonlyArray<Type.Field>
  /** Gives these fields in order, with defaults for those that the file lacks. It fails on a row that does not fit. */
  readonly query: (path: string, fields: ReadonlyArray<Type.Field>) => string
  /** Fails with the place of the first value that does not fit, if there is one. */
  readonly check: (sandbox: Sandbox, path: string) => Effect.Effect<void, QueryError>
}

export interface Assumptions {
  readonly spellings: ReadonlyMap<TextColumn, Spelling>
  /** The columns whose types were chosen by some of their values. */
  readonly inferred: ReadonlySet<Column>
  /** Columns without a name that were left out, because they seemed to be empty. */
  readonly empty: ReadonlyArray<Column>
}

const remedyFor = (type: Type.Type): string => {
  const nulls = `${option("nulls", "null")} names texts that stand for NULL`
  if (isDated(type)) return `. ${option("dateFormat")} says how dates are written, and ${nulls}`
  return isNumeric(type) || type.kind === "boolean" ? `. ${nulls}` : ""
}

const failure = `error(${quoteText("A value of the file does not fit its column")})`

export const fit = (
  rows: FileRows,
  matches: ReadonlyArray<Match>,
  { empty, inferred, spellings }: Assumptions,
  { dateFormat, nulls = [] }: Options
): Either.Either<Fitting, QueryError> =>
  Either.gen(function* () {
    const casts: Array<string> = []
    const values = new Map<Type.Field, string>()
    const misfits: Array<string> = []

    for (const [index, { column, field }] of matches.entries()) {
      const { type } = field
      const checked = (fitted: Fitted): string => `CASE WHEN ${fitted.misfits} THEN ${failure} ELSE ${fitted.value} END`
      if (column.kind === "typed") {
        const fitted = yield* fromTyped(column, field, inferred.has(column))
        values.set(field, fitted.isSafe ? fitted.value : checked(fitted))
        misfits.push(fitted.misfits)
        continue
      }
      const spelling = spellings.get(column) ?? { decimalSeparator: ".", dateOrder: undefined, dateFormat }
      const manner = { ...spelling, isInferred: inferred.has(column) }
      const isNested = !Type.isPrimitive(type) || Type.isVariant(type)
      const fitted =
        isNested && column.json !== undefined
          ? fromJson(column.json, field, manner)
          : fromText(type.kind === "string" ? column.sql : `nullif(${column.sql}, '')`, field, manner)
      misfits.push(fitted.misfits)

      const cast = `cast${index}`
      const isRight = isPlain(column.raw, cast, type, manner)
      if (isRight === undefined) {
        values.set(field, type.kind === "string" ? fitted.value : checked(fitted))
        continue
      }
      casts.push(`TRY_CAST(${nulls.length > 0 ? column.sql : column.raw} AS ${typeSql(type)}) AS ${cast}`)
      values.set(field, `CASE WHEN ${isRight} THEN ${cast} WHEN ${column.raw} IS NOT NULL THEN ${checked(fitted)} END`)
    }

    const stayEmpty = empty.map(({ sql }) => `CASE WHEN ${sql} IS NULL THEN true ELSE ${failure} END`)
    const query: Fitting["query"] = (path, fields) => {
      const cells = fields.map((field, index) => {
        const value = values.get(field) ?? literalSql(field.type, field.writeDefault ?? null)
        return `CAST(${value} AS ${typeSql(field.type)}) AS v${index}`
      })
      return `SELECT ${cells.join(", ")} FROM (SELECT ${["*", ...casts].join(", ")} FROM (${rows.rows(path)}))
        WHERE ${["true", ...stayEmpty].join(" AND ")}`
    }

    const check: Fitting["check"] = Effect.fnUntraced(function* (sandbox, path) {
      if (matches.length === 0) return
      const place = `CASE ${misfits.map((misfit, index) => `WHEN ${misfit} THEN ${index}`).join(" ")} END`
      const isMissing = `[${matches.map(({ column }) => `${column.sql} IS NULL`).join(", ")}]`
      const [bad] = yield* sandbox.rows(
        `SELECT ordinal, place, missing[place + 1] AS "isMissing"
         FROM (SELECT ordinal, ${place} AS place, ${isMissing} AS missing FROM (${rows.numbered(path)})) WHERE place IS NOT NULL LIMIT 1`
      )
      const found = bad && matches[Number(bad["place"])]
      if (bad === undefined || found === undefined) return
      const { column, field } = found
      const where = `${yield* rows.placeOf(sandbox, path, Number(bad["ordinal"]))} of ${rows.file.label}`
      const problem = bad["isMissing"]
        ? "has no value for it, and it is required"
        : `has a value that ${typeSql(field.type)} cannot hold exactly${column.kind === "text" ? remedyFor(field.type) : ""}`
      return yield* new RowMismatch({ during: "write", column: field.name, reason: `${where} ${problem}` })
    })

    return { rows, fields: matches.map(({ field }) => field), query, check }
  })
