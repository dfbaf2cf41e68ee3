/** A `QueryEngine` that runs each statement on a Trino cluster, as the session's caller. */
import type { SecureContextOptions } from "node:tls"
import { make as makeEngine, QueryEngine, type Service } from "@effect-iceberg/core/QueryEngine"
import * as Session from "@effect-iceberg/core/Session"
import * as Telemetry from "@effect-iceberg/core/Telemetry"
import { Invalid, Unsupported } from "@effect-iceberg/format/FormatError"
import { makeUndici } from "@effect/platform-node/NodeHttpClient"
import { Agent } from "@effect/platform-node/Undici"
import * as HttpClient from "@effect/platform/HttpClient"
import * as Config from "effect/Config"
import type { ConfigError } from "effect/ConfigError"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import type { Scope } from "effect/Scope"
import * as Stream from "effect/Stream"
import { type Authentication, callerOf } from "./internal/caller.js"
import * as Connection from "./internal/Connection.js"
import { run } from "./internal/run.js"
import { prepare } from "./internal/script.js"

export type { Authentication }

/** Where the cluster is, and how the service signs in to it. */
export interface Options {
  /** The coordinator, such as `https://trino.example.com`. */
  readonly url: string | URL
  /** Trino's name for the catalog of a session that names none. The default is `iceberg`. */
  readonly catalog?: string | undefined
  /** Leave it out for a cluster that authenticates nobody. */
  readonly authentication?: Authentication | undefined
  /** Trino's session properties for every statement, such as `query_max_run_time`. */
  readonly sessionProperties?: Readonly<Record<string, string>> | undefined
  /** A private certificate authority, or a client certificate. */
  readonly tls?: Pick<SecureContextOptions, "ca" | "cert" | "key" | "passphrase"> | undefined
  /** For one request, not for a whole query. The default is 30 seconds. */
  readonly requestTimeout?: Duration.DurationInput | undefined
}

const maxReplyBytes = 256 * 1024 * 1024

const parseUrl = (text: string): Effect.Effect<URL, Invalid> => {
  const url = URL.canParse(text) ? new URL(text) : undefined
  return url !== undefined && /^https?:$/.test(url.protocol) && url.username === "" && url.password === ""
    ? Effect.succeed(url)
    : new Invalid({ reason: "Trino's URL must be http or https, with no user or password in it" })
}

/** Makes the engine, which sends nothing until the first statement. Its connections close with the scope. */
export const make = Effect.fnUntraced(function* (options: Options): Effect.fn.Return<Service, Invalid, Scope> {
  const url = yield* parseUrl(String(options.url))
  const agent = yield* Effect.acquireRelease(
    Effect.sync(() => new Agent({ connect: { ...options.tls }, maxResponseSize: maxReplyBytes })),
    (opened) => Effect.promise(() => opened.destroy())
  )
  const cluster: Connection.Cluster = {
    url,
    // The client's own spans would record headers and URLs.
    client: HttpClient.withTracerDisabledWhen(makeUndici(agent), () => true),
    sessionProperties: options.sessionProperties ?? {},
    requestTimeout: Duration.decode(options.requestTimeout ?? "30 seconds")
  }
  const settings = { catalog: options.catalog ?? "iceberg", authentication: options.authentication }

  const execute: Service["execute"] = (statement, { onProgress, readOnly = false, summary = {} } = {}) =>
    Effect.gen(function* () {
      const context = yield* Session.current
      if (Object.keys(summary).length > 0) return yield* new Unsupported({ feature: "a snapshot summary on Trino" })
      const commands = yield* prepare(statement, readOnly)
      const caller = yield* callerOf(context, settings)
      const script = { connection: Connection.make(cluster, caller), caller, onProgress }

      for (const command of commands.slice(0, -1)) {
        yield* Effect.scoped(Effect.flatMap(run(script, command), (result) => Stream.runDrain(result.batches)))
      }
      return yield* run(script, commands.at(-1)!)
    }).pipe(Telemetry.step("execute", { "db.system.name": "trino" }))

  return yield* makeEngine({ execute })
})

/** The engine. It needs no catalog layer, since the cluster talks to the catalog, and refuses to run beside a `Policy`. */
export const layer = (options: Options): Layer.Layer<QueryEngine, Invalid> => Layer.scoped(QueryEngine, make(options))

const authentication = Effect.gen(function* () {
  const kind = yield* Config.option(Config.literal("password", "token", "session")("TRINO_AUTHENTICATION"))
  switch (Option.getOrUndefined(kind)) {
    case "password": {
      const username = yield* Config.string("TRINO_USERNAME")
      return { kind: "password", username, password: yield* Config.redacted("TRINO_PASSWORD") } as const
    }
    case "token":
      return { kind: "token", token: yield* Config.redacted("TRINO_TOKEN") } as const
    case "session":
      return { kind: "session" } as const
    case undefined:
      return undefined
  }
})

/**
 * The engine from `TRINO_URL`, `TRINO_CATALOG` and `TRINO_AUTHENTICATION`. That is `password` (with `TRINO_USERNAME`
 * and `TRINO_PASSWORD`), `token` (with `TRINO_TOKEN`), `session`, or unset.
 */
export const layerConfig: Layer.Layer<QueryEngine, ConfigError | Invalid> = Layer.unwrapEffect(
  Effect.all({
    url: Config.string("TRINO_URL"),
    catalog: Config.withDefault(Config.string("TRINO_CATALOG"), undefined),
    authentication
  }).pipe(Effect.map(layer))
)
