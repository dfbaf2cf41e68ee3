import * as MetadataTable from "@effect-iceberg/core/MetadataTable"
import * as PortableScan from "@effect-iceberg/core/PortableScan"
import * as FileScan from "@effect-iceberg/core/private/FileScan"
import * as Scan from "@effect-iceberg/core/Scan"
import * as Session from "@effect-iceberg/core/Session"
import * as SessionContext from "@effect-iceberg/core/SessionContext"
import * as Expression from "@effect-iceberg/format/Expression"
import * as TableSchema from "@effect-iceberg/format/TableSchema"
import * as Transform from "@effect-iceberg/format/Transform"
import * as Type from "@effect-iceberg/format/Type"
import * as Properties from "@effect-iceberg/testing/Properties"
import * as Effect from "effect/Effect"
import * as fc from "effect/FastCheck"
import * as Redacted from "effect/Redacted"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import { describe, expect, it } from "vitest"
import { bounds, dataFile, Lake } from "./lake.js"

const byRegion = [{ column: "region", transform: Transform.identity }]
const byTens = [{ column: "id", transform: Transform.truncate(10) }]
const ids = (lower, upper, rest) => ({ columns: new Map([[1, bounds(Type.long, BigInt(lower), BigInt(upper), rest)]]) })
const paths = (lower, upper) => ({ columns: new Map([[2147483546, bounds(Type.string, lower, upper)]]) })
const positions = (location, rest) => dataFile(location, { content: "position-deletes", ...rest })
const equality = (location, rest) => dataFile(location, { content: "equality-deletes", equalityIds: [1], ...rest })
const vector = (referencedDataFile, rest) =>
  positions("vectors", { format: "PUFFIN", referencedDataFile, contentOffset: 4, contentSizeInBytes: 30, ...rest })

const collect = (stream) => Effect.map(Stream.runCollect(stream), Array.from)
const plan = (lake, options) => lake.run((table) => Scan.plan(table, options))
const refusal = (lake, options) => lake.run((table) => Effect.flip(Scan.plan(table, options)))
const locations = async (lake, options) => (await plan(lake, options)).tasks.map((task) => task.file.location)
const deletes = async (lake, options) =>
  Object.fromEntries(
    (await plan(lake, options)).tasks.map((task) => [task.file.location, task.deletes.map((file) => file.location)])
  )

