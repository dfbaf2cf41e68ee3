/**
 * Finds an application's policies. A policy that went unnoticed would expose rows, so each has a key of its own and
 * cannot shadow another, and it counts both beneath a catalog or an engine and around the running effect.
 */
import type { Input } from "@effect-iceberg/format/ReadRestrictions"
import type { TableMetadata } from "@effect-iceberg/format/TableMetadata"
import type { Identifier } from "@effect-iceberg/format/Identifier"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type { CatalogError } from "../CatalogError.js"
import type { Session } from "../Session.js"
import type { SessionContext } from "../SessionContext.js"

/** The table that a policy is asked about. */
export interface Subject extends Identifier {
  readonly catalog: string
  readonly metadata: TableMetadata
}

/** A policy, with the services that it needs already provided. */
export type Rule = (session: SessionContext, table: Subject) => Effect.Effect<Input | undefined, CatalogError, Session>

const prefix = "@effect-iceberg/core/Policy/"

let count = 0

/** A tag that no other policy has. */
export const freshTag = <Id>(): Context.Tag<Id, Rule> => Context.GenericTag<Id, Rule>(`${prefix}${count++}`)

/** The policies in a context, and nothing else of it. */
export const within = ({ unsafeMap }: Context.Context<never>): Context.Context<never> => {
  let found: Map<string, Rule> | undefined
  for (const key of unsafeMap.keys()) if (key.startsWith(prefix)) (found ??= new Map()).set(key, unsafeMap.get(key))
  return found === undefined ? Context.empty() : Context.unsafeMake(found)
}

/** The policies in the running effect's context. */
export const visible: Effect.Effect<Context.Context<never>> = Effect.withFiberRuntime((fiber) =>
  Effect.succeed(within(fiber.currentContext))
)

/** The distinct policies of what {@link visible} gave. */
export const list = (...contexts: ReadonlyArray<Context.Context<never>>): ReadonlyArray<Rule> => [
  ...new Set(contexts.flatMap(({ unsafeMap }) => Array.from<Rule>(unsafeMap.values())))
]
