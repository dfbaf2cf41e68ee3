/** Spark reads Parquet that we added in place. */
import { Write } from "@effect-iceberg/core"
import { Effect } from "effect"
import { readdirSync } from "node:fs"
import { join } from "node:path"
import * as Lake from "../../src/Lake.js"
import * as Spark from "./Spark.js"

export const files = (it: Spark.It): void => {
  it.effect("Spark reads its own plain Parquet through our name mapping, partitions and bounds", () =>
    Effect.gen(function* () {
      yield* Lake.run("CREATE TABLE db.added (k BIGINT, region TEXT, s STRUCT(tags TEXT[])) PARTITIONED BY (region)")
      const folder = (yield* Lake.load("db.added")).metadata.location.replace(/^file:/, "")
      const written = Effect.fnUntraced(function* (name: string, query: string) {
        const path = join(folder, name)
        yield* Spark.run(`INSERT OVERWRITE DIRECTORY 'file://${path}' USING parquet ${query}`)
        return readdirSync(path).flatMap((file) => (file.endsWith(".parquet") ? join(path, file) : []))
      })
      const paths = [
        ...(yield* written("a", "SELECT 1 AS k, 'eu' AS region, named_struct('tags', array('x')) AS s")),
        ...(yield* written("b", "SELECT named_struct('TAGS', array('y')) AS S, 'us' AS Region, 2L AS K"))
      ]
      yield* Write.import("db.added", paths, { inPlace: true })
      yield* Lake.run("ALTER TABLE db.added RENAME k TO id")

      const rows = [
        { id: "1", region: "eu", s: { tags: ["x"] } },
        { id: "2", region: "us", s: { tags: ["y"] } }
      ]
      yield* Spark.expectRows("SELECT * FROM db.added ORDER BY id", rows)
      yield* Spark.expectRows("SELECT * FROM db.added WHERE id > 1 AND region = 'us'", rows.slice(1))
    }).pipe(Lake.asUser)
  )
}
