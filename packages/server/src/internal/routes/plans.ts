/**
 * Scan planning. A plan is complete at once, and the server keeps none: its id and its further pages each hold the
 * request, tied to a snapshot, and are authorized as a new request is.
 */
import * as FileScan from "@effect-iceberg/core/private/FileScan"
import type { PlannedTask } from "@effect-iceberg/core/ScanPlanner"
import type { Table } from "@effect-iceberg/core/Table"
import * as Expression from "@effect-iceberg/format/Expression"
import { Invalid } from "@effect-iceberg/format/FormatError"
import * as ExpressionJson from "@effect-iceberg/format/private/ExpressionJson"
import * as Pruning from "@effect-iceberg/format/private/Pruning"
import * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import * as TableSchema from "@effect-iceberg/format/TableSchema"
import * as Type from "@effect-iceberg/format/Type"
import * as ScanTasks from "@effect-iceberg/rest/private/ScanTasks"
import * as Protocol from "@effect-iceberg/rest/private/Protocol"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Stream from "effect/Stream"
import type { Selection } from "../filtered/copies.js"
import { type Answer, answer, noContent, Refusal } from "../http/answer.js"
import * as Entries from "./entries.js"
import { isWanted, lend, permitFor } from "./lending.js"
import { type Call, type Result, route, targetOf } from "./route.js"
import { copiesSpecId, isFiltered, load, metadataFor } from "./visible.js"

const { endpoints } = Protocol

type Request = Either.Either.Right<ReturnType<typeof endpoints.planScan.request.decode>>

const maxTasksInPage = 5000

/** Each task repeats the filter, so a long filter makes for short pages. */
const maxResidualBytesInPage = 8 * 1024 * 1024

/** A plan's id goes in a URL. One that would be longer cannot be fetched again, which a complete plan never needs. */
const maxPlanIdLength = 4096

interface Page {
  readonly request: Request
  readonly offset: number
}

const tokenOf = ({ offset, request }: Page): string =>
  `${offset}-${Buffer.from(endpoints.planScan.request.encode(request) ?? "").toString("base64url")}`

const pageOf = (token: string, type: string): Either.Either<Page, Refusal> => {
  const [, offset, encoded = ""] = /^(\d{1,10})-([\w-]+)$/.exec(token) ?? []
  return Either.mapBoth(endpoints.planScan.request.decode(Buffer.from(encoded, "base64url").toString()), {
    onRight: (request) => ({ request, offset: Number(offset) }),
    onLeft: () => new Refusal({ code: 404, type, message: "The server has made no such plan" })
  })
}

/** The request with its snapshot named, which a table with none cannot do. */
const tied = (request: Request, metadata: TableMetadata.TableMetadata): Either.Either<Request, Invalid> => {
  const { "snapshot-id": id, "start-snapshot-id": start, "end-snapshot-id": end } = request
  if ((start === undefined) !== (end === undefined) || (id !== undefined && end !== undefined)) {
    const reason = "A plan takes either snapshot-id, or both start-snapshot-id and end-snapshot-id"
    return Either.left(new Invalid({ reason }))
  }
  if ((id ?? end) !== undefined) return Either.right(request)
  const current = TableMetadata.currentSnapshot(metadata)?.snapshotId
  return Either.right({ ...request, "snapshot-id": current, "use-snapshot-schema": false })
}

/** A selector takes the current schema only for a branch, so the snapshot gets one. */
const withCurrentSchema = <T extends Table>(table: T, snapshotId: bigint): readonly [T, Selection["at"]] => {
  const ref = "plan"
  const refs = new Map(table.metadata.refs).set(ref, { type: "branch", snapshotId })
  return [{ ...table, metadata: { ...table.metadata, refs } }, { ref }]
}

const idsOf = (fields: ReadonlyArray<Type.Field>): ReadonlyArray<number> =>
  fields.flatMap(({ id, type }) => [id, ...idsOf(Type.children(type))])

/** PyIceberg asks for the current schema when it travels in time, and then reads the snapshot's own columns. */
const hasDroppedColumns = (metadata: TableMetadata.TableMetadata, snapshotId: bigint): boolean => {
  const { fields = [] } = Either.getOrUndefined(TableMetadata.select(metadata, { snapshotId }))?.schema ?? {}
  return idsOf(fields).some((id) => !TableSchema.fieldById(TableMetadata.currentSchema(metadata), id))
}

