/** DuckDB's errors as ours. */
import { ExecutionFailure, InvalidStatement, LimitExceeded } from "@effect-iceberg/core/QueryError"

/** Worded as DuckDB's own, so that it becomes the same error when only its text comes from a child process. */
export const outOfMemory = (reason: string): Error => new Error(`Out of Memory Error: ${reason}`)

export type EngineError = InvalidStatement | ExecutionFailure | LimitExceeded

const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error))

/** After such an error, DuckDB may refuse all further work. */
export const isFatal = (error: unknown): boolean => /^(?:[^:]+: )?(?:FATAL|INTERNAL) Error/.test(messageOf(error))

export const toEngineError = (error: unknown): EngineError => {
  if (error instanceof InvalidStatement || error instanceof LimitExceeded || error instanceof ExecutionFailure)
    return error

  // The quoted line is of the rewritten statement, which the caller never saw.
  const reason = messageOf(error)
    .replace(/^Failed to (?:extract statements|bind value): /, "")
    .replace(/\s*\n(?:LINE \d+:|Stack Trace:|Possible solutions:)[^]*$/, "")
  const kind = /^([\w -]+?) Error:/.exec(reason)?.[1] ?? ""
  const firstLine = reason.split("\n", 1)[0] ?? ""

  if (kind === "Out of Memory") {
    return new LimitExceeded({
      limit: reason.includes("max_temp_directory_size") ? "disk" : "memory",
      reason: firstLine
    })
  }
  if (kind === "IO" && /No space left on device|Disk quota exceeded/.test(reason)) {
    return new LimitExceeded({ limit: "disk", reason: "the engine's temporary folder is full" })
  }
  if (/^(?:Parser|Syntax|Binder|Catalog|Permission|Parameter .*)$/.test(kind)) return new InvalidStatement({ reason })
  return new ExecutionFailure({ reason })
}