describe("planning", () => {
  it("finds nothing in a table without a snapshot", async () => {
    expect(await plan(new Lake())).toMatchObject({ snapshot: undefined, tasks: [] })
    expect(await new Lake().run((table) => collect(Scan.tasks(table)))).toEqual([])
  })

  it("prunes by manifest, partition and metrics, each manifest under its own spec, and reports it", async () => {
    const lake = new Lake({ specs: [byRegion, byTens] }).commit([
      [
        dataFile("eu-low", { partition: ["eu"], ...ids(0, 9) }),
        dataFile("eu-high", { partition: ["eu"], ...ids(10, 19) }),
        dataFile("us", { partition: ["us"] })
      ],
      [dataFile("asia", { partition: ["asia"] }), dataFile("nowhere", { partition: [null] })],
      [dataFile("0", { specId: 1, partition: [0n] }), dataFile("10", { specId: 1, partition: [10n] })]
    ])
    const { tasks, report } = await plan(lake, {
      filter: Expression.and(Expression.equal("region", "eu"), Expression.equal("id", 15))
    })

    expect(tasks.map((task) => task.file.location)).toEqual(["eu-high", "10"])
    expect(lake.reads).toEqual(["list1", "m1-0", "m1-2"])
    expect(report).toEqual({
      manifestsRead: 2,
      manifestsPruned: 1,
      filesSelected: 2,
      filesPrunedByManifest: 2,
      filesPrunedByPartition: 2,
      filesPrunedByMetrics: 1,
      bytesSelected: 200,
      bytesPruned: 300,
      deleteFiles: 0
    })
  })

  it("reads a snapshot by id, tag or time, and leaves out deleted entries", async () => {
    const lake = new Lake().commit([[dataFile("a")]])
    lake.commit([[{ status: "deleted", sequenceNumber: 1n, file: dataFile("a") }, dataFile("b")]], { replace: true })
    lake.change({ refs: new Map([...lake.metadata.refs, ["v1", { type: "tag", snapshotId: 1n }]]) })

    expect(await locations(lake)).toEqual(["b"])
    for (const at of [{ snapshotId: 1n }, { ref: "v1" }, { timestampMs: 1999 }]) {
      expect(await locations(lake, { at })).toEqual(["a"])
    }
    expect((await refusal(lake, { at: { ref: "missing" } }))._tag).toBe("Invalid")
  })

  it("types a partition by the scanned schema, also from the cache and once its column is gone", async () => {
    const schema = TableSchema.make({ id: Type.int, region: Type.string })
    const [id, region] = schema.fields
    const lake = new Lake({ schema, specs: [[{ column: "id", transform: Transform.identity }]] })
    lake.commit([[dataFile("a", { partition: [7] })]])
    const partition = async (options) => (await plan(lake, options)).tasks[0].file.partition

    lake.evolve([{ ...id, type: Type.long }, region])
    expect(await partition({ filter: Expression.equal("id", 7) })).toEqual([7n])
    expect(await partition({ at: { snapshotId: 1n } })).toEqual([7])
    lake.evolve([region])
    expect(await partition()).toEqual([7n])
  })

  it("keeps statistics only on request", async () => {
    const lake = new Lake().commit([[dataFile("a", ids(1, 2))]])
    expect((await plan(lake)).tasks[0].file.columns.size).toBe(0)
    expect((await plan(lake, { statistics: true })).tasks[0].file.columns).toEqual(ids(1, 2).columns)
  })

  it("reads early version 1 snapshots, which have no manifest list", async () => {
    const lake = new Lake({ version: 1, specs: [[], byRegion] })
    lake.commit([[dataFile("eu", { specId: 1, partition: ["eu"] }), dataFile("us", { specId: 1, partition: ["us"] })]])
    lake.change({ snapshots: [{ ...lake.metadata.snapshots[0], manifestList: undefined, manifests: ["m1-0"] }] })
    expect(await locations(lake, { filter: Expression.equal("region", "us") })).toEqual(["us"])
  })

  it("streams the same tasks, and reads few manifests for a consumer that stops", async () => {
    const lake = new Lake().commit(Array.from({ length: 60 }, (_, index) => [dataFile(`f${index}`)]))
    await lake.run((table) => Stream.runDrain(Stream.take(Scan.tasks(table), 2)))
    expect(lake.reads).toEqual(["list1", "m1-0", "m1-1", "m1-2"])
    expect(await lake.run((table) => collect(Scan.tasks(table)))).toEqual((await plan(lake)).tasks)
  })

  it("makes a span with its report", async () => {
    const lake = new Lake().commit([[dataFile("a")]])
    let span
    const tracer = Effect.runSync(Effect.tracer)
    const recording = {
      context: (run) => run(),
      span: (...args) => (span = tracer.span(...args))
    }
    await lake.run((table) => Effect.withTracer(Scan.plan(table), recording))
    expect(span.name).toBe("iceberg.plan")
    expect(Object.fromEntries(span.attributes)).toMatchObject({
      "iceberg.subject": "ns.t",
      "iceberg.plan.filesSelected": 1
    })
  })

  it.each([
    ["ORC data files", [[dataFile("a", { format: "ORC" })]]],
    ["AVRO delete files", [[dataFile("a")], [positions("d", { format: "AVRO" })]]],
    ["encryption", [[dataFile("a", { keyMetadata: Uint8Array.of(1) })]]]
  ])("refuses %s by name", async (feature, groups) => {
    expect((await refusal(new Lake().commit(groups))).message).toContain(`Not supported: ${feature}`)
  })

  it("refuses an unknown type only where it is read", async () => {
    const lake = new Lake()
    lake
      .commit([[dataFile("a")]])
      .evolve(TableSchema.make({ id: Type.long, v: Type.list(Type.parse("geography")) }).fields)
    expect((await refusal(lake)).message).toBe('Not supported: the type geography, in column "v"')
    expect(await locations(lake, { columns: ["id"] })).toEqual(["a"])
    expect((await refusal(lake, { columns: ["nope"] })).message).toBe('The table has no column "nope"')
  })

  it("never takes a cut manifest list for a smaller table", async () => {
    const lake = new Lake().commit([[dataFile("a")]])
    const whole = lake.objects.get("list1")
    for (let length = whole.length - 100; length < whole.length; length++) {
      lake.objects.set("list1", whole.subarray(0, length))
      lake.scope = String(length)
      expect((await refusal(lake)).message).toMatch(/^Malformed manifest list list1/)
    }
  })
})