const tasksOf = (
  call: Call,
  loaded: Table,
  { offset, request }: Page,
  size: number,
  isTravel: boolean
): Result<ReadonlyArray<PlannedTask>> =>
  Effect.gen(function* () {
    const snapshotId = request["snapshot-id"] ?? request["end-snapshot-id"]
    if (snapshotId === undefined) return []
    const appendedAfter = request["start-snapshot-id"]
    const ownSchema = [loaded, { snapshotId }] as const
    const [table, at] = request["use-snapshot-schema"] ? ownSchema : withCurrentSchema(loaded, snapshotId)
    const { schema } = yield* TableMetadata.select(table.metadata, at)
    const caseSensitive = request["case-sensitive"] ?? true
    const filter = yield* ExpressionJson.read(request.filter ?? true, schema, { caseSensitive })
    const statistics = (request["stats-fields"] ?? []).length > 0

    if (!isFiltered(call, table)) {
      // Between two snapshots, the protocol asks for the appends alone.
      const tasks = FileScan.tasks(table, { at, appendedAfter, skipOverwrites: true, filter, statistics })
      return Array.from(yield* tasks.pipe(Stream.drop(offset), Stream.take(size), Stream.runCollect))
    }
    const selection = {
      at: isTravel && hasDroppedColumns(table.metadata, snapshotId) ? { snapshotId } : at,
      appendedAfter
    }
    const mayMatch = Pruning.metricsMayMatch(yield* Expression.bind(filter, schema))
    return (yield* call.services.copies.filesOf(table, selection))
      .filter(mayMatch)
      .map((file) => ({ file: { ...file, specId: copiesSpecId, sortOrderId: undefined }, deletes: [] }))
  })

interface Planned {
  readonly request: Request
  readonly tasks: ScanTasks.ScanTasks
}

/** The copies come in one page: they are few, and a later page could find them made anew. */
const planPage = (call: Call, table: Table, page: Page): Result<Planned> =>
  Effect.gen(function* () {
    const request = yield* tied(page.request, table.metadata)
    const { filter = true } = request
    const size = Math.min(maxTasksInPage, Math.ceil(maxResidualBytesInPage / tokenOf({ request, offset: 0 }).length))
    const isTravel = page.request["snapshot-id"] !== undefined
    const found = yield* tasksOf(call, table, { request, offset: page.offset }, size + 1, isTravel)
    const hasMore = !isFiltered(call, table) && found.length > size
    const tasks = ScanTasks.encode(hasMore ? found.slice(0, size) : found, metadataFor(call, table), filter)
    return {
      request,
      tasks: hasMore ? { ...tasks, "plan-tasks": [tokenOf({ request, offset: page.offset + size })] } : tasks
    }
  })

const plan = (call: Call, given: Request): Result<Answer> =>
  Effect.gen(function* () {
    const table = yield* load(call)
    const permit = yield* permitFor(call, table)
    const { request, tasks } = yield* planPage(call, table, { request: given, offset: 0 })

    // Java reads a plan's files with its credentials alone, so each carries the store's settings too.
    const delegation = call.headers[Protocol.headers.delegation]
    const lent = isWanted(permit.location, delegation)
      ? yield* lend(call, table.identifier, permit, delegation)
      : undefined
    const credentials = lent?.["storage-credentials"]?.map(({ config, prefix }) => ({
      prefix,
      config: { ...lent.config, ...config }
    }))
    const id = tokenOf({ request, offset: 0 })
    return answer(endpoints.planScan, {
      status: "completed",
      "plan-id": id.length > maxPlanIdLength ? "complete" : id,
      ...tasks,
      ...(credentials && { "storage-credentials": credentials })
    })
  })

export const planScan = route(endpoints.planScan, (call, request) => ({
  targets: [targetOf(call)],
  run: plan(call, request)
}))

export const fetchPlan = route(endpoints.fetchPlan, (call) => ({
  targets: [targetOf(call)],
  run: Effect.flatMap(pageOf(call.planId, "NoSuchPlanIdException"), ({ request }) => plan(call, request))
}))

export const cancelPlan = route(endpoints.cancelPlan, (call) => ({
  targets: [targetOf(call)],
  run: Effect.as(Entries.checkExists(call, "Table"), noContent)
}))

export const fetchScanTasks = route(endpoints.fetchScanTasks, (call, { "plan-task": token }) => ({
  targets: [targetOf(call)],
  run: Effect.gen(function* () {
    const page = yield* pageOf(token, "NoSuchPlanTaskException")
    const table = yield* load(call)
    yield* permitFor(call, table)
    return answer(endpoints.fetchScanTasks, (yield* planPage(call, table, page)).tasks)
  })
}))
