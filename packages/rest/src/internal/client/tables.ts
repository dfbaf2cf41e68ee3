import type { CatalogBackend, LoadedTable } from "@effect-iceberg/core/CatalogBackend"
import type { CatalogError } from "@effect-iceberg/core/CatalogError"
import * as Identifier from "@effect-iceberg/format/Identifier"
import type * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { LRUCache } from "lru-cache"
import * as Protocol from "../../private/Protocol.js"
import { isSettled, tableOf } from "./access.js"
import { type Api, isRefusal } from "./api.js"
import { firstAccepted, makeNegotiation, type Mode, untried, vendedCredentials } from "./delegation.js"
import { hasStorageKeys, isLocal, type Loaded, usable, type Vended } from "./grants.js"
import { readConfig } from "./server.js"
import type { Properties } from "./settings.js"

/** Who is calling, as far as caches and storage are concerned. */
export interface Caller {
  /** Equal only for callers with the same authority. */
  readonly key: string
  /** Storage keys of the caller's own. */
  readonly brought: Vended
}

export type TableLoading<R> = Pick<
  CatalogBackend<R>,
  "createTable" | "stageTable" | "registerTable" | "loadTable" | "loadTables"
>

/** A reply, and the table that was made of it if that can serve again. */
interface Kept<R> {
  readonly etag: string | undefined
  readonly loaded: Loaded
  table?: LoadedTable<R>
}

const { batchCredentials, createTable, loadCredentials, loadTable, registerTable } = Protocol.endpoints

const tablesPerBatch = 100
const concurrency = 16
const cachedReplyCharacters = 64 * 1024 * 1024
const remembered = { max: 10_000, ttl: 5 * 60_000 }

/** How Polaris refuses the reply to a table that it has just created. */
const failedAfterCreating = /^Credential vending was requested for table/

const headersOf = (mode: Mode): Properties => (mode === "" ? {} : { [Protocol.headers.delegation]: mode })

