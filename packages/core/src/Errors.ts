/** What an application does about an error: whether to try again, and what to tell its caller. */
import * as FormatError from "@effect-iceberg/format/FormatError"
import * as CatalogError from "./CatalogError.js"
import * as CommitError from "./CommitError.js"
import * as EngineError from "./QueryError.js"
import type { QueryError } from "./QueryError.js"
import * as StorageError from "./StorageError.js"

interface Handling {
  readonly status: number
  readonly message: string
  readonly isRetryable?: boolean
}

const internal: Handling = { status: 500, message: "The service failed" }
const missing: Handling = { status: 404, message: "No such table, view or namespace" }
const forbidden: Handling = { status: 403, message: "The caller may not do this" }
const unavailable: Handling = { status: 503, message: "The service is unavailable for now", isRetryable: true }
const conflict: Handling = {
  status: 409,
  message: "Another change came first, and this one was not made",
  isRetryable: true
}

const handling: Readonly<Record<QueryError["_tag"], Handling>> = {
  Unauthenticated: { status: 401, message: "The credentials are missing, wrong or expired" },
  Forbidden: forbidden,
  AccessDenied: forbidden,
  NoSuchCatalog: missing,
  NoSuchNamespace: missing,
  NoSuchTable: missing,
  NoSuchView: missing,
  AlreadyExists: { status: 409, message: "The name is taken" },
  NotEmpty: { status: 409, message: "It is not empty" },
  TableReplaced: { status: 409, message: "The table was replaced meanwhile" },
  CommitConflict: conflict,
  ValidationConflict: conflict,
  // Trying again could make the change twice.
  CommitStateUnknown: {
    status: 500,
    message: "The change may or may not have been made: check before sending it again"
  },
  InvalidStatement: { status: 400, message: "The statement is not valid" },
  Invalid: { status: 400, message: "The request is not valid" },
  ExecutionFailure: { status: 422, message: "The statement failed on a value" },
  RowMismatch: internal,
  LimitExceeded: { status: 422, message: "The statement is too large" },
  Unsupported: { status: 501, message: "This is not supported" },
  CatalogUnavailable: unavailable,
  StorageFailure: unavailable,
  FileNotFound: internal,
  Malformed: internal,
  SessionMismatch: internal
}

const handlingOf = (error: QueryError): Handling => {
  if (error._tag === "RowMismatch" && error.during === "write") return { status: 422, message: error.message }
  if (error._tag !== "LimitExceeded") return handling[error._tag]
  return error.isShared
    ? unavailable
    : { ...handling.LimitExceeded, message: `The statement is over the ${error.limit} limit` }
}

const classes = [FormatError, CatalogError, CommitError, EngineError, StorageError].flatMap((module) =>
  Object.values(module)
)

/** Whether the value is one of this library's errors. An application's own error with the same tag is not. */
export const isQueryError = (error: unknown): error is QueryError => classes.some((kind) => error instanceof kind)

/** Whether the same call may well succeed later, and is safe to repeat. It suits `Effect.retry({ while })`. */
export const isRetryable = (error: unknown): boolean => isQueryError(error) && handlingOf(error).isRetryable === true

/** How to answer an HTTP request that failed. */
export interface HttpFailure {
  readonly status: number
  /** It holds no SQL, value, file location or text from another server. Log the error itself for those. */
  readonly body: { readonly error: QueryError["_tag"]; readonly message: string }
}

/** The error's HTTP status, and a body that is safe to show to the caller. */
export const toHttp = (error: QueryError): HttpFailure => {
  const { message, status } = handlingOf(error)
  return { status, body: { error: error._tag, message } }
}
