/** Walks a catalog while others change it. A namespace that is dropped meanwhile counts as empty. */
import * as Identifier from "@effect-iceberg/format/Identifier"
import * as Effect from "effect/Effect"
import type { Operations } from "../CatalogBackend.js"
import type { CatalogError } from "../CatalogError.js"

const concurrency = 8

/** What `list` gives for each of the namespaces, in their order. */
export const inEach = <A, R>(
  namespaces: ReadonlyArray<Identifier.Namespace>,
  list: (namespace: Identifier.Namespace) => Effect.Effect<ReadonlyArray<A>, CatalogError, R>
): Effect.Effect<ReadonlyArray<A>, CatalogError, R> =>
  Effect.forEach(namespaces, (one) => Effect.catchTag(list(one), "NoSuchNamespace", () => Effect.succeed([])), {
    concurrency
  }).pipe(Effect.map((all) => all.flat()))

/** Every namespace below `root`, parents first. */
export const namespaces = <R>(
  catalog: Pick<Operations<R, unknown, never>, "listNamespaces">,
  root?: Identifier.Namespace
): Effect.Effect<ReadonlyArray<Identifier.Namespace>, CatalogError, R> =>
  Effect.gen(function* () {
    // A catalog with flat namespaces may ignore the parent, and would then be listed for ever.
    const childrenOf = (parent: Identifier.Namespace) =>
      Effect.map(catalog.listNamespaces(parent), (all) =>
        all.filter((child) => child.length > parent.length && Identifier.isWithin(child, parent))
      )
    let found: ReadonlyArray<Identifier.Namespace> = []
    let level = yield* root === undefined ? catalog.listNamespaces() : childrenOf(root)
    for (; level.length > 0; level = yield* inEach(level, childrenOf)) found = found.concat(level)
    return found
  })
