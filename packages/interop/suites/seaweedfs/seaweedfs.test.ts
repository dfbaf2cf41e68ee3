import { Query, Session, SessionContext, sql } from "@effect-iceberg/core"
import { DuckDbEngine } from "@effect-iceberg/duckdb"
import { RestCatalog } from "@effect-iceberg/rest"
import { CatalogSuite } from "@effect-iceberg/testing"
import { expect, it } from "@effect/vitest"
import { Effect, Layer } from "effect"
import * as SeaweedFs from "../../src/SeaweedFs.js"
import { shared } from "../../src/Shared.js"

const server = shared(SeaweedFs.start)

// It has no OAuth and vends nothing, so the client brings its own keys.
const Catalog = Layer.unwrapEffect(
  Effect.map(server, ({ catalogUri, location, properties }) =>
    RestCatalog.layer({
      uri: catalogUri,
      warehouse: location,
      properties: { ...properties, "rest.auth.type": "none" },
      ownKeys: true
    })
  )
)

CatalogSuite.run("our client against SeaweedFS", Catalog, {
  without: [
    // It serves none of these.
    "namespacePropertyUpdates",
    "rename",
    "register",
    "multiTableCommits",
    "views",
    // It lists every descendant of a namespace as a child.
    "nestedNamespaces",
    "requiredNamespaces",
    "unusualNames",
    // It stages a table whose name is taken.
    "stagedCreate",
    // It acknowledges creates and commits that race, and keeps only some of them.
    "concurrentWriters",
    "reappliedCommits"
  ]
})

it.live("SQL writes and reads a table of SeaweedFS's catalog", () =>
  Effect.gen(function* () {
    const { rows } = yield* Query.execute(sql`
      CREATE SCHEMA sales;
      CREATE TABLE sales.orders (id BIGINT, region VARCHAR) PARTITIONED BY (region);
      INSERT INTO sales.orders VALUES (1, 'eu'), (2, 'us');
      INSERT INTO sales.orders VALUES (3, 'eu');
      DELETE FROM sales.orders WHERE id = 1;
      CREATE TABLE sales.copy AS FROM sales.orders;
      SELECT id, region FROM sales.copy ORDER BY id`)
    expect(rows).toEqual([
      { id: 2n, region: "us" },
      { id: 3n, region: "eu" }
    ])
  }).pipe(Session.withSession(SessionContext.make()), Effect.provide(Layer.provide(DuckDbEngine.layer(), Catalog)))
)