describe("the manifest cache", () => {
  it("serves any later filter, but only within one scope and to a caller who is granted the file", async () => {
    const lake = new Lake().commit([[dataFile("a", ids(1, 2)), dataFile("b", ids(3, 4))]])
    expect(await locations(lake, { filter: Expression.equal("id", 1) })).toEqual(["a"])
    expect(await locations(lake, { filter: Expression.equal("id", 4) })).toEqual(["b"])
    expect(lake.reads).toHaveLength(2)

    lake.denied = true
    expect((await refusal(lake))._tag).toBe("AccessDenied")
    Object.assign(lake, { denied: false, scope: "second" })
    await plan(lake)
    expect(lake.reads).toHaveLength(4)
  })

  it("never takes the first blocks of a manifest, which a small limit reads, for all of it", async () => {
    const all = Array.from({ length: 300 }, (_, at) => `${at}`.padEnd(10_000, "x"))
    const manyBlocks = () => new Lake().commit([all.map((location) => dataFile(location))])
    const first = async (lake, rows) =>
      (await lake.run((table) => FileScan.first(table, {}, rows))).map((task) => task.file.location)

    for (const more of [(lake) => locations(lake), (lake) => first(lake, 3000), (lake) => first(lake, 9000)]) {
      const lake = manyBlocks()
      expect(await first(lake, 11)).toEqual(all.slice(0, 2))
      expect(await first(lake, 500)).toEqual(all.slice(0, 50))
      expect(lake.reads).toEqual(["list1", "m1-0"])
      expect(await more(lake)).toEqual(all)
      expect(await first(lake, 1)).toEqual(all.slice(0, 1))
      expect(lake.reads).toEqual(["list1", "m1-0", "m1-0"])
    }
    expect(await first(manyBlocks(), 2500)).toEqual(all.slice(0, 250))
  })

  it("keeps nothing beyond its size", async () => {
    const lake = new Lake({ cacheBytes: 100 }).commit([[dataFile("a")]])
    await plan(lake)
    await plan(lake)
    expect(lake.reads).toHaveLength(4)
  })

  it.each([
    ["a plan", (table) => Scan.plan(table)],
    ["a stream", (table) => collect(Scan.tasks(table))],
    ["a metadata table", (table) => collect(MetadataTable.rows(table, "snapshots"))]
  ])("does not serve %s to another session", async (_, use) => {
    const lake = new Lake().commit([[dataFile("a")]])
    const asBob = Session.withSession(SessionContext.make({ identity: "bob" }))
    const error = await lake.run((table) => Effect.zipRight(use(table), Effect.flip(asBob(use(table)))))
    expect(error._tag).toBe("SessionMismatch")
  })
})

