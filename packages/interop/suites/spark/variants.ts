/** Each side reads and changes the other's variant columns. */
import { Query, Scan, sql, Write } from "@effect-iceberg/core"
import { expect } from "@effect/vitest"
import { Effect } from "effect"
import { readFileSync } from "node:fs"
import * as Lake from "../../src/Lake.js"
import * as Spark from "./Spark.js"

const documents = [
  { kind: "click", at: { x: 1, y: -70000 }, tags: ["é", null, true], Kind: "other" },
  { kind: "view", note: "long ".repeat(30) },
  [1, [], {}],
  "text",
  null
]

const asSparkReads = (table: string) =>
  Effect.map(Spark.run<{ json: string | null }>(`SELECT to_json(v) AS json FROM ${table} ORDER BY id`), (rows) =>
    rows.map(({ json }): unknown => JSON.parse(json ?? "null"))
  )

const asWeRead = (table: string) => Query.rows((row) => row["v"], sql.unsafe(`SELECT v FROM ${table} ORDER BY id`))

export const variants = (it: Spark.It): void => {
  it.effect("Spark reads ours, also after our changes", () =>
    Effect.gen(function* () {
      yield* Lake.run("CREATE TABLE db.ours (id INT, v VARIANT) WITH ('format-version' = 3)")
      yield* Write.append(
        "db.ours",
        [...documents, "gone"].map((v, id) => ({ id, v }))
      )
      expect(yield* asSparkReads("db.ours")).toEqual([...documents, "gone"])
      yield* Lake.run(`DELETE FROM db.ours WHERE id = ${documents.length}; OPTIMIZE db.ours FULL`)
      expect(yield* asSparkReads("db.ours")).toEqual(documents)
    }).pipe(Lake.asUser)
  )

  it.effect.each([false, true])("we read and rewrite Spark's, shredded: %s", (isShredded) =>
    Effect.gen(function* () {
      const table = `db.theirs_${isShredded}`
      const given = isShredded ? [{ kind: "a", n: 1 }, { kind: "b", n: 2, rest: [true] }, { kind: 3 }] : documents
      const values = given.map(
        (value, id) => `(${id}, ${value === null ? "NULL" : `parse_json('${JSON.stringify(value)}')`})`
      )
      yield* Spark.run(`CREATE TABLE ${table} (id INT, v VARIANT) USING iceberg
          TBLPROPERTIES ('format-version' = '3', 'write.parquet.shred-variants' = '${isShredded}');
        INSERT INTO ${table} VALUES ${values.join(", ")}`)
      const { tasks } = yield* Scan.plan(yield* Lake.load(table))
      const files = tasks.map(({ file }) => readFileSync(file.location.replace(/^file:/, "")))
      expect(files.map((bytes) => bytes.includes("typed_value"))).toEqual([isShredded])
      expect(yield* asWeRead(table)).toEqual(given)
      yield* Lake.run(`DELETE FROM ${table} WHERE id = 0`)
      expect(yield* asSparkReads(table)).toEqual(given.slice(1))
    }).pipe(Lake.asUser)
  )
}
