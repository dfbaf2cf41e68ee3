/** Turns a load's reply into a table, with what this caller may do with its files. */
import type { LoadedTable } from "@effect-iceberg/core/CatalogBackend"
import type { CatalogError } from "@effect-iceberg/core/CatalogError"
import type { Access } from "@effect-iceberg/core/FileIO"
import type { Identifier } from "@effect-iceberg/format/Identifier"
import * as ReadRestrictions from "@effect-iceberg/format/ReadRestrictions"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Redacted from "effect/Redacted"
import * as Protocol from "../../private/Protocol.js"
import type { Api } from "./api.js"
import { everyCloud, grantsOf, isLocal, type Loaded, usable, type Vended, writeFolders } from "./grants.js"
import { makePlanning } from "./planning.js"
import { signerOf } from "./signer.js"

export interface Lending<R> {
  readonly identifier: Identifier
  readonly loaded: Loaded
  /** What the catalog lent for this table. */
  readonly vended: Vended
  /** Storage keys that are the caller's whatever the table. */
  readonly brought: Vended
  /** Both of the above, anew. */
  readonly renew: Effect.Effect<Vended, CatalogError, R>
  readonly callerKey: string
  /** Changes when a table is registered, which may bring back the name of a file that is gone. */
  readonly generation: number
  readonly ownKeys: boolean
}

const { entryId, missingScope, notOwned, readOnly } = Protocol.tableConfig

const configOf = <R>(api: Api<R>, loaded: Loaded): Readonly<Record<string, string>> => ({
  ...api.server.properties,
  ...loaded.config
})

const plansOnServer = <R>(api: Api<R>, loaded: Loaded): boolean =>
  (loaded.config["scan-planning-mode"] ?? api.server.properties["scan-planning-mode"])?.toLowerCase() === "server"

/** Whether asking for another kind of delegation could not give more. */
export const isSettled = <R>(api: Api<R>, identifier: Identifier, loaded: Loaded): boolean =>
  isLocal(loaded) ||
  entryId in loaded.config ||
  usable(loaded, loaded["storage-credentials"] ?? []).length > 0 ||
  plansOnServer(api, loaded) ||
  signerOf(api, identifier, loaded, configOf(api, loaded)) !== undefined

const forbiddenBy = ({ config }: Loaded): Access<never>["forbidden"] => {
  const { [missingScope]: scope, [readOnly]: reason } = config
  if (scope === undefined) return reason === undefined ? undefined : { read: undefined, write: reason }
  const needs = (work: string): string => `${work} the table's files needs the scope ${scope}`
  return { read: scope === "table:write" ? undefined : needs("reading"), write: needs("writing") }
}

const advice =
  "It offered neither credentials nor signing: turn one of them on in the catalog, give the session storage keys " +
  "such as s3.access-key-id, or set ownKeys to use the process's own"

export const tableOf = <R>(api: Api<R>, lending: Lending<R>): Either.Either<LoadedTable<R>, CatalogError> => {
  const { brought, identifier, loaded, ownKeys } = lending
  const { metadata } = loaded
  const { properties, settings } = api.server
  const config = configOf(api, loaded)
  const signer = signerOf(api, identifier, loaded, config)
  const planning = plansOnServer(api, loaded) ? makePlanning(api, identifier, loaded) : undefined
  const grants = grantsOf([...usable(loaded, lending.vended), ...brought])

  // Only a credential for the table's own folder shows, without a request, that this caller may read what another one
  // fetched.
  const isPrivate =
    signer !== undefined || planning !== undefined || brought.length > 0 || writeFolders(loaded).length > 0
  // Whoever creates a table may choose its UUID, but not the location of another.
  const table = [metadata.tableUuid, metadata.location, loaded.config[entryId] ?? lending.generation]
  const reason = loaded.config[notOwned]

  return Either.map(ReadRestrictions.fromJson(loaded["read-restrictions"], metadata), (restrictions) => ({
    metadata,
    metadataLocation: loaded["metadata-location"],
    restrictions,
    entryId: loaded.config[entryId],
    whyNotOwned: reason === undefined ? undefined : Effect.succeed(reason),
    planner: planning?.planner,
    access: {
      cacheScope: JSON.stringify([settings.uri, properties["prefix"], table, isPrivate ? lending.callerKey : ""]),
      config: Redacted.make(config),
      grants,
      planGrants: planning?.grants,
      renew: Effect.map(
        planning === undefined ? lending.renew : Effect.zipRight(planning.renew, lending.renew),
        grantsOf
      ),
      signer,
      // No file of a table in a cloud is on this machine.
      ownKeys: ownKeys && (isLocal(loaded) || everyCloud),
      forbidden: ownKeys || brought.length > 0 ? undefined : forbiddenBy(loaded),
      advice: grants.length === 0 && signer === undefined && planning === undefined ? advice : undefined
    }
  }))
}
