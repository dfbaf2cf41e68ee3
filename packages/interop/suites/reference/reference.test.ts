/** Our client against the REST server of Apache Iceberg's own tests, over MinIO. */
import { Query, Session, SessionContext, sql } from "@effect-iceberg/core"
import { DuckDbEngine } from "@effect-iceberg/duckdb"
import { RestCatalog } from "@effect-iceberg/rest"
import { CatalogSuite } from "@effect-iceberg/testing"
import { expect, it } from "@effect/vitest"
import { Effect, Layer } from "effect"
import { delimiter, join } from "node:path"
import { fileURLToPath } from "node:url"
import * as Minio from "../../src/Minio.js"
import * as Process from "../../src/Process.js"
import * as Programs from "../../src/Programs.js"
import * as Script from "../../src/Script.js"
import { shared } from "../../src/Shared.js"
import { watch } from "../storage/lake.js"

const server = shared(
  Effect.gen(function* () {
    const store = yield* Minio.start
    const folder = yield* Process.tempFolder
    const jars = [yield* Programs.referenceServerJars, yield* Programs.compatibilityKit].map((one) => join(one, "*"))
    const classPath = [...jars, folder].join(delimiter)
    const source = fileURLToPath(new URL("ReferenceServer.java", import.meta.url))
    yield* Process.run("javac", ["-proc:none", "-cp", classPath, "-d", folder, source])

    const port = yield* Process.freePort
    const properties = {
      ...store.properties,
      "client.region": "us-east-1",
      type: "jdbc",
      uri: `jdbc:sqlite:${folder}/catalog.db?busy_timeout=30000`,
      "jdbc.schema-version": "V1",
      "jdbc.strict-mode": "true",
      "unique-table-location": "true",
      "io-impl": "org.apache.iceberg.aws.s3.S3FileIO",
      warehouse: `${store.location}/w`
    }
    const input = Object.entries(properties)
      .map((pair) => pair.join("="))
      .join("\n")
    const main = "org.apache.iceberg.rest.ReferenceServer"
    const running = yield* Process.start("java", ["-XX:TieredStopAtLevel=1", "-cp", classPath, main, String(port)], {
      input
    })
    yield* Process.waitUntil(running, () => running.stdout().includes("ready"))
    return { store, ...(yield* watch(`http://127.0.0.1:${port}`)) }
  })
)

const Catalog = Layer.unwrapEffect(
  Effect.map(server, ({ store, url }) =>
    RestCatalog.layer({ uri: url, properties: { ...store.properties, "rest.auth.type": "none" }, ownKeys: true })
  )
)

const withEngine = (program) =>
  program.pipe(Session.withSession(SessionContext.make()), Effect.provide(Layer.provide(DuckDbEngine.layer(), Catalog)))

CatalogSuite.run("our client against Apache's reference server", Catalog, {
  // Its servlet refuses a percent sign in a path, and it puts a table's name into the location as it is.
  without: ["unusualNames"],
  // It deletes a view's metadata with the view.
  except: ["registers a dropped view"]
})

it.live("SQL changes a table", () => withEngine(Script.run("script")))

it.live.each([
  { planning: "whole", version: 2, routes: ["POST plan"] },
  { planning: "paged", version: 3, routes: ["POST plan", "POST tasks"] },
  { planning: "async", version: 2, routes: ["POST plan", "GET plan", "POST tasks"] }
])("SQL reads through a $planning plan, with the deletes of version $version", ({ planning, routes, version }) =>
  Effect.gen(function* () {
    const { received } = yield* server
    const table = sql.identifier(planning, "t")
    yield* Query.execute(
      sql.unsafe(`CREATE SCHEMA ${planning};
        CREATE TABLE ${planning}.t (id BIGINT, moment TIMESTAMPTZ, price DECIMAL(9, 2)) PARTITIONED BY (day(moment), price)
          WITH ('format-version' = '${version}', 'write.delete.mode' = 'merge-on-read');
        INSERT INTO ${planning}.t SELECT range, TIMESTAMPTZ '2024-01-01 00:00:00Z' + INTERVAL (range // 2) DAY, 1.5 FROM range(6);
        DELETE FROM ${planning}.t WHERE id = 2;
        ALTER TABLE ${planning}.t RENAME COLUMN price TO cost;
        ALTER TABLE ${planning}.t SET ('planning' = '${planning}')`)
    )
    received.length = 0
    const ids = (statement) => Query.rows(({ id }) => Number(id), statement)
    expect(yield* ids(sql`SELECT id FROM ${table} ORDER BY id`)).toEqual([0, 1, 3, 4, 5])
    const asked = received.flatMap(
      ({ method, target }) =>
        /\/t\/(\w+)/
          .exec(target)
          ?.slice(1)
          .map((route) => `${method} ${route}`) ?? []
    )
    expect([...new Set(asked)]).toEqual(routes)

    const later = sql`SELECT id FROM ${table} WHERE moment >= TIMESTAMPTZ '2024-01-02 00:00:00Z' AND id <> ${5} AND cost = 1.5 ORDER BY id`
    expect(yield* ids(later)).toEqual([3, 4])
    expect(received.findLast(({ target }) => target.endsWith("/plan")).body.toString()).toContain('"term":"moment"')
  }).pipe(withEngine)
)
