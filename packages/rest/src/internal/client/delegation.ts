/**
 * Finds how a catalog lends access to files. One request cannot ask for all: Gravitino refuses a list, Nessie signs only
 * when asked to, and Polaris refuses what it cannot give.
 */
import type { CatalogError } from "@effect-iceberg/core/CatalogError"
import * as Effect from "effect/Effect"
import { isRefusal } from "./api.js"

/** A value of `X-Iceberg-Access-Delegation`. The empty one stands for no header. */
export type Mode = string

export const vendedCredentials = "vended-credentials"
const remoteSigning = "remote-signing"

type Modes = ReadonlyArray<Mode>

type Requester<A, R> = (mode: Mode) => Effect.Effect<A, CatalogError, R>

export interface Outcome<A> {
  readonly mode: Mode
  readonly reply: A
}

export interface Negotiation {
  /** The modes to try, in order. A caller with keys of its own needs no signer. */
  readonly modes: (hasKeys: boolean) => ReadonlyArray<Mode>
  /** The first reply that `isSettled`, or else the first that the catalog did not refuse. */
  readonly run: <A, R>(
    modes: Modes,
    request: Requester<A, R>,
    isSettled: (reply: A) => boolean
  ) => Effect.Effect<Outcome<A>, CatalogError, R>
}

/** Tries modes until the catalog does not refuse one. If it refuses all, the last refusal is the one about the request. */
export const firstAccepted = <A, R>(
  [mode = "", ...rest]: Modes,
  request: Requester<A, R>
): Effect.Effect<Outcome<A>, CatalogError, R> =>
  Effect.catchIf(
    Effect.map(
      Effect.suspend(() => request(mode)),
      (reply) => ({ mode, reply })
    ),
    (error) => rest.length > 0 && isRefusal(error),
    () => firstAccepted(rest, request)
  )

/** The modes after this one that might give access. */
export const untried = (modes: Modes, mode: Mode): Modes =>
  modes.slice(modes.indexOf(mode) + 1).filter((other) => other !== "")

/** `fixed` is the application's or the server's own choice. */
export const makeNegotiation = (fixed: Mode | undefined): Negotiation => {
  // It only orders the tries, so one table or caller cannot spoil another's.
  let lastSettled: Mode = vendedCredentials

  const run: Negotiation["run"] = (modes, request, isSettled) =>
    Effect.flatMap(firstAccepted(modes, request), (first) => {
      if (isSettled(first.reply)) {
        if (first.mode !== "") lastSettled = first.mode
        return Effect.succeed(first)
      }
      const rest = untried(modes, first.mode)
      if (rest.length === 0) return Effect.succeed(first)
      return run(rest, request, isSettled).pipe(
        Effect.map((later) => (isSettled(later.reply) ? later : first)),
        Effect.catchIf(isRefusal, () => Effect.succeed(first))
      )
    })

  return {
    modes: (hasKeys) => {
      if (fixed !== undefined) return [fixed]
      if (hasKeys) return [vendedCredentials, ""]
      return lastSettled === remoteSigning
        ? [remoteSigning, vendedCredentials, ""]
        : [vendedCredentials, remoteSigning, ""]
    },
    run
  }
}
