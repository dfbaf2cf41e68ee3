/** PostgreSQL. */
import { chownSync } from "node:fs"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import * as Process from "./Process.js"
import * as Programs from "./Programs.js"

const nobody = 65_534

export interface Server {
  /** Of an empty database. */
  readonly url: string
  /** Of the process that starts all the others. */
  readonly pid: number
  /** The file of its self-signed certificate, which is for `localhost`. */
  readonly certificate: string
}

/** Starts a server that takes connections with TLS and without. */
export const startServer: Effect.Effect<Server, never, Scope> = Effect.gen(function* () {
  const folder = yield* Process.tempFolder
  const port = yield* Process.freePort
  const data = join(folder, "data")
  const prefix = yield* Programs.postgres

  // PostgreSQL refuses to run as root.
  const asRoot = process.getuid?.() === 0
  if (asRoot) chownSync(folder, nobody, nobody)
  const options = { cwd: folder, uid: asRoot ? nobody : undefined }

  yield* Process.run(
    join(prefix, "bin", "initdb"),
    ["-D", data, "-U", "iceberg", "-A", "trust", "-E", "UTF8", "-N"],
    options
  )
  const certificate = join(data, "server.crt")
  const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost".split(" ")
  yield* Process.run("openssl", [...request, "-keyout", join(data, "server.key"), "-out", certificate], options)
  const running = yield* Process.start(
    join(prefix, "bin", "postgres"),
    ["-D", data, "-h", "127.0.0.1", "-p", String(port), "-k", folder, "-l"],
    options
  )
  yield* Process.waitUntil(running, () => running.stderr().includes("ready to accept connections"))
  return { url: `postgres://iceberg@127.0.0.1:${port}/postgres`, pid: running.child.pid!, certificate }
})

/** Gives the URL of an empty database. */
export const start: Effect.Effect<string, never, Scope> = Effect.map(startServer, ({ url }) => url)
