/** CSV as rows of text. DuckDB finds the delimiter and splits the fields. */
import { ExecutionFailure, type QueryError, RowMismatch } from "@effect-iceberg/core/QueryError"
import { Invalid } from "@effect-iceberg/format/FormatError"
import * as Effect from "effect/Effect"
import { createReadStream } from "node:fs"
import { text as readText } from "node:stream/consumers"
import type { Sandbox } from "../driver/Sandbox.js"
import { mebibyte } from "../limits.js"
import { quoteText } from "../sql/types.js"
import { type Examination, type FileRows, lineNumber, type TextColumn, withoutNulls } from "./columns.js"
import { doubtAbout, type Fields, headerIndex, isTotalsLine, splitsOtherwise, standsOut } from "./csvHeader.js"
import { type LocalFile, notUtf8, option, unreadable } from "./sources.js"

/**
 * - `strict` takes only rows with all their fields, and is the one that runs on several threads.
 * - `padded` also takes shorter rows, with NULL for each missing field and `''` for an empty one.
 * - `lax` also takes line ends of several kinds, and with them a quote that is never closed.
 */
type Parser = "strict" | "padded" | "lax"

interface Layout {
  readonly delimiter: string
  readonly skip: number
  readonly width: number
}

const headRows = 50
/** Room for the fields of a file whose width DuckDB could not find. */
const brokenWidth = 256
const quoting = `quote = '"', escape = '"', comment = '', header = false`
const maxLine = `max_line_size = ${4 * mebibyte}, buffer_size = ${8 * mebibyte}`

const fieldNames = (count: number): ReadonlyArray<string> => Array.from({ length: count }, (_, index) => `c${index}`)

/** Text below `!` is empty or begins with a space, but for control characters, which `trim` leaves. */
const trimmed = (field: string): string =>
  `CASE WHEN ${field} < '!' OR ends_with(${field}, ' ') THEN nullif(trim(${field}), '') ELSE ${field} END`

/** Whether a row is the header again, as where files were joined. A byte-order mark then stands before its first name. */
const holdsNames = ([first = "", ...rest]: Fields): string => {
  const others = rest.map((name, index) => `trim(coalesce(c${index + 1}, '')) = ${quoteText(name)}`)
  const isFirst = `trim(coalesce(c0, ''), ' "' || chr(65279)) = ${quoteText(first)}`
  // Nearly every row fails the cheap test.
  return `CASE WHEN contains(c0, ${quoteText(first)}) OR c0 IS NULL THEN ${[isFirst, ...others].join(" AND ")} ELSE false END`
}

/** The padded parsers have one field more, to show a row that is too long. */
const readSql = (path: string, { delimiter, skip, width }: Layout, parser: Parser, isExact = false): string => {
  const columns = fieldNames(parser === "strict" ? width : width + 1).map((name) => `${name}: 'VARCHAR'`)
  const manner =
    parser === "strict"
      ? `allow_quoted_nulls = ${!isExact}`
      : `null_padding = true, parallel = false, nullstr = ${quoteText("\x01\x02none")}, strict_mode = ${parser === "padded"}`
  return `read_csv(${quoteText(path)}, auto_detect = false, hive_partitioning = false, ${quoting}, ${maxLine},
    delim = ${quoteText(delimiter)}, skip = ${skip}, columns = {${columns.join(", ")}}, ${manner})`
}

const explainFor =
  ({ label }: LocalFile) =>
  (error: QueryError): QueryError => {
    if (!(error instanceof ExecutionFailure)) return error
    if (error.reason.includes("Invalid unicode")) return notUtf8(label)
    const line = /CSV Error on Line: (\d+)/.exec(error.reason)?.[1]
    if (line === undefined) return error
    const cause =
      /^(?:Value with unterminated quote|Expected Number of Columns|Maximum line size).*/m.exec(error.reason)?.[0] ?? ""
    const problem = cause.startsWith("Value")
      ? "has a quote that is not closed, or text after a closing quote"
      : cause.startsWith("Maximum")
        ? "is longer than 4 MiB"
        : "has another number of fields than the header"
    return new RowMismatch({ during: "write", reason: `line ${line} of ${label} ${problem}` })
  }

/** A file whose rows all have as many fields shows its delimiter most surely. */
const sniff = Effect.fnUntraced(function* ({ options, path, sandbox }: Examination) {
  const given = [
    options.delimiter && `delim = ${quoteText(options.delimiter)}`,
    options.skipLines && `skip = ${options.skipLines}`
  ]
  const ask = (manner: string) =>
    Effect.map(
      sandbox.rows(`SELECT Delimiter AS delimiter, len(Columns) AS width FROM sniff_csv(${quoteText(path)},
        ${[quoting, maxLine, manner, ...given].filter(Boolean).join(", ")}, all_varchar = true, sample_size = 512)`),
      ([row]) => ({
        delimiter: typeof row?.["delimiter"] === "string" ? row["delimiter"] : ",",
        width: Number(row?.["width"])
      })
    )
  const unknown = { delimiter: options.delimiter ?? ",", width: brokenWidth }
  return yield* ask("strict_mode = true").pipe(
    Effect.filterOrFail(({ width }) => width > 1),
    Effect.orElse(() => ask("null_padding = true, strict_mode = false")),
    // One broken quote makes DuckDB give up, or fall back on a delimiter that the file never uses.
    Effect.map((found) => (found.width > 1 ? found : unknown)),
    Effect.catchIf(
      (error) => error instanceof ExecutionFailure && error.reason.includes("Error when sniffing"),
      () => Effect.succeed(unknown)
    )
  )
})

