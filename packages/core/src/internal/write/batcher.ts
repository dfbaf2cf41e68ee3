/** Gathers calls into batches, in lanes that never mix. It knows nothing of tables. */
import * as Deferred from "effect/Deferred"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as FiberId from "effect/FiberId"
import type { Scope } from "effect/Scope"

export interface Limits {
  readonly maxRows: number
  readonly maxBytes: number
  readonly maxDelay: Duration.DurationInput
  /** What all the batches that are being written may hold together. */
  readonly bufferBytes: number
}

/** One caller's rows, and where it waits for its result. */
export interface Call<A, E> {
  readonly rows: ReadonlyArray<unknown>
  readonly bytes: number
  readonly result: Deferred.Deferred<A, E>
}

/** Writes a batch, and completes the result of each of its calls. */
export type Flush<A, E, R> = (calls: ReadonlyArray<Call<A, E>>) => Effect.Effect<void, never, R>

export interface Batcher<A, E> {
  /** The batch is written by the `flush`, and in the context, of the call that opened it. */
  readonly submit: <R>(lane: string, rows: Omit<Call<A, E>, "result">, flush: Flush<A, E, R>) => Effect.Effect<A, E, R>
}

const signal = (): Deferred.Deferred<void> => Deferred.unsafeMake(FiberId.none)
const raise = (one: Deferred.Deferred<void>): void => Deferred.unsafeDone(one, Effect.void)

class Batch<A, E> {
  readonly calls = new Set<Call<A, E>>()
  rows = 0
  bytes = 0
  /** It has no reason to wait for more rows. */
  readonly due = signal()
  /** It is being written, and nobody can join or leave it. */
  readonly sealed = signal()
  readonly done = signal()
  isOpen = true
  isFull = false
}

/** A lane has at most one batch that is being written and one that is open. Later calls wait, which bounds memory. */
export const make = <A, E>(
  limits: Limits,
  whenClosed: Effect.Effect<never, E>
): Effect.Effect<Batcher<A, E>, never, Scope> =>
  Effect.gen(function* () {
    const { bufferBytes, maxBytes, maxDelay, maxRows } = limits
    const buffer = yield* Effect.makeSemaphore(bufferBytes)
    /** Each lane's latest batch, until that is done. */
    const lanes = new Map<string, Batch<A, E>>()
    const drained = signal()
    let waiting = 0
    let isClosing = false

    const checkDrained = (): void => {
      if (isClosing && waiting === 0 && lanes.size === 0) raise(drained)
    }
    yield* Effect.addFinalizer(() => {
      isClosing = true
      for (const batch of lanes.values()) raise(batch.due)
      checkDrained()
      return Deferred.await(drained)
    })

    const write = <R>(lane: string, batch: Batch<A, E>, previous: Batch<A, E> | undefined, flush: Flush<A, E, R>) =>
      Effect.gen(function* () {
        yield* Effect.timeoutOption(Deferred.await(batch.due), maxDelay)
        if (previous !== undefined) yield* Deferred.await(previous.done)
        batch.isOpen = false
        raise(batch.sealed)
        const calls = [...batch.calls]
        if (calls.length > 0) yield* buffer.withPermits(Math.min(batch.bytes, bufferBytes))(flush(calls))
      }).pipe(
        Effect.interruptible,
        Effect.onError((cause) => Effect.forEach(batch.calls, ({ result }) => Deferred.failCause(result, cause))),
        Effect.ensuring(
          Effect.sync(() => {
            if (lanes.get(lane) === batch) lanes.delete(lane)
            raise(batch.done)
            checkDrained()
          })
        )
      )

    const count = (batch: Batch<A, E>, call: Call<A, E>, sign: 1 | -1): void => {
      batch.rows += sign * call.rows.length
      batch.bytes += sign * call.bytes
    }

    const join = <R>(lane: string, call: Call<A, E>, flush: Flush<A, E, R>): Effect.Effect<A, E, R> =>
      Effect.uninterruptibleMask((restore) => {
        const latest = lanes.get(lane)
        const batch = latest?.isOpen ? latest : new Batch<A, E>()
        const fits = batch.rows + call.rows.length <= maxRows && batch.bytes + call.bytes <= maxBytes
        // Once a call has had to wait, smaller ones do not pass it.
        if (batch === latest && (batch.isFull || !fits)) {
          batch.isFull = true
          raise(batch.due)
          return restore(Effect.zipRight(Deferred.await(batch.sealed), join(lane, call, flush)))
        }

        batch.calls.add(call)
        count(batch, call, 1)
        if (isClosing || batch.rows >= maxRows || batch.bytes >= maxBytes) raise(batch.due)
        const withdraw = Effect.sync(() => batch.isOpen && batch.calls.delete(call) && count(batch, call, -1))
        const outcome = Effect.onInterrupt(restore(Deferred.await(call.result)), () => withdraw)
        if (batch === latest) return outcome

        lanes.set(lane, batch)
        // A daemon, since the others in the batch must not end with the call that happened to open it.
        return Effect.zipRight(Effect.forkDaemon(write(lane, batch, latest, flush)), outcome)
      })

    return {
      submit: (lane, { rows, bytes }, flush) =>
        Effect.acquireUseRelease(
          Effect.suspend(() => (isClosing ? whenClosed : Effect.succeed(waiting++))),
          () => join(lane, { rows, bytes, result: Deferred.unsafeMake(FiberId.none) }, flush),
          () => Effect.sync(() => (waiting--, checkDrained()))
        )
    }
  })
