import { Query, Session, SessionCatalog, SessionContext, sql } from "@effect-iceberg/core"
import { DuckDbEngine } from "@effect-iceberg/duckdb"
import { RestCatalog } from "@effect-iceberg/rest"
import { CatalogSuite } from "@effect-iceberg/testing"
import { expect, it } from "@effect/vitest"
import { Effect, Layer } from "effect"
import * as Script from "../../src/Script.js"
import { shared } from "../../src/Shared.js"
import * as Nessie from "./Nessie.js"

const server = shared(Nessie.start)

// Nothing here says how the catalog delegates.
const catalogOf = (warehouse) =>
  Layer.unwrapEffect(
    Effect.map(server, ({ tokenUri, uri }) =>
      RestCatalog.layer({
        uri,
        warehouse,
        credential: "service:secret",
        properties: { "oauth2-server-uri": tokenUri, "view-endpoints-supported": "true" }
      })
    )
  )

const contextOf = (identity) => SessionContext.make({ identity, credentials: { credential: `${identity}:secret` } })
const [asAlice, asBob] = ["alice", "bob"].map((identity) => Session.withSession(contextOf(identity)))

CatalogSuite.run("our client against Nessie", catalogOf("signing"), {
  session: contextOf("alice"),
  without: [
    // It lists a missing namespace as empty.
    "requiredNamespaces",
    "nestedNamespaces",
    // It takes a key that is both set and removed.
    "namespacePropertyUpdates",
    "unusualNames",
    "formatVersion3",
    // It deletes no files, and signs no listing.
    "purge",
    "reappliedCommits",
    // It does not check that a table still has no snapshot, which these tests start from.
    "concurrentWriters",
    "multiTableCommits"
  ],
  except: [
    "refuses an append that was built on an earlier snapshot",
    // It has no such route.
    "registers a dropped view",
    // A commit's reply names the metadata by a URL of Nessie's own.
    "keeps a snapshot id digit for digit, and logs the earlier metadata"
  ]
})

it.live.each(["signing", "vending"])("SQL changes a table by %s, which a second user can only read", (warehouse) =>
  Effect.gen(function* () {
    yield* asAlice(Script.run(warehouse))
    const orders = sql.identifier(warehouse, "orders")
    expect((yield* asBob(Query.execute(sql`SELECT sum(total)::INT AS n FROM ${orders}`))).rows).toEqual([{ n: 90 }])
    const refusal = yield* Effect.flip(asBob(Query.execute(sql`INSERT INTO ${orders} VALUES (5, 'eu', 50)`)))
    // Its signer reports a refusal as a fault of its own.
    expect(refusal.message).toMatch(/not allowed|denied/i)

    yield* Effect.gen(function* () {
      const { files, metadata } = yield* (yield* SessionCatalog.SessionCatalog).loadTable(`${warehouse}.orders`)
      const spare = ["a", "b"].map((name) => `${metadata.location}/data/${name}.parquet`)
      yield* Effect.forEach(spare, (location) => files.write(location, Uint8Array.of(1)))
      yield* files.delete(spare)
      expect((yield* Effect.flip(files.read(spare[1])))._tag).toBe("FileNotFound")
    }).pipe(asAlice)
  }).pipe(Effect.provide(Layer.provideMerge(DuckDbEngine.layer(), catalogOf(warehouse))))
)
