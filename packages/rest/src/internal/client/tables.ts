import type { CatalogBackend, LoadedTable } from "@effect-iceberg/core/CatalogBackend"
import type { CatalogError } from "@effect-iceberg/core/CatalogError"
import type { Credentials } from "@effect-iceberg/core/SessionContext"
import { Unsupported } from "@effect-iceberg/format/FormatError"
import * as Identifier from "@effect-iceberg/format/Identifier"
import * as ReadRestrictions from "@effect-iceberg/format/ReadRestrictions"
import type * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Redacted from "effect/Redacted"
import { LRUCache } from "lru-cache"
import * as Protocol from "../../Protocol.js"
import type { Api } from "./api.js"
import { broughtBy, grantsOf, type Vended, vendedWith } from "./grants.js"
import { signerOf } from "./signer.js"

/** Who is calling, as far as caches and storage are concerned. */
export interface Caller {
  /** Equal only for callers with the same authority. */
  readonly key: string
  readonly credentials: Credentials
}

export type TableLoading<R> = Pick<
  CatalogBackend<R>,
  "createTable" | "stageTable" | "registerTable" | "loadTable" | "loadTables"
>

type Loaded = Protocol.Reply<"loadTable">

const { batchCredentials, createTable, loadCredentials, loadTable, registerTable } = Protocol.endpoints

const vendedCredentials = "vended-credentials"
const tablesPerBatch = 100
const concurrency = 16
const cachedReplyCharacters = 64 * 1024 * 1024

