import * as Predicate from "effect/Predicate"
import * as Redacted from "effect/Redacted"
import { hash, randomBytes } from "node:crypto"

// Keyed, so that a digest that escapes cannot be used to guess a weak secret.
const key = randomBytes(32).toString("hex")

const canonical = (value: unknown): unknown => {
  if (Redacted.isRedacted(value)) return Redacted.value(value)
  if (!Predicate.isRecord(value)) return value ?? null
  return Object.keys(value)
    .sort()
    .map((name) => [name, canonical(value[name])])
}

const known = new WeakMap<object, Map<string, string>>()

/** A digest of some parts of an immutable object, secrets included. It is computed once for each `purpose`. */
export const digest = (owner: object, purpose: string, parts: () => ReadonlyArray<unknown>): string => {
  const digests = known.get(owner) ?? new Map<string, string>()
  const found = digests.get(purpose) ?? hash("sha256", key + JSON.stringify(parts().map(canonical)), "base64url")
  known.set(owner, digests.set(purpose, found))
  return found
}
