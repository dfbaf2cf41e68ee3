/** Loads the tables that one query names, under its session. Nothing is kept between queries. */
import * as Identifier from "@effect-iceberg/format/Identifier"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { View } from "./CatalogBackend.js"
import type { CatalogError } from "./CatalogError.js"
import { Catalogs } from "./Catalogs.js"
import { ownedBySession } from "./internal/owner.js"
import { makeProvider, resolved, type TableSource } from "./internal/provider.js"
import * as MetadataTable from "./MetadataTable.js"
import * as Resolution from "./private/Resolution.js"
import { traverse } from "./private/traverse.js"
import type { Provider } from "./Provider.js"
import * as Reference from "./Reference.js"
import * as Session from "./Session.js"

const defaults = Effect.zipWith(Session.current, Catalogs, (context, catalogs) =>
  Reference.defaultsOf(context, catalogs.defaultName)
)

/**
 * Loads the references that belong to the named catalog, each once and all at a time, and lists nothing.
 * References to other catalogs cause no I/O. A name that is no table is tried as a view.
 */
export const resolve = (
  references: Iterable<Reference.Reference>,
  catalogName: string
): Effect.Effect<Provider, CatalogError, Catalogs | Session.Session> =>
  Effect.gen(function* () {
    const filling = yield* defaults
    const own = Array.from(references).filter((reference) => (reference.catalog ?? filling.catalog) === catalogName)
    const qualified = yield* Either.all(own.map((reference) => Reference.qualify(reference, filling)))
    const distinct = new Map(
      qualified.map(({ name, namespace }) => {
        const identifier = { namespace, name: MetadataTable.parseName(name)?.table ?? name }
        return [Identifier.key(identifier), identifier]
      })
    )
    const guard = yield* ownedBySession(`The provider of ${catalogName}`)
    const found = yield* Resolution.resolve(yield* Catalogs, catalogName, [...distinct.values()])

    const sources = new Map<string, TableSource<Session.Session>>()
    const views = new Map<string, View>()
    for (const [key, one] of Arr.zip(distinct.keys(), found)) {
      if (one.kind === "table") sources.set(key, resolved(one.table))
      else views.set(key, one.view)
    }
    return makeProvider({ catalogName, guard, namespaces: [], sources, views })
  })

/** Resolves references across every catalog that they name, and gives the providers by catalog name. */
export const resolveAll = (
  references: Iterable<Reference.Reference>
): Effect.Effect<ReadonlyMap<string, Provider>, CatalogError, Catalogs | Session.Session> =>
  Effect.gen(function* () {
    const { catalog } = yield* defaults
    const all = Array.from(references)
    const names = new Set(all.map((reference) => reference.catalog ?? catalog))
    const providers = yield* traverse([...names], (name) => resolve(all, name), Resolution.concurrency)
    return new Map(providers.map((provider) => [provider.catalogName, provider]))
  })
