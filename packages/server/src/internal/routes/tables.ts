import type { TableState } from "@effect-iceberg/core/CatalogBackend"
import { NoSuchTable } from "@effect-iceberg/core/CatalogError"
import type { Table } from "@effect-iceberg/core/Table"
import { Invalid } from "@effect-iceberg/format/FormatError"
import * as Json from "@effect-iceberg/format/private/Json"
import type { TableMetadata } from "@effect-iceberg/format/TableMetadata"
import { endpoints, headers } from "@effect-iceberg/rest/private/Protocol"
import * as Drops from "@effect-iceberg/sql-catalog/private/Drops"
import * as Effect from "effect/Effect"
import { type Answer, answer, noContent } from "../http/answer.js"
import * as Entries from "./entries.js"
import { type Access, accessWithLoad, etagOf } from "./lending.js"
import { type Call, inCatalog, type Result, route, type Steps, targetOf } from "./route.js"
import { load, metadataFor, restricted, visibleTo } from "./visible.js"

export { updateTable, updateTables } from "./commits.js"
export { cancelPlan, fetchPlan, fetchScanTasks, planScan } from "./plans.js"

export const listTables = Entries.list("Table")
export const tableExists = Entries.exists("Table")
export const renameTable = Entries.rename("Table")

const matchesTag = (header: string | undefined, etag: string): boolean =>
  header !== undefined && header.split(",").some((tag) => [etag, `W/${etag}`, "*"].includes(tag.trim()))

const onlyReferenced = (metadata: TableMetadata): TableMetadata => {
  const ids = new Set(Array.from(metadata.refs.values(), (ref) => ref.snapshotId))
  return { ...metadata, snapshots: metadata.snapshots.filter((snapshot) => ids.has(snapshot.snapshotId)) }
}

const loaded = ({ metadataLocation }: TableState, metadata: TableMetadata, access: Access, etag: string): Answer =>
  metadataLocation === undefined
    ? answer(endpoints.loadTable, { metadata, ...access })
    : answer(endpoints.loadTable, { "metadata-location": metadataLocation, metadata, ...access }, { etag })

/** Unless it is staged the table exists by now, so a cloud that gives no credential must not make it look refused. */
const created = (call: Call, table: Table, metadata: Result<TableMetadata>): Result<Answer> => {
  const reply = Effect.zipWith(
    metadata,
    accessWithLoad(call, table, call.headers[headers.delegation]),
    (shown, access) => loaded(table, shown, access, etagOf(table, "all", access))
  )
  return table.metadataLocation === undefined ? reply : Entries.afterLanding(reply)
}

/** For a table that holds more than the caller has just said. */
const shown = (call: Call, table: Result<Table>): Result<Answer> =>
  Effect.flatMap(Entries.afterLanding(table), (found) => created(call, found, visibleTo(call, found)))

const loadReply = Effect.fnUntraced(function* (call: Call): Steps<Answer> {
  const snapshots = call.query.get("snapshots")?.toLowerCase() ?? "all"
  if (snapshots !== "all" && snapshots !== "refs")
    return yield* new Invalid({ reason: "snapshots must be all or refs" })

  const table = yield* load(call)
  const access = yield* accessWithLoad(call, table, call.headers[headers.delegation])
  const etag = etagOf(table, snapshots, access)
  if (matchesTag(call.headers["if-none-match"], etag)) return { status: 304, headers: { etag } }
  const metadata = metadataFor(call, table)
  return loaded(table, snapshots === "all" ? metadata : onlyReferenced(metadata), access, etag)
})

export const loadTable = route(endpoints.loadTable, (call) => ({ targets: [targetOf(call)], run: loadReply(call) }))

export const createTable = route(endpoints.createTable, (call, request) => {
  const { location, name, properties, schema } = request
  const identifier = { namespace: call.identifier.namespace, name }
  const definition = {
    schema,
    location,
    properties,
    spec: request["partition-spec"],
    sortOrder: request["write-order"]
  }
  return {
    targets: [targetOf(call, identifier)],
    run: inCatalog(call, (catalog) =>
      Effect.gen(function* () {
        yield* Entries.checkLocation(call, location)
        const create = request["stage-create"] ? catalog.stageTable : catalog.createTable
        const table = yield* Entries.creating(call, "Table", create(identifier, definition))
        if (table.metadataLocation === undefined) yield* call.services.staged.add(call, identifier, table.metadata)
        return yield* created(call, table, Effect.succeed(table.metadata))
      })
    ),
    replay: shown(call, load(call, identifier))
  }
})

export const registerTable = route(endpoints.registerTable, (call, request) => {
  const { name, overwrite, "metadata-location": location } = request
  const identifier = { namespace: call.identifier.namespace, name }
  return {
    targets: [targetOf(call, identifier)],
    run: inCatalog(call, (catalog) =>
      Effect.gen(function* () {
        yield* Entries.checkRegistered(call, location)
        const table = yield* Entries.creating(call, "Table", catalog.registerTable(identifier, location, { overwrite }))
        return yield* shown(call, restricted(call, table))
      })
    ),
    replay: shown(call, load(call, identifier))
  }
})

export const dropTable = route(endpoints.dropTable, (call) => ({
  targets: [targetOf(call)],
  run: inCatalog(call, (catalog) => {
    // PyIceberg writes `True`.
    const purge = call.query.get("purgeRequested")?.toLowerCase() ?? "false"
    if (purge !== "true" && purge !== "false") return new Invalid({ reason: "purgeRequested must be true or false" })
    return Effect.as(
      purge === "true" ? catalog.purgeTable(call.identifier) : catalog.dropTable(call.identifier),
      noContent
    )
  }),
  replay: Effect.succeed(noContent)
}))

/** The reply must hold every commit, so one that lands after the load makes it load again. */
const unregister = (call: Call): Result<Answer> =>
  Effect.gen(function* () {
    const table = yield* load(call)
    const { metadataLocation = "" } = table
    const metadata = yield* visibleTo(call, table)
    yield* inCatalog(call, (catalog) => catalog.dropTable(call.identifier)).pipe(Drops.onlyAt(metadataLocation))
    return answer(endpoints.unregisterTable, { "metadata-location": metadataLocation, metadata })
  }).pipe(Effect.retry({ while: (error) => error._tag === "CommitConflict", times: 64 }))

export const unregisterTable = route(endpoints.unregisterTable, (call) => ({
  targets: [targetOf(call)],
  run: unregister(call),
  replay: Entries.afterLanding(Effect.fail(new NoSuchTable({ identifier: call.identifier }))),
  keepsReply: true
}))

export const reportMetrics = route(endpoints.reportMetrics, (call, report) => ({
  targets: [targetOf(call)],
  run: Effect.gen(function* () {
    yield* Entries.checkExists(call, "Table")
    // The rest of a report may hold the values in a query's filter.
    const annotations = { type: report["report-type"], metrics: Json.stringify(report["metrics"]) }
    yield* Effect.annotateLogs(Effect.logDebug("Metrics report"), annotations)
    return noContent
  })
}))
