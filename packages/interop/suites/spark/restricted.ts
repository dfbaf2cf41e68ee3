/** Spark as a restricted user, whom the server does not trust to filter or mask. */
import { expect } from "@effect/vitest"
import { Cause, Effect } from "effect"
import * as Minio from "../../src/Minio.js"
import { rowsOfA, startTenants } from "../policies/tenants.js"
import * as Spark from "./Spark.js"

export const restricted = (it: Spark.It) =>
  it.scoped("Spark reads only its tenant's rows, masked, and plans any table on the server", () =>
    Effect.gen(function* () {
      const spark = yield* Spark.Spark
      const store = yield* Minio.start
      const { a, owner, uri } = yield* startTenants(store)
      const connect = (name: string, credential: string, delegation: string, more = {}) => {
        const storage = { "s3.endpoint": store.endpoint, "client.region": "us-east-1" }
        const properties = { type: "rest", uri, credential, "header.X-Iceberg-Access-Delegation": delegation }
        return spark("add_catalog", { name, properties: { ...properties, ...storage, ...more } })
      }
      const failure = (text: string) => Spark.run(text).pipe(Effect.sandbox, Effect.flip, Effect.map(Cause.pretty))

      for (const [name, delegation] of Object.entries({ vended: "vended-credentials", signed: "remote-signing" })) {
        yield* connect(name, a, delegation)
        expect(yield* Spark.run(`SELECT * FROM ${name}.app.events ORDER BY id`)).toEqual(rowsOfA)
      }
      expect(yield* Spark.run("SELECT count(*) AS n, max(id) AS id FROM vended.app.events")).toEqual([
        { n: "2", id: 4 }
      ])
      expect(yield* Spark.run("SELECT id FROM vended.app.events WHERE tenant = 'b' OR email LIKE 'ann%'")).toEqual([])
      expect(yield* failure("SELECT * FROM vended.app.events.files")).toMatch(/Access Denied|Forbidden|403/)

      yield* connect("planned", owner, "vended-credentials", { "scan-planning-mode": "server" })
      expect(yield* Spark.run("SELECT id FROM planned.app.events WHERE email LIKE 'ann%'")).toEqual([{ id: 1 }])
    })
  )
