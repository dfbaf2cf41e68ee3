/** Access to a table's files: with a load, and by the routes for credentials and signatures. */
import type { TableState } from "@effect-iceberg/core/CatalogBackend"
import { Forbidden } from "@effect-iceberg/core/CatalogError"
import type { Grant } from "@effect-iceberg/core/FileIO"
import { type Table, whyNotOwned } from "@effect-iceberg/core/Table"
import { Invalid } from "@effect-iceberg/format/FormatError"
import { format, type Identifier } from "@effect-iceberg/format/Identifier"
import type { TableMetadata } from "@effect-iceberg/format/TableMetadata"
import * as Protocol from "@effect-iceberg/rest/Protocol"
import * as Location from "@effect-iceberg/storage/Location"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Redacted from "effect/Redacted"
import type { Scope } from "../../Rights.js"
import type { Permit } from "../../Vending.js"
import * as Secrets from "../auth/secrets.js"
import { answer } from "../http/answer.js"
import { claiming } from "./entries.js"
import { authorize, type Call, inCatalog, permits, type Result, type Route, route, targetOf } from "./route.js"

const { endpoints } = Protocol

const maxBatchSize = 1000
const concurrentVends = 16

type Credentials = Protocol.Reply<"loadCredentials">["storage-credentials"]

/** The storage part of a table's reply. */
export type Access = Pick<Protocol.Reply<"loadTable">, "config" | "storage-credentials">

/** The tag covers the access too, so a client whose credentials or rights have changed is never told that nothing has. */
export const etagOf = (table: TableState, snapshots: string, access: Access): string =>
  `"${Secrets.hash(JSON.stringify([table.metadataLocation, snapshots, access]))}"`

const reveal = (grants: ReadonlyArray<Grant>): Credentials =>
  grants.map(({ prefix, config }) => ({ prefix, config: Redacted.value(config) }))

const isLocal = (location: string): boolean => Either.getOrUndefined(Location.parse(location))?.store === "file"

/** Another program may have put the table anywhere, so its location is checked each time. */
const permitFor = (call: Call, identifier: Identifier, metadata: TableMetadata, notOwned?: string): Result<Permit> =>
  Effect.gen(function* () {
    yield* call.services.warehouse.checkLocation(call.catalog, identifier, metadata)
    if (notOwned !== undefined) {
      return yield* new Forbidden({ reason: `the files of ${format(identifier)} are not this catalog's to lend` })
    }
    const writes = yield* permits(call, "table:write", targetOf(call, identifier))
    return { principal: call.identity, location: metadata.location, access: writes ? "read-write" : "read" }
  })

/** What our own client needs to know of the entry, and to explain a refusal. Others ignore it. */
const notes = (
  table: Table,
  notOwned: string | undefined,
  missingScope: Scope | undefined
): Record<string, string> => ({
  ...(table.entryId !== undefined && { "effect-iceberg.entry-id": table.entryId }),
  ...(notOwned !== undefined && { "effect-iceberg.not-owned": notOwned }),
  ...(missingScope !== undefined && { "effect-iceberg.missing-scope": missingScope })
})

/** A caller who may not have the files, or a table that may not be lent, still gets the metadata. */
export const accessWithLoad = (call: Call, table: Table, delegation: string | undefined): Result<Access> =>
  Effect.gen(function* () {
    const { vending } = call.services
    const { identifier, metadata } = table
    const target = targetOf(call, identifier)
    const notOwned = yield* whyNotOwned(table)
    const hasData = yield* permits(call, "table:data", target)
    const missingScope = !hasData
      ? "table:data"
      : (yield* permits(call, "table:write", target))
        ? undefined
        : "table:write"
    const config = notes(table, notOwned, missingScope)

    const permit =
      hasData && (delegation !== undefined || isLocal(metadata.location))
        ? yield* Effect.catchTag(permitFor(call, identifier, metadata, notOwned), "Forbidden", ({ reason }) =>
            Effect.as(Effect.logWarning("No storage access is given").pipe(Effect.annotateLogs({ reason })), undefined)
          )
        : undefined
    if (permit === undefined) return { config: { ...vending.settings(metadata.location), ...config } }

    const path = yield* Protocol.pathOf(endpoints.loadTable, {
      prefix: encodeURIComponent(call.catalog),
      ...identifier
    })
    const lent = yield* vending.load(permit, { delegation, baseUrl: call.baseUrl, tablePath: path.slice(1) })
    return {
      config: { ...Redacted.value(lent.config), ...config },
      ...(lent.credentials.length > 0 && { "storage-credentials": reveal(lent.credentials) })
    }
  })

