/** What a change reads and writes follows from the rows that it changes. */
import { Write } from "@effect-iceberg/core"
import { Recorder } from "@effect-iceberg/testing"
import { Effect, Stream } from "effect"
import { describe, expect, it } from "vitest"
import { thresholds } from "../../src/internal/limits.js"
import { cells, counts, lakeWith, load, modes, run, tasks } from "../harness.js"

const inLake = lakeWith({ [thresholds]: { changeBatchBytes: 1, listedKeys: 3, stagingBytes: 1 } })

/** The partitions of `t` whose files the change turned to. */
const partitionsRead = Effect.fnUntraced(function* (change) {
  const before = yield* tasks("t")
  yield* Recorder.clear
  yield* typeof change === "string" ? run(`BEGIN; ${change}; ROLLBACK`) : change
  const touched = new Set((yield* Recorder.fileCalls).flatMap(({ locations }) => locations))
  return before.flatMap(({ file }) => (touched.has(file.location) ? file.partition : [])).sort((a, b) => a - b)
})

describe("a change", () => {
  it(
    "reads only the files that its condition or its keys can reach",
    inLake(function* () {
      yield* run(`CREATE TABLE t (id INT PRIMARY KEY, n INT) PARTITIONED BY (truncate(10, id));
        INSERT INTO t SELECT range, 0 FROM range(40); CREATE TABLE o AS SELECT 11 AS id`)
      const merge = (source, on = "t.id = s.id", more = "") =>
        `MERGE INTO t USING ${source} s(id) ON ${on} WHEN MATCHED THEN UPDATE SET n = 1 ${more}`
      for (const [change, partitions] of [
        ["UPDATE t SET n = (SELECT 1) FROM o WHERE t.id = o.id AND t.id BETWEEN 10 AND 15", [10]],
        ["DELETE FROM t WHERE id > 35 AND id NOT IN (FROM o)", [30]],
        [merge("(VALUES (1), (31))"), [0, 30]],
        [merge("range(12, 25)"), [10, 20]],
        [merge("(VALUES ('1'))", "s.id::INT = t.id"), [0]],
        [merge("range(40)", "t.id = s.id + 0 * n AND t.id < 5"), [0]],
        [merge("o", undefined, "WHEN NOT MATCHED BY SOURCE AND id = 33 THEN DELETE"), [10, 30]],
        ["INSERT INTO t VALUES (21, 1) ON CONFLICT DO UPDATE SET n = n + 1", [20]]
      ] as const) {
        expect(yield* partitionsRead(change), change).toEqual(partitions)
      }
      expect(yield* partitionsRead(Write.upsert("t", [{ id: 2, n: 1 }]))).toEqual([0])
    })
  )

  it.each(["copy-on-write", "merge-on-read"])("merges over several batches by %s, and inserts once", (mode) =>
    inLake(function* () {
      yield* run(
        `CREATE TABLE t PARTITIONED BY (truncate(4, id)) ${modes(2, mode)} AS SELECT range AS id, 0 AS n FROM range(12)`
      )
      const merge = `MERGE INTO t USING range(0, 16, 2) s(id) USING (id)
        WHEN MATCHED AND id % 4 = 0 THEN DELETE WHEN MATCHED THEN UPDATE SET n = id WHEN NOT MATCHED THEN INSERT VALUES (id, -1)`
      expect(yield* counts(merge)).toEqual([2, 3, 3])
      expect(yield* cells("SELECT string_agg(id || ':' || n, ' ' ORDER BY id) FROM t")).toEqual([
        ["1:0 2:2 3:0 5:0 6:6 7:0 9:0 10:10 11:0 12:-1 14:-1"]
      ])
    })()
  )

  it(
    "writes a long stream run by run, in one snapshot",
    inLake(function* () {
      yield* run("CREATE TABLE t (id INT PRIMARY KEY)")
      const rows = (from, to) => Stream.map(Stream.range(from, to), (id) => ({ id }))
      yield* Write.append("t", rows(1, 20))
      expect((yield* tasks("t")).length).toBeGreaterThan(1)
      expect(yield* Write.upsert("t", rows(11, 30))).toMatchObject({ rowsInserted: 10, rowsUpdated: 10 })
      expect((yield* load("t")).metadata.snapshots).toHaveLength(2)
    })
  )

  it.each([
    [2, [2, 30_000]],
    [3, [30_002]]
  ])("deletes a row beside many deleted ones in version %i", (version, sizes) =>
    inLake(function* () {
      yield* run(`CREATE TABLE t ${modes(version, "merge-on-read")} AS SELECT range AS id FROM range(90000);
        DELETE FROM t WHERE id % 3 = 0; DELETE FROM t WHERE id IN (0, 1); DELETE FROM t WHERE id = 80000`)
      const deleteSizes = Effect.map(tasks("t"), ([{ deletes }]) =>
        deletes.map((file) => file.recordCount).sort((a, b) => a - b)
      )
      expect(yield* deleteSizes).toEqual(sizes)
      expect(yield* cells("SELECT count(*), min(id), count(*) FILTER (id = 80000) FROM t")).toEqual([[59998n, 2n, 0n]])

      yield* run("DELETE FROM t WHERE id % 3 = 1")
      expect(yield* deleteSizes).toEqual([60_001])
      expect(yield* counts("DELETE FROM t WHERE id % 3 = 2")).toEqual([0, 0, 29_999])
      expect(yield* tasks("t")).toEqual([])
    })()
  )
})
