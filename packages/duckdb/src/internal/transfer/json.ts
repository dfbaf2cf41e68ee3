/** JSON as rows of text: an array of objects, or one object after another. */
import { ExecutionFailure, type QueryError, RowMismatch } from "@effect-iceberg/core/QueryError"
import { Invalid } from "@effect-iceberg/format/FormatError"
import * as Type from "@effect-iceberg/format/Type"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import { quoteText } from "../sql/types.js"
import { type Examination, type FileRows, lineNumber, type TextColumn, withoutNulls } from "./columns.js"
import { markNumbers, unmark } from "./jsonNumbers.js"
import type { LocalFile } from "./sources.js"

const numbers = new Map<unknown, Type.Type>([
  ["UBIGINT", Type.long],
  ["BIGINT", Type.long],
  ["HUGEINT", Type.decimal(38, 0)],
  ["DOUBLE", Type.double]
])

/** Of what `json_group_structure` gives. Values of several kinds become their text. */
const typeOf = (structure: unknown): Type.Type => {
  if (Array.isArray(structure)) return Type.list(typeOf(structure[0]))
  if (Predicate.isRecord(structure) && Object.keys(structure).length > 0) {
    return Type.struct(Object.entries(structure).map(([name, member]) => ({ name, type: typeOf(member) })))
  }
  return numbers.get(structure) ?? (structure === "BOOLEAN" ? Type.boolean : Type.string)
}

const pointerTo = (key: string): string => quoteText(`/${key.replaceAll("~", "~0").replaceAll("/", "~1")}`)

const explainFor =
  ({ label }: LocalFile) =>
  (error: QueryError): QueryError => {
    if (error instanceof ExecutionFailure && error.reason.includes("maximum_object_size")) {
      return new Invalid({ reason: `${label} has an object of more than 16 MiB` })
    }
    const found =
      error instanceof ExecutionFailure && /Malformed JSON.* in (line|record\/value) (\d+): ([^.]*)/.exec(error.reason)
    if (!found) return error
    // DuckDB's number is one too high.
    const place = `${found[1] === "line" ? "line" : "record"} ${Math.max(1, Number(found[2]) - 1)}`
    return new Invalid({ reason: `${label} is not valid JSON, near ${place}: ${found[3]}` })
  }

const examine = Effect.fnUntraced(function* ({ file, options, path, sandbox }: Examination) {
  const read = (from: string): string =>
    `read_json_objects(${quoteText(from)}, format = 'auto', hive_partitioning = false)`
  const placeOf: FileRows["placeOf"] = (_, __, ordinal) =>
    file.format === "ndjson"
      ? Effect.map(
          lineNumber(file, ordinal, (line) => line.trim() !== ""),
          (line) => (line === undefined ? `record ${ordinal}` : `line ${line}`)
        )
      : Effect.succeed(`record ${ordinal}`)

  const withKeys = `(SELECT json, json_keys(json) AS keys FROM ${read(path)})`
  const isFlawed = "NOT starts_with(json, '{') OR list_unique(keys) < len(keys)"
  const [all] = yield* sandbox.rows(
    `SELECT CAST(json_group_structure(json) AS VARCHAR) AS structure, count(*) AS count, bool_or(${isFlawed}) AS "isFlawed" FROM ${withKeys}`
  )
  if (all?.["isFlawed"] === true) {
    const [odd] = yield* sandbox.rows(
      `SELECT ordinal, starts_with(json, '{') AS "isObject"
       FROM (SELECT *, row_number() OVER () AS ordinal FROM ${withKeys}) WHERE ${isFlawed} LIMIT 1`
    )
    const place = yield* placeOf(sandbox, path, Number(odd?.["ordinal"]))
    return yield* new RowMismatch({
      during: "write",
      reason: `${place} of ${file.label} ${odd?.["isObject"] ? "has a key twice" : "is not a JSON object"}`
    })
  }
  const structure: unknown = typeof all?.["structure"] === "string" ? JSON.parse(all["structure"]) : undefined
  const members = Predicate.isRecord(structure) ? Object.entries(structure) : []

  const sparse =
    options.mode === "upsert"
      ? yield* sandbox.rows(
          `SELECT key FROM (SELECT unnest(keys) AS key FROM ${withKeys}) GROUP BY key HAVING count(*) < ${Number(all?.["count"])}`
        )
      : []

  const columns = members.map(([name, member], index): TextColumn => {
    const cell = `cells[${index + 1}]`
    const raw = member === "VARCHAR" ? cell : `(${unmark(cell)})`
    const declared = numbers.has(member) ? "number" : member === "VARCHAR" ? "string" : typeOf(member)
    return {
      kind: "text",
      name: name || `column${index + 1}`,
      raw,
      sql: withoutNulls(raw, options.nulls),
      json: `json_extract(json, ${pointerTo(name)})`,
      declared,
      isSparse: sparse.some(({ key }) => key === name)
    }
  })
  const cells =
    members.length === 0
      ? "NULL"
      : `json_extract_string(json, [${members.map(([name]) => pointerTo(name)).join(", ")}])`
  const exact = (from: string): string => `(SELECT ${markNumbers("json")} AS json FROM ${read(from)})`
  return {
    file,
    columns,
    usualSeparator: ".",
    rows: (from) => `SELECT json, ${cells} AS cells FROM ${exact(from)}`,
    numbered: (from) => `SELECT json, ${cells} AS cells, row_number() OVER () AS ordinal FROM ${exact(from)}`,
    placeOf,
    explain: explainFor(file)
  } satisfies FileRows
})

export const examineJson = (examination: Examination): Effect.Effect<FileRows, QueryError> =>
  Effect.mapError(examine(examination), explainFor(examination.file))
