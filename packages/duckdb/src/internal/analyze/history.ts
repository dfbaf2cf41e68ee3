/** Which snapshot a query means. */
import type { Row } from "@effect-iceberg/core/Batch"
import { InvalidStatement, type QueryError } from "@effect-iceberg/core/QueryError"
import type { Reference } from "@effect-iceberg/core/Reference"
import type { Selector } from "@effect-iceberg/format/Snapshot"
import type { TableMetadata } from "@effect-iceberg/format/TableMetadata"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { parseReference } from "../syntax/parse.js"
import { tableChanges } from "./functions.js"
import type { ChangesReference } from "./ParsedQuery.js"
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

export interface ChangeRange {
  readonly table: Reference
  /** Its bounds. A NULL leaves one open. */
  readonly within: (
    metadata: TableMetadata
  ) => Either.Either<Record<"after" | "to", Selector | undefined>, InvalidStatement>
}

const millisSql = (name: string): string => `epoch_ms(TRY_CAST(CAST(${name} AS VARCHAR) AS TIMESTAMPTZ)) AS ${name}_ms`

/** Text is the name of a branch or a tag if the table has one, and only then a snapshot's id or a time. */
const boundOf = (
  metadata: TableMetadata,
  row: Row,
  name: string
): Either.Either<Selector | undefined, InvalidStatement> => {
  const value = row[name]
  if (value === null) return Either.right(undefined)
  const version = versionOf(metadata, value)
  const isUnknownRef = version !== undefined && "ref" in version && !metadata.refs.has(version.ref)
  return Either.fromNullable(
    (isUnknownRef ? timeOf(row[`${name}_ms`]) : undefined) ?? version,
    () => new InvalidStatement({ reason: `${tableChanges} takes a snapshot's id, a branch, a tag or a time` })
  )
}

export const changeRangeOf = <R>(
  { hasEnd, list }: ChangesReference,
  evaluate: Evaluate<R>
): Effect.Effect<ChangeRange, QueryError, R> =>
  Effect.gen(function* () {
    const given = `(SELECT ${list}${hasEnd ? "" : ", NULL"}) AS given(name, since, till)`
    const row = (yield* evaluate(`SELECT *, ${millisSql("since")}, ${millisSql("till")} FROM ${given} LIMIT 1`)) ?? {}
    const { name } = row
    if (typeof name !== "string") {
      return yield* new InvalidStatement({ reason: `${tableChanges} takes the name of a table first, as a string` })
    }
    return {
      table: yield* parseReference(name),
      within: (metadata: TableMetadata) =>
        Either.all({ after: boundOf(metadata, row, "since"), to: boundOf(metadata, row, "till") })
    }
  })
