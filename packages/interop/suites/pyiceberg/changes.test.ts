/** PyIceberg and effect-iceberg take turns at changing one table. */
import { TableSchema, Type } from "@effect-iceberg/format"
import { describe, expect, layer } from "@effect/vitest"
import { Effect } from "effect"
import { readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { gzipSync } from "node:zlib"
import * as Lake from "../../src/Lake.js"
import * as Process from "../../src/Process.js"
import { options, PyIceberg, schemaJson, services } from "./PyIceberg.js"

const schema = schemaJson(
  TableSchema.make({ id: Type.int, region: Type.string, n: Type.int }, { identifierFields: ["id"] })
)
const byRegion = [["region", "identity", "region"]]
const row = (id: number, region: string | null, n = 0) => ({ id, region, n })

/** Both sides read exactly these rows. */
const expectRows = Effect.fnUntraced(function* (table: string, rows: ReadonlyArray<object>, via = "sql") {
  const python = yield* PyIceberg
  expect(yield* Lake.run(`FROM ${table} ORDER BY id`), "as we read it").toEqual(rows)
  expect(yield* python("read", { table, via }), "as PyIceberg reads it").toEqual(rows)
})

layer(services, options)("changes", (it) => {
  describe.each(["sql", "rest"])("with PyIceberg's %s catalog", (via) => {
    it.effect.each([1, 2])("both change the rows of its version %i table", (version) =>
      Effect.gen(function* () {
        const python = yield* PyIceberg
        const table = `db.rows_${via}_${version}`
        const write = (method: string, rows: Array<object>, options = {}) =>
          python("write", { table, via, method, rows, options })
        const properties = { "format-version": String(version) }
        yield* python("create", { table, via, schema, partitioning: byRegion, properties })
        yield* expectRows(table, [], via)

        yield* write("append", [row(1, "eu"), row(2, "eu"), row(3, "us")])
        yield* Lake.run(`INSERT INTO ${table} VALUES (4, 'eu', 0), (5, 'eu', 0), (6, NULL, 0)`)
        yield* python("tag", { table, via, name: "six" })
        yield* python("delete", { table, via, where: "id = 4 or region = 'us'" })
        yield* expectRows(table, [row(1, "eu"), row(2, "eu"), row(5, "eu"), row(6, null)], via)

        yield* Lake.run(`UPDATE ${table} SET n = 1 WHERE id = 1; DELETE FROM ${table} WHERE region IS NULL`)
        yield* write("upsert", [row(2, "eu", 2), row(7, "us")])
        yield* expectRows(table, [row(1, "eu", 1), row(2, "eu", 2), row(5, "eu"), row(7, "us")], via)

        yield* write("overwrite", [row(8, "us")], { overwrite_filter: "id >= 5" })
        yield* write("dynamic_partition_overwrite", [row(9, "us")])
        yield* Lake.run(`OPTIMIZE ${table} FULL; ALTER TABLE ${table} REWRITE MANIFESTS`)
        yield* Lake.run(`EXPIRE SNAPSHOTS FROM ${table} OLDER THAN now() RETAIN LAST 1`)
        yield* expectRows(table, [row(1, "eu", 1), row(2, "eu", 2), row(9, "us")], via)

        const tagged = yield* Lake.run(`FROM ${table} AT (VERSION => 'six') ORDER BY id`)
        expect(tagged).toHaveLength(6)
        expect(yield* python("read", { table, via, ref: "six" })).toEqual(tagged)
        for (const what of ["snapshots", "refs", "manifests", "files", "partitions"]) {
          const ours = yield* Lake.run(`FROM db."${table.slice(3)}$${what}"`)
          expect(yield* python("inspect", { table, what }), what).toBe(ours.length)
        }
      }).pipe(Lake.asUser)
    )

    it.effect("both evolve the schema and the partitioning of our table", () =>
      Effect.gen(function* () {
        const python = yield* PyIceberg
        const table = `db.evolved_${via}`
        yield* Lake.run(
          `CREATE TABLE ${table} (id INT NOT NULL, n INT, gone TEXT, s STRUCT(a FLOAT, b TEXT), l STRUCT(c INT)[])
             PARTITIONED BY (truncate(10, n));
           INSERT INTO ${table} VALUES (1, 11, 'old', {a: 1.5, b: 'x'}, [{c: 1}])`
        )
        const steps = [
          ["update_column", "n", { type: "long" }],
          ["update_column", ["s", "a"], { type: "double" }],
          ["rename_column", ["s", "b"], "renamed"],
          ["rename_column", ["l", "element", "c"], "d"],
          ["delete_column", "gone"]
        ]
        yield* python("evolve", { table, via, what: "schema", steps })
        yield* python("evolve", { table, via, what: "schema", steps: [["add_column", "gone", { type: "date" }]] })
        yield* python("evolve", { table, via, what: "spec", steps: [["add_field", "gone", "year", "era"]] })
        const first = { id: 1, n: "11", s: { a: 1.5, renamed: "x" }, l: [{ d: 1 }], gone: null }
        const second = { id: 2, n: "5000000000", s: { a: 0.1, renamed: "y" }, l: [], gone: "1969-12-31" }
        yield* python("write", { table, via, method: "append", rows: [second] })
        yield* expectRows(table, [first, second], via)
        expect(yield* Lake.run(`SELECT id FROM ${table} WHERE n = 11 OR gone < '1970-01-01' ORDER BY id`)).toHaveLength(
          2
        )

        yield* Lake.run(
          `ALTER TABLE ${table} DROP PARTITION FIELD era, ADD PARTITION FIELD bucket(4, id), DROP COLUMN l;
           ALTER TABLE ${table} RENAME COLUMN s TO t;
           INSERT INTO ${table} (id, n) VALUES (3, -1)`
        )
        yield* python("delete", { table, via, where: "n = 11" })
        yield* expectRows(
          table,
          [
            { id: 2, n: second.n, t: second.s, gone: second.gone },
            { id: 3, n: "-1", t: null, gone: null }
          ],
          via
        )
      }).pipe(Lake.asUser)
    )

    it.effect("both see the same namespaces and tables", () =>
      Effect.gen(function* () {
        const python = yield* PyIceberg
        const call = (method: string, ...args: Array<unknown>) => python("catalog", { via, method, args })
        yield* call("create_namespace", via, { owner: "é" })
        yield* Lake.run(`CREATE SCHEMA "${via}.inner"`)
        expect(yield* call("list_namespaces", via)).toEqual([[via, "inner"]])
        expect(yield* call("load_namespace_properties", via)).toMatchObject({ owner: "é" })

        yield* python("create_with_rows", { table: `${via}.first`, via, schema, rows: [row(1, "eu")] })
        yield* call("rename_table", `${via}.first`, `${via}.second`)
        yield* Lake.run(`CREATE TABLE ${via}.third AS FROM ${via}.second; CREATE VIEW ${via}.v AS FROM ${via}.third`)
        yield* expectRows(`${via}.third`, [row(1, "eu")], via)
        yield* call("drop_table", `${via}.second`)
        expect(yield* call("list_tables", via)).toEqual([[via, "third"]])
        expect(yield* call("table_exists", `${via}.second`)).toBe(false)
      }).pipe(Lake.asUser)
    )
  })

  it.effect.each([2, 3])("PyIceberg applies our row deletes of version %i", (version) =>
    Effect.gen(function* () {
      const table = `db.deletes_${version}`
      yield* Lake.run(
        `CREATE TABLE ${table} PARTITIONED BY (region)
           WITH ('format-version' = ${version}, 'write.delete.mode' = 'merge-on-read', 'write.update.mode' = 'merge-on-read')
           AS SELECT range::INT AS id, ['eu', 'us'][range % 2 + 1] AS region, 0 AS n FROM range(200000);
         DELETE FROM ${table} WHERE id BETWEEN 3 AND 150000 OR id % 3 = 0;
         DELETE FROM ${table} WHERE id BETWEEN 100 AND 199998;
         UPDATE ${table} SET n = 1 WHERE id = 2`
      )
      expect(yield* Lake.run(`FROM db."deletes_${version}$files" WHERE content = 1`)).not.toEqual([])
      yield* expectRows(table, [row(1, "us"), row(2, "eu", 1), row(199999, "us")])
    }).pipe(Lake.asUser)
  )

  it.scoped("we read added files through their name mapping once their folder is allowed, also after a rename", () =>
    Effect.gen(function* () {
      const python = yield* PyIceberg
      const folder = yield* Process.tempFolder
      const table = "db.mapped"
      yield* Lake.run(`CREATE TABLE ${table} (id INT, s STRUCT(a TEXT, b INT[]), m MAP(TEXT, STRUCT(c DATE)))`)
      const rows = [{ id: 1, s: { a: "x", b: [1, 2] }, m: [["k", { c: "2024-02-29" }]] }]
      yield* python("add_files", { table, path: join(folder, "imported.parquet"), rows })

      // The database is served, so a caller with fewer rights than ours could have written that manifest.
      const property = "effect-iceberg.in-place-folders"
      const refusal = yield* Effect.flip(Lake.run(`FROM ${table}`))
      expect([refusal._tag, refusal.message]).toEqual(["AccessDenied", expect.stringContaining(property)])
      yield* Lake.run(`ALTER TABLE ${table} SET ('${property}' = '["file://${folder}/"]')`)
      yield* expectRows(table, rows)

      yield* Lake.run(`ALTER TABLE ${table} RENAME COLUMN s.a TO z, RENAME COLUMN m.value.c TO d, ADD COLUMN e INT`)
      const renamed = { id: 1, s: { z: "x", b: [1, 2] }, m: [["k", { d: "2024-02-29" }]], e: null }
      const added = { ...renamed, id: 2, e: 5 }
      yield* python("add_files", { table, path: join(folder, "imported-later.parquet"), rows: [added] })
      yield* expectRows(table, [renamed, added])
    }).pipe(Lake.asUser)
  )

  it.effect.each(["null", "gzip", "snappy", "zstd"])("we read and extend manifests in the codec %s", (codec) =>
    Effect.gen(function* () {
      const python = yield* PyIceberg
      const table = `db.avro_${codec}`
      yield* python("create", { table, schema, properties: { "write.avro.compression-codec": codec } })
      yield* python("write", { table, method: "append", rows: [row(1, "eu")] })
      yield* Lake.run(`INSERT INTO ${table} VALUES (2, 'us', 0)`)
      yield* expectRows(table, [row(1, "eu"), row(2, "us")])
    }).pipe(Lake.asUser)
  )

  it.effect("we refuse manifests in bzip2 by name", () =>
    Effect.gen(function* () {
      const python = yield* PyIceberg
      const table = "db.avro_bzip2"
      yield* python("create", { table, schema, properties: { "write.avro.compression-codec": "bzip2" } })
      yield* python("write", { table, method: "append", rows: [row(1, "eu")] })
      expect((yield* Effect.flip(Lake.run(`FROM ${table}`))).message).toBe('Not supported: the Avro codec "bzip2"')
    }).pipe(Lake.asUser)
  )

  it.effect.each(["uncompressed", "gzip", "snappy", "zstd", "brotli", "lz4"])("both write Parquet in %s", (codec) =>
    Effect.gen(function* () {
      const python = yield* PyIceberg
      const table = `db.parquet_${codec}`
      yield* python("create", { table, schema, properties: { "write.parquet.compression-codec": codec } })
      yield* python("write", { table, method: "append", rows: [row(1, "eu")] })
      yield* Lake.run(`INSERT INTO ${table} VALUES (2, 'us', 0)`)
      yield* expectRows(table, [row(1, "eu"), row(2, "us")])
    }).pipe(Lake.asUser)
  )

  it.effect("both read gzipped metadata", () =>
    Effect.gen(function* () {
      const python = yield* PyIceberg
      const table = "db.gzipped"
      yield* Lake.run(
        `CREATE TABLE ${table} (id INT NOT NULL, region TEXT, n INT) WITH ('write.metadata.compression-codec' = 'gzip')`
      )
      expect((yield* Lake.load(table)).metadataLocation).toMatch(/\.gz\.metadata\.json$/)
      yield* python("write", { table, method: "append", rows: [row(1, "eu")] })

      // PyIceberg compresses only a file whose name asks for it.
      const theirs = new URL((yield* Lake.load(table)).metadataLocation ?? "")
      const packed = new URL("00002-packed.gz.metadata.json", theirs)
      writeFileSync(packed, gzipSync(readFileSync(theirs)))
      yield* python("catalog", { method: "register_table", args: ["db.registered", packed.href] })
      yield* expectRows("db.registered", [row(1, "eu")])
    }).pipe(Lake.asUser)
  )
})
