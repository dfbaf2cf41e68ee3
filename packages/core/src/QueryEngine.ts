/** The service that runs SQL. Applications call it through `Query`. */
import { Unsupported } from "@effect-iceberg/format/FormatError"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import * as Stream from "effect/Stream"
import type { Batch, Column } from "./Batch.js"
import { ownedBySession } from "./internal/owner.js"
import { whole, wholeOf } from "./internal/whole.js"
import * as Policies from "./private/Policies.js"
import type { QueryError } from "./QueryError.js"
import type { Session } from "./Session.js"
import type { Statement } from "./Sql.js"

/** What a write did. */
export interface WriteResult {
  /** Absent when nothing changed, or when the engine does not tell. */
  readonly snapshotId: bigint | undefined
  readonly rowsInserted: number
  readonly rowsUpdated: number
  readonly rowsDeleted: number
}

/** How far a long statement has come. */
export interface Progress {
  readonly task: string
  readonly done: number
  readonly total: number | undefined
}

/** How a statement runs. */
export interface Options {
  /** Refuses anything but a single query. */
  readonly readOnly?: boolean | undefined
  /** The caller reads the whole result at once, so the statement never waits for it. */
  readonly isCollected?: boolean | undefined
  /** Properties for the summary of each snapshot that the statement commits, such as a request's id. */
  readonly summary?: Readonly<Record<string, string>> | undefined
  readonly onProgress?: ((progress: Progress) => Effect.Effect<void>) | undefined
}

/** The result of the last statement. */
export interface Result {
  /** Empty for a statement that gives no rows. */
  readonly columns: ReadonlyArray<Column>
  /** Runs once, within the scope of `execute`. */
  readonly batches: Stream.Stream<Batch, QueryError, Session>
  readonly write: WriteResult | undefined
}

/** An engine. */
export interface Service {
  /** Runs statements separated by `;`, in order. Closing the scope cancels the query and frees all that it holds. */
  readonly execute: (statement: Statement, options?: Options) => Effect.Effect<Result, QueryError, Session | Scope>
}

/** The SQL engine: `DuckDbEngine` in the process, or `TrinoEngine` on a cluster. */
export class QueryEngine extends Context.Tag("@effect-iceberg/core/QueryEngine")<QueryEngine, Service>() {}

/** What an engine supplies. */
export interface Implementation extends Service {
  /** Whether it loads its tables through `Catalogs` and applies their `restrictions`. If not, a `Policy` stops it. */
  readonly appliesRestrictions?: boolean | undefined
}

const cannotApplyPolicy = Effect.fail(
  new Unsupported({ feature: "this engine beside a Policy, which it cannot apply: restrict its rows in the catalog" })
)

const behind = (guard: Effect.Effect<void, QueryError, Session>, batches: Result["batches"]): Result["batches"] => {
  const known = wholeOf(batches)
  return known === undefined
    ? Stream.mapChunksEffect(Stream.unwrap(Effect.as(guard, batches)), (chunk) => Effect.as(guard, chunk))
    : whole(Effect.zipRight(guard, known))
}

/** Makes the service. A result's rows go only to the session that ran the statement. */
export const make = ({ appliesRestrictions = false, execute }: Implementation): Effect.Effect<Service> =>
  Effect.map(Policies.visible, (beneath) => {
    const guarded: Service["execute"] = (statement, options) =>
      Effect.flatMap(ownedBySession("This result"), (guard) =>
        Effect.map(execute(statement, options), (result) => ({ ...result, batches: behind(guard, result.batches) }))
      )
    const checked: Service["execute"] = (statement, options) =>
      Effect.flatMap(Policies.visible, (around) =>
        Policies.list(around, beneath).length > 0 ? cannotApplyPolicy : guarded(statement, options)
      )
    if (!appliesRestrictions) return { execute: checked }
    if (Policies.list(beneath).length === 0) return { execute: guarded }
    return { execute: (statement, options) => Effect.provide(guarded(statement, options), beneath) }
  })