const breaksIn = (fields: Fields, pattern: RegExp): number => fields.join(",").match(pattern)?.length ?? 0

const hasText = (line: string): boolean => line !== "" && line !== "\ufeff"

/** The number of the `count`th line that has text, below the skipped ones. */
const lineWithText = (file: LocalFile, skip: number, count: number): Effect.Effect<number | undefined> =>
  lineNumber(file, count, (line, number) => number > skip && hasText(line))

/** Where the data begins, and the names of its columns. */
const findHeader = Effect.fnUntraced(function* (examination: Examination) {
  const { file, options, path, sandbox } = examination
  const { delimiter, width } = yield* sniff(examination)
  const skip = options.skipLines ?? 0
  if (options.columns !== undefined)
    return { names: options.columns, layout: { delimiter, skip, width: options.columns.length } }

  const head = yield* sandbox.rows(`FROM ${readSql(path, { delimiter, skip, width }, "lax")} LIMIT ${headRows}`)
  const raw = head.map((row) => Object.values(row).filter((field) => typeof field === "string"))
  const rows = raw.map((fields) => fields.map((field) => field.trim()))
  const index = options.skipLines === undefined ? headerIndex(rows) : rows.findIndex((row) => row.some(Boolean))
  const header = rows[index] ?? (yield* new Invalid({ reason: `${file.label} has no header and no rows` }))

  // DuckDB gives no row for an empty line, but counts it among those to skip. A break within quotes counts for neither.
  const passed = raw.slice(0, index + 1).flat()
  const lastLine = (yield* lineWithText(file, skip, index + 1 + breaksIn(passed, /[\r\n]+/g))) ?? skip + 1
  const below = rows.slice(index + 1)
  if (header.some((name) => name.includes("\0"))) return yield* notUtf8(file.label)
  if (options.delimiter === undefined && splitsOtherwise(header, below)) {
    const reason = `The rows of ${file.label} do not show what separates their fields, perhaps for a quote that is not closed: give the ${option("delimiter")}`
    return yield* new Invalid({ reason })
  }
  const doubt = options.skipLines === undefined ? doubtAbout(header, below) : undefined
  if (doubt !== undefined)
    return yield* new Invalid({ reason: `Line ${lastLine} of ${file.label} should name the columns, but ${doubt}` })
  const isUnsure =
    options.skipLines === undefined &&
    rows[index - 1]?.some(Boolean) &&
    !standsOut(header, below) &&
    (yield* lineWithText(file, skip, index)) === lastLine - 1
  return {
    names: header,
    doubtOfNames: isUnsure
      ? `Line ${lastLine - 1} of ${file.label} could be a title or the header: give the number of lines above the header as ${option("skipLines")}`
      : undefined,
    layout: { delimiter, skip: lastLine - breaksIn(passed, /\r\n|[\r\n]/g), width: header.length }
  }
})

