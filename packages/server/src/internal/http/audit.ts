/** The one log line of each request: who did what, and how it ended. */
import * as Effect from "effect/Effect"
import * as FiberRef from "effect/FiberRef"
import * as HashMap from "effect/HashMap"
import type { Answer } from "./answer.js"

/** Filled in as the request is understood. It holds no header, query or body, so no secret. */
export interface Audit {
  operation: string
  readonly notes: Record<string, string>
  /** Leaves out what would drown the log: health checks, and a flood that has been reported. */
  isQuiet: boolean
}

/** A session that was installed around the server must not put its name on a request's log lines or spans. */
export const withoutSession = <A, E, R>(effect: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> => {
  const unnamed = HashMap.removeMany(["session.id", "session.identity"])
  return effect.pipe(
    Effect.locallyWith(FiberRef.currentLogAnnotations, unnamed),
    Effect.locallyWith(FiberRef.currentTracerSpanAnnotations, unnamed)
  )
}

const maxNoteLength = 1000

/** Names come from callers, who must not be able to forge a line or fill the disk. */
const tame = (text: string): string => text.slice(0, maxNoteLength).replace(/\p{Cc}/gu, "\ufffd")

export const log = ({ isQuiet, notes, operation }: Audit, { reason, status }: Answer): Effect.Effect<void> => {
  if (isQuiet && status < 500) return Effect.void
  const annotations: Record<string, string | number> = { status }
  for (const [key, note] of Object.entries(notes)) if (note) annotations[key] = tame(note)
  if (reason) annotations["reason"] = tame(reason)
  return Effect.annotateLogs(status < 500 ? Effect.logInfo(operation) : Effect.logError(operation), annotations)
}
