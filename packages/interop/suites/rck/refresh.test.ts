/** Java's client renews its token on a timer, which a suspended machine or a long pause makes it miss. */
import { Principals, Server } from "@effect-iceberg/server"
import { expect, it } from "@effect/vitest"
import { Effect, HashMap, Layer, Logger, Redacted } from "effect"
import { join } from "node:path"
import { fileURLToPath } from "node:url"
import * as Process from "../../src/Process.js"
import * as Programs from "../../src/Programs.js"

const lifetimeMs = 4000

it.scopedLive("Java's client recovers from a missed refresh, by exchanging its expired token", () =>
  Effect.gen(function* () {
    const grants = []
    const logger = Logger.make(({ annotations }) =>
      HashMap.forEach(annotations, (value, key) => key === "grant" && grants.push(value))
    )
    const services = yield* Layer.build(
      Server.layer({ warehouse: yield* Process.tempFolder, tokenLifetime: lifetimeMs }).pipe(
        Layer.provide(Logger.replace(Logger.defaultLogger, logger))
      )
    )
    const { url } = yield* Effect.provide(Server.Server, services)
    const principals = yield* Effect.provide(Principals.Principals, services)
    const credential = yield* principals.addClient("job", { scopes: ["catalog:read", "namespace:read"] })

    const source = fileURLToPath(new URL("KeepListing.java", import.meta.url))
    const java = yield* Process.start(
      "java",
      ["-cp", join(yield* Programs.compatibilityKit, "*"), "-XX:TieredStopAtLevel=1", source, url],
      { env: { CREDENTIAL: Redacted.value(credential) } }
    )
    const listsAfter = (ms) =>
      Process.waitUntil(java, () => Number(/listed at (\d+)\n$/.exec(java.stdout())?.[1]) > ms, 60)
    yield* listsAfter(0)

    java.child.kill("SIGSTOP")
    yield* Effect.ensuring(
      Effect.sleep(lifetimeMs + 2000),
      Effect.sync(() => java.child.kill("SIGCONT"))
    )
    grants.length = 0
    // A reply may have been waiting for it all through the pause.
    yield* listsAfter(Date.now() + 1000)
    expect(new Set(grants)).toEqual(new Set(["urn:ietf:params:oauth:grant-type:token-exchange"]))
  })
)
