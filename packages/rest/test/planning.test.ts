// The catalog here is a mock, for faults. The interop suite `reference` plans through Apache's server.
import { Expression, PartitionSpec, TableMetadata } from "@effect-iceberg/format"
import { describe, expect, it } from "@effect/vitest"
import { Chunk, Effect, Either, Stream } from "effect"
import * as Protocol from "../src/private/Protocol.js"
import * as ScanTasks from "../src/private/ScanTasks.js"
import { asAlice, failureOf, keyOf, location, metadataOf, refusal, schema, startPeer, temporary } from "./mock.js"

const spec = Either.getOrThrow(PartitionSpec.make(schema, [{ column: "id", transform: { kind: "identity" } }]))
const metadata = metadataOf({ spec })
const snapshot = { snapshotId: 9007199254740993n, schemaId: 0 }
const file = (name, more = {}) => ({
  content: "data",
  location: `s3://filtered/p/${name}`,
  format: "PARQUET",
  specId: 0,
  partition: [2n ** 60n],
  sizeInBytes: 1,
  recordCount: 1,
  columns: new Map(),
  ...more
})
const page = (names, ...more) => ({
  ...ScanTasks.encode(
    names.map((name) => ({ file: file(name), deletes: [] })),
    metadata
  ),
  "plan-tasks": more
})

const start = (answer, properties = {}) =>
  Effect.gen(function* () {
    const peer = yield* startPeer(
      (call, loaded) =>
        call.line.endsWith("/t") ? loaded({ metadata, config: { "scan-planning-mode": "server" } }) : answer(call),
      { config: { endpoints: Object.values(Protocol.endpoints).map(({ id }) => id) }, options: { properties } }
    )
    const table = yield* peer.catalog.loadTable("ns.t")
    peer.drain()
    const plan = (filter = Expression.alwaysTrue) =>
      table.planner({
        snapshot,
        schema: TableMetadata.currentSchema(metadata),
        filter: Either.getOrThrow(Expression.bind(filter, schema))
      })
    const lines = () => peer.drain().map(({ method, target }) => `${method} ${target.split("/tables/t/")[1]}`)
    return { ...peer, table, plan, lines }
  })

const namesOf = (tasks) =>
  Effect.map(Stream.runCollect(tasks), (all) => Chunk.toArray(all).map((task) => task.file.location.at(-1)))

describe("a plan", () => {
  it.scopedLive("is waited for, read in pages, and lends its credentials, which are renewed by its id", () =>
    Effect.gen(function* () {
      let polls = 0
      const lent = (id, more) => ({
        "storage-credentials": [{ prefix: "s3://filtered/p", config: { ...temporary(id), ...more } }]
      })
      const { lines, plan, store, table } = yield* start(({ json, line }) => {
        if (line.endsWith("/credentials")) return lent("second")
        if (line.endsWith("/tasks")) return json["plan-task"] === "1" ? page(["b"], "3") : page([json["plan-task"]])
        if (line.startsWith("POST") || polls++ === 0) return { status: "submitted", "plan-id": "a/b" }
        return {
          status: "completed",
          ...page(["a"], "1", "2"),
          ...lent("first", { "s3.session-token-expires-at-ms": "1" })
        }
      })
      expect(yield* failureOf(table.files.read(file("a").location))).toContain("AccessDenied")
      expect(yield* namesOf(plan())).toEqual(["a", "b", "2", "3"])
      expect(lines()).toEqual([
        "POST plan",
        "GET plan/a%2Fb",
        "GET plan/a%2Fb",
        "POST tasks",
        "POST tasks",
        "POST tasks"
      ])
      yield* table.files.read(file("a").location)
      expect([lines(), store.received.map(keyOf)]).toEqual([["GET credentials?planId=a%2Fb"], ["second"]])
    }).pipe(asAlice)
  )

  it.scopedLive("is asked for in the older form of filter, and cancelled when it is left unread", () =>
    Effect.gen(function* () {
      const { drain, plan } = yield* start(() => ({ status: "completed", "plan-id": "p", ...page(["a"], "1") }))
      const many = Expression.isIn(
        "id",
        Array.from({ length: 1001 }, (_, index) => index)
      )
      yield* Stream.runHead(
        plan(Expression.and(Expression.equal("region", "eu"), Expression.or(many, Expression.isNull("id"))))
      )
      const [asked, cancelled] = drain()
      expect(asked.body.toString()).toContain('"snapshot-id":9007199254740993')
      expect(JSON.parse(asked.body).filter).toEqual({ type: "eq", term: "region", value: "eu" })
      expect(cancelled.method).toBe("DELETE")
    }).pipe(asAlice)
  )

  const [task] = page(["a"])["file-scan-tasks"]
  const withTask = (more) => ({ status: "completed", "file-scan-tasks": [{ ...task, ...more }] })

  it.scopedLive.each([
    ["Forbidden: no", () => ({ status: "failed", ...refusal(403, "ForbiddenException", "no")[1] })],
    ["cancelled the scan's plan", () => ({ status: "cancelled" })],
    ["no plan after 200 ms", () => ({ status: "submitted", "plan-id": "p" })],
    ["names a plan task twice", () => ({ status: "completed", ...page([], "1") })],
    ["has no delete file 0", () => withTask({ "delete-file-references": [0] })],
    ["residual-filter goes beyond", () => withTask({ "residual-filter": { type: "eq", term: "region", value: "eu" } })],
    [
      "no longer has the scan's plan",
      ({ line }) =>
        line.endsWith("/tasks")
          ? refusal(404, "NoSuchPlanTaskException", "gone")
          : { status: "completed", ...page([], "1") }
    ]
  ])("fails with: %s", ([message, answer]) =>
    Effect.gen(function* () {
      const { plan } = yield* start(answer, { "rest-scan-planning.poll-timeout-ms": "200" })
      expect(yield* failureOf(namesOf(plan()))).toContain(message)
    }).pipe(asAlice)
  )
})

it("tasks survive the wire, with each deletion vector of one file apart", () => {
  const vector = (contentOffset) =>
    file("d", {
      content: "position-deletes",
      format: "PUFFIN",
      contentOffset,
      contentSizeInBytes: 9,
      referencedDataFile: location
    })
  const equality = file("e", { content: "equality-deletes", equalityIds: [1], partition: [null] })
  const columns = new Map([[2, { nullCount: 0, lowerBound: Buffer.from("a"), upperBound: Buffer.from("z") }]])
  const tasks = [
    { file: file("a", { columns, firstRowId: 2n ** 60n }), deletes: [vector(4), equality] },
    { file: file("b"), deletes: [vector(13), equality] }
  ]
  const { reply } = Protocol.endpoints.fetchScanTasks
  const received = Either.getOrThrow(reply.decode(reply.encode(ScanTasks.encode(tasks, metadata))))
  expect(received["delete-files"]).toHaveLength(3)
  expect(Either.getOrThrow(ScanTasks.decode(received, metadata, true))).toEqual(tasks)
})
