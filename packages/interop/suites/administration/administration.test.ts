/** Running the binary as an operator does: with a certificate from OpenSSL, and PostgreSQL's own backup programs. */
import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { apiOf, schema, send, setProperties } from "../../../server/test/harness.js"
import * as Cli from "../../src/Cli.js"
import * as Postgres from "../../src/Postgres.js"
import * as Process from "../../src/Process.js"
import * as Programs from "../../src/Programs.js"

const scope = ["--scope", "catalog:read namespace:read namespace:write table:read table:write table:data"]

it.scopedLive("serves HTTPS, and its metrics on another port", () =>
  Effect.gen(function* () {
    const cwd = yield* Process.tempFolder
    const request = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -days 1 -subj /CN=lake"
    yield* Process.run("openssl", [...request.split(" "), "-addext", "subjectAltName=IP:127.0.0.1"], { cwd })
    const credential = (yield* Cli.run(["client", "add", "root", "--admin", ...scope, "--warehouse", "lake"], {
      cwd
    })).trim()
    const flags = (key) => ["--warehouse", "lake", "--tls-cert", "cert.pem", "--tls-key", key, "--metrics-port", "0"]
    const server = yield* Cli.serve(flags("key.pem"), { cwd })
    expect(server.url).toMatch(/^https:/)

    const remote = ["--uri", server.url, "--credential", credential]
    const trusting = { env: { NODE_EXTRA_CA_CERTS: join(cwd, "cert.pem") } }
    const script = "CREATE SCHEMA a; CREATE TABLE a.t AS SELECT 7 AS n; FROM a.t"
    expect(JSON.parse(yield* Cli.run(["sql", ...remote, "--format", "json", script], trusting))).toEqual([{ n: 7 }])
    yield* Cli.run(["keys", "rotate", ...remote], trusting)

    const metrics = yield* Effect.promise(async () => (await fetch(/metrics at (\S+)/.exec(server.stderr())[1])).text())
    expect(metrics).toContain('iceberg_server_requests_total{operation="rotateKeys",status="200"} 1\n')

    const wrong = yield* Process.start(process.execPath, [Cli.binary, "serve", "--port", "0", ...flags("cert.pem")], {
      cwd
    })
    expect(yield* Effect.promise(() => wrong.exited)).toBe(1)
    expect(wrong.stderr()).toContain("TLS needs a certificate and its unencrypted key")
  })
)

it.scopedLive("restores tables, roles, clients and keys from a dump of PostgreSQL", () =>
  Effect.gen(function* () {
    const [warehouse, cwd, database] = yield* Effect.all([Process.tempFolder, Process.tempFolder, Postgres.start])
    const bin = join(yield* Programs.postgres, "bin")
    const store = ["--warehouse", warehouse, "--database", database]
    const live = yield* Cli.serve(store)
    const call = ({ url }, token, route, body?) => Effect.promise(() => apiOf(url, token)(route, body))
    const signIn = (command) =>
      Effect.andThen(Cli.run(["client", ...command, ...store]), async (credential) => {
        const headers = { authorization: `Basic ${btoa(credential.trim())}` }
        const init = { method: "POST", body: "grant_type=client_credentials", headers }
        return (await send(`${live.url}/v1/oauth/tokens`, init)).body.access_token
      })

    const owner = yield* signIn(["add", "owner", ...scope])
    yield* call(live, owner, "POST namespaces", { namespace: ["a"] })
    yield* call(live, owner, "POST namespaces/a/tables", { name: "t", schema })
    const grant = { namespace: ["a"], table: "t", scopes: ["table:read"] }
    writeFileSync(join(cwd, "role.json"), JSON.stringify({ grants: [grant] }))
    yield* Cli.run(["role", "set", "reader", "--file", "role.json", ...store], { cwd })
    yield* Cli.run(["keys", "rotate", ...store])
    yield* signIn(["add", "app", "--role", "reader"])
    const reader = yield* signIn(["rotate", "app", "--grace", "1h"])

    yield* Process.run(join(bin, "pg_dump"), ["--format", "custom", "--file", "dump", database], { cwd })
    yield* call(live, owner, "POST namespaces/a/tables/t", setProperties({ late: "" }))
    live.child.kill()
    const empty = database.replace(/postgres$/, "restored")
    yield* Process.run(join(bin, "psql"), [database, "-c", "CREATE DATABASE restored"])
    yield* Process.run(join(bin, "pg_restore"), ["--dbname", empty, "dump"], { cwd })

    const restored = yield* Cli.serve(["--warehouse", warehouse, "--database", empty])
    const { body } = yield* call(restored, reader, "GET namespaces/a/tables/t")
    expect(body.metadata.properties).not.toHaveProperty("late")
    expect((yield* call(restored, owner, "POST namespaces/a/tables/t", setProperties({ a: "b" }))).status).toBe(200)
    expect((yield* call(restored, owner, "DELETE namespaces/a/tables/t?purgeRequested=true")).status).toBe(204)
  })
)
