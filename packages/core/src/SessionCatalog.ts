/** A catalog that many callers share. Each call acts for the session that it runs under. */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type { CatalogBackend } from "./CatalogBackend.js"
import { FileIO, type Service as Storage } from "./FileIO.js"
import * as internal from "./internal/catalog.js"
import { makeFileCache } from "./internal/fileCache.js"
import { ownedBySession } from "./internal/owner.js"
import { withPolicies } from "./internal/withPolicies.js"
import type { CatalogCall, Middleware } from "./Middleware.js"
import * as Policies from "./private/Policies.js"
import type { Session } from "./Session.js"

/** The operations of `CatalogBackend`, each requiring a session. They take dotted names, and give `Table`s. */
export interface Service extends internal.CatalogService<Session> {}

/** The shared catalog. It holds no user. */
export class SessionCatalog extends Context.Tag("@effect-iceberg/core/SessionCatalog")<SessionCatalog, Service>() {}

/** Settings of a catalog service. */
export interface Options {
  /** The most memory that decoded manifests may keep. The default is 256 MiB. */
  readonly manifestCacheBytes?: number | undefined
}

/** Makes the service from a backend. `Catalogs.layerSingle` turns it into a layer. */
export const make = (backend: CatalogBackend<Session>, options?: Options): Effect.Effect<Service, never, FileIO> =>
  Effect.zipWith(FileIO, Policies.visible, (fileIO, policies) =>
    internal.makeService({
      backend: withPolicies(backend, policies),
      fileIO,
      cache: makeFileCache(options?.manifestCacheBytes),
      ownership: ownedBySession
    })
  )

/** The same catalog behind a middleware, which also sees the refreshes and commits of the tables that it loads. */
export const withMiddleware: (catalog: Service, middleware: Middleware<CatalogCall, Session>) => Service =
  internal.withMiddleware

/** The same catalog, whose tables open their files through a wrapper of its `FileIO`. */
export const mapFileIO: (catalog: Service, wrap: (fileIO: Storage) => Storage) => Service = internal.mapFileIO
