import type { CatalogError } from "@effect-iceberg/core/CatalogError"
import type { Catalogs } from "@effect-iceberg/core/Catalogs"
import type { SessionCatalog } from "@effect-iceberg/core/SessionCatalog"
import { authTypeOf } from "@effect-iceberg/rest/private/authTypeOf"
import * as Effect from "effect/Effect"
import type * as Layer from "effect/Layer"
import * as Record from "effect/Record"
import {
  fromEnvironment,
  type Parsed,
  propertiesOf,
  text,
  texts,
  UsageError,
  warehouseFlags,
  warehouseOf
} from "./arguments.js"

export const connectionFlags = {
  ...warehouseFlags,
  uri: text,
  credential: text,
  token: text,
  catalog: text,
  conf: texts
} as const

type Flags = Parsed<typeof connectionFlags>["values"]
type Properties = Readonly<Record<string, string>>
type Connection = Layer.Layer<SessionCatalog | Catalogs, CatalogError>

const storageKey =
  /^(s3\.access-key-id|gcs\.(oauth2\.token|credentials)|adls\.(sas-token|account-key|auth\.shared-key))/

const catalogOf = (flags: Flags): string | undefined => flags.catalog ?? fromEnvironment("ICEBERG_CATALOG")

type Warehouse = Effect.Effect.Success<ReturnType<typeof warehouseOf>>

/** Where the catalog is. A flag wins over both variables. */
export const placeOf = (
  flags: Pick<Flags, "database" | "uri" | "warehouse">
): Effect.Effect<{ readonly uri: string } | Warehouse, UsageError> => {
  const { uri, warehouse } =
    flags.uri !== undefined || flags.warehouse !== undefined
      ? flags
      : { uri: fromEnvironment("ICEBERG_URI"), warehouse: fromEnvironment("ICEBERG_WAREHOUSE") }
  if ((uri === undefined) === (warehouse === undefined)) {
    return new UsageError({
      message: "Give either --warehouse DIR or --uri URL, or set one of ICEBERG_WAREHOUSE and ICEBERG_URI"
    })
  }
  return uri === undefined ? warehouseOf(flags) : Effect.succeed({ uri })
}

const embedded = (
  { database, warehouse }: Warehouse,
  flags: Flags,
  properties: Properties
): Effect.Effect<Connection, UsageError> =>
  Effect.gen(function* () {
    if (flags.credential !== undefined || flags.token !== undefined) {
      return yield* new UsageError({ message: "--credential and --token go with --uri" })
    }
    const SqlCatalog = yield* Effect.promise(() => import("@effect-iceberg/sql-catalog/SqlCatalog"))
    return SqlCatalog.layer({
      warehouse,
      database,
      name: catalogOf(flags),
      location: fromEnvironment("ICEBERG_LOCATION"),
      movedFrom: fromEnvironment("ICEBERG_MOVED_FROM"),
      properties
    })
  })

const remote = (uri: string, flags: Flags, properties: Properties): Effect.Effect<Connection, UsageError> =>
  Effect.gen(function* () {
    const given = {
      credential: flags.credential ?? properties["credential"],
      token: flags.token ?? properties["token"]
    }
    // A flag must not lose to another identity that lies in the environment.
    const { credential, token } =
      given.credential !== undefined || given.token !== undefined
        ? given
        : { credential: fromEnvironment("ICEBERG_CREDENTIAL"), token: fromEnvironment("ICEBERG_TOKEN") }
    if (credential !== undefined && token !== undefined) {
      return yield* new UsageError({ message: "Give a credential or a token, not both" })
    }
    const scheme = authTypeOf(properties)
    if (credential === undefined && token === undefined && scheme === "oauth2") {
      return yield* new UsageError({
        message: "--uri needs --credential, --token or --conf rest.auth.type=basic, sigv4 or none"
      })
    }
    const { Authentication, RestCatalog } = yield* Effect.promise(() => import("@effect-iceberg/rest"))
    const signIn = {
      scope: fromEnvironment("ICEBERG_SCOPE"),
      "oauth2-server-uri": fromEnvironment("ICEBERG_OAUTH2_SERVER_URI")
    }
    return RestCatalog.layer({
      uri,
      warehouse: catalogOf(flags),
      credential,
      token,
      properties: { ...Record.filter(signIn, (value) => value !== undefined), ...properties },
      // The process has one identity, which is its user's.
      authentication: Authentication.asService(() => ({})),
      ownKeys: scheme === "sigv4" || Object.keys(properties).some((name) => storageKey.test(name))
    })
  })

export const connect = (flags: Flags): Effect.Effect<Connection, UsageError> =>
  Effect.flatMap(Effect.all([placeOf(flags), propertiesOf(flags.conf)]), ([place, properties]) =>
    "uri" in place ? remote(place.uri, flags, properties) : embedded(place, flags, properties)
  )
