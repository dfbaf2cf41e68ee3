/** Our changelog beside Spark's, which reads only tables without delete files. */
import { expect } from "@effect/vitest"
import { Effect } from "effect"
import * as Lake from "../../src/Lake.js"
import * as Spark from "./Spark.js"

export const changes = (it: Spark.It): void => {
  it.effect.each([
    ["deletes and inserts", "unkeyed", ""],
    ["updates", "keyed", "PRIMARY KEY"]
  ])("both give the same %s", ([, name, key]) =>
    Effect.gen(function* () {
      const table = `db.${name}`
      yield* Lake.run(
        `CREATE TABLE ${table} (id INT NOT NULL ${key}, s TEXT); INSERT INTO ${table} SELECT range, 'a' FROM range(6)`
      )
      const first = (yield* Lake.load(table)).metadata.refs.get("main")?.snapshotId
      yield* Lake.run(
        `UPDATE ${table} SET s = 'b' WHERE id < 2; INSERT INTO ${table} VALUES (6, NULL); OPTIMIZE ${table} FULL`
      )
      yield* Spark.run(`DELETE FROM ${table} WHERE id = 3; UPDATE ${table} SET s = 'c' WHERE id = 6`)
      yield* Lake.run(`DELETE FROM ${table} WHERE id = 0`)

      const from = (relation: string) =>
        `SELECT id, s, _change_type, _change_ordinal, _commit_snapshot_id FROM ${relation} ORDER BY 4, 1, 3`
      const theirs =
        yield* Spark.run(`CALL served.system.create_changelog_view(table => '${table}', changelog_view => '${name}_log',
        options => map('start-snapshot-id', '${first}'), compute_updates => ${key !== ""}); ${from(`${name}_log`)}`)
      expect(theirs).toHaveLength(9)
      expect(yield* Lake.run(from(`table_changes('${table}', ${first})`))).toEqual(theirs)
    }).pipe(Lake.asUser)
  )
}
