/** Finds catalogs by name, so that one query can span several and each tenant can have its own. */
import { Invalid } from "@effect-iceberg/format/FormatError"
import * as Arr from "effect/Array"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { Scope } from "effect/Scope"
import { type CatalogError, NoSuchCatalog } from "./CatalogError.js"
import * as Policies from "./private/Policies.js"
import type { Session } from "./Session.js"
import * as SessionCatalog from "./SessionCatalog.js"

/** A name, under the session, gives a catalog. */
export interface Service {
  /** The catalog of a name that has none, unless the session's `catalog` property says otherwise. */
  readonly defaultName: string
  readonly get: (name: string) => Effect.Effect<SessionCatalog.Service, CatalogError, Session>
}

/** How engines and the server find catalogs. */
export class Catalogs extends Context.Tag("@effect-iceberg/core/Catalogs")<Catalogs, Service>() {}

/** Routes among fixed catalogs by their names. The first is the default. */
export const make = (catalogs: Arr.NonEmptyReadonlyArray<SessionCatalog.Service>): Service => ({
  defaultName: catalogs[0].name,
  get: (name) => {
    const found = catalogs.find((catalog) => catalog.name === name)
    return found === undefined ? Effect.fail(new NoSuchCatalog({ catalog: name })) : Effect.succeed(found)
  }
})

/** Provides one catalog, both as itself and as the only one that can be named. */
export const layerSingle = <E, R>(
  catalog: Effect.Effect<SessionCatalog.Service, E, R>
): Layer.Layer<Catalogs | SessionCatalog.SessionCatalog, E, Exclude<R, Scope>> =>
  Layer.scopedContext(
    Effect.zipWith(catalog, Policies.visible, (service, policies) =>
      // An engine beside this catalog has to know of the policies beneath it.
      policies.pipe(Context.add(SessionCatalog.SessionCatalog, service), Context.add(Catalogs, make([service])))
    )
  )

/** Routes among the catalogs of several layers, which must differ in name. The first is the default. */
export const layer = <E, R>(
  layers: Arr.NonEmptyReadonlyArray<Layer.Layer<SessionCatalog.SessionCatalog, E, R>>
): Layer.Layer<Catalogs, E | Invalid, R> =>
  Layer.scopedContext(
    Effect.gen(function* () {
      const built = yield* Effect.forEach(layers, Layer.build)
      const catalogs = Arr.map(built, Context.get(SessionCatalog.SessionCatalog))
      const names = catalogs.map((catalog) => catalog.name)
      const repeated = names.find((name, index) => names.indexOf(name) !== index)
      if (repeated !== undefined) return yield* new Invalid({ reason: `Two catalogs are named ${repeated}` })
      return Context.add(Context.mergeAll(...built.map(Policies.within)), Catalogs, make(catalogs))
    })
  )
