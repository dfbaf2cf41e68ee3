/** The errors of catalogs as Iceberg's error bodies, and back. */
import * as CatalogError from "@effect-iceberg/core/CatalogError"
import { FileNotFound } from "@effect-iceberg/core/StorageError"
import { Invalid, Unsupported } from "@effect-iceberg/format/FormatError"
import * as Identifier from "@effect-iceberg/format/Identifier"
import type { Endpoint } from "./endpoints.js"

/** The content of Iceberg's error body. `type` is the name of a Java exception, and `code` the HTTP status. */
export interface ErrorModel {
  readonly message: string
  readonly type: string
  readonly code: number
}

/** What a request was about, which an error body does not say in a form that a program can read. */
export interface ErrorSubject {
  readonly catalog: string
  readonly namespace?: Identifier.Namespace | undefined
  /** The table's or the view's. */
  readonly name?: string | undefined
  /** The new name, in a rename. */
  readonly destination?: Identifier.Identifier | undefined
}

/** How Java reports a table whose metadata file is gone. */
const missingFile = "Failed to open input stream for file: "

/** What a server answers for an error. */
export const toErrorModel = (error: CatalogError.CatalogError): ErrorModel => {
  const model = (code: number, type: string, message = error.message): ErrorModel => ({ message, type, code })
  switch (error._tag) {
    case "NoSuchCatalog":
      return model(404, "NoSuchWarehouseException")
    case "NoSuchNamespace":
    case "NoSuchTable":
    case "NoSuchView":
      return model(404, `${error._tag}Exception`)
    case "FileNotFound":
      return model(404, "NotFoundException", missingFile + error.location)
    case "AlreadyExists":
      return model(409, "AlreadyExistsException")
    case "NotEmpty":
      return model(409, `${error.kind}NotEmptyException`)
    case "CommitConflict":
    case "TableReplaced":
      return model(409, "CommitFailedException")
    case "Unauthenticated":
      return model(401, "NotAuthorizedException", error.reason)
    case "Forbidden":
      return model(403, "ForbiddenException", error.reason)
    case "AccessDenied":
      return model(403, "ForbiddenException")
    case "Invalid":
    case "Malformed":
      return model(400, "BadRequestException")
    case "Unsupported":
      return model(406, "UnsupportedOperationException")
    case "CommitStateUnknown":
      return model(500, "CommitStateUnknownException", error.reason)
    case "SessionMismatch":
      return model(500, "InternalServerError")
    case "CatalogUnavailable":
      return model(503, "ServiceUnavailableException", error.reason)
    case "StorageFailure":
      return model(503, "ServiceUnavailableException")
  }
}

type Traits = Pick<Endpoint<never, never>, "conflict" | "missing" | "path">

const missingByType = new Map<string, Traits["missing"]>([
  ["NoSuchWarehouseException", "Catalog"],
  ["NoSuchNamespaceException", "Namespace"],
  ["NoSuchTableException", "Table"],
  ["NoSuchViewException", "View"]
])

const identifierOf = (subject: ErrorSubject): Identifier.Identifier => ({
  namespace: subject.namespace ?? [],
  name: subject.name ?? ""
})

const notFound = (endpoint: Traits, error: ErrorModel, subject: ErrorSubject): CatalogError.CatalogError => {
  // The second wording is that of Java's S3 reader.
  const lead = [missingFile, "Location does not exist: "].find((words) => error.message.startsWith(words))
  if (lead !== undefined) return new FileNotFound({ location: error.message.slice(lead.length) })
  if (error.type.startsWith("NoSuchPlan")) {
    return new CatalogError.CatalogUnavailable({ reason: `it no longer has the scan's plan: ${error.message}` })
  }

  switch (missingByType.get(error.type) ?? endpoint.missing) {
    case "Catalog":
      return new CatalogError.NoSuchCatalog({ catalog: subject.catalog })
    case "Namespace":
      // A table in a missing namespace is a missing table, whichever of the two the server chose to name.
      return endpoint.path.includes("{table}") || endpoint.path.includes("{view}")
        ? notFound(endpoint, { ...error, type: "" }, subject)
        : new CatalogError.NoSuchNamespace({ namespace: subject.destination?.namespace ?? subject.namespace ?? [] })
    case "Table":
      return new CatalogError.NoSuchTable({ identifier: identifierOf(subject) })
    case "View":
      return new CatalogError.NoSuchView({ identifier: identifierOf(subject) })
  }
}

const notEmpty = ({ catalog, namespace }: ErrorSubject): CatalogError.NotEmpty =>
  new CatalogError.NotEmpty(
    namespace === undefined
      ? { kind: "Catalog", subject: catalog }
      : { kind: "Namespace", subject: namespace.join(".") }
  )

const alreadyExists = (endpoint: Traits, error: ErrorModel, subject: ErrorSubject): CatalogError.AlreadyExists => {
  if (subject.namespace === undefined)
    return new CatalogError.AlreadyExists({ kind: "Catalog", subject: subject.catalog })
  if (subject.name === undefined) {
    return new CatalogError.AlreadyExists({ kind: "Namespace", subject: subject.namespace.join(".") })
  }
  const holder = /\b(Table|View)( with same name)? already exists/.exec(error.message)?.[1]
  const isView = holder === undefined ? endpoint.path.includes("view") : holder === "View"
  return new CatalogError.AlreadyExists({
    kind: isView ? "View" : "Table",
    subject: Identifier.format(subject.destination ?? identifierOf(subject))
  })
}

/**
 * What a client makes of a failed reply. Give it the HTTP status as `code`, and an empty `type` where the reply had no
 * error body. A commit's 5xx is a `CommitStateUnknown`, whose `snapshotIds` and `replayable` the caller fills in.
 */
export const fromErrorModel = (
  endpoint: Traits,
  error: ErrorModel,
  subject: ErrorSubject
): CatalogError.CatalogError => {
  const { code, message: reason, type } = error
  if (type.endsWith("NotEmptyException")) return notEmpty(subject)
  if (code === 401 || code === 419) return new CatalogError.Unauthenticated({ reason })
  if (code === 403) return new CatalogError.Forbidden({ reason })
  if (code === 404) return notFound(endpoint, error, subject)
  // Nessie takes a view's name on a table's route, and the reverse, for a bad request.
  if (code === 400 && /^Expecting an Iceberg (?:table|view), but got/.test(reason))
    return notFound(endpoint, error, subject)
  if (code === 405 || code === 406 || code === 501) {
    return new Unsupported({ feature: reason.replace(/^Not supported: /, "") })
  }
  if (code === 409) {
    if (endpoint.conflict === "NotEmpty") return notEmpty(subject)
    const isCommit =
      endpoint.conflict === "Commit" ? type !== "AlreadyExistsException" : type === "CommitFailedException"
    return isCommit ? new CatalogError.CommitConflict({ reason }) : alreadyExists(endpoint, error, subject)
  }
  if (code >= 400 && code < 500 && code !== 408 && code !== 429) return new Invalid({ reason })
  return endpoint.conflict === "Commit" && code !== 429
    ? new CatalogError.CommitStateUnknown({ reason, snapshotIds: [], replayable: false })
    : new CatalogError.CatalogUnavailable({ reason })
}