/** Once its commit has landed, a staged table's folder may hold what was written under another name. */
const stagedPermit = (call: Call, identifier: Identifier, metadata: TableMetadata): Result<Permit> =>
  Effect.zipRight(
    call.services.warehouse.checkStaged(call.catalog, identifier, metadata).pipe(claiming(call)),
    permitFor(call, identifier, metadata)
  )

/** For the table, or else for each table that the caller has staged under that name. */
const permitsFor = (call: Call, identifier: Identifier): Result<Arr.NonEmptyReadonlyArray<Permit>> =>
  inCatalog(call, (catalog) => catalog.loadTable(identifier)).pipe(
    Effect.flatMap((table) =>
      Effect.flatMap(whyNotOwned(table), (notOwned) => permitFor(call, identifier, table.metadata, notOwned))
    ),
    Effect.map(Arr.of),
    Effect.catchTag("NoSuchTable", (missing) =>
      call.services.staged.find(call, identifier).pipe(
        Effect.filterOrFail(Arr.isNonEmptyReadonlyArray, () => missing),
        Effect.flatMap((staged) => Effect.forEach(staged, (metadata) => stagedPermit(call, identifier, metadata)))
      )
    )
  )

const credentialsOf = (call: Call, identifier: Identifier): Result<Credentials> =>
  permitsFor(call, identifier).pipe(
    Effect.flatMap((all) => Effect.forEach(all, (permit) => call.services.vending.credentials(permit))),
    Effect.map((grants) => reveal(grants.flat()))
  )

export const loadCredentials = route(endpoints.loadCredentials, (call) => ({
  targets: [targetOf(call)],
  run: Effect.map(credentialsOf(call, call.identifier), (credentials) =>
    answer(endpoints.loadCredentials, { "storage-credentials": credentials })
  )
}))

type BatchResult = Protocol.Reply<"batchCredentials">["results"][number]

const batchResult = (call: Call, identifier: Identifier): Result<BatchResult> =>
  authorize(call, targetOf(call, identifier)).pipe(
    Effect.zipRight(credentialsOf(call, identifier)),
    Effect.match({
      onSuccess: (credentials) => ({ identifier, "storage-credentials": credentials }),
      onFailure: (error) => ({ identifier, error: error._tag === "Refusal" ? error : Protocol.toErrorModel(error) })
    })
  )

export const batchCredentials = route(endpoints.batchCredentials, (call, { identifiers }) => ({
  targets: [{ catalog: call.catalog, namespace: [], passing: true }],
  run: inCatalog(call, () =>
    Effect.gen(function* () {
      if (identifiers.length > maxBatchSize) {
        return yield* new Invalid({ reason: `A batch may name at most ${maxBatchSize} tables` })
      }
      const results = yield* Effect.forEach(identifiers, (identifier) => batchResult(call, identifier), {
        concurrency: concurrentVends
      })
      return answer(endpoints.batchCredentials, { results })
    })
  )
}))

const withAnyPermit = <A>(call: Call, use: (permit: Permit) => Result<A>): Result<A> =>
  Effect.flatMap(permitsFor(call, call.identifier), (all) => Effect.firstSuccessOf(all.map((permit) => use(permit))))

const signHeaders = route(endpoints.sign, (call, request) => ({
  targets: [targetOf(call)],
  run: Effect.map(
    withAnyPermit(call, (permit) => call.services.vending.sign(permit, request)),
    (signed) => answer(endpoints.sign, signed)
  )
}))

const presign = route(endpoints.presign, (call, { requests }) => ({
  targets: [targetOf(call)],
  run: Effect.map(
    withAnyPermit(call, (permit) => call.services.vending.presign(permit, requests)),
    (urls) =>
      answer(endpoints.presign, {
        urls: urls.map(({ expiresAtMs, headers, location, method, url }) => ({
          method,
          location,
          url: Redacted.value(url),
          "expires-at-ms": expiresAtMs,
          ...(Object.keys(headers).length > 0 && { headers })
        }))
      })
  )
}))

/** The route has two forms. A body that fits neither is reported as the one that it looks like. */
export const sign: Route = (call, body) =>
  Either.orElse(signHeaders(call, body), (error) =>
    body.includes('"requests"') ? presign(call, body) : Either.left(error)
  )
