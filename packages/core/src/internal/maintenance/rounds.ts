/** Upkeep of many tables, once or on a schedule. */
import * as Identifier from "@effect-iceberg/format/Identifier"
import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as Schedule from "effect/Schedule"
import * as Stream from "effect/Stream"
import type { CatalogError } from "../../CatalogError.js"
import { Catalogs } from "../../Catalogs.js"
import type { CatalogOptions, ScheduleOptions, TableResult } from "../../Maintenance.js"
import * as Reference from "../../Reference.js"
import * as Session from "../../Session.js"
import type * as SessionCatalog from "../../SessionCatalog.js"
import type { TableWriter } from "../../TableWriter.js"
import { maintain } from "./upkeep.js"

type Catalog = SessionCatalog.Service

/**
 * The tables of a namespace and of those below it, as far as the session may list them: it may be shown a namespace that
 * only leads to its own. One that was dropped since it was listed has none.
 */
const tablesIn = (
  catalog: Catalog,
  namespace: Identifier.Namespace
): Effect.Effect<ReadonlyArray<Identifier.Identifier>, CatalogError, Session.Session> =>
  Effect.gen(function* () {
    const tables = namespace.length === 0 ? Either.right([]) : yield* Effect.either(catalog.listTables(namespace))
    if (Either.isLeft(tables) && tables.left._tag !== "Forbidden") return yield* tables.left
    const children = yield* catalog.listNamespaces(namespace.length === 0 ? undefined : namespace)
    // A flat catalog ignores the parent, and lists the top level again.
    const below = yield* Effect.forEach(
      children.filter((child) => child.length > namespace.length),
      (child) => Effect.catchTag(tablesIn(catalog, child), "NoSuchNamespace", "Forbidden", () => Effect.succeed([]))
    )
    // A refusal counts only where it leaves nothing to do.
    const found = below.flat()
    return found.length === 0 ? yield* tables : [...Either.getOrElse(tables, () => []), ...found]
  })

export const maintainAll = (
  options: CatalogOptions
): Stream.Stream<TableResult, CatalogError, Catalogs | TableWriter | Session.Session> =>
  Effect.gen(function* () {
    const { namespace = [], dryRun, skip, onProgress } = options
    const catalogs = yield* Catalogs
    const catalog = yield* catalogs.get(Reference.defaultsOf(yield* Session.current, catalogs.defaultName).catalog)

    const visit = (identifier: Identifier.Identifier) =>
      catalog.loadTable(identifier).pipe(
        Effect.flatMap((table) =>
          maintain(table, { dryRun, skip, onProgress: onProgress && ((progress) => onProgress(progress, identifier)) })
        ),
        Effect.map(({ steps }) => steps),
        Effect.either,
        Effect.map((steps): TableResult => ({ identifier, steps }))
      )
    const wasDropped = ({ steps }: TableResult): boolean => Either.isLeft(steps) && steps.left._tag === "NoSuchTable"
    return Stream.fromIterable(yield* tablesIn(catalog, namespace)).pipe(
      Stream.mapEffect(visit),
      Stream.filter((result) => !wasDropped(result))
    )
  }).pipe(Stream.unwrap)

const log = ({ identifier, steps }: TableResult): Effect.Effect<void> => {
  const name = Identifier.format(identifier)
  return Either.match(steps, {
    onLeft: (error) => Effect.logWarning(`The upkeep of ${name} failed: ${error.message}`),
    onRight: Effect.forEach(({ detail, outcome, task }) => Effect.logInfo(`${name}: ${task} ${outcome}: ${detail}`), {
      discard: true
    })
  })
}

/** Looking for orphans lists every file and reads every manifest, and they take days to ripen. */
const orphanInterval = Duration.toMillis("1 day")

export const everyRound = <E, R>(
  options: ScheduleOptions<E, R>
): Effect.Effect<void, never, Catalogs | TableWriter | R> =>
  Effect.gen(function* () {
    const { session, every = "1 hour", namespace, skip = [], onResult = log } = options
    let orphansAtMs = Option.none<number>()

    const round = Effect.gen(function* () {
      const nowMs = yield* Clock.currentTimeMillis
      const hasLooked = Option.exists(orphansAtMs, (atMs) => nowMs - atMs < orphanInterval)
      const results = maintainAll({ namespace, skip: hasLooked ? [...skip, "remove-orphans"] : skip })
      const context = Effect.isEffect(session) ? yield* session : session
      yield* Session.withSession(Stream.runForEach(results, onResult), context)
      if (!hasLooked) orphansAtMs = Option.some(nowMs)
    })
    yield* round.pipe(
      Effect.catchAllCause((cause) => Effect.logWarning("A round of upkeep failed", cause)),
      Effect.repeat(Schedule.spaced(every))
    )
  })
