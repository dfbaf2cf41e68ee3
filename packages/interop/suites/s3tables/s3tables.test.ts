/** Our client against MiniStack's copy of the Iceberg endpoint of S3 Tables, which checks signatures and IAM policies. */
import { Query, Session, SessionContext, sql } from "@effect-iceberg/core"
import { DuckDbEngine } from "@effect-iceberg/duckdb"
import { RestCatalog } from "@effect-iceberg/rest"
import { CatalogSuite } from "@effect-iceberg/testing"
import { expect, it } from "@effect/vitest"
import { Effect, Layer } from "effect"
import { dirname, join } from "node:path"
import * as Process from "../../src/Process.js"
import * as Programs from "../../src/Programs.js"
import * as Python from "../../src/Python.js"
import * as Script from "../../src/Script.js"
import { shared } from "../../src/Shared.js"

let owner

const server = shared(
  Effect.gen(function* () {
    const python = yield* Programs.miniStack
    const folder = yield* Process.tempFolder
    const port = yield* Process.freePort
    const endpoint = `http://127.0.0.1:${port}`
    // By default it listens on every interface, and removes Docker containers.
    const env = {
      AUTH: "true",
      BIND_HOST: "127.0.0.1",
      MINISTACK_HOST: "127.0.0.1",
      GATEWAY_PORT: String(port),
      SFTP_ENABLED: "0",
      IOT_MTLS_ENABLED: "0",
      DOCKER_HOST: `unix://${folder}/absent.sock`,
      S3_DATA_DIR: folder,
      TMPDIR: folder
    }
    const running = yield* Process.start(join(dirname(python), "ministack"), [], { env, cwd: folder })
    yield* Process.waitUntil(running, async () => (await fetch(`${endpoint}/_ministack/health`)).ok)
    const made = yield* Python.run(python, new URL("setup.py", import.meta.url), { endpoint })
    owner = SessionContext.make({ credentials: made.alice })
    return { endpoint, ...made }
  })
)

const Catalog = Layer.unwrapEffect(
  Effect.map(server, ({ bucket, endpoint, role, service }) =>
    RestCatalog.layer({
      uri: `${endpoint}/iceberg`,
      warehouse: bucket,
      assumeRole: ({ identity }) => (identity === "carol" ? { arn: role } : undefined),
      properties: {
        "rest.auth.type": "sigv4",
        "rest.signing-name": "s3tables",
        "rest.signing-region": "us-east-1",
        "s3.endpoint": endpoint,
        ...service
      }
    })
  )
)

CatalogSuite.run("our client against MiniStack", Catalog, {
  session: () => owner,
  without: [
    // S3 Tables has none of these.
    "nestedNamespaces",
    "namespaceProperties",
    "unusualNames",
    "register",
    "views",
    // The emulator has them only in part.
    "requiredNamespaces",
    "rename",
    "purge",
    "stagedCreate",
    "reappliedCommits",
    "multiTableCommits"
  ],
  except: [
    // The emulator drops nothing.
    "creates, lists and drops a namespace",
    "keeps a namespace that holds a table",
    "refuses a commit to a table that was dropped, or made again",
    // It keeps no sort order and no metadata log, and checks no update.
    "creates a table and loads it as it was defined",
    "keeps a snapshot id digit for digit, and logs the earlier metadata",
    "applies none of a commit's updates if one is invalid"
  ]
})

it.live("SQL changes a table under one user's keys, which another's and an assumed role can only read", () =>
  Effect.gen(function* () {
    const { alice, bob } = yield* server
    const as = (options) => Session.withSession(SessionContext.make(options))
    yield* Script.run("sales").pipe(as({ credentials: alice }))

    const count = Query.rows(({ n }) => n, sql`SELECT sum(total)::INT AS n FROM sales.orders`)
    for (const asReader of [as({ credentials: bob }), as({ identity: "carol" })]) {
      expect(yield* asReader(count)).toEqual([90])
      expect((yield* Effect.flip(asReader(Query.execute(sql`DELETE FROM sales.orders`))))._tag).toBe("Forbidden")
    }
    const forged = yield* Effect.flip(count.pipe(as({ credentials: { ...alice, "rest.secret-access-key": "wrong" } })))
    expect(forged.message).toMatch(/signature/i)
    expect((yield* Effect.flip(count.pipe(as({ identity: "mallory" }))))._tag).toBe("Unauthenticated")
  }).pipe(Effect.provide(Layer.provide(DuckDbEngine.layer(), Catalog)))
)
