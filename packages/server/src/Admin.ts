/** Administers a server, through its database or through its admin routes. The operations are the same. */
import type { CatalogError } from "@effect-iceberg/core/CatalogError"
import * as Database from "@effect-iceberg/sql-catalog/Database"
import * as Warehouse from "@effect-iceberg/sql-catalog/Warehouse"
import * as Storage from "@effect-iceberg/storage/Storage"
import * as FetchHttpClient from "@effect/platform/FetchHttpClient"
import { SqlClient } from "@effect/sql/SqlClient"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { Redacted } from "effect/Redacted"
import * as Remote from "./internal/admin/remote.js"
import * as SigningKeys from "./internal/auth/signingKeys.js"
import * as Principals from "./Principals.js"
import * as Roles from "./Roles.js"

/** What `Principals` and `Roles` change, and the signing keys. */
export interface Service extends Omit<Principals.Service, "find" | "verifySecret"> {
  readonly setRole: Roles.Service["set"]
  readonly listRoles: Roles.Service["list"]
  readonly removeRole: Roles.Service["remove"]
  /** Every process signs with a new key, whose id this gives. Tokens of the old one stay good until they expire. */
  readonly rotateKeys: Effect.Effect<string, CatalogError>
}

/** A server's administration. */
export class Admin extends Context.Tag("@effect-iceberg/server/Admin")<Admin, Service>() {}

/** Over the services of a server, in its process. */
export const make: Effect.Effect<Service, never, Principals.Principals | Roles.Roles | SqlClient> = Effect.map(
  Effect.all([Principals.Principals, Roles.Roles, SqlClient]),
  ([principals, roles, sql]) => ({
    ...principals,
    setRole: roles.set,
    listRoles: roles.list,
    removeRole: roles.remove,
    rotateKeys: SigningKeys.rotate(sql)
  })
)

/** Of a warehouse, whether or not a server is running on it. Setting a role reads its tables' metadata from storage. */
export const layerWarehouse = (options: Warehouse.Options): Layer.Layer<Admin, CatalogError> =>
  Layer.effect(Admin, make).pipe(
    Layer.provide([Principals.layer, Roles.layer]),
    Layer.provide(Layer.scoped(Warehouse.Warehouse, Warehouse.make(options))),
    Layer.provide([Database.layer(options), Storage.layerWith({ properties: options.properties })])
  )

/** A running server, and a client of it that is marked `admin`. */
export interface RemoteOptions {
  readonly uri: string
  /** `ID:SECRET`. */
  readonly credential?: Redacted | string | undefined
  /** The client's own access token, in place of the credential. */
  readonly token?: Redacted | string | undefined
}

/** Of a running server, over HTTP. */
export const layerRemote = (options: RemoteOptions): Layer.Layer<Admin, CatalogError> =>
  Layer.provide(Layer.scoped(Admin, Remote.make(options)), FetchHttpClient.layer)
