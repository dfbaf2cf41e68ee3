/** Sends an attempt, and finds out what became of it. */
import * as Identifier from "@effect-iceberg/format/Identifier"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { v7 } from "uuid"
import { AlreadyExists, type CatalogError, CommitConflict, CommitStateUnknown } from "../../CatalogError.js"
import { refresh, type Table } from "../../Table.js"
import { BindingId } from "../binding.js"
import * as Backoff from "./backoff.js"
import { evidenceOf } from "./evidence.js"
import { isStaged, type Proposal } from "./proposal.js"

/** One proposal for each table. */
export type Attempt<R> = ReadonlyArray<Proposal<R>>

type Tables<R> = ReadonlyArray<Table<R>>

/** The catalog's last word on an attempt. Where there is none, the effect fails with `CommitStateUnknown`. */
export type Outcome<R> = Either.Either<Tables<R>, CatalogError>

const uuidV7 = Effect.map(Clock.currentTimeMillis, (nowMs) => v7({ msecs: Math.floor(nowMs) }))

const predicted = <R>({ before, after }: Proposal<R>): Table<R> => ({ ...before, metadata: after })

const send = <R>(attempt: Attempt<R>, idempotencyKey: string): Effect.Effect<Tables<R>, CatalogError, R> => {
  const { backend } = attempt[0]!.before[BindingId]
  const commits = attempt
    .filter(({ updates }) => updates.length > 0)
    .map(({ identifier, requirements, updates }) => ({ identifier, requirements, updates }))

  if (commits.length === 1) {
    return Effect.map(backend.updateTable(commits[0]!, { idempotencyKey }), ({ metadata, metadataLocation }) =>
      attempt.map(({ before, updates }) => (updates.length > 0 ? { ...before, metadata, metadataLocation } : before))
    )
  }
  // The reply holds no tables. The commit has landed whether or not they can be loaded.
  const reload = (proposal: Proposal<R>): Effect.Effect<Table<R>, never, R> =>
    Effect.orElseSucceed(refresh(proposal.before), () => predicted(proposal))
  return Effect.zipRight(
    backend.updateTables(commits, { idempotencyKey }),
    Effect.forEach(attempt, reload, { concurrency: "unbounded" })
  )
}

const load = <R>({ before }: Proposal<R>): Effect.Effect<Table<R> | undefined, CatalogError, R> =>
  isStaged(before)
    ? before[BindingId].load(before.identifier).pipe(Effect.catchTag("NoSuchTable", () => Effect.succeed(undefined)))
    : refresh(before)

/** What these states of its tables prove of an attempt. All its tables share one fate. */
export const judge = <R>(
  attempt: Attempt<R>,
  tables: ReadonlyArray<Table<R> | undefined>
): Effect.Effect<Outcome<R> | undefined, CatalogError, R> =>
  Effect.gen(function* () {
    const evidence = yield* Effect.forEach(attempt, (proposal, index) => evidenceOf(proposal, tables[index]))
    if (evidence.includes("found") || evidence.every((kind) => kind === "satisfied")) {
      return Either.right(attempt.map((proposal, index) => tables[index] ?? predicted(proposal)))
    }

    const lost = attempt[evidence.indexOf("lost")]
    if (lost === undefined) return undefined
    const subject = Identifier.format(lost.identifier)
    return Either.left(
      isStaged(lost.before)
        ? new AlreadyExists({ kind: "Table", subject })
        : new CommitConflict({ reason: `Another commit to ${subject} came first` })
    )
  })

const look = <R>(attempt: Attempt<R>): Effect.Effect<Outcome<R> | undefined, CatalogError, R> =>
  Effect.flatMap(Effect.forEach(attempt, load, { concurrency: "unbounded" }), (tables) => judge(attempt, tables))

const isRefusal = (error: CatalogError): boolean => error._tag === "CommitConflict" || error._tag === "AlreadyExists"

/** Sends an attempt, and settles it. It fails only if the attempt may have landed, or may land yet. */
export const deliver = Effect.fnUntraced(function* <R>(
  attempt: Attempt<R>
): Effect.fn.Return<Outcome<R>, CatalogError, R> {
  const key = yield* uuidV7
  const first = yield* Effect.either(send(attempt, key))
  if (Either.isRight(first)) return first
  const failure = first.left
  if (failure._tag !== "CommitStateUnknown" && !isRefusal(failure)) return first

  const replayable = failure._tag === "CommitStateUnknown" && failure.replayable
  const snapshotIds = attempt.flatMap(({ snapshots }) => snapshots.map((snapshot) => snapshot.snapshotId))
  const unknown = (reason: string): CommitStateUnknown => new CommitStateUnknown({ reason, snapshotIds, replayable })

  // Something on the way may have sent the request twice, and the refusal may be the answer to the second.
  const confirm = (refusal: CatalogError): Effect.Effect<Outcome<R>, CatalogError, R> =>
    look(attempt).pipe(
      Effect.map((seen) => (seen && (Either.isRight(seen) || seen.left._tag === "AlreadyExists") ? seen : undefined)),
      Effect.map((seen) => seen ?? Either.left(refusal)),
      Effect.mapError((error) =>
        error._tag === "NoSuchTable" || error._tag === "TableReplaced"
          ? error
          : unknown(`it was refused, and the table could not be checked. ${error.message}`)
      )
    )

  const resolve = (reason: string): Effect.Effect<Outcome<R>, CatalogError, R> =>
    Effect.gen(function* () {
      const seen = yield* Effect.orElseSucceed(look(attempt), () => undefined)
      if (seen !== undefined) return seen
      if (!replayable) return yield* unknown(reason)

      const replay = yield* Effect.either(send(attempt, key))
      if (Either.isRight(replay)) return replay
      // Any other failure may have come before the catalog looked at the key.
      if (!isRefusal(replay.left)) return yield* unknown(reason)
      return yield* Effect.mapError(confirm(replay.left), () => unknown(reason))
    })

  return yield* Effect.retry(failure._tag === "CommitStateUnknown" ? resolve(failure.reason) : confirm(failure), {
    schedule: Backoff.statusChecks(attempt[0]!.before.metadata.properties),
    while: (error) => error._tag === "CommitStateUnknown"
  })
})
