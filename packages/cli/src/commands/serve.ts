import { TableCopier } from "@effect-iceberg/core/TableCopier"
import type { Options as EngineOptions } from "@effect-iceberg/duckdb/DuckDbEngine"
import * as Server from "@effect-iceberg/server/Server"
import * as Context from "effect/Context"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Redacted from "effect/Redacted"
import { readFile } from "node:fs/promises"
import {
  atMost,
  type Command,
  fromEnvironment,
  parse,
  type Parsed,
  propertiesOf,
  required,
  text,
  texts,
  warehouseFlags,
  warehouseOf,
  wholeNumber
} from "../arguments.js"
import { withServerLog } from "../serverLog.js"
import { print, say } from "../streams.js"

const flags = {
  ...warehouseFlags,
  port: text,
  host: text,
  "public-url": text,
  location: text,
  catalog: text,
  conf: texts,
  "trust-issuer": texts,
  audience: text,
  "token-lifetime": text,
  "tls-cert": text,
  "tls-key": text,
  "metrics-port": text,
  "moved-from": text
} as const

const secondsInAYear = 365 * 24 * 3600

const maxPort = 65_535

const readPem = (path: string | undefined, flag: string): Effect.Effect<string, Error> =>
  Effect.flatMap(required(path, `${flag} PATH: TLS needs a certificate and its key`), (given) =>
    Effect.tryPromise({
      try: () => readFile(given, "utf8"),
      catch: (error) => new Error(`${flag}: ${error instanceof Error ? error.message : "it cannot be read"}`)
    })
  )

const tlsOf = ({
  "tls-cert": cert,
  "tls-key": key
}: Parsed<typeof flags>["values"]): Effect.Effect<Server.Tls | undefined, Error> =>
  cert === undefined && key === undefined
    ? Effect.succeed(undefined)
    : Effect.all({ cert: readPem(cert, "--tls-cert"), key: Effect.map(readPem(key, "--tls-key"), Redacted.make) })

/** A wrong limit has to stop the start, but only one that is set is worth loading the engine's code for. */
const engineOptions: Effect.Effect<EngineOptions, Error> = Effect.suspend(() =>
  Object.keys(process.env).some((name) => name.startsWith("ICEBERG_ENGINE_"))
    ? Effect.flatMap(
        Effect.promise(() => import("../engine.js")),
        (engine) => engine.engineOptions
      )
    : Effect.succeed({})
)

/** Most servers have no restricted caller, so the engine starts with the first one. */
const lazyCopier = (options: EngineOptions) =>
  Layer.scoped(
    TableCopier,
    Effect.gen(function* () {
      const scope = yield* Effect.scope
      const services = yield* Effect.promise(() => import("@effect-iceberg/duckdb/DuckDbEngine")).pipe(
        Effect.flatMap(({ layerCopier }) => Layer.buildWithScope(layerCopier(options), scope)),
        Effect.uninterruptible,
        Effect.cached
      )
      return TableCopier.of({
        copy: (table, options) =>
          Effect.flatMap(services, (built) => Context.get(built, TableCopier).copy(table, options))
      })
    })
  )

export const serve: Command = Effect.fnUntraced(function* (args) {
  const { positionals, values } = yield* parse(args, flags)
  yield* atMost(0, positionals)
  const { "metrics-port": metricsPort, "token-lifetime": lifetime } = values
  const server = Server.layer({
    ...(yield* warehouseOf(values)),
    name: values.catalog ?? fromEnvironment("ICEBERG_CATALOG"),
    location: values.location ?? fromEnvironment("ICEBERG_LOCATION"),
    movedFrom: values["moved-from"] ?? fromEnvironment("ICEBERG_MOVED_FROM"),
    properties: yield* propertiesOf(values.conf),
    host: values.host,
    port: yield* wholeNumber(values.port ?? "8181", "--port", maxPort),
    tls: yield* tlsOf(values),
    metricsPort: metricsPort === undefined ? undefined : yield* wholeNumber(metricsPort, "--metrics-port", maxPort),
    publicUrl: values["public-url"],
    issuers: yield* Effect.forEach(values["trust-issuer"] ?? [], (issuer) =>
      Effect.map(required(values.audience, "--audience NAME, which --trust-issuer needs"), (audience) => ({
        issuer,
        audience
      }))
    ),
    tokenLifetime:
      lifetime === undefined
        ? undefined
        : Duration.seconds(yield* wholeNumber(lifetime, "--token-lifetime", secondsInAYear))
  })

  yield* Server.Server.pipe(
    Effect.tap(({ metricsUrl }) => (metricsUrl === undefined ? Effect.void : say(`metrics at ${metricsUrl}`))),
    Effect.flatMap(({ url }) => print(`listening on ${url}\n`)),
    Effect.zipRight(Effect.never),
    Effect.provide(Layer.provide(server, lazyCopier(yield* engineOptions))),
    withServerLog,
    // The binary has no exporter, so nobody would see a span.
    Effect.withTracerEnabled(false)
  )
})