describe("deletes", () => {
  it("at the data's own sequence number apply by position, and not by equality", async () => {
    const lake = new Lake().commit([[dataFile("old")]])
    lake.commit([[dataFile("same")], [positions("pos"), equality("eq")]]).commit([[dataFile("new")]])
    expect(await deletes(lake)).toEqual({ old: ["pos", "eq"], same: ["pos"], new: [] })
  })

  it("go by the data sequence number that a compaction kept", async () => {
    const lake = new Lake().commit([[dataFile("a")]]).commit([[equality("eq")]])
    lake.commit([[{ sequenceNumber: 1n, file: dataFile("compacted") }]])
    expect((await deletes(lake)).compacted).toEqual(["eq"])
  })

  it("stay in their spec and partition, except unpartitioned equality deletes", async () => {
    const lake = new Lake({ specs: [byRegion, [], byRegion] })
    const eu = { partition: ["eu"] }
    lake.commit([[dataFile("eu", eu), dataFile("us", { partition: ["us"] })], [dataFile("eu2", { ...eu, specId: 2 })]])
    lake.commit([
      [positions("pos", eu), equality("eq", eu)],
      [positions("unpartitioned", { specId: 1 }), equality("global", { specId: 1 })]
    ])
    expect(await deletes(lake)).toEqual({ eu: ["pos", "global", "eq"], us: ["global"], eu2: ["global"] })
    expect(await deletes(lake, { filter: Expression.equal("region", "us") })).toEqual({ us: ["global"] })
  })

  it("by position follow the referenced file and the bounds of file_path", async () => {
    const lake = new Lake().commit([
      [dataFile("a"), dataFile("b"), dataFile("c")],
      [
        positions("named", { referencedDataFile: "a" }),
        positions("one", paths("b", "b")),
        positions("range", paths("b", "c"))
      ]
    ])
    expect(await deletes(lake)).toEqual({ a: ["named"], b: ["one", "range"], c: ["range"] })
  })

  it("in a vector supersede position delete files, and not equality deletes", async () => {
    const lake = new Lake({ version: 3 }).commit([[dataFile("a"), dataFile("b")], [positions("pos")]])
    lake.commit([[vector("a"), equality("eq")]])
    expect(await deletes(lake)).toEqual({ a: ["vectors", "eq"], b: ["pos", "eq"] })
    expect((await refusal(lake.commit([[vector("a")]]))).message).toMatch(/a has more than one deletion vector/)
  })

  it("all come with their file, also those of rows that the filter rejects", async () => {
    const lake = new Lake().commit([[dataFile("a", ids(0, 9))]]).commit([[equality("eq", ids(1, 1))]])
    expect(await deletes(lake, { filter: Expression.equal("id", 9) })).toEqual({ a: ["eq"] })
  })

  it("by equality are ruled out by their key columns alone", async () => {
    const withRegion = (id, region) => ({ columns: new Map([...id.columns, [2, bounds(Type.string, region, region)]]) })
    const lake = new Lake().commit([[dataFile("a", withRegion(ids(0, 9), "eu"))]])
    lake.commit([[equality("far", ids(10, 20)), equality("near", withRegion(ids(9, 20), "us"))]])
    expect(await deletes(lake)).toEqual({ a: ["near"] })
  })

  it("by equality reach every file that shares a key, NULL included, whichever statistics are missing", async () => {
    const keys = fc.array(fc.option(fc.integer({ min: 0, max: 6 }), { freq: 3 }), { minLength: 1, maxLength: 3 })
    const files = fc.array(fc.tuple(keys, fc.subarray(["nullCount", "lowerBound", "upperBound"])), { minLength: 1 })
    const statistics = ([values, missing]) => {
      const present = values.filter((value) => value !== null)
      const metrics = present.length > 0 ? ids(Math.min(...present), Math.max(...present)).columns.get(1) : {}
      Object.assign(metrics, { valueCount: values.length, nullCount: values.length - present.length })
      for (const name of missing) delete metrics[name]
      return { recordCount: values.length, columns: new Map([[1, metrics]]) }
    }

    const property = fc.asyncProperty(files, files, async (data, deleted) => {
      const lake = new Lake().commit([data.map((file, index) => dataFile(`f${index}`, statistics(file)))])
      lake.commit([deleted.map((file, index) => equality(`d${index}`, statistics(file)))])
      const planned = await deletes(lake)
      data.forEach(([values], index) => {
        const needed = deleted.flatMap(([gone], at) => (gone.some((key) => values.includes(key)) ? [`d${at}`] : []))
        expect(planned[`f${index}`]).toEqual(expect.arrayContaining(needed))
      })
    })
    await fc.assert(property, Properties.parameters(50))
  })
})

describe("thousands of equality deletes", () => {
  it("each reach only the files that their keys overlap", async () => {
    const count = 2000
    const each = (file) => Array.from({ length: count }, (_, at) => file(`f${at}`, ids(10 * at, 10 * at + 10)))
    const { tasks } = await new Lake()
      .commit([each(dataFile)])
      .commit([each(equality)])
      .run(Scan.plan)
    expect(tasks.map(({ deletes }) => deletes.length)).toEqual([2, ...Array(count - 2).fill(3), 2])
  })

  it("that all apply are planned with pauses for the event loop", async () => {
    const each = (file) => Array.from({ length: 1000 }, (_, at) => file(`f${at}`))
    const lake = new Lake().commit([each(dataFile)]).commit([each(equality)])
    await lake.run(Scan.plan)
    let turns = 0
    let next = setImmediate(function turn() {
      turns++
      next = setImmediate(turn)
    })
    const { report } = await lake.run(Scan.plan)
    clearImmediate(next)
    expect(report.deleteFiles).toBe(1000)
    expect(turns).toBeGreaterThanOrEqual(8)
  })
})

