/** The handlers. They check no rights, name no tenant and hold no storage key: each request runs as its caller. */
import { Query, SessionContext, sql } from "@effect-iceberg/core"
import { DuckDbEngine } from "@effect-iceberg/duckdb"
import { Authenticator, HttpApiSession, HttpErrors, HttpSession } from "@effect-iceberg/http"
import * as Protocol from "@effect-iceberg/rest/private/Protocol"
import { HttpApiBuilder, HttpServerRequest } from "@effect/platform"
import { Effect, flow, Layer, Option, Record, Schema, Stream } from "effect"
import { Api, Order, OrdersTable, Revenue } from "./api.js"

const maxBodyBytes = 16 * 1024 * 1024

/** The service exchanges the caller's token for one that both hold, since only an engine is trusted with the files. */
const authenticate: Authenticator.Authenticator = flow(
  Authenticator.bearer(),
  Effect.map(({ credentials }) =>
    SessionContext.make({ credentials: Record.mapKeys(credentials, () => Protocol.tokenTypes.accessToken) })
  )
)

const asCaller = flow(HttpErrors.respond, HttpApiSession.bind)

const revenueOf = (region: string | undefined) =>
  Query.rows(
    Revenue,
    sql`SELECT region, sum(total) AS revenue FROM ${OrdersTable.name}
        WHERE ${region === undefined ? sql`true` : sql`region = ${region}`} GROUP BY region ORDER BY region`
  )

const toJson = Schema.encodeSync(Schema.parseJson(Order))

const lines = OrdersTable.stream().pipe(
  Stream.chunks,
  Stream.map((orders) => Array.from(orders, (order) => `${toJson(order)}\n`).join("")),
  Stream.encodeText
)

const Handlers = HttpApiBuilder.group(Api, "orders", (handlers) =>
  handlers
    .handle("ingest", ({ payload }) =>
      asCaller(Effect.map(OrdersTable.append(payload), ({ rowsInserted }) => ({ inserted: rowsInserted })))
    )
    .handle("revenue", ({ urlParams }) => asCaller(revenueOf(urlParams.region)))
    .handle("download", () => asCaller(HttpSession.stream(lines, { contentType: "application/x-ndjson" })))
)

/** The service, given an HTTP server and a REST catalog. */
export const Orders = HttpApiBuilder.serve(HttpServerRequest.withMaxBodySize(Option.some(maxBodyBytes))).pipe(
  Layer.provide(HttpApiBuilder.api(Api)),
  Layer.provide(Handlers),
  Layer.provide([HttpApiSession.layer(authenticate), DuckDbEngine.layer()])
)
