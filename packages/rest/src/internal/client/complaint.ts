/** What a failed reply says, in Iceberg's error body or in the one of the service around the catalog. */
import * as Json from "@effect-iceberg/format/private/Json"
import * as Either from "effect/Either"
import * as Predicate from "effect/Predicate"
import type { HttpReply } from "./transport.js"

const maxLength = 2000

/** The values of these members, in any case and in this order. */
const member = (json: unknown, ...names: ReadonlyArray<string>): ReadonlyArray<unknown> => {
  const entries = Predicate.isRecord(json) ? Object.entries(json) : []
  return names.flatMap((name) => entries.filter(([key]) => key.toLowerCase() === name).map(([, value]) => value))
}

/**
 * Iceberg, Google and Microsoft nest the message under `error`, and Google may put that in a list. AWS, Databricks,
 * OAuth and RFC 9457 put it at the top.
 */
export const complaintIn = (reply: HttpReply): { readonly type: string; readonly message: string | undefined } => {
  const parsed = Either.getOrUndefined(Json.parse(reply.text))
  const top: unknown = Array.isArray(parsed) ? parsed[0] : parsed
  const body = member(top, "error").find(Predicate.isRecord) ?? top
  const isPlain = reply.header("content-type")?.startsWith("text/plain") && reply.text.length <= maxLength
  const message =
    member(body, "message", "error_description", "detail", "title", "error").find(Predicate.isString) ??
    (isPlain ? reply.text.trim() : undefined)
  return { type: member(body, "type").find(Predicate.isString) ?? "", message: message || undefined }
}
