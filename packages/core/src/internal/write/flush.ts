/** Writes the rows of many callers as one commit, and keeps one caller's bad rows from failing the others. */
import * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import * as TableSchema from "@effect-iceberg/format/TableSchema"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Predicate from "effect/Predicate"
import type { QueryError } from "../../QueryError.js"
import type { Call, Flush } from "./batcher.js"

type Rows = ReadonlyArray<unknown>

export type RowsByCall = ReadonlyArray<Rows>

/** Nothing has landed after these, and the rows of a single caller can cause them. */
const mayBeOneCallers: ReadonlySet<QueryError["_tag"]> = new Set([
  "RowMismatch",
  "ExecutionFailure",
  "LimitExceeded",
  "Forbidden",
  "Invalid"
])

/** A batch that fails is written again in halves, in order, until the failure is one caller's alone. */
export const halving = <A, R>(
  write: (rowsByCall: RowsByCall) => Effect.Effect<A, QueryError, R>
): Flush<A, QueryError, R> => {
  const flush = (calls: ReadonlyArray<Call<A, QueryError>>): Effect.Effect<void, never, R> => {
    const finish = (exit: Exit.Exit<A, QueryError>): Effect.Effect<void> =>
      Effect.sync(() => calls.forEach(({ result }) => Deferred.unsafeDone(result, exit)))
    const middle = calls.length >> 1
    return Effect.matchEffect(write(calls.map(({ rows }) => rows)), {
      onSuccess: (value) => finish(Exit.succeed(value)),
      onFailure: (error) =>
        calls.length > 1 && mayBeOneCallers.has(error._tag)
          ? Effect.zipRight(flush(calls.slice(0, middle)), flush(calls.slice(middle)))
          : finish(Exit.fail(error))
    })
  }
  return flush
}

/** Equal only for values that are surely the same key. The engine finds any other repeat, and the batch is halved. */
const keyPart = (value: unknown): string | undefined => {
  if (value instanceof Date) return `date ${value.getTime()}`
  if (value instanceof Uint8Array) return `bytes ${Buffer.from(value).toString("hex")}`
  const isPlain = Predicate.isString(value) || Predicate.isNumber(value) || Predicate.isBigInt(value)
  return isPlain || Predicate.isBoolean(value) ? `${typeof value} ${value}` : undefined
}

const keyOf = (row: unknown, paths: ReadonlyArray<ReadonlyArray<string>>): string | undefined => {
  const parts = paths.map((path) =>
    keyPart(path.reduce((value, name) => (Predicate.isRecord(value) ? value[name] : undefined), row))
  )
  return parts.length === 0 || parts.includes(undefined) ? undefined : JSON.stringify(parts)
}

/** Where calls upsert the same key, the last one's row stands, as if they had run in turn. */
export const lastWins = (
  metadata: TableMetadata.TableMetadata,
  keys: ReadonlyArray<string> | undefined,
  rowsByCall: RowsByCall
): { readonly standing: Rows; readonly superseded: Rows } => {
  const schema = TableMetadata.currentSchema(metadata)
  const paths =
    keys?.map((name) => [name]) ??
    schema.identifierFieldIds.map((id) => (TableSchema.pathTo(schema, id) ?? []).map(({ name }) => name))
  const keyed = rowsByCall.flatMap((rows, call) => rows.map((row) => ({ row, call, key: keyOf(row, paths) })))
  const lastCalls = new Map(keyed.map(({ key, call }) => [key, call]))

  const standing: Array<unknown> = []
  const superseded: Array<unknown> = []
  for (const { row, call, key } of keyed)
    (key === undefined || lastCalls.get(key) === call ? standing : superseded).push(row)
  return { standing, superseded }
}

/** Deeper than any column is, so this is a value that holds itself. The engine will refuse it. */
const maxDepth = 32

/** Roughly how much memory a row takes. It stops counting at `limit`. */
export const sizeOf = (rows: Rows, limit: number): number => {
  let bytes = 0
  const visit = (value: unknown, depth: number): void => {
    bytes += 16
    if (Predicate.isString(value)) bytes += value.length
    else if (ArrayBuffer.isView(value)) bytes += value.byteLength
    else if (Predicate.isObject(value) && depth < maxDepth) {
      for (const part of value instanceof Map ? value : Object.values(value)) if (bytes < limit) visit(part, depth + 1)
    }
  }
  visit(rows, 0)
  return bytes
}
