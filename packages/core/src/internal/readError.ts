import { CatalogUnavailable } from "../CatalogError.js"
import type { QueryError, ReadError } from "../QueryError.js"

const writeTags = [
  "AlreadyExists",
  "NotEmpty",
  "TableReplaced",
  "CommitConflict",
  "CommitStateUnknown",
  "ValidationConflict"
] as const

/** The errors that only a change can meet. */
export type WriteTag = (typeof writeTags)[number]

const isReadError = (error: QueryError): error is ReadError => !writeTags.some((tag) => tag === error._tag)

/** Only a catalog that is out of order answers a read with a change's error. */
export const toReadError = (error: QueryError): ReadError =>
  isReadError(error) ? error : new CatalogUnavailable({ reason: `it answered a read with ${error._tag}` })
