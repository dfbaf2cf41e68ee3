/** Finds what a query's names stand for in one catalog. `Resolver` and the embedded engine share it. */
import type { Identifier } from "@effect-iceberg/format/Identifier"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { View } from "../CatalogBackend.js"
import type { CatalogError } from "../CatalogError.js"
import type * as Catalogs from "../Catalogs.js"
import type { Session } from "../Session.js"
import type * as SessionCatalog from "../SessionCatalog.js"
import type { Table } from "../Table.js"
import * as Telemetry from "../Telemetry.js"

export type Resolved<R = Session> =
  | { readonly kind: "table"; readonly table: Table<R> }
  | { readonly kind: "view"; readonly view: View }

type Resolving<A> = Effect.Effect<A, CatalogError, Session>

/** How many views, or catalogs, are asked at a time. */
export const concurrency = 16

const orView = (catalog: SessionCatalog.Service, loaded: Either.Either<Table, CatalogError>): Resolving<Resolved> => {
  if (Either.isRight(loaded)) return Effect.succeed({ kind: "table", table: loaded.right })
  const missing = loaded.left
  if (missing._tag !== "NoSuchTable") return Effect.fail(missing)
  return catalog.loadView(missing.identifier).pipe(
    Effect.map((view): Resolved => ({ kind: "view", view })),
    Effect.catchTags({ NoSuchView: () => missing, Unsupported: () => missing })
  )
}

const load = (
  catalog: SessionCatalog.Service,
  identifiers: ReadonlyArray<Identifier>
): Resolving<ReadonlyArray<Resolved>> =>
  Effect.flatMap(catalog.loadTables(identifiers), (results) => {
    if (results.every(Either.isRight))
      return Effect.succeed(results.map(({ right }): Resolved => ({ kind: "table", table: right })))
    const refusal = results.filter(Either.isLeft).find(({ left }) => left._tag !== "NoSuchTable")
    return refusal === undefined
      ? Effect.forEach(results, (result) => orView(catalog, result), { concurrency })
      : Effect.fail(refusal.left)
  })

/** Loads all at a time, and answers in order. A name that is no table is tried as a view. */
export const resolve = (
  catalogs: Catalogs.Service,
  catalogName: string,
  identifiers: ReadonlyArray<Identifier>
): Resolving<ReadonlyArray<Resolved>> =>
  Telemetry.step("resolve", { "iceberg.catalog": catalogName })(
    identifiers.length === 0
      ? Effect.succeed([])
      : Effect.flatMap(catalogs.get(catalogName), (catalog) => load(catalog, identifiers))
  )
