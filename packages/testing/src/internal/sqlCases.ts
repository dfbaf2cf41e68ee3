/**
 * SQL test cases as data. A file is a run of cases, and a case is a title and a run of statements:
 *
 * ```sql
 * -- case: deletes by a join
 * CREATE TABLE t AS SELECT 1 AS id;
 * -- rows: [[1]]
 * SELECT id FROM t;
 * ```
 *
 * A statement ends at a `;` that ends its line. A comment of the form `-- key: value` annotates the next statement, or
 * the whole case if its key is `needs`, `judge` or `timezone`.
 */
import type { Value } from "@effect-iceberg/core/Batch"
import { QueryEngine } from "@effect-iceberg/core/QueryEngine"
import type { Session } from "@effect-iceberg/core/Session"
import type { Statement } from "@effect-iceberg/core/Sql"
import { expect } from "./vitest.js"
import * as Effect from "effect/Effect"
import * as Record from "effect/Record"
import * as Stream from "effect/Stream"
import { readFileSync } from "node:fs"

export type Annotations = Readonly<Record<string, string>>

export interface Step {
  readonly sql: string
  /** Where it ends in its file. */
  readonly line: number
  readonly annotations: Annotations
}

export interface Case {
  readonly title: string
  readonly annotations: Annotations
  readonly steps: ReadonlyArray<Step>
}

const caseKeys = new Set(["needs", "judge", "timezone"])
const stepKeys = new Set(["rows", "counts", "error", "order", "duckdb"])

/** Throws at what it does not understand, so that a misspelt expectation cannot pass unchecked. */
export const read = (file: URL): ReadonlyArray<Case> => {
  const cases: Array<{ title: string; annotations: Record<string, string>; steps: Array<Step> }> = []
  let annotations: Record<string, string> = {}
  let pending: Array<string> = []

  for (const [index, line] of readFileSync(file, "utf8").split(/\r?\n/).entries()) {
    const misplaced = (): Error => new Error(`${file.pathname}:${index + 1}: cannot place "${line}"`)
    const [, key, value = ""] = /^-- ([a-z]+): (.*)$/.exec(line) ?? []
    const current = cases.at(-1)
    if (key === "case" && pending.length === 0) cases.push({ title: value, annotations: {}, steps: [] })
    else if (key !== undefined && caseKeys.has(key) && current?.steps.length === 0) current.annotations[key] = value
    else if (key !== undefined && stepKeys.has(key)) annotations[key] = value
    else if (key !== undefined) throw misplaced()
    else if (line.trim() !== "" && !line.startsWith("--")) {
      if (current === undefined) throw misplaced()
      pending.push(line)
      if (!line.trimEnd().endsWith(";")) continue
      current.steps.push({ sql: pending.join("\n").trimEnd().slice(0, -1), line: index + 1, annotations })
      annotations = {}
      pending = []
    }
  }
  if (pending.length > 0) throw new Error(`${file.pathname}: the last statement has no semicolon`)
  return cases
}

/** A cell as a case states it in JSON: an integer as a number while that is exact, a map as pairs, bytes in hex. */
export const stated = (value: Value | undefined): unknown => {
  if (typeof value === "bigint") return Number.isSafeInteger(Number(value)) ? Number(value) : String(value)
  if (typeof value === "number") return Number.isFinite(value) ? value : String(value)
  if (typeof value !== "object" || value === null) return value
  if (value instanceof Uint8Array) return Buffer.from(value).toString("hex")
  if (value instanceof Map || Array.isArray(value)) return Array.from<Value, unknown>(value, stated)
  return Object.fromEntries(Object.entries(value).map(([name, member]) => [name, stated(member)]))
}

/** Rows in a form that is equal for the same rows in any order, unless the step says `-- order: exact`. */
export const comparable = (rows: ReadonlyArray<unknown>, { order }: Annotations = {}): ReadonlyArray<string> => {
  const texts = rows.map((row) => JSON.stringify(row))
  return order === "exact" ? texts : texts.toSorted()
}

/** What a statement gave. */
export interface Outcome {
  /** `Tag: message`. */
  readonly error?: string
  readonly rows?: ReadonlyArray<ReadonlyArray<unknown>> | undefined
  /** Inserted, updated and deleted. */
  readonly counts?: ReadonlyArray<number> | undefined
}

export const outcomeOf = (statement: Statement): Effect.Effect<Outcome, never, QueryEngine | Session> =>
  Effect.gen(function* () {
    const { batches, columns, write } = yield* (yield* QueryEngine).execute(statement)
    const rows = Array.from(yield* Stream.runCollect(batches)).flatMap(({ rowCount, values }) =>
      Array.from({ length: rowCount }, (_, row) => values.map((cells) => stated(cells[row])))
    )
    return {
      rows: columns.length === 0 ? undefined : rows,
      counts: write && [write.rowsInserted, write.rowsUpdated, write.rowsDeleted]
    }
  }).pipe(
    Effect.scoped,
    Effect.catchAll(({ _tag, message }) => Effect.succeed({ error: `${_tag}: ${message}` }))
  )

/** Checks what the step states: `error`, a pattern; or `rows` and `counts`, in JSON. */
export const expectStated = (outcome: Outcome, annotations: Annotations, context: string): void => {
  const { counts, error, rows } = annotations
  if (error === undefined) expect(outcome.error, context).toBeUndefined()
  else expect(outcome.error ?? "no error", context).toMatch(new RegExp(error, "s"))
  if (counts !== undefined) expect(outcome.counts, context).toEqual(JSON.parse(counts))
  if (rows === undefined) return
  expect(comparable(outcome.rows ?? [], annotations), context).toEqual(comparable(JSON.parse(rows), annotations))
}

/** The step with a namespace in place of `$schema`. */
export const inNamespace = ({ annotations, line, sql }: Step, namespace: string): Step => {
  const placed = (text: string): string => text.replaceAll("$schema", namespace)
  return { sql: placed(sql), line, annotations: Record.map(annotations, placed) }
}
