/** The results of repeated queries. Snapshots never change, so an entry is exact for as long as its key can be made. */
import type { Batch, Column } from "@effect-iceberg/core/Batch"
import { sum } from "@effect-iceberg/core/private/sum"
import { traverse } from "@effect-iceberg/core/private/traverse"
import * as Results from "@effect-iceberg/core/private/Results"
import type { Result } from "@effect-iceberg/core/QueryEngine"
import type { QueryError } from "@effect-iceberg/core/QueryError"
import type { Session } from "@effect-iceberg/core/Session"
import type { Parameter } from "@effect-iceberg/core/Sql"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { LRUCache } from "lru-cache"
import { hash } from "node:crypto"
import { deserialize, serialize } from "node:v8"
import { attempt } from "../analyze/attempt.js"
import type { Binding } from "../analyze/Binding.js"
import type { Opened } from "../analyze/Query.js"
import type { TableRows } from "../analyze/Relation.js"
import * as Stubs from "../analyze/Stubs.js"
import { constantSql } from "../driver/parameters.js"
import * as TableScan from "../table/TableScan.js"

interface Entry {
  readonly columns: ReadonlyArray<Column>
  /** As bytes: their size is then known, and no caller can change what another will get. */
  readonly batches: ReadonlyArray<Uint8Array>
  /** For each table, the files that its rows came from. */
  readonly locations: ReadonlyArray<ReadonlyArray<string>>
  readonly grant: string
}

export type ResultCache = LRUCache<string, Entry>

/** A result, and what it was computed from. `opened` is absent if that is found out only as the result is read. */
export interface Computed {
  readonly result: Result
  readonly opened: ReadonlyArray<Opened<Session>> | undefined
}

type Tables = ReadonlyArray<TableRows<Session>>
type Asking<A> = Effect.Effect<A, QueryError, Session>

/** A longer result is rarely asked for twice, and copying it would slow its first reader. */
const maxRows = 10_000

const sizeOf = ({ batches, columns, locations }: Entry): number =>
  512 +
  sum(columns, ({ name, type }) => 64 + name.length + type.length) +
  sum(batches, ({ length }) => 256 + length) +
  sum(locations.flat(), ({ length }) => 32 + length)

/** `undefined` keeps nothing. No one result can push out all the others. */
export const make = (maxBytes: number): ResultCache | undefined =>
  maxBytes < 1
    ? undefined
    : new LRUCache({ maxSize: maxBytes, maxEntrySize: Math.ceil(maxBytes / 16), sizeCalculation: sizeOf })

const orNothing = Effect.orElseSucceed(() => undefined)

const digestOf = (parts: unknown): string => hash("sha256", JSON.stringify(parts))

/**
 * Names everything that a result depends on. Views are part of the bound text, and schemas of the stubs' names.
 * `undefined` if a table has no key.
 */
const keyOf = (
  { segments, stubs }: Binding<Session>,
  tables: Tables,
  parameters: ReadonlyArray<Parameter>,
  timezone: string
): Asking<string | undefined> =>
  Effect.flatMap(traverse(tables, TableScan.resultKey), (snapshots) =>
    attempt(() => {
      if (snapshots.includes(undefined)) return undefined
      const values = segments.filter((segment) => typeof segment === "number").map((at) => parameters[at - 1] ?? null)
      return digestOf([timezone, Stubs.querySql(segments, stubs), values.map(constantSql), snapshots])
    })
  )

/** Fails unless this caller may read each file. Two callers get the same digest only if storage treats them alike. */
const grantOf = (tables: Tables, locations: Entry["locations"]): Asking<string> =>
  Effect.map(
    traverse(Arr.zip(tables, locations), ([{ table }, own]) => traverse(own, table.files.locate)),
    (located) => digestOf(located.flat().map(({ cacheKey }) => cacheKey))
  )

const locationsOf = ({ tasks = [] }: Opened<Session>): ReadonlyArray<string> => [
  ...new Set(tasks.flatMap(({ deletes, file }) => [file, ...deletes].map(({ location }) => location)))
]

const resultOf = (entry: Entry): Result => {
  const columns = entry.columns.map((column) => ({ ...column }))
  // Byte arrays come back as views of what they were read from, hence the copy.
  const batches = entry.batches.map((bytes): Batch => ({ ...deserialize(Buffer.from(bytes)), columns }))
  return { columns, batches: Results.whole(Effect.succeed(batches)), write: undefined }
}

/** The same result, which is kept once all of it has been seen, unless it is too long. */
const keeping = (
  { batches, columns, write }: Result,
  maxBytes: number,
  keep: (rows: Pick<Entry, "batches" | "columns">) => Asking<void>
): Asking<Result> => {
  const rows = { columns: columns.map((column) => ({ ...column })), batches: new Array<Uint8Array>() }
  let [rowsLeft, bytesLeft] = [maxRows, maxBytes]
  const fits = (): boolean => rowsLeft >= 0 && bytesLeft >= 0
  const note = (batch: Batch): Batch => {
    rowsLeft -= batch.rowCount
    if (!fits()) return batch
    const bytes = serialize({ rowCount: batch.rowCount, values: batch.values })
    bytesLeft -= bytes.length
    if (fits()) rows.batches.push(bytes)
    return batch
  }
  const end = Effect.suspend(() => (fits() ? keep(rows) : Effect.void))

  const whole = Results.wholeOf(batches)
  return whole === undefined
    ? Effect.succeed({ columns, write, batches: Stream.concat(Stream.map(batches, note), Stream.execute(end)) })
    : Effect.flatMap(whole, (all) => {
        all.forEach(note)
        return Effect.as(end, { columns, write, batches })
      })
}

/** Answers from the cache, or else by `compute`. The catalog has just granted the binding's tables to this caller. */
export const through = Effect.fnUntraced(function* <R>(
  entries: ResultCache | undefined,
  query: {
    readonly binding: Binding<Session>
    readonly parameters: ReadonlyArray<Parameter>
    readonly timezone: string
  },
  compute: Effect.Effect<Computed, QueryError, R>
): Effect.fn.Return<Result, QueryError, R | Session> {
  const { binding, parameters, timezone } = query
  const tables = [...binding.stubs.keys()].filter((relation) => relation.kind === "table")
  const isRepeatable = !binding.isVolatile && !binding.readsClock && tables.length === binding.stubs.size
  if (entries === undefined || tables.length === 0 || !isRepeatable) return (yield* compute).result

  // A refusal here is left for the query itself to meet, which may not need the file.
  const key = yield* orNothing(keyOf(binding, tables, parameters, timezone))
  if (key === undefined) return (yield* compute).result
  const known = entries.get(key)
  if (known !== undefined && known.grant === (yield* orNothing(grantOf(tables, known.locations)))) {
    return resultOf(known)
  }

  const { opened, result } = yield* compute
  if (opened === undefined) return result
  const locations = opened.map(locationsOf)
  return yield* keeping(result, entries.maxEntrySize, ({ batches, columns }) =>
    Effect.ignore(
      Effect.map(grantOf(tables, locations), (grant) => entries.set(key, { columns, batches, locations, grant }))
    )
  )
})
