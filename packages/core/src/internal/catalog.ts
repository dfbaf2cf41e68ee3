import * as Identifier from "@effect-iceberg/format/Identifier"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import type * as Either from "effect/Either"
import * as Stream from "effect/Stream"
import type { CatalogBackend, LoadedTable, Operations } from "../CatalogBackend.js"
import type { CatalogError } from "../CatalogError.js"
import type * as FileIO from "../FileIO.js"
import * as Middleware from "../Middleware.js"
import { traverse } from "../private/traverse.js"
import * as Removals from "../private/Removals.js"
import type { ScanPlanner } from "../ScanPlanner.js"
import type { Table } from "../Table.js"
import * as Telemetry from "../Telemetry.js"
import { BindingId } from "./binding.js"
import type { FileCache } from "./fileCache.js"
import type { Ownership } from "./owner.js"
import { withSpan } from "../private/Spans.js"

export const PartsId: unique symbol = Symbol("@effect-iceberg/core/CatalogParts")

export interface Parts<R> {
  readonly backend: CatalogBackend<R>
  readonly fileIO: FileIO.Service
  readonly cache: FileCache
  readonly ownership: Ownership<R>
}

export interface CatalogService<R> extends Operations<R, Table<R>, Identifier.Input> {
  /** Loads several tables at once. The results are in order, and one table's failure does not hide the others. */
  readonly loadTables: (
    names: ReadonlyArray<Identifier.Input>
  ) => Effect.Effect<ReadonlyArray<Either.Either<Table<R>, CatalogError>>, CatalogError, R>
  readonly [PartsId]: Parts<R>
}

const concurrentLoads = 16

const owned = Effect.succeed(undefined)

const traced: Middleware.Middleware<Middleware.CatalogCall, never> = (call, proceed) => {
  const attributes = {
    "iceberg.catalog": call.catalog,
    "iceberg.subject": call.namespace?.join(".") ?? call.identifiers.map(Identifier.format).join(", ")
  }
  return call.operation === "loadTable" || call.operation === "loadTables"
    ? Telemetry.step("load", attributes)(proceed)
    : withSpan(proceed, `iceberg.catalog.${call.operation}`, attributes)
}

/** A deletion that failed may have removed some of its files. */
const announced = <A, E, R>(call: Middleware.FileCall, proceed: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  call.operation === "delete" ? Effect.ensuring(proceed, Removals.announce(call.locations)) : proceed

const guarded =
  <R>(planner: ScanPlanner<R>, guard: Effect.Effect<void, CatalogError, R>): ScanPlanner<R> =>
  (request) =>
    Stream.unwrap(Effect.map(guard, () => planner(request)))

/** Turns a backend into the service that applications call, whose tables are bound to their caller. */
export const makeService = <R>(parts: Parts<R>): CatalogService<R> => {
  const { cache, fileIO, ownership } = parts
  // Noting the caller first is what makes a call without a session fail before it reaches the backend.
  const backend = Middleware.wrapBackend<R, R>(parts.backend, (call, proceed) =>
    Effect.zipRight(ownership(call.catalog), traced(call, proceed))
  )

  const bind = (identifier: Identifier.Identifier, loaded: LoadedTable<R>): Effect.Effect<Table<R>, never, R> =>
    Effect.map(ownership(`Table ${Identifier.format(identifier)}`), (guard) => ({
      catalogName: backend.name,
      identifier,
      metadata: loaded.metadata,
      metadataLocation: loaded.metadataLocation,
      entryId: loaded.entryId,
      restrictions: loaded.restrictions,
      planner: loaded.planner && guarded(loaded.planner, guard),
      files: Middleware.wrapFiles<R, R>(fileIO.open(loaded.access), (call, proceed) =>
        Effect.zipRight(guard, announced(call, proceed))
      ),
      [BindingId]: { guard, backend, load: loadTable, cache, whyNotOwned: loaded.whyNotOwned ?? owned }
    }))

  const named =
    <Args extends ReadonlyArray<unknown>, A>(method: (identifier: Identifier.Identifier, ...args: Args) => A) =>
    (name: Identifier.Input, ...args: Args): A =>
      method(Identifier.from(name), ...args)

  const bound = <Args extends ReadonlyArray<unknown>>(
    method: (identifier: Identifier.Identifier, ...args: Args) => Effect.Effect<LoadedTable<R>, CatalogError, R>
  ) => named((identifier, ...args: Args) => Effect.flatMap(method(identifier, ...args), (t) => bind(identifier, t)))

  const loadTable = bound(backend.loadTable)

  const loadTables: CatalogService<R>["loadTables"] = (names) => {
    const identifiers = names.map(Identifier.from)
    if (backend.loadTables === undefined || identifiers.length < 2) {
      return traverse(identifiers, (name) => Effect.either(loadTable(name)), concurrentLoads)
    }
    return Effect.flatMap(backend.loadTables(identifiers), (results) =>
      Effect.forEach(Arr.zip(identifiers, results), ([identifier, result]) =>
        Effect.either(Effect.flatMap(result, (loaded) => bind(identifier, loaded)))
      )
    )
  }

  return {
    ...backend,
    createTable: bound(backend.createTable),
    stageTable: bound(backend.stageTable),
    registerTable: bound(backend.registerTable),
    loadTable,
    loadTables,
    tableExists: named(backend.tableExists),
    renameTable: (from, to) => backend.renameTable(Identifier.from(from), Identifier.from(to)),
    dropTable: named(backend.dropTable),
    purgeTable: named(backend.purgeTable),
    createView: named(backend.createView),
    registerView: named(backend.registerView),
    loadView: named(backend.loadView),
    viewExists: named(backend.viewExists),
    renameView: (from, to) => backend.renameView(Identifier.from(from), Identifier.from(to)),
    dropView: named(backend.dropView),
    [PartsId]: parts
  }
}

/** The same catalog behind a middleware, which also sees the refreshes and commits of the tables that it loads. */
export const withMiddleware = <R>(
  catalog: CatalogService<R>,
  middleware: Middleware.Middleware<Middleware.CatalogCall, R>
): CatalogService<R> =>
  makeService({ ...catalog[PartsId], backend: Middleware.wrapBackend(catalog[PartsId].backend, middleware) })

export const mapFileIO = <R>(
  catalog: CatalogService<R>,
  wrap: (fileIO: FileIO.Service) => FileIO.Service
): CatalogService<R> => makeService({ ...catalog[PartsId], fileIO: wrap(catalog[PartsId].fileIO) })
