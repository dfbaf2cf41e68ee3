/** Which files a caller may be lent for a table, and the part of a reply that lends them. */
import type { TableState } from "@effect-iceberg/core/CatalogBackend"
import { Forbidden } from "@effect-iceberg/core/CatalogError"
import type { Grant } from "@effect-iceberg/core/FileIO"
import { type Table, whyNotOwned } from "@effect-iceberg/core/Table"
import * as Identifier from "@effect-iceberg/format/Identifier"
import * as Json from "@effect-iceberg/format/private/Json"
import * as ReadRestrictions from "@effect-iceberg/format/ReadRestrictions"
import type { TableMetadata } from "@effect-iceberg/format/TableMetadata"
import * as Protocol from "@effect-iceberg/rest/private/Protocol"
import * as Effect from "effect/Effect"
import * as Record from "effect/Record"
import * as Redacted from "effect/Redacted"
import type { Permit } from "../../Vending.js"
import * as Secrets from "../auth/secrets.js"
import { storeOf } from "../vending/reply.js"
import { claiming } from "./entries.js"
import { whyReadOnly, writeAccessOf } from "./rights.js"
import { type Call, permits, type Result, type Steps, targetOf } from "./route.js"
import { isFiltered, mayBeFiltered } from "./visible.js"

export type Credentials = Protocol.Reply<"loadCredentials">["storage-credentials"]

/** All of a table's reply that depends on the caller. */
export type Access = Omit<Protocol.Reply<"loadTable">, "metadata" | "metadata-location">

/** The tag covers the access too, so a client whose credentials or rights have changed is never told that nothing has. */
export const etagOf = (table: TableState, snapshots: string, access: Access): string =>
  `"${Secrets.hash(Json.stringify([table.metadataLocation ?? null, snapshots, access]))}"`

export const reveal = (grants: ReadonlyArray<Grant>): Credentials =>
  grants.map(({ prefix, config }) => ({ prefix, config: Redacted.value(config) }))

/** Another program may have put the table anywhere, so its location is checked each time. */
const permitUnless = Effect.fnUntraced(function* (
  call: Call,
  table: Table,
  notOwned: string | undefined
): Steps<Permit> {
  const { identifier, metadata } = table
  const principal = call.identity
  yield* call.services.warehouse.checkLocation(call.catalog, identifier, metadata)
  if (notOwned !== undefined) {
    return yield* new Forbidden({
      reason: `${Identifier.format(identifier)} is not this catalog's to lend: ${notOwned}`
    })
  }
  if (isFiltered(call, table)) {
    return { principal, location: yield* call.services.copies.folderOf(table), access: "read" }
  }
  const writes = (yield* writeAccessOf(call, identifier)) !== "none"
  return { principal, location: metadata.location, access: writes ? "read-write" : "read" }
})

/** For the table's files or, where the caller may not have those, for their filtered copies. */
export const permitFor = (call: Call, table: Table): Result<Permit> =>
  Effect.flatMap(whyNotOwned(table), (notOwned) => permitUnless(call, table, notOwned))

/** A staged table's folder may have come to hold what was written under another name. */
export const permitForStaged = (
  call: Call,
  identifier: Identifier.Identifier,
  metadata: TableMetadata
): Result<Permit> =>
  Effect.gen(function* () {
    if ((yield* writeAccessOf(call, identifier)) !== "all") {
      return yield* new Forbidden({ reason: `${call.identity} may no longer create ${Identifier.format(identifier)}` })
    }
    yield* claiming(call)(call.services.warehouse.checkStaged(call.catalog, identifier, metadata))
    return { principal: call.identity, location: metadata.location, access: "read-write" }
  })

/** A local table needs no credential, so its grant comes unasked. */
export const isWanted = (location: string, delegation: string | undefined): boolean =>
  delegation !== undefined || storeOf(location) === "file"

export const lend = Effect.fnUntraced(function* (
  call: Call,
  identifier: Identifier.Identifier,
  permit: Permit,
  delegation: string | undefined
): Steps<Access> {
  const prefix = encodeURIComponent(call.catalog)
  const path = yield* Protocol.pathOf(Protocol.endpoints.loadTable, { prefix, ...identifier })
  const lent = yield* call.services.vending.load(permit, {
    delegation,
    baseUrl: call.baseUrl,
    tablePath: path.slice(1)
  })
  const config = Redacted.value(lent.config)
  return {
    config,
    ...(lent.credentials.length > 0 && { "storage-credentials": reveal(lent.credentials) }),
    ...(config["s3.remote-signing-enabled"] === "true" && {
      "remote-signing-config": { properties: {}, headers: {} }
    })
  }
})

/** The catalog's configuration has a caller with any restriction plan on the server, so each table must say. */
const planningMode = (call: Call, table: Table): string | undefined => {
  if (isFiltered(call, table)) return "server"
  return mayBeFiltered(call) ? "client" : undefined
}

/** A caller who may not have the files, or a table that may not be lent, still gets the metadata. */
export const accessWithLoad = Effect.fnUntraced(function* (
  call: Call,
  table: Table,
  delegation: string | undefined
): Steps<Access> {
  const { identifier, metadata, restrictions } = table
  const target = targetOf(call, identifier)
  const notOwned = yield* whyNotOwned(table)
  const hasData = yield* permits(call, "table:data", target)
  const hasWrite = yield* permits(call, "table:write", target)
  const copies = hasData && isFiltered(call, table) ? yield* call.services.copies.folderOf(table) : undefined

  const permit =
    hasData && isWanted(metadata.location, delegation)
      ? yield* Effect.catchTag(permitUnless(call, table, notOwned), "Forbidden", ({ reason }) =>
          Effect.as(Effect.logWarning("No storage access is given").pipe(Effect.annotateLogs({ reason })), undefined)
        )
      : undefined
  const lent: Access =
    permit === undefined
      ? { config: call.services.vending.settings(metadata.location) }
      : yield* lend(call, identifier, permit, delegation)

  const { tableConfig } = Protocol
  const notes = {
    "scan-planning-mode": planningMode(call, table),
    [tableConfig.entryId]: table.entryId,
    [tableConfig.notOwned]: notOwned,
    [tableConfig.readOnly]: hasWrite ? whyReadOnly(call, target) : undefined,
    [tableConfig.filesLocation]: copies,
    [tableConfig.missingScope]: hasData ? (hasWrite ? undefined : "table:write") : "table:data"
  }
  return {
    ...lent,
    config: Object.assign(
      {},
      lent.config,
      Record.filter(notes, (value) => value !== undefined)
    ),
    ...(restrictions !== undefined &&
      call.caller.isEngine && { "read-restrictions": yield* ReadRestrictions.toJson(restrictions, metadata) })
  }
})
