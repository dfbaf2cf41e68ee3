/** Serves the orders service on `PORT`, or on a free port, over a catalog that lasts until it is stopped. */
import { createServer } from "node:http"
import { HttpServer } from "@effect/platform"
import { NodeHttpServer, NodeRuntime } from "@effect/platform-node"
import { Config, Console, Effect, Layer } from "effect"
import { DemoCatalog, Tokens } from "./demoCatalog.js"
import { Orders } from "./service.js"

const Listener = NodeHttpServer.layerConfig(createServer, {
  host: Config.succeed("127.0.0.1"),
  port: Config.withDefault(Config.port("PORT"), 0)
})

const instructions = HttpServer.addressFormattedWith((url) =>
  Effect.flatMap(Tokens, ({ acme, globex }) =>
    Console.log(`Listening on ${url}. Two tenants share one table: globex sees none of acme's orders, and cannot add one.

ACME='Authorization: Bearer ${acme}'
GLOBEX='Authorization: Bearer ${globex}'
ORDER='[{"id":"1","tenant":"acme","region":"eu","total":"9.99"}]'
curl -H "$ACME" --json "$ORDER" ${url}/orders
curl -H "$ACME" ${url}/orders
curl -H "$ACME" ${url}/revenue
curl -H "$GLOBEX" ${url}/revenue
curl -H "$GLOBEX" --json "$ORDER" ${url}/orders`)
  )
)

Layer.effectDiscard(instructions).pipe(
  Layer.provide(Orders),
  Layer.provide([Listener, DemoCatalog]),
  Layer.launch,
  NodeRuntime.runMain
)
