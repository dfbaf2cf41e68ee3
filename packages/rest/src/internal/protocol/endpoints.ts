import type { Malformed } from "@effect-iceberg/format/FormatError"
import * as Json from "@effect-iceberg/format/private/Json"
import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import * as Body from "./bodies.js"

/** Turns a body into text and back, with 64-bit integers exact. Errors never quote the text. */
export interface Codec<A> {
  /** Gives `undefined` where the endpoint has no body. */
  readonly encode: (value: A) => string | undefined
  readonly decode: (text: string) => Either.Either<A, Malformed>
}

/** One operation of the protocol. */
export interface Endpoint<Request, Reply> {
  readonly method: "GET" | "HEAD" | "POST" | "DELETE"
  /** The specification's template, such as `/v1/{prefix}/namespaces/{namespace}`. */
  readonly path: string
  /** The method and the path, as a server's configuration lists them. */
  readonly id: string
  /** Whether a server that lists no endpoints is taken to have it. */
  readonly assumed: boolean
  /** What a bare 404 says is missing. */
  readonly missing: "Catalog" | "Namespace" | "Table" | "View"
  /** What a bare 409 means. `Commit` also marks the endpoints whose outcome is unknown after a 5xx. */
  readonly conflict: "Commit" | "Exists" | "NotEmpty"
  readonly request: Codec<Request>
  readonly reply: Codec<Reply>
}

export const json = <A, I>(schema: Schema.Schema<A, I>, what: string): Codec<A> => {
  const encode = Schema.encodeSync(schema)
  const decode = Json.decode(schema, what)
  return {
    encode: (value) => Json.stringify(encode(value)),
    decode: (text) => Either.flatMap(Json.parse(text), decode)
  }
}

const decodeTokenRequest = Json.decode(Body.TokenRequest, "token request")

const tokenForm: Codec<typeof Body.TokenRequest.Type> = {
  encode: (request) => {
    const form = new URLSearchParams()
    for (const [key, value] of Object.entries(request)) if (value !== undefined) form.set(key, value)
    return form.toString()
  },
  // RFC 6749 treats a parameter without a value as absent.
  decode: (text) =>
    decodeTokenRequest(Object.fromEntries([...new URLSearchParams(text)].filter(([, value]) => value !== "")))
}

const none: Codec<void> = { encode: () => undefined, decode: () => Either.void }
const takes = <A, I>(schema: Schema.Schema<A, I>): Codec<A> => json(schema, "request")
const gives = <A, I>(schema: Schema.Schema<A, I>): Codec<A> => json(schema, "reply")

type Any = Endpoint<never, never>

const endpoint = <Request, Reply>(
  method: Any["method"],
  path: string,
  request: Codec<Request>,
  reply: Codec<Reply>,
  traits: Pick<Any, "missing"> & Partial<Pick<Any, "assumed" | "conflict">>
): Endpoint<Request, Reply> => ({
  method,
  path,
  id: `${method} ${path}`,
  request,
  reply,
  assumed: false,
  conflict: "Exists",
  ...traits
})

const root = "/v1/{prefix}"
const namespace = `${root}/namespaces/{namespace}`
const table = `${namespace}/tables/{table}`
const view = `${namespace}/views/{view}`

const ofCatalog = { missing: "Catalog" } as const
const ofNamespace = { missing: "Namespace" } as const
const ofTable = { missing: "Table" } as const
const ofView = { missing: "View" } as const
const basicNamespace = { ...ofNamespace, assumed: true }
const basicTable = { ...ofTable, assumed: true }
const tableCommit = { ...basicTable, conflict: "Commit" } as const