/** The operations that give a table, with what the catalog grants this caller for its files. */
export const makeTableLoading = <R>(
  api: Api<R>,
  currentCaller: Effect.Effect<Caller, CatalogError, R>,
  ownKeys: boolean
): TableLoading<R> => {
  const negotiation = makeNegotiation(api.server.settings.headers[Protocol.headers.delegation])
  const modesFor = (caller: Caller): ReadonlyArray<Mode> =>
    negotiation.modes(ownKeys || caller.brought.length > 0 || api.server.sharesKeys)
  let generation = 0

  // A reply holds its caller's credentials, so each caller has their own. It is reused only after a 304.
  const replies = new LRUCache<string, Kept<R>>({ maxSize: cachedReplyCharacters })
  const agreed = new LRUCache<string, Mode>(remembered)
  const configs = new LRUCache<string, Properties>(remembered)
  const keyOf = (caller: Caller, identifier: Identifier.Identifier): string =>
    `${caller.key} ${Identifier.key(identifier)}`

  const fetch = (
    key: string,
    identifier: Identifier.Identifier,
    mode: Mode
  ): Effect.Effect<Kept<R>, CatalogError, R> => {
    const replyKey = `${mode} ${key}`
    const known = replies.get(replyKey)
    const headers = known?.etag === undefined ? headersOf(mode) : { ...headersOf(mode), "if-none-match": known.etag }
    return Effect.flatMap(api.send(loadTable, { ...identifier, headers, body: undefined }), (reply) => {
      if (reply.status === 304 && known !== undefined) return Effect.succeed(known)
      return Either.map(loadTable.reply.decode(reply.text), (loaded) => {
        const kept = { etag: reply.header("etag"), loaded }
        if (kept.etag === undefined) replies.delete(replyKey)
        else replies.set(replyKey, kept, { size: reply.text.length })
        return kept
      })
    })
  }

  const load = (caller: Caller, identifier: Identifier.Identifier): Effect.Effect<Kept<R>, CatalogError, R> => {
    const key = keyOf(caller, identifier)
    const negotiate = (): Effect.Effect<Kept<R>, CatalogError, R> =>
      negotiation
        .run(
          modesFor(caller),
          (mode) => fetch(key, identifier, mode),
          ({ loaded }) => isSettled(api, identifier, loaded)
        )
        .pipe(
          Effect.map(({ mode, reply }) => {
            agreed.set(key, mode)
            return reply
          })
        )
    const mode = agreed.get(key)
    return mode === undefined ? negotiate() : Effect.catchIf(fetch(key, identifier, mode), isRefusal, negotiate)
  }

  /** Storage keys in the configuration serve only a caller who is given them too. */
  const keysInConfig = (caller: Caller, loaded: Loaded): Effect.Effect<Vended, CatalogError, R> =>
    Effect.gen(function* () {
      const config =
        configs.get(caller.key) ??
        (yield* readConfig(api).pipe(
          Effect.map(({ defaults, overrides }) => ({ ...defaults, ...overrides })),
          Effect.catchTag("Forbidden", () => Effect.succeed({})),
          Effect.tap((read) => void configs.set(caller.key, read))
        ))
      return hasStorageKeys(config) ? usable(loaded, [], config) : []
    })

  const needsConfig = (loaded: Loaded, vended: Vended): boolean =>
    api.server.sharesKeys && !isLocal(loaded) && usable(loaded, vended).length === 0

  const renew = (
    identifier: Identifier.Identifier,
    loaded: Loaded,
    wasVended: boolean
  ): Effect.Effect<Vended, CatalogError, R> =>
    Effect.gen(function* () {
      const caller = yield* currentCaller
      if (!wasVended) {
        configs.delete(caller.key)
        return [...(needsConfig(loaded, []) ? yield* keysInConfig(caller, loaded) : []), ...caller.brought]
      }
      // The remembered replies have the credentials that are running out.
      for (const mode of modesFor(caller)) replies.delete(`${mode} ${keyOf(caller, identifier)}`)
      const fresh = api.offers(loadCredentials)
        ? { ...(yield* api.call(loadCredentials, { ...identifier, body: undefined })), config: {} }
        : (yield* load(caller, identifier)).loaded
      return [...usable(loaded, fresh["storage-credentials"] ?? [], fresh.config), ...caller.brought]
    })

  const asTable = (
    caller: Caller,
    identifier: Identifier.Identifier,
    loaded: Loaded,
    vended: Vended = loaded["storage-credentials"] ?? []
  ): Effect.Effect<LoadedTable<R>, CatalogError, R> => {
    const withKeys = (brought: Vended) =>
      tableOf(api, {
        identifier,
        loaded,
        vended,
        brought,
        renew: renew(identifier, loaded, usable(loaded, vended).length > 0),
        callerKey: caller.key,
        generation,
        ownKeys
      })
    return needsConfig(loaded, vended)
      ? Effect.flatMap(keysInConfig(caller, loaded), (keys) => withKeys([...keys, ...caller.brought]))
      : withKeys(caller.brought)
  }

  const loadAs = (caller: Caller, identifier: Identifier.Identifier): Effect.Effect<LoadedTable<R>, CatalogError, R> =>
    Effect.flatMap(load(caller, identifier), (kept) => {
      if (kept.table !== undefined) return Effect.succeed(kept.table)
      return Effect.tap(asTable(caller, identifier, kept.loaded), (table) => {
        // Plans, and keys from elsewhere, change while the reply does not.
        const isConstant =
          table.access.planGrants === undefined && caller.brought.length === 0 && !api.server.sharesKeys
        if (isConstant) kept.table = table
      })
    })

  /** A request that adds a table succeeds only once, so further modes are tried by loading the table. */
  const add = (
    identifier: Identifier.Identifier,
    request: (headers: Properties) => Effect.Effect<Loaded, CatalogError, R>
  ): Effect.Effect<LoadedTable<R>, CatalogError, R> =>
    Effect.gen(function* () {
      const caller = yield* currentCaller
      const modes = modesFor(caller)
      const attempt = (mode: Mode) =>
        Effect.catchIf(
          request(headersOf(mode)),
          (error) => error._tag === "Invalid" && failedAfterCreating.test(error.reason),
          (error) =>
            Effect.mapBoth(load(caller, identifier), { onFailure: () => error, onSuccess: ({ loaded }) => loaded })
        )
      agreed.delete(keyOf(caller, identifier))
      const { mode, reply } = yield* firstAccepted(modes, attempt)
      const added = asTable(caller, identifier, reply)
      return yield* untried(modes, mode).length > 0 && !isSettled(api, identifier, reply)
        ? Effect.orElse(loadAs(caller, identifier), () => added)
        : added
    })

  const create = (
    identifier: Identifier.Identifier,
    definition: TableMetadata.Definition,
    staged: boolean,
    headers: Properties
  ) =>
    api.call(createTable, {
      ...identifier,
      headers,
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

  const stage: TableLoading<R>["stageTable"] = Effect.fnUntraced(function* (identifier, definition) {
    const caller = yield* currentCaller
    const { reply } = yield* negotiation.run(
      modesFor(caller),
      (mode) => create(identifier, definition, true, headersOf(mode)),
      (loaded) => isSettled(api, identifier, loaded)
    )
    // SeaweedFS names the metadata file that a staged table will have, which would mark the table as existing.
    return { ...(yield* asTable(caller, identifier, reply)), metadataLocation: undefined }
  })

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
    const loadAll = Effect.forEach(identifiers, (one) => Effect.either(fetch(keyOf(caller, one), one, "")), {
      concurrency
    })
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
      return credentials?.length === 0
        ? loadAs(caller, identifier)
        : asTable(caller, identifier, loaded, credentials ?? [])
    }
    return yield* Effect.forEach(
      Arr.zip(identifiers, results),
      ([identifier, result]) => Effect.either(Effect.flatMap(result, ({ loaded }) => finish(identifier, loaded))),
      { concurrency }
    )
  })

  const batches = api.offers(batchCredentials) && negotiation.modes(true)[0] === vendedCredentials

  return {
    createTable: (identifier, definition) =>
      add(identifier, (headers) => create(identifier, definition, false, headers)),
    stageTable: stage,
    registerTable: (identifier, metadataLocation, options) => {
      const body = { name: identifier.name, "metadata-location": metadataLocation, overwrite: options?.overwrite }
      return add(identifier, (headers) =>
        Effect.tap(api.call(registerTable, { ...identifier, headers, body }), () => {
          generation++
          replies.clear()
        })
      )
    },
    loadTable: (identifier) => Effect.flatMap(currentCaller, (caller) => loadAs(caller, identifier)),
    loadTables: batches ? loadTogether : undefined
  }
}
