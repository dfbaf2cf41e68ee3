/** The routes of an orders service. All tenants share one table, and the catalog decides which rows each one has. */
import { TypedTable } from "@effect-iceberg/core"
import { Type } from "@effect-iceberg/format"
import { HttpApiSession } from "@effect-iceberg/http"
import { HttpApi, HttpApiEndpoint, HttpApiGroup, HttpApiSchema } from "@effect/platform"
import { Schema } from "effect"

/** In JSON, whose numbers cannot hold them, the id and the total are text. */
export const Order = Schema.Struct({
  id: Schema.BigInt,
  tenant: Schema.String,
  region: Schema.String,
  total: Schema.BigDecimal.pipe(TypedTable.column(Type.decimal(12, 2)))
})

export const OrdersTable = TypedTable.make("sales.orders", Order, { partitionBy: ["tenant"] })

export const Revenue = Schema.Struct({ region: Schema.String, revenue: Schema.String })

const ingest = HttpApiEndpoint.post("ingest", "/orders")
  .setPayload(Schema.Array(Order))
  .addSuccess(Schema.Struct({ inserted: Schema.Int }), { status: 201 })

const revenue = HttpApiEndpoint.get("revenue", "/revenue")
  .setUrlParams(Schema.Struct({ region: Schema.optional(Schema.String) }))
  .addSuccess(Schema.Array(Revenue))

const download = HttpApiEndpoint.get("download", "/orders").addSuccess(
  HttpApiSchema.Text({ contentType: "application/x-ndjson" })
)

export const Api = HttpApi.make("shop").add(
  HttpApiGroup.make("orders").add(ingest).add(revenue).add(download).middleware(HttpApiSession.Authentication)
)