describe("manifests of other writers", () => {
  it("are read by their fields' names where they have no ids", async () => {
    const lake = new Lake({ specs: [byRegion] }).commit([
      [dataFile("a", { partition: ["eu"], ...ids(1, 2) }), dataFile("b", { partition: ["eu"], ...ids(3, 4) })]
    ])
    for (const [name, bytes] of lake.objects) {
      const text = Buffer.from(bytes).toString("latin1")
      lake.objects.set(name, Buffer.from(text.replace(/"(field|element)-id"/g, '"$1-xx"'), "latin1"))
    }
    const { tasks } = await lake.run((table) => Scan.plan(table, { filter: Expression.equal("id", 3) }))
    expect(tasks.map(({ file }) => [file.location, file.partition])).toEqual([["b", ["eu"]]])
  })

  it("that do not know a file's number of rows, or cut the bounds of a path short, lose no file and no delete", async () => {
    const cut = { columns: new Map([[2147483546, bounds(Type.string, "s3://b/t/da", "s3://b/t/da")]]) }
    const lake = new Lake().commit([
      [dataFile("s3://b/t/data/a.parquet", { recordCount: -1 })],
      [positions("cut", cut)]
    ])
    const { tasks } = await lake.run((table) => Scan.plan(table, { filter: Expression.equal("id", 3) }))
    expect(tasks.map(({ deletes }) => deletes.map(({ location }) => location))).toEqual([["cut"]])
  })

  it("are read although their list counts no file in them", async () => {
    const lake = new Lake().commit([[dataFile("a")]])
    lake.manifests = lake.manifests.map((manifest) => ({ ...manifest, addedFilesCount: 0, addedRowsCount: 0 }))
    expect((await lake.commit([[dataFile("b")]]).run(Scan.plan)).tasks).toHaveLength(2)
  })
})

describe("incremental scans", () => {
  const existing = (location, snapshotId) => ({
    status: "existing",
    snapshotId,
    sequenceNumber: snapshotId,
    file: dataFile(location)
  })
  const history = () =>
    new Lake()
      .commit([[dataFile("a")]])
      .commit([[dataFile("b")]])
      .commit([[dataFile("rewritten")], [equality("eq")]], { operation: "overwrite" })
      .commit([[existing("a", 1n), existing("b", 2n), dataFile("c")]], { replace: true })

  it("give what appends added, oldest first, though manifests were merged since", async () => {
    expect(Object.entries(await deletes(history(), { appendedAfter: 1n, skipOverwrites: true }))).toEqual([
      ["b", []],
      ["c", []]
    ])
    expect(await locations(history(), { appendedAfter: 1n, skipOverwrites: true, at: { snapshotId: 3n } })).toEqual([
      "b"
    ])
    expect(await locations(history(), { appendedAfter: 4n })).toEqual([])
  })

  it("fail over an overwrite that added rows, and name the changelog", async () => {
    expect((await refusal(history(), { appendedAfter: 1n })).message).toMatch(
      /Snapshot 3 is an overwrite.*table_changes/
    )
    expect(await locations(history(), { appendedAfter: 3n })).toEqual(["c"])
  })

  it("may start at an expired snapshot, and refuse to skip one", async () => {
    const lake = history()
    lake.change({ snapshots: lake.metadata.snapshots.slice(2) })
    expect(await locations(lake, { appendedAfter: 2n, skipOverwrites: true })).toEqual(["c"])
    expect((await refusal(lake, { appendedAfter: 1n })).message).toMatch(/not an ancestor/)
  })
})

