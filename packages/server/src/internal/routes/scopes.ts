import type * as Protocol from "@effect-iceberg/rest/private/Protocol"
import type { Scope } from "../../Rights.js"

/** The routes that need no token. */
export const openRoutes = ["token", "jwks", "health"] as const

export type OpenName = (typeof openRoutes)[number]

/** `presign` is a form of `sign`, on the same route. */
export type GuardedName = Exclude<Protocol.Name, OpenName | "presign">

/** The scope of every other route. The server serves only what is listed here. */
export const scopes: Readonly<Record<GuardedName, Scope>> = {
  config: "catalog:read",
  listCatalogs: "catalog:read",
  loadCatalog: "catalog:read",
  createCatalog: "catalog:write",
  dropCatalog: "catalog:write",

  listNamespaces: "namespace:read",
  loadNamespace: "namespace:read",
  namespaceExists: "namespace:read",
  createNamespace: "namespace:write",
  updateNamespace: "namespace:write",
  dropNamespace: "namespace:write",

  listTables: "table:read",
  loadTable: "table:read",
  tableExists: "table:read",
  reportMetrics: "table:read",
  createTable: "table:write",
  registerTable: "table:write",
  updateTable: "table:write",
  updateTables: "table:write",
  renameTable: "table:write",
  dropTable: "table:write",
  unregisterTable: "table:write",

  listViews: "table:read",
  loadView: "table:read",
  viewExists: "table:read",
  createView: "table:write",
  registerView: "table:write",
  updateView: "table:write",
  renameView: "table:write",
  dropView: "table:write",

  loadCredentials: "table:data",
  batchCredentials: "table:data",
  sign: "table:data",
  planScan: "table:data",
  fetchPlan: "table:data",
  cancelPlan: "table:data",
  fetchScanTasks: "table:data"
}
