import { Policy, sql } from "@effect-iceberg/core"
import { Expression } from "@effect-iceberg/format"
import { describe, expect, it } from "vitest"
import { cells, failure, inSession, lakeWith, load, run } from "../harness.js"

const inLake = lakeWith(
  {},
  Policy.layer(({ properties: { tenant } }, { name }) =>
    tenant === undefined || name !== "t"
      ? undefined
      : { where: Expression.equal("tenant", tenant), masks: { email: "mask-alphanum" } }
  )
)

const setUp = run(`CREATE TABLE t AS FROM (VALUES (1, 'a', 'al@x'), (2, 'b', 'bo@x')) AS given(id, tenant, email);
  ALTER TABLE t CREATE TAG first; CREATE TABLE open AS SELECT 1 AS id;
  CREATE VIEW v AS SELECT id, email FROM t; CREATE VIEW w AS FROM v; CREATE VIEW old AS FROM t AT (VERSION => 'first')`)

describe("a restricted session", () => {
  it(
    "sees its own rows through views, whoever compiled the statement or ran it before",
    inLake(function* (namespace) {
      yield* setUp
      for (const view of ["v", "w", "old"]) {
        const query = cells(sql`SELECT id, email FROM ${sql.identifier(view)} WHERE id > ${0}`)
        expect(yield* query).toHaveLength(2)
        expect(yield* inSession({ namespace, tenant: "a" })(query)).toEqual([[1, "xx@x"]])
        expect(yield* inSession({ namespace, tenant: "b" })(query)).toEqual([[2, "xx@x"]])
        expect(yield* query).toHaveLength(2)
      }
    })
  )

  it(
    "is shown no figures, and changes no definition",
    inLake(function* (namespace) {
      yield* setUp
      const before = yield* load("t")
      const restricted = inSession({ namespace, tenant: "a" })
      const refused = `EXPLAIN FROM t; EXPLAIN FROM w; EXPLAIN ANALYZE FROM t; EXPLAIN ANALYZE FROM open JOIN v USING (id);
        EXPLAIN FROM t WHERE false; ALTER TABLE t ADD c INT; ALTER TABLE t DROP tenant; ALTER TABLE t SET ('a' = 'b');
        ALTER TABLE t CREATE BRANCH b; ALTER TABLE t ROLLBACK TO (VERSION => 'first'); ALTER TABLE t ADD IF NOT EXISTS id INT;
        COMMENT ON TABLE t IS 'x'; ALTER TABLE t RENAME TO u; DROP TABLE t; DROP TABLE t PURGE FORCE;
        CREATE OR REPLACE TABLE t (a INT); CREATE OR REPLACE TABLE t AS FROM t; OPTIMIZE t; EXPIRE SNAPSHOTS FROM t;
        REMOVE ORPHAN FILES FROM t DRY RUN`
      for (const statement of refused.split(";")) {
        expect.soft(yield* restricted(failure(statement)), statement).toMatch(/^Forbidden/)
      }
      expect((yield* load("t")).metadataLocation).toBe(before.metadataLocation)
      expect(yield* restricted(cells("EXPLAIN FROM open"))).toHaveLength(1)
      expect(yield* restricted(cells("DESCRIBE t"))).toHaveLength(3)
    })
  )
})