describe("metadata tables", () => {
  const lake = new Lake({ specs: [byRegion, byTens], version: 3 })
  const eu = { partition: ["eu"] }
  lake.commit([[dataFile("a", { ...eu, ...ids(1, 5) }), dataFile("b", eu)]])
  lake.commit([[dataFile("c", { specId: 1, partition: [20n] })], [vector("a", { ...eu, recordCount: 2 })]], {
    operation: "overwrite"
  })
  const rows = (kind, at, from = lake) => from.run((table) => collect(MetadataTable.rows(table, kind, at)))

  it.each(["snapshots", "history", "refs", "manifests", "files", "partitions"])(
    "$%s has the columns of its schema",
    async (kind) => {
      for (const from of [lake, new Lake().commit([[dataFile("a")]])]) {
        const schema = await from.run((table) => Effect.succeed(MetadataTable.schema(table, kind)))
        expect(Object.keys((await rows(kind, undefined, from))[0])).toEqual(schema.fields.map((field) => field.name))
      }
      expect(await rows(kind, undefined, new Lake())).toEqual([])
    }
  )

  it("list snapshots, and history across a rollback", async () => {
    const rolledBack = new Lake().commit([[dataFile("a")]]).commit([[dataFile("b")]])
    rolledBack.change({ refs: new Map([["main", { type: "branch", snapshotId: 1n, maxSnapshotAgeMs: 2 ** 63 }]]) })

    expect((await rows("snapshots"))[1]).toEqual({
      committed_at: "1970-01-01T00:00:02.000000Z",
      snapshot_id: 2n,
      parent_id: 1n,
      operation: "overwrite",
      manifest_list: "list2",
      summary: new Map([["added-data-files", "2"]])
    })
    expect((await rows("history", undefined, rolledBack)).map((row) => row.is_current_ancestor)).toEqual([true, false])
    expect(await rows("refs", undefined, rolledBack)).toMatchObject([
      { name: "main", type: "BRANCH", snapshot_id: 1n, max_snapshot_age_in_ms: 2n ** 63n - 1n }
    ])
  })

  it("list manifests and files, with the partition fields of every spec", async () => {
    expect(await rows("manifests")).toMatchObject([
      { content: 0, added_data_files_count: 2, partition_summaries: [{ lower_bound: "eu", contains_null: false }] },
      { partition_spec_id: 1, partition_summaries: [{ upper_bound: "20" }] },
      { content: 1, added_data_files_count: 0, added_delete_files_count: 1 }
    ])
    expect(await rows("files")).toMatchObject([
      {
        partition: { region: "eu", id_trunc: null },
        value_counts: new Map([[1, 10n]]),
        readable_metrics: { id: { lower_bound: 1n, upper_bound: 5n }, region: { value_count: null } }
      },
      { file_path: "b", first_row_id: 10n },
      { partition: { region: null, id_trunc: 20n } },
      { content: 1, file_format: "PUFFIN", referenced_data_file: "a", content_offset: 4n }
    ])
    expect(await rows("files", { snapshotId: 1n })).toHaveLength(2)
  })

  it("total each partition, afresh on each run of one stream", async () => {
    const totals = await lake.run((table) => {
      const stream = MetadataTable.rows(table, "partitions")
      return Effect.zipRight(collect(stream), collect(stream))
    })
    expect(totals).toMatchObject([
      { record_count: 20n, file_count: 2, position_delete_record_count: 2n, last_updated_snapshot_id: 2n },
      { partition: { id_trunc: 20n }, spec_id: 1, total_data_file_size_in_bytes: 100n }
    ])
  })
})

describe("portable scans", () => {
  const table = () => {
    const eu = { partition: ["eu"] }
    return new Lake({ specs: [byRegion], version: 3 })
      .commit([[dataFile("a", eu), dataFile("b", eu)]])
      .commit([[vector("a", eu), equality("eq", eu)]])
  }

  it("survive JSON", async () => {
    const scan = await table().run(PortableScan.plan)
    const json = JSON.parse(JSON.stringify(PortableScan.toJson(scan)))
    expect(Schema.decodeUnknownSync(PortableScan.PortableScan)(json)).toEqual(scan)
    expect(JSON.parse(json.schema).fields[1]).toMatchObject({ id: 2, name: "region" })
    expect(json).toMatchObject({ namespace: ["ns"], table: "t", snapshotId: "2" })
    expect(json.tasks[0]).toMatchObject({
      location: "a",
      partition: [{ name: "region", transform: "identity", sourceId: 2, value: "eu" }],
      deletes: [
        { kind: "deletion-vector", offset: 4, length: 30 },
        { kind: "equality-deletes", equalityIds: [1] }
      ]
    })
    expect(json.tasks[0]).not.toHaveProperty("presigned")
  })

  it("have each file presigned once, and show the URLs only in their JSON form", async () => {
    const lake = table()
    const asked = []
    lake.presign = (wanted) => {
      asked.push(wanted)
      return wanted.map((location) => ({
        url: Redacted.make(`https://b/${location}?secret`),
        headers: {},
        expiresAtMs: 5
      }))
    }
    const scan = await lake.run(PortableScan.plan)

    expect(asked).toEqual([["a", "vectors", "eq", "b"]])
    expect(JSON.stringify(scan.tasks[0].presigned)).not.toContain("secret")
    expect(PortableScan.toJson(scan).tasks[1].deletes[0].presigned.url).toBe("https://b/eq?secret")
  })
})
