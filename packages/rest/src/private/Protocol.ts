/** The Iceberg REST protocol, written once for the client and the server. */
import * as Body from "../internal/protocol/bodies.js"
import { type Codec, type Endpoint, type endpoints, json } from "../internal/protocol/endpoints.js"
import type { ErrorModel } from "../internal/protocol/errors.js"

export { tokenTypes } from "../Protocol.js"
export { type Codec, type Endpoint, endpoints } from "../internal/protocol/endpoints.js"
export { type ErrorModel, type ErrorSubject, fromErrorModel, toErrorModel } from "../internal/protocol/errors.js"
export { decodeNamespace, decodeSegment, encodeNamespace, pathOf, type PathParts } from "../internal/protocol/paths.js"

/** The name of an operation in {@link endpoints}. */
export type Name = keyof typeof endpoints

/** The decoded body of an operation's request. */
export type Request<N extends Name> = (typeof endpoints)[N] extends Endpoint<infer A, infer _> ? A : never

/** The decoded body of an operation's reply. */
export type Reply<N extends Name> = (typeof endpoints)[N] extends Endpoint<infer _, infer A> ? A : never

/** The body of a failed reply, from any endpoint but `token`. */
export const errorBody: Codec<{ readonly error: ErrorModel }> = json(Body.ErrorReply, "error reply")

/** The body of a failed token request, as RFC 6749 has it. */
export const tokenErrorBody: Codec<{ readonly error: string; readonly error_description?: string | undefined }> = json(
  Body.TokenError,
  "error reply"
)

/** The protocol's own headers, in lower case. */
export const headers = { delegation: "x-iceberg-access-delegation", idempotencyKey: "idempotency-key" } as const

/** What our server adds to the `config` of a loaded table. Other clients ignore these. */
export const tableConfig = {
  /** The catalog's own id for the entry. */
  entryId: "effect-iceberg.entry-id",
  /** Why the catalog does not own the table's files, if it does not. */
  notOwned: "effect-iceberg.not-owned",
  /** Why the caller cannot write although it has `table:write`, if that is so. */
  readOnly: "effect-iceberg.read-only",
  /** The folder of the files that plans give this caller, where that is not the table's location. */
  filesLocation: "effect-iceberg.files-location",
  /** `table:data` where the caller lacks that scope, and else `table:write` where it lacks that. */
  missingScope: "effect-iceberg.missing-scope"
} as const

/** The `grant_type` of a token exchange (RFC 8693). */
export const tokenExchange = "urn:ietf:params:oauth:grant-type:token-exchange"
