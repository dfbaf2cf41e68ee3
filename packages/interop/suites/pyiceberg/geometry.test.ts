/** No Iceberg engine that runs here reads `geometry`, so the files are checked by the Parquet reader that PyIceberg uses. */
import { Scan, SessionCatalog } from "@effect-iceberg/core"
import { TableSchema, Type } from "@effect-iceberg/format"
import { expect, layer } from "@effect/vitest"
import { Effect } from "effect"
import * as Lake from "../../src/Lake.js"
import * as Programs from "../../src/Programs.js"
import * as Python from "../../src/Python.js"
import { options } from "./PyIceberg.js"

const point = "0101000000000000000000f03f0000000000000040"

layer(Lake.layer, options)("geometry", (it) => {
  it.effect.each([
    { name: "plain", crs: undefined },
    { name: "projected", crs: "srid:3857" }
  ])("Arrow reads a $name one, with its field id and reference system, after a rewrite", ({ crs, name }) =>
    Effect.gen(function* () {
      const catalog = yield* SessionCatalog.SessionCatalog
      const schema = TableSchema.make({ id: Type.int, shape: Type.geometry(crs) })
      yield* catalog.createTable(`db.${name}`, { schema, properties: { "format-version": "3" } })
      yield* Lake.run(
        `INSERT INTO db.${name} VALUES (1, 'POINT (1 2)'), (2, NULL), (3, 'POINT (0 0)'); DELETE FROM db.${name} WHERE id = 3`
      )

      const { tasks } = yield* Scan.plan(yield* Lake.load(`db.${name}`))
      const path = tasks[0]?.file.location.replace(/^file:/, "")
      expect(yield* Python.run(yield* Programs.pyiceberg, new URL("geometry.py", import.meta.url), { path })).toEqual({
        annotation: { Type: "Geometry", crs },
        fieldId: 2,
        values: [point, null]
      })
    }).pipe(Lake.asUser)
  )
})
