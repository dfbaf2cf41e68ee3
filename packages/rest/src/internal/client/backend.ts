import type { CatalogBackend, CommitOptions, TableCommit, View } from "@effect-iceberg/core/CatalogBackend"
import { type CatalogError, CommitStateUnknown, NoSuchView } from "@effect-iceberg/core/CatalogError"
import { Malformed } from "@effect-iceberg/format/FormatError"
import * as Identifier from "@effect-iceberg/format/Identifier"
import * as Effect from "effect/Effect"
import * as Protocol from "../../private/Protocol.js"
import { type Api, type Call, isRefusal } from "./api.js"
import type { TableLoading } from "./tables.js"

const { endpoints } = Protocol

const viewOf = (loaded: Protocol.Reply<"loadView">): View => ({
  metadata: loaded.metadata,
  metadataLocation: loaded["metadata-location"]
})

/** The catalog's operations, as requests. */
export const makeBackend = <R>(api: Api<R>, tables: TableLoading<R>): CatalogBackend<R> => {
  const { name, properties, takesIdempotencyKeys } = api.server

  const allPages = <Page extends { readonly "next-page-token"?: string | undefined }>(
    endpoint: Protocol.Endpoint<void, Page>,
    call: Omit<Call<void>, "body">
  ): Effect.Effect<ReadonlyArray<Page>, CatalogError, R> =>
    Effect.gen(function* () {
      const pages = new Map<string, Page>()
      const pageSize = properties["rest-page-size"] && encodeURIComponent(properties["rest-page-size"])
      let token = ""
      do {
        if (pages.has(token)) return yield* new Malformed({ what: "listing", reason: "its pages go in a circle" })
        const query = { ...call.query, pageSize, pageToken: encodeURIComponent(token) }
        const page: Page = yield* api.call(endpoint, { ...call, query, body: undefined })
        pages.set(token, page)
        token = page["next-page-token"] ?? ""
      } while (token !== "")
      return [...pages.values()]
    })

  const list = (endpoint: typeof endpoints.listTables) => (namespace: Identifier.Namespace) =>
    Effect.map(allPages(endpoint, { namespace }), (pages) => pages.flatMap((page) => page.identifiers))

  /** Older servers have no HEAD routes. */
  const exists = <B>(
    head: Protocol.Endpoint<void, void>,
    get: Protocol.Endpoint<void, B>,
    subject: Omit<Call<void>, "body">
  ): Effect.Effect<boolean, CatalogError, R> => {
    const call = { ...subject, body: undefined }
    return (api.offers(head) ? api.send(head, call) : api.send(get, call)).pipe(
      Effect.as(true),
      Effect.catchIf(
        (error) => error._tag === `NoSuch${get.missing}`,
        () => Effect.succeed(false)
      )
    )
  }

  /** A catalog without view routes has no views. */
  const ofView = <A>(identifier: Identifier.Identifier, request: Effect.Effect<A, CatalogError, R>) =>
    Effect.catchTag(request, "Unsupported", (error): Effect.Effect<never, CatalogError> =>
      api.offers(endpoints.createView) ? error : new NoSuchView({ identifier })
    )

  const rename =
    (endpoint: typeof endpoints.renameTable) => (source: Identifier.Identifier, destination: Identifier.Identifier) =>
      api.call(endpoint, { ...source, destination, body: { source, destination } })

  /** Tells the caller of an unknown commit what to look for, and whether it may be sent again. */
  const explainUnknown = (commits: ReadonlyArray<TableCommit>, options: CommitOptions | undefined) =>
    Effect.mapError((error: CatalogError) =>
      error._tag === "CommitStateUnknown"
        ? new CommitStateUnknown({
            reason: error.reason,
            snapshotIds: commits
              .flatMap((commit) => commit.updates)
              .flatMap((update) => (update.action === "add-snapshot" ? [update.snapshot.snapshotId] : [])),
            replayable: takesIdempotencyKeys && options?.idempotencyKey !== undefined
          })
        : error
    )

  return {
    name,

    listNamespaces: (parent = []) =>
      Effect.gen(function* () {
        const encoded = yield* Protocol.encodeNamespace(parent, properties["namespace-separator"])
        const pages = yield* allPages(endpoints.listNamespaces, {
          namespace: parent,
          query: { parent: parent.length === 0 ? undefined : encoded }
        }).pipe(
          Effect.catchIf(
            (error) => parent.length > 0 && isRefusal(error),
            () => Effect.succeed([])
          )
        )
        // A server with flat namespaces refuses `parent`, or ignores it.
        return pages
          .flatMap((page) => page.namespaces)
          .filter((namespace) => namespace.length > parent.length && Identifier.isWithin(namespace, parent))
      }),
    createNamespace: (namespace, initial = {}) =>
      Effect.asVoid(api.send(endpoints.createNamespace, { namespace, body: { namespace, properties: initial } })),
    getNamespace: (namespace) =>
      Effect.map(api.call(endpoints.loadNamespace, { namespace, body: undefined }), (reply) => reply.properties),
    namespaceExists: (namespace) => exists(endpoints.namespaceExists, endpoints.loadNamespace, { namespace }),
    updateNamespace: (namespace, body) => api.call(endpoints.updateNamespace, { namespace, body }),
    dropNamespace: (namespace) => api.call(endpoints.dropNamespace, { namespace, body: undefined }),

    ...tables,
    listTables: list(endpoints.listTables),
    tableExists: (identifier) => exists(endpoints.tableExists, endpoints.loadTable, identifier),
    renameTable: rename(endpoints.renameTable),
    // Lakekeeper purges unless it is told not to.
    dropTable: (identifier) =>
      api.call(endpoints.dropTable, { ...identifier, query: { purgeRequested: "false" }, body: undefined }),
    purgeTable: (identifier) =>
      api.call(endpoints.dropTable, { ...identifier, query: { purgeRequested: "true" }, body: undefined }),
    updateTable: (commit, options) =>
      api.call(endpoints.updateTable, { ...commit.identifier, ...options, body: commit }).pipe(
        Effect.map((reply) => ({ metadata: reply.metadata, metadataLocation: reply["metadata-location"] })),
        explainUnknown([commit], options)
      ),
    updateTables: (commits, options) =>
      api
        .call(endpoints.updateTables, { ...commits[0]?.identifier, ...options, body: { "table-changes": commits } })
        .pipe(explainUnknown(commits, options)),

    listViews: (namespace) =>
      Effect.catchTag(list(endpoints.listViews)(namespace), "Unsupported", () => Effect.succeed([])),
    createView: (identifier, { location, properties: initial = {}, schema, version }) =>
      api
        .call(endpoints.createView, {
          ...identifier,
          body: { name: identifier.name, schema, "view-version": version, location, properties: initial }
        })
        .pipe(Effect.map(viewOf)),
    registerView: (identifier, metadataLocation) =>
      api
        .call(endpoints.registerView, {
          ...identifier,
          body: { name: identifier.name, "metadata-location": metadataLocation }
        })
        .pipe(Effect.map(viewOf)),
    loadView: (identifier) =>
      Effect.map(ofView(identifier, api.call(endpoints.loadView, { ...identifier, body: undefined })), viewOf),
    viewExists: (identifier) =>
      api.offers(endpoints.loadView)
        ? exists(endpoints.viewExists, endpoints.loadView, identifier)
        : Effect.succeed(false),
    renameView: rename(endpoints.renameView),
    dropView: (identifier) => ofView(identifier, api.call(endpoints.dropView, { ...identifier, body: undefined })),
    updateView: ({ identifier, updates, viewUuid }) =>
      api
        .call(endpoints.updateView, {
          ...identifier,
          body: {
            identifier,
            requirements: viewUuid === undefined ? [] : [{ type: "assert-view-uuid", uuid: viewUuid }],
            updates
          }
        })
        .pipe(Effect.map(viewOf))
  }
}
