/** Maps the failure of a Trino query to the error that the embedded engine would give. */
import * as CatalogError from "@effect-iceberg/core/CatalogError"
import { ExecutionFailure, InvalidStatement, LimitExceeded, type QueryError } from "@effect-iceberg/core/QueryError"
import { Unsupported } from "@effect-iceberg/format/FormatError"
import type { Cause, Failure } from "./page.js"

export const outcomeUnknown = (reason: string): CatalogError.CommitStateUnknown =>
  new CatalogError.CommitStateUnknown({ reason, snapshotIds: [], replayable: false })

const chain = (cause: Cause | undefined): ReadonlyArray<Cause> => (cause ? [cause, ...chain(cause.cause)] : [])

/** Trino wraps the catalog's answer in a general error, so the answer is found by its class. */
const fromCatalog = (className: string, reason: string): QueryError | undefined => {
  switch (className.replace("org.apache.iceberg.exceptions.", "")) {
    case "ForbiddenException":
      return new CatalogError.Forbidden({ reason: reason.replace(/^Forbidden: /, "") })
    case "NotAuthorizedException":
      return new CatalogError.Unauthenticated({ reason })
    case "BadRequestException":
      return /invalid_(?:grant|request)/.test(reason) ? new CatalogError.Unauthenticated({ reason }) : undefined
    case "CommitFailedException":
    case "ValidationException":
      return new CatalogError.CommitConflict({ reason })
    case "CommitStateUnknownException":
      return outcomeUnknown(reason)
    case "ServiceFailureException":
    case "ServiceUnavailableException":
      return new CatalogError.CatalogUnavailable({ reason })
    default:
      return undefined
  }
}

/** Trino names the subject only in its message, as in `Table 'catalog.schema.table' does not exist`. */
const aboutName = (errorName: string, message: string): QueryError | undefined => {
  const subject = (/'(.+)'/.exec(message) ?? /: (\S+)$/.exec(message))?.[1]?.replaceAll('"', "")
  if (subject === undefined) return undefined
  const parts = subject.split(".")
  switch (errorName) {
    case "CATALOG_NOT_FOUND":
      return new CatalogError.NoSuchCatalog({ catalog: subject })
    case "SCHEMA_NOT_FOUND":
      return new CatalogError.NoSuchNamespace({ namespace: parts.slice(-1) })
    case "TABLE_NOT_FOUND":
      return new CatalogError.NoSuchTable({ identifier: { namespace: parts.slice(1, -1), name: parts.at(-1)! } })
    case "SCHEMA_ALREADY_EXISTS":
      return new CatalogError.AlreadyExists({ kind: "Namespace", subject })
    case "TABLE_ALREADY_EXISTS":
      return new CatalogError.AlreadyExists({ kind: "Table", subject })
    case "SCHEMA_NOT_EMPTY":
      return new CatalogError.NotEmpty({ kind: "Namespace", subject })
    default:
      return undefined
  }
}

const limits = [
  [/^EXCEEDED_.*MEMORY|OUT_OF_MEMORY/, "memory"],
  [/^EXCEEDED_(TIME|CPU)/, "time"],
  [/^EXCEEDED_SCAN/, "fetch"],
  [/^EXCEEDED_SPILL|OUT_OF_SPILL_SPACE/, "disk"]
] as const

// Trino counts these among the user's errors, but they come of the data or of an operator, not of the statement.
const whileRunning =
  /^(DIVISION_BY_ZERO|INVALID_CAST_ARGUMENT|INVALID_FUNCTION_ARGUMENT|NUMERIC_VALUE_OUT_OF_RANGE|CONSTRAINT_VIOLATION|SUBQUERY_MULTIPLE_ROWS|MERGE_TARGET_ROW_MULTIPLE_MATCHES|GENERIC_USER_ERROR|USER_CANCELED|ABANDONED_QUERY|ADMINISTRATIVELY_\w+)$/

/** `scrub` takes the caller's secrets out of what the cluster said. */
export const toError = (failure: Failure, scrub: (text: string) => string): QueryError => {
  const { errorName } = failure
  const reason = scrub(failure.message ?? errorName)

  const causes = chain(failure.failureInfo)
  for (const cause of causes) {
    // Iceberg also throws a ValidationException for a bad definition.
    if (cause.type.endsWith(".ValidationException") && errorName !== "ICEBERG_COMMIT_ERROR") continue
    const answer = fromCatalog(cause.type, scrub(cause.message ?? reason))
    if (answer !== undefined) return answer
  }

  const limit = limits.find(([pattern]) => pattern.test(errorName))?.[1]
  if (limit !== undefined) return new LimitExceeded({ limit, reason })
  if (errorName === "PERMISSION_DENIED") return new CatalogError.Forbidden({ reason })
  if (errorName === "NOT_SUPPORTED") return new Unsupported({ feature: reason })
  if (whileRunning.test(errorName)) return new ExecutionFailure({ reason })
  if (failure.errorType === "USER_ERROR") {
    return aboutName(errorName, reason) ?? new InvalidStatement({ reason })
  }

  const root = scrub(causes.at(-1)?.message ?? reason)
  return new ExecutionFailure({ reason: reason.includes(root) ? reason : `${reason}: ${root}` })
}
