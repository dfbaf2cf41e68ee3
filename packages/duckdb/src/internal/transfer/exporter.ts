/** The `Exporter` service. */
import type * as Catalogs from "@effect-iceberg/core/Catalogs"
import { ExecutionFailure, LimitExceeded, type QueryError } from "@effect-iceberg/core/QueryError"
import type { Session } from "@effect-iceberg/core/Session"
import type * as Sql from "@effect-iceberg/core/Sql"
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import * as Stream from "effect/Stream"
import { createReadStream, statSync } from "node:fs"
import { join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import type { Engine } from "../Engine.js"
import { mebibyte } from "../limits.js"
import { prepareQuery } from "../run/execute.js"
import { quoteText } from "../sql/types.js"
import { type BinaryFormat, exportedQuery } from "./exportedTypes.js"

/** Runs the query as far as its first bytes. */
export type Export = (
  engine: Engine,
  catalogs: Catalogs.Service,
  statement: Sql.Statement
) => Effect.Effect<Stream.Stream<Uint8Array, QueryError>, QueryError, Session | Scope>

const prepare = Effect.fnUntraced(function* (
  engine: Engine,
  catalogs: Catalogs.Service,
  statement: Sql.Statement,
  format: BinaryFormat
) {
  const { parameters, sandbox, sql: query } = yield* prepareQuery(engine, catalogs, statement)
  const { columns, sql } = exportedQuery(query, yield* sandbox.describe(query, parameters), format)
  return { columns, parameters, sandbox, sql }
})

const outgrows = (path: string, maxBytes: number): Effect.Effect<never, LimitExceeded> =>
  Effect.promise((signal) => sleep(100, undefined, { signal })).pipe(
    Effect.repeat({ until: () => (statSync(path, { throwIfNoEntry: false })?.size ?? 0) > maxBytes }),
    Effect.zipRight(
      new LimitExceeded({ limit: "disk", reason: `the Parquet file would take more than ${maxBytes} bytes` })
    )
  )

export const parquet: Export = Effect.fnUntraced(function* (engine, catalogs, statement) {
  const { parameters, sandbox, sql } = yield* prepare(engine, catalogs, statement, "parquet")
  const path = join(yield* sandbox.folder, `${sandbox.uniqueName("export")}.parquet`)
  const options = "FORMAT parquet, COMPRESSION zstd, USE_TMP_FILE false, GEOPARQUET_VERSION 'V2'"
  yield* Effect.raceFirst(
    sandbox.run(`COPY (${sql}) TO ${quoteText(path)} (${options})`, parameters),
    outgrows(path, engine.limits.spillBytes)
  )
  const file = yield* Effect.acquireRelease(
    Effect.sync(() => createReadStream(path, { highWaterMark: mebibyte })),
    (opened) => Effect.sync(() => opened.destroy())
  )
  return Stream.fromAsyncIterable<Uint8Array, QueryError>(
    file,
    (error) => new ExecutionFailure({ reason: `The exported file could not be read: ${String(error)}` })
  )
})

export const arrow: Export = Effect.fnUntraced(function* (engine, catalogs, statement) {
  const { endOfStream, messagesFor } = yield* Effect.promise(() => import("./arrowMessages.js"))
  const { columns, parameters, sandbox, sql } = yield* prepare(engine, catalogs, statement, "arrow")
  const { batch, schema } = messagesFor(columns)
  const batches = Stream.map(yield* sandbox.answerInArrow(sql, parameters), batch)
  return Stream.make(schema).pipe(Stream.concat(batches), Stream.concat(Stream.make(endOfStream.slice())))
})
