/** pyarrow reads what we export, and PyIceberg what we add in place. */
import { Export, SessionCatalog, sql, Write } from "@effect-iceberg/core"
import { describe, expect, layer } from "@effect/vitest"
import { Context, Effect, Layer, Stream } from "effect"
import { writeFileSync } from "node:fs"
import { join } from "node:path"
import * as Lake from "../../src/Lake.js"
import * as Peer from "../../src/Peer.js"
import * as Programs from "../../src/Programs.js"
import * as Samples from "../../src/Samples.js"
import { options, schemaJson } from "./PyIceberg.js"

class Python extends Context.Tag("Python")<Python, Peer.Peer>() {}

const services = Programs.pyiceberg.pipe(
  Effect.flatMap((python) => Peer.start(python, new URL("files.py", import.meta.url))),
  Layer.scoped(Python),
  Layer.provideMerge(Lake.layer)
)

const unpartitioned = (columns: ReadonlyArray<Samples.Column>) =>
  Samples.tables(columns).find(({ name }) => name === "unpartitioned")!

layer(services, options)("files", (it) => {
  describe.each([
    { format: "parquet", bytesOf: Export.parquet },
    { format: "arrow", bytesOf: Export.arrow }
  ])("pyarrow reads our $format", ({ bytesOf, format }) => {
    const exported = Effect.fnUntraced(function* (query: string) {
      const path = join((yield* Lake.Address).folder, `export.${format}`)
      writeFileSync(path, Buffer.concat([...(yield* Stream.runCollect(bytesOf(sql.unsafe(query))))]))
      const python = yield* Python
      return yield* python<{ types: Record<string, string>; rows: Array<unknown> }>("read_file", { path, format })
    })

    it.effect("of every type of a table, with rows and without", () =>
      Effect.gen(function* () {
        const sample = unpartitioned([...Samples.primitives, ...Samples.nanoseconds, ...Samples.others])
        yield* Lake.create(`db.${format}`, sample, 3)
        const { rows, types } = yield* exported(`FROM db.${format} ORDER BY id`)
        expect(rows).toEqual(Peer.plain(sample.rows))
        expect(types).toMatchObject({ int32: "int32", float32: "float", decimal38: "decimal128(38, 10)" })
        expect(yield* exported(`FROM db.${format} WHERE false`)).toEqual({ rows: [], types })
      }).pipe(Lake.asUser)
    )

    it.effect("of the types that only a query has", () =>
      Effect.gen(function* () {
        const { rows } = yield* exported(`SELECT (2 ** 70)::HUGEINT + 1 AS huge, (-128)::TINYINT AS tiny,
          4294967295::UINTEGER AS unsigned, 'b'::ENUM('a', 'b') AS choice, [1, 2]::INT[2] AS pair, NULL AS nothing,
          '{"a":1}'::JSON AS json, 'POINT (1 2)'::GEOMETRY AS shape`)
        expect(rows).toEqual([
          {
            huge: String(2n ** 70n + 1n),
            tiny: -128,
            unsigned: 4294967295,
            choice: "b",
            pair: [1, 2],
            nothing: null,
            json: '{"a":1}',
            shape: "0101000000000000000000f03f0000000000000040"
          }
        ])
      }).pipe(Lake.asUser)
    )

    it.effect("of many chunks of uneven size", () =>
      Effect.gen(function* () {
        const query = `SELECT range AS k, nullif(k % 2 = 0, k % 5 = 0) AS flag,
          CASE WHEN k % 3 > 0 THEN MAP {'é' || k: [k, NULL]} END AS nested FROM range(5000) WHERE k % 11 > 0`
        expect((yield* exported(query)).rows).toEqual(yield* Lake.run(query))
      }).pipe(Lake.asUser)
    )
  })

  it.effect("PyIceberg reads and prunes pyarrow's files of every type, which we added in place", () =>
    Effect.gen(function* () {
      const python = yield* Python
      const { rows, schema } = unpartitioned([...Samples.primitives, ...Samples.others])
      const { metadata } = yield* (yield* SessionCatalog.SessionCatalog).createTable("db.added", { schema })
      const paths = ["first", "rest"].map((name) => join(metadata.location.replace(/^file:/, ""), `${name}.parquet`))
      yield* python("write_file", { path: paths[0], schema: schemaJson(schema), rows: rows.slice(0, 1) })
      yield* python("write_file", { path: paths[1], schema: schemaJson(schema), rows: rows.slice(1) })
      yield* Write.import("db.added", paths, { inPlace: true })

      const { folder } = yield* Lake.Address
      const scan = (where: string) => python("scan", { folder, table: "db.added", where })
      expect(yield* Lake.run("FROM db.added ORDER BY id")).toEqual(Peer.plain(rows))
      expect(yield* scan("id IS NOT NULL")).toEqual({ files: 2, rows: Peer.plain(rows) })
      expect(yield* scan(`id > ${rows[0]?.id}`)).toEqual({ files: 1, rows: Peer.plain(rows.slice(1)) })
    }).pipe(Lake.asUser)
  )
})