const checkNoTotals = Effect.fnUntraced(function* ({ label, path, size }: LocalFile) {
  const tail = yield* Effect.tryPromise({
    try: () => readText(createReadStream(path, { start: Math.max(0, size - 4096) })),
    catch: unreadable(label)
  })
  const lines = tail.split(/[\r\n]+/).filter((line) => /[^\s,;|"]/.test(line))
  // A note or two may follow the totals.
  const count = lines.slice(2).slice(-3).reverse().findLastIndex(isTotalsLine) + 1
  if (count === 0) return
  const remedy = `Leave it out with ${option("footerRows")} ${count}, or keep it with 0`
  return yield* new Invalid({ reason: `A row at the end of ${label} looks like totals. ${remedy}` })
})

const examine = Effect.fnUntraced(function* (examination: Examination) {
  const { file, isCareful, options, path, sandbox } = examination
  const { exact = false, footerRows } = options
  const { doubtOfNames, layout, names } = yield* findHeader(examination)
  if (footerRows === undefined) yield* checkNoTotals(file)

  const fields = fieldNames(layout.width)
  const isFilled = (all: ReadonlyArray<string>): string =>
    // With one column, an empty line is how NULL is written.
    exact
      ? "true"
      : `CASE ${all.map((field) => `WHEN ${field} >= '!' THEN true WHEN trim(${field}) <> '' THEN true`).join(" ")} END`
  const padded = fieldNames(layout.width + 1)
  const numberedBy = (from: string, parser: Parser): string =>
    // On one thread, DuckDB ends the file at a quote that is not closed, with a row that lacks fields or has none.
    `FROM (SELECT *, row_number() OVER () AS ordinal FROM ${readSql(from, layout, parser)}) WHERE c0 IS NULL OR ${isFilled(padded)}`
  const isHeader = exact || options.columns !== undefined || names.length < 2 ? "false" : holdsNames(names)
  // A hasty reading fails there, so that the careful one can say why.
  const isData = `CASE WHEN ${!isCareful} AND ${isHeader} THEN error('A row repeats the header') ELSE ${isFilled(fields)} END`
  const rowsBy = (from: string, parser: Parser): string =>
    parser === "strict" ? `FROM ${readSql(from, layout, parser, exact)} WHERE ${isData}` : numberedBy(from, parser)

  const count = (parser: Parser) =>
    Effect.map(
      sandbox.rows(`SELECT count(*) AS count, bool_or(${isHeader}) AS repeats FROM (${rowsBy(path, parser)})`),
      ([row]) => ({ parser, count: Number(row?.["count"]), repeatsHeader: row?.["repeats"] === true })
    )
  const isOf = (pattern: RegExp) => (error: QueryError) =>
    !exact && error instanceof ExecutionFailure && pattern.test(error.reason)
  const found = !isCareful
    ? { parser: "strict" as const, count: Infinity, repeatsHeader: false }
    : yield* count("strict").pipe(
        Effect.catchIf(isOf(/Expected Number of Columns/), () => count("padded")),
        Effect.catchIf(isOf(/invalid state/), () => count("lax"))
      )
  const { parser } = found
  const numbering = parser === "strict" ? "padded" : parser
  const limit = footerRows ? `LIMIT ${Math.max(0, found.count - footerRows)}` : ""
  const numbered = (from: string): string => `${numberedBy(from, numbering)} ${limit}`

  /** How many lines with text the first rows fill. */
  const extent = (where: Sandbox, from: string, most?: number) =>
    Effect.map(
      where.rows(
        `SELECT count(*) AS count, sum(len(regexp_extract_all(concat_ws(',', ${padded.join(", ")}), '[\\r\\n]+'))) AS breaks
         FROM (FROM ${readSql(from, layout, numbering)} ${most === undefined ? "" : `LIMIT ${most}`})`
      ),
      ([row]) => Number(row?.["count"]) + Number(row?.["breaks"])
    )
  const placeOf: FileRows["placeOf"] = (where, from, ordinal) =>
    extent(where, from, ordinal - 1).pipe(
      Effect.flatMap((lines) => lineWithText(file, layout.skip, lines + 1)),
      Effect.map((line) => `line ${line}`)
    )

  if (parser !== "strict") {
    const remedy = layout.width === 1 ? `. If it is one value, give another ${option("delimiter")}` : ""
    const refuse = (place: string) =>
      new RowMismatch({
        during: "write",
        reason: `${place} of ${file.label} does not have ${layout.width} fields as the header does, or has a quote that is not closed${remedy}`
      })
    const last = `c${layout.width - 1}`
    const hasSwallowed = `contains(${last}, chr(10)) AND lead(ordinal) OVER () IS NULL`
    const isOdd = `${last} IS NULL OR trim(c${layout.width}) <> '' OR ${parser === "lax" && hasSwallowed}`
    const [odd] = yield* sandbox.rows(
      `FROM (SELECT ordinal, ${isOdd} AS odd FROM (${numbered(path)})) WHERE odd LIMIT 1`
    )
    if (odd !== undefined) return yield* refuse(yield* placeOf(sandbox, path, Number(odd["ordinal"])))
    // These parsers may also stop at such a quote without a word, so every line has to be in some row.
    const unread = yield* lineWithText(file, layout.skip, (yield* extent(sandbox, path)) + 1)
    if (unread !== undefined) return yield* refuse(`line ${unread}`)
  }

  if (found.repeatsHeader) {
    const [again] = yield* sandbox.rows(`SELECT ordinal FROM (${numbered(path)}) WHERE ${isHeader} LIMIT 1`)
    if (again !== undefined) {
      const place = yield* placeOf(sandbox, path, Number(again["ordinal"]))
      const reason = `${place} of ${file.label} repeats the header. Import joined files as several, or keep the row with ${option("exact")}`
      return yield* new RowMismatch({ during: "write", reason })
    }
  }

  const columns = names.map((name, index): TextColumn => {
    const raw = `c${index}`
    const sql = withoutNulls(exact ? raw : trimmed(raw), options.nulls)
    return { kind: "text", name: name.normalize() || `column${index + 1}`, isUnnamed: name === "", raw, sql }
  })
  return {
    file,
    columns,
    doubtOfNames,
    // Where semicolons part the fields, that is often because commas stand in numbers.
    usualSeparator: layout.delimiter === ";" ? undefined : ".",
    rows: (from) => `${rowsBy(from, parser)} ${limit}`,
    numbered,
    placeOf,
    explain: explainFor(file)
  } satisfies FileRows
})

export const examineCsv = (examination: Examination): Effect.Effect<FileRows, QueryError> =>
  Effect.mapError(examine(examination), explainFor(examination.file))
