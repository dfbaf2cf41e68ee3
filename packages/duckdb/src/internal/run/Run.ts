/** What a statement runs in, and what it gives. */
import type { Column, Value } from "@effect-iceberg/core/Batch"
import type { CatalogError } from "@effect-iceberg/core/CatalogError"
import type * as Catalogs from "@effect-iceberg/core/Catalogs"
import type { Options, Result } from "@effect-iceberg/core/QueryEngine"
import type { QueryError } from "@effect-iceberg/core/QueryError"
import * as Reference from "@effect-iceberg/core/Reference"
import type { Session } from "@effect-iceberg/core/Session"
import type * as SessionCatalog from "@effect-iceberg/core/SessionCatalog"
import type { Parameter } from "@effect-iceberg/core/Sql"
import type { Table } from "@effect-iceberg/core/Table"
import type { Transaction } from "@effect-iceberg/core/Transaction"
import * as Datum from "@effect-iceberg/format/Datum"
import { Unsupported } from "@effect-iceberg/format/FormatError"
import type { Identifier } from "@effect-iceberg/format/Identifier"
import * as Type from "@effect-iceberg/format/Type"
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import * as Stream from "effect/Stream"
import * as Query from "../analyze/Query.js"
import type { Engine } from "../Engine.js"
import { cast, invalid } from "../write/assignment.js"
import { destination, type Workspace } from "../write/Workspace.js"
import type { Fragment } from "../syntax/syntax.js"

/** The transactions of a block, which commit together when it ends. */
export interface Writes {
  /** The transaction on a table, begun at the first call. */
  readonly on: (reference: Reference.Reference) => Effect.Effect<Transaction, QueryError, Session>
  /** Begins the transaction on a table that is staged, and so cannot be loaded. */
  readonly adopt: (table: Table) => Effect.Effect<Transaction, QueryError, Session>
}

export interface Run extends Query.Context<Session> {
  readonly engine: Engine
  readonly catalogs: Catalogs.Service
  readonly parameters: ReadonlyArray<Parameter>
  readonly options: Options
  readonly writes: Writes
}

export type Running<A = Result> = Effect.Effect<A, QueryError, Session | Scope>

export const nothing: Result = { columns: [], batches: Stream.empty, write: undefined }

/** A result from SQL types by column name, and rows with their cells in that order. */
export const listing = (types: Readonly<Record<string, string>>, rows: ReadonlyArray<ReadonlyArray<Value>>): Result => {
  const columns = Object.entries(types).map(([name, type]): Column => ({ name, type }))
  const values = columns.map((_, index) => rows.map((row) => row[index] ?? null))
  const batches = rows.length === 0 ? Stream.empty : Stream.make({ columns, rowCount: rows.length, values })
  return { columns, batches, write: undefined }
}

export const catalogOf = (
  { catalogs, tables }: Run,
  name: string | undefined
): Effect.Effect<SessionCatalog.Service, CatalogError, Session> => catalogs.get(name ?? tables.defaults.catalog)

export const locate = (
  run: Run,
  reference: Reference.Reference
): Running<{ readonly catalog: SessionCatalog.Service; readonly identifier: Identifier }> =>
  Effect.gen(function* () {
    const { catalog, name, namespace } = yield* Reference.qualify(reference, run.tables.defaults)
    return { catalog: yield* catalogOf(run, catalog), identifier: { namespace, name } }
  })

/** Succeeds on a failure with this tag, if the statement said `IF EXISTS` or `IF NOT EXISTS`. */
export const tolerating =
  (isTolerant: boolean, ...tags: ReadonlyArray<QueryError["_tag"]>) =>
  <A, R>(self: Effect.Effect<A, QueryError, R>): Effect.Effect<A | undefined, QueryError, R> =>
    Effect.catchIf(
      self,
      (error) => isTolerant && tags.includes(error._tag),
      () => Effect.succeed(undefined)
    )

export const prepare = (
  run: Run,
  text: string,
  locals: ReadonlyArray<string> = []
): Effect.Effect<string, QueryError, Session> => Query.prepare(run, { text, parameters: run.parameters }, locals)

export const workspaceOf = (
  run: Run,
  transaction: Transaction,
  { branch }: { readonly branch?: string | undefined } = {}
): Running<Workspace<Session>> =>
  Effect.map(destination(transaction, { branch, summary: run.options.summary }), (target) => ({
    ...run,
    ...target
  }))

export const evaluate = (run: Run, expression: Fragment, type: Type.Type): Running<Datum.Datum | null> =>
  Effect.gen(function* () {
    const query = yield* prepare(run, `SELECT ${cast(expression, type)} AS value LIMIT 1`)
    const value = (yield* run.sandbox.rows(query, run.parameters))[0]?.["value"] ?? null
    if (value === null) return null
    if (!Type.isPrimitive(type)) return yield* new Unsupported({ feature: `a default for a whole ${type.kind}` })
    return yield* Datum.fromValue(type, value)
  })

/** A point in time, in milliseconds since 1970. */
export const evaluateTime = (run: Run, expression: Fragment): Running<number> =>
  Effect.flatMap(evaluate(run, expression, Type.timestamptz), (micros) =>
    typeof micros === "bigint" ? Effect.succeed(Number(micros / 1000n)) : invalid("A point in time cannot be NULL")
  )
