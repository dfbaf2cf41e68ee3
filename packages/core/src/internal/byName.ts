/** Finds a table that code names, with the session's defaults for what the name leaves out. */
import * as Identifier from "@effect-iceberg/format/Identifier"
import * as Effect from "effect/Effect"
import type { CatalogError } from "../CatalogError.js"
import type { Catalogs } from "../Catalogs.js"
import { locate } from "../private/RowChanges.js"
import type { Reference } from "../Reference.js"
import type { Session } from "../Session.js"
import type { Table } from "../Table.js"

export const referenceTo = (input: Identifier.Input): Reference => {
  const { name, namespace } = Identifier.from(input)
  return { name, namespace: namespace.length > 0 ? namespace : undefined }
}

export const find = (input: Identifier.Input): ReturnType<typeof locate> => locate(referenceTo(input))

export const load = (input: Identifier.Input): Effect.Effect<Table, CatalogError, Catalogs | Session> =>
  Effect.flatMap(find(input), ({ catalog, identifier }) => catalog.loadTable(identifier))

/** Runs what creates a table, and if its namespace is missing, creates that first. */
export const withNamespace = <A, E extends { readonly _tag: string }, R>(
  { catalog, identifier: { namespace } }: Effect.Effect.Success<ReturnType<typeof find>>,
  create: Effect.Effect<A, E, R>
): Effect.Effect<A, E | CatalogError, R | Session> => {
  const createLevels = Effect.forEach(namespace, (_, index) =>
    Effect.catchTag(catalog.createNamespace(namespace.slice(0, index + 1)), "AlreadyExists", () => Effect.void)
  )
  return Effect.catchIf(
    create,
    ({ _tag }) => _tag === "NoSuchNamespace",
    () => Effect.zipRight(createLevels, create)
  )
}
