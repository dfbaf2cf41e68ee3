/** What queries fail with. */
import * as Data from "effect/Data"
import type { Redacted } from "effect/Redacted"
import type { CommitError } from "./CommitError.js"
import type { WriteTag } from "./internal/readError.js"

/** The statement does not parse, names an unknown column, or is not allowed here. */
export class InvalidStatement extends Data.TaggedError("InvalidStatement")<{ readonly reason: string }> {
  override get message(): string {
    return this.reason
  }
}

/** The engine failed while it ran the statement, for instance on a cast or an overflow. */
export class ExecutionFailure extends Data.TaggedError("ExecutionFailure")<{ readonly reason: string }> {
  override get message(): string {
    return this.reason
  }
}

/** The statement went past one of the engine's limits. */
export class LimitExceeded extends Data.TaggedError("LimitExceeded")<{
  readonly limit: "tables" | "fetch" | "memory" | "disk" | "time"
  /** The limit is one that all statements share, so this one may fit once others have ended. */
  readonly isShared?: boolean | undefined
  readonly reason: string
}> {
  override get message(): string {
    return `Over the ${this.limit} limit: ${this.reason}`
  }
}

/** A row does not fit its schema or its table. A value may be personal, so the message never quotes one. */
export class RowMismatch extends Data.TaggedError("RowMismatch")<{
  readonly during: "read" | "write"
  /** Counting from 1. */
  readonly row?: number | undefined
  /** A dotted name, for a nested field. */
  readonly column?: string | undefined
  readonly reason: string
  /** What a decoding function threw, which may quote the value. */
  readonly thrown?: Redacted<unknown> | undefined
}> {
  override get message(): string {
    const where = this.column === undefined ? "" : ` at ${this.column}`
    return `${this.row === undefined ? "A row" : `Row ${this.row}`} does not fit${where}: ${this.reason}`
  }
}

/** Any failure of a query or a write. */
export type QueryError = InvalidStatement | ExecutionFailure | LimitExceeded | RowMismatch | CommitError

/** Any failure of a read. */
export type ReadError = Exclude<QueryError, { readonly _tag: WriteTag }>
