/** Which snapshot a query means. */
import type { Row } from "@effect-iceberg/core/Batch"
import { InvalidStatement, type QueryError } from "@effect-iceberg/core/QueryError"
import type { Selector } from "@effect-iceberg/format/Snapshot"
import type { TableMetadata } from "@effect-iceberg/format/TableMetadata"
import * as Effect from "effect/Effect"
import type { At } from "./spelling.js"

/** Runs a query where the clause stands, so that its names mean what they do there, and gives its first row. */
export type Evaluate<R> = (query: string) => Effect.Effect<Row | undefined, QueryError, R>

const wholeNumber = (value: unknown): bigint | undefined =>
  typeof value === "bigint" || (typeof value === "number" && Number.isSafeInteger(value)) ? BigInt(value) : undefined

const versionOf = ({ refs }: TableMetadata, value: unknown): Selector | undefined => {
  if (typeof value === "string")
    return /^-?\d+$/.test(value) && !refs.has(value) ? { snapshotId: BigInt(value) } : { ref: value }
  const snapshotId = wholeNumber(value)
  return snapshotId === undefined ? undefined : { snapshotId }
}

const timeOf = (millis: unknown): Selector | undefined =>
  wholeNumber(millis) === undefined ? undefined : { timestampMs: Number(millis) }

export const selectorOf = <R>(
  metadata: TableMetadata,
  { expression, unit }: At,
  evaluate: Evaluate<R>
): Effect.Effect<Selector, QueryError, R> => {
  const value = unit === "VERSION" ? `(${expression}\n)` : `epoch_ms(CAST((${expression}\n) AS TIMESTAMPTZ))`
  return Effect.flatMap(evaluate(`SELECT ${value} AS value LIMIT 1`), (row) => {
    const selector = unit === "VERSION" ? versionOf(metadata, row?.["value"]) : timeOf(row?.["value"])
    const wanted = unit === "VERSION" ? "a snapshot's id, a branch or a tag" : "a point in time"
    return selector ? Effect.succeed(selector) : new InvalidStatement({ reason: `AT (${unit} => ...) takes ${wanted}` })
  })
}