/** Every endpoint, by the name of its operation. `sign` and `presign` are the two forms of one route. */
export const endpoints = {
  config: endpoint("GET", "/v1/config", none, gives(Body.ConfigReply), ofCatalog),
  token: endpoint("POST", "/v1/oauth/tokens", tokenForm, gives(Body.TokenReply), ofCatalog),
  jwks: endpoint("GET", "/.well-known/jwks.json", none, gives(Body.KeySet), ofCatalog),
  health: endpoint("GET", "/health", none, gives(Body.Health), ofCatalog),

  listCatalogs: endpoint("GET", "/v1/catalogs", none, gives(Body.CatalogList), ofCatalog),
  createCatalog: endpoint("POST", "/v1/catalogs", takes(Body.NewCatalog), gives(Body.Catalog), ofCatalog),
  loadCatalog: endpoint("GET", "/v1/catalogs/{prefix}", none, gives(Body.Catalog), ofCatalog),
  dropCatalog: endpoint("DELETE", "/v1/catalogs/{prefix}", none, none, { ...ofCatalog, conflict: "NotEmpty" }),

  listNamespaces: endpoint("GET", `${root}/namespaces`, none, gives(Body.NamespacePage), basicNamespace),
  createNamespace: endpoint(
    "POST",
    `${root}/namespaces`,
    takes(Body.NamespaceInfo),
    gives(Body.NamespaceInfo),
    basicNamespace
  ),
  loadNamespace: endpoint("GET", namespace, none, gives(Body.NamespaceInfo), basicNamespace),
  namespaceExists: endpoint("HEAD", namespace, none, none, ofNamespace),
  updateNamespace: endpoint(
    "POST",
    `${namespace}/properties`,
    takes(Body.PropertyChange),
    gives(Body.PropertyChanges),
    basicNamespace
  ),
  dropNamespace: endpoint("DELETE", namespace, none, none, { ...basicNamespace, conflict: "NotEmpty" }),

  listTables: endpoint("GET", `${namespace}/tables`, none, gives(Body.IdentifierPage), basicNamespace),
  createTable: endpoint("POST", `${namespace}/tables`, takes(Body.NewTable), gives(Body.LoadedTable), basicNamespace),
  registerTable: endpoint(
    "POST",
    `${namespace}/register`,
    takes(Body.Register),
    gives(Body.LoadedTable),
    basicNamespace
  ),
  loadTable: endpoint("GET", table, none, gives(Body.LoadedTable), basicTable),
  tableExists: endpoint("HEAD", table, none, none, ofTable),
  updateTable: endpoint("POST", table, takes(Body.TableCommit), gives(Body.CommittedTable), tableCommit),
  updateTables: endpoint("POST", `${root}/transactions/commit`, takes(Body.Transaction), none, tableCommit),
  renameTable: endpoint("POST", `${root}/tables/rename`, takes(Body.Rename), none, basicTable),
  dropTable: endpoint("DELETE", table, none, none, basicTable),
  reportMetrics: endpoint("POST", `${table}/metrics`, takes(Body.MetricsReport), none, basicTable),
  unregisterTable: endpoint("POST", `${table}/unregister`, none, gives(Body.CommittedTable), ofTable),

  planScan: endpoint("POST", `${table}/plan`, takes(Body.PlanRequest), gives(Body.Plan), ofTable),
  fetchPlan: endpoint("GET", `${table}/plan/{plan-id}`, none, gives(Body.Plan), ofTable),
  cancelPlan: endpoint("DELETE", `${table}/plan/{plan-id}`, none, none, ofTable),
  fetchScanTasks: endpoint("POST", `${table}/tasks`, takes(Body.PlanTask), gives(Body.ScanTasks), ofTable),

  loadCredentials: endpoint("GET", `${table}/credentials`, none, gives(Body.Credentials), ofTable),
  batchCredentials: endpoint(
    "POST",
    `${root}/tables/credentials/batch`,
    takes(Body.CredentialsBatch),
    gives(Body.CredentialsResults),
    ofCatalog
  ),
  sign: endpoint("POST", `${table}/sign`, takes(Body.SignRequest), gives(Body.SignReply), ofTable),
  presign: endpoint("POST", `${table}/sign`, takes(Body.PresignRequest), gives(Body.PresignReply), ofTable),

  listViews: endpoint("GET", `${namespace}/views`, none, gives(Body.IdentifierPage), ofNamespace),
  createView: endpoint("POST", `${namespace}/views`, takes(Body.NewView), gives(Body.LoadedView), ofNamespace),
  registerView: endpoint(
    "POST",
    `${namespace}/register-view`,
    takes(Body.Register),
    gives(Body.LoadedView),
    ofNamespace
  ),
  loadView: endpoint("GET", view, none, gives(Body.LoadedView), ofView),
  viewExists: endpoint("HEAD", view, none, none, ofView),
  updateView: endpoint("POST", view, takes(Body.ViewCommit), gives(Body.LoadedView), { ...ofView, conflict: "Commit" }),
  renameView: endpoint("POST", `${root}/views/rename`, takes(Body.Rename), none, ofView),
  dropView: endpoint("DELETE", view, none, none, ofView)
} as const