/** The operations that give a table, with what the catalog grants this caller for its files. */
export const makeTableLoading = <R>(
  api: Api<R>,
  currentCaller: Effect.Effect<Caller, never, R>,
  ownKeys: boolean
): TableLoading<R> => {
  const { properties, settings } = api.server
  const delegation = settings.headers[Protocol.headers.delegation] ?? vendedCredentials
  const delegating = { [Protocol.headers.delegation]: delegation }

  // A reply holds its caller's credentials, so each caller has their own. It is reused only after a 304.
  const replies = new LRUCache<string, { readonly etag: string; readonly loaded: Loaded }>({
    maxSize: cachedReplyCharacters
  })
  const replyKey = (caller: Caller, identifier: Identifier.Identifier, asked: string): string =>
    `${caller.key} ${asked} ${Identifier.key(identifier)}`

  const load = Effect.fnUntraced(function* (caller: Caller, identifier: Identifier.Identifier, asked: string) {
    const key = replyKey(caller, identifier, asked)
    const known = replies.get(key)
    const headers = { ...(asked !== "" && delegating), ...(known && { "if-none-match": known.etag }) }
    const reply = yield* api.send(loadTable, { ...identifier, headers, body: undefined })
    if (reply.status === 304 && known !== undefined) return known.loaded

    const loaded = yield* loadTable.reply.decode(reply.text)
    const etag = reply.headers["etag"]
    if (etag === undefined) replies.delete(key)
    else replies.set(key, { etag, loaded }, { size: reply.text.length })
    return loaded
  })

  const renew = (caller: Caller, identifier: Identifier.Identifier): Effect.Effect<Vended, CatalogError, R> =>
    Effect.suspend(() => {
      // The remembered reply has the credentials that are running out.
      replies.delete(replyKey(caller, identifier, delegation))
      return api.offers(loadCredentials)
        ? Effect.map(api.call(loadCredentials, { ...identifier, body: undefined }), (r) => r["storage-credentials"])
        : Effect.map(load(caller, identifier, delegation), (r) => vendedWith(r, r["storage-credentials"] ?? []))
    })

  const tableOf = (
    caller: Caller,
    identifier: Identifier.Identifier,
    loaded: Loaded,
    vended: Vended = loaded["storage-credentials"] ?? []
  ): Either.Either<LoadedTable<R>, CatalogError> => {
    const config = { ...properties, ...loaded.config }
    // Such a catalog may hide rows or columns in the plans that it makes.
    if (config["scan-planning-mode"] === "server") {
      return Either.left(new Unsupported({ feature: "scan planning on the server, which this catalog requires" }))
    }
    const signer = signerOf(api, identifier, loaded, config)
    const brought = broughtBy(caller.credentials)
    // Whoever creates a table may choose its UUID, but not the location of another.
    const table = [loaded.metadata.tableUuid, loaded.metadata.location, loaded.config[Protocol.tableConfig.entryId]]
    // Only a vended credential shows, without a request, that this caller may read what another one fetched.
    const isPrivate = signer !== undefined || brought.length > 0
    const notOwned = loaded.config[Protocol.tableConfig.notOwned]
    return Either.map(ReadRestrictions.fromJson(loaded["read-restrictions"], loaded.metadata), (restrictions) => ({
      restrictions,
      entryId: loaded.config[Protocol.tableConfig.entryId],
      whyNotOwned: notOwned === undefined ? undefined : Effect.succeed(notOwned),
      metadata: loaded.metadata,
      metadataLocation: loaded["metadata-location"],
      access: {
        cacheScope: JSON.stringify([settings.uri, properties["prefix"], table, isPrivate ? caller.key : ""]),
        config: Redacted.make(config),
        grants: grantsOf([...vendedWith(loaded, vended), ...brought]),
        renew: Effect.map(renew(caller, identifier), (fresh) => grantsOf([...fresh, ...brought])),
        signer,
        ownKeys
      }
    }))
  }

  const asTable = (
    identifier: Identifier.Identifier,
    request: (caller: Caller) => Effect.Effect<Loaded, CatalogError, R>
  ): Effect.Effect<LoadedTable<R>, CatalogError, R> =>
    Effect.flatMap(currentCaller, (caller) =>
      Effect.flatMap(request(caller), (loaded) => tableOf(caller, identifier, loaded))
    )

  const loadOne = (identifier: Identifier.Identifier) =>
    asTable(identifier, (caller) => load(caller, identifier, delegation))

  const create = (staged: boolean) => (identifier: Identifier.Identifier, definition: TableMetadata.Definition) =>
    asTable(identifier, () =>
      api.call(createTable, {
        ...identifier,
        headers: delegating,
        body: {
          name: identifier.name,
          schema: definition.schema,
          location: definition.location,
          "partition-spec": definition.spec,
          "write-order": definition.sortOrder,
          "stage-create": staged,
          properties: definition.properties
        }
      })
    )

  /** A caller who is refused credentials still gets the metadata, as from a single load. */
  const vendAll = (identifiers: ReadonlyArray<Identifier.Identifier>) =>
    Effect.forEach(Arr.chunksOf(identifiers, tablesPerBatch), (batch) =>
      api.call(batchCredentials, { body: { identifiers: batch } }).pipe(
        Effect.map(({ results }) => results),
        Effect.catchTag("Forbidden", () => Effect.succeed([]))
      )
    ).pipe(Effect.map((all) => new Map(all.flat().map((result) => [Identifier.key(result.identifier), result]))))

  const loadTogether = Effect.fnUntraced(function* (identifiers: ReadonlyArray<Identifier.Identifier>) {
    const caller = yield* currentCaller
    const loadAll = Effect.forEach(identifiers, (one) => Effect.either(load(caller, one, "")), { concurrency })
    const [results, vended] = yield* Effect.all([loadAll, vendAll(identifiers)], { concurrency: 2 })
    const finish = (
      identifier: Identifier.Identifier,
      loaded: Loaded
    ): Effect.Effect<LoadedTable<R>, CatalogError, R> => {
      const { error, "storage-credentials": credentials } = vended.get(Identifier.key(identifier)) ?? {}
      if (error !== undefined && error.code !== 403) {
        return Protocol.fromErrorModel(loadCredentials, error, { catalog: api.server.name, ...identifier })
      }
      // A server that cannot vend for a table may offer to sign for it, which only a load tells.
      return credentials?.length === 0 ? loadOne(identifier) : tableOf(caller, identifier, loaded, credentials ?? [])
    }
    return yield* Effect.forEach(
      Arr.zip(identifiers, results),
      ([identifier, result]) => Effect.either(Effect.flatMap(result, (loaded) => finish(identifier, loaded))),
      { concurrency }
    )
  })

  const batches = api.offers(batchCredentials) && delegation === vendedCredentials

  return {
    createTable: create(false),
    // SeaweedFS names the metadata file that a staged table will have, which would mark the table as existing.
    stageTable: (identifier, definition) =>
      Effect.map(create(true)(identifier, definition), (table) => ({ ...table, metadataLocation: undefined })),
    registerTable: (identifier, metadataLocation, options) =>
      asTable(identifier, () =>
        api.call(registerTable, {
          ...identifier,
          headers: delegating,
          body: { name: identifier.name, "metadata-location": metadataLocation, overwrite: options?.overwrite }
        })
      ),
    loadTable: loadOne,
    loadTables: batches ? loadTogether : undefined
  }
}
