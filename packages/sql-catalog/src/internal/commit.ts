/** The one way that an entry comes to point to a metadata file: plan, write the files, swap, and plan again on a loss. */
import { type CatalogError, CommitConflict, CommitStateUnknown } from "@effect-iceberg/core/CatalogError"
import { traverse } from "@effect-iceberg/core/private/traverse"
import * as Identifier from "@effect-iceberg/format/Identifier"
import * as TableProperties from "@effect-iceberg/format/TableProperties"
import type { SqlError } from "@effect/sql/SqlError"
import * as Effect from "effect/Effect"
import * as Confinement from "./confinement.js"
import * as Copies from "./copies.js"
import * as Entries from "./entries.js"
import type { CatalogEnvironment } from "./environment.js"
import * as Kinds from "./kinds.js"
import type { Kind, Metadata, Stored } from "./kinds.js"
import * as Locations from "./locations.js"
import * as Ownership from "./ownership.js"
import * as Placement from "./placement.js"
import * as Places from "./places.js"
import * as Reservations from "./reservations.js"
import * as Rows from "./rows.js"
import { catchEndFailure, lock, transaction, unavailable } from "./sql.js"

type Result<A> = Effect.Effect<A, CatalogError | SqlError>

/** What one entry should become. */
export interface Plan<M extends Metadata> {
  /** What it holds now, or `undefined` to create it. */
  readonly base: (Rows.Expected & { readonly key: string | null; readonly metadata?: M | undefined }) | undefined
  readonly metadata: M
  /** The file that holds `metadata` already, if one does. */
  readonly metadataLocation?: string | undefined
  readonly place: Rows.Place
}

export interface Change<M extends Metadata> {
  readonly identifier: Identifier.Identifier
  /** Runs afresh for each attempt. */
  readonly plan: Result<Plan<M>>
}

interface Planned<M extends Metadata> extends Plan<M> {
  readonly identifier: Identifier.Identifier
}

type Written<M extends Metadata> = Planned<M> & Stored<M>

/** Each lost swap means that another process committed, so only extreme contention comes near this. */
const maxAttempts = 64

class LostSwap {
  readonly _tag = "LostSwap"
}

const moves = ({ base, place }: Plan<Metadata>): boolean => base?.key !== place.key

const foldersOf = ({ metadata, place }: Plan<Metadata>): ReadonlyArray<string> | undefined =>
  place.isServed ? Places.foldersOf(place, metadata) : undefined

const point = Effect.fnUntraced(function* <M extends Metadata>(
  env: CatalogEnvironment,
  kind: Kind<M>,
  entry: Written<M>
): Effect.fn.Return<void, CatalogError | SqlError | LostSwap> {
  const { identifier, base } = entry
  if (base === undefined) yield* Entries.checkVacant(env, identifier)
  if (moves(entry)) {
    if (env.confineLocations) yield* Confinement.checkOverlap(env, identifier, entry.metadata.location)
    yield* Reservations.release(env, entry.place.key)
    yield* Reservations.leave(env, identifier, base?.key ?? null)
  }
  const landed = yield* base === undefined
    ? Rows.insert(env, identifier, kind.type, entry)
    : Rows.swap(env, identifier, base, entry)
  if (!landed) return yield* Effect.fail(new LostSwap())
})

/** Deletes the table's own files that this commit pushed out of the metadata log, if it asks for that. */
const cleanUp = (env: CatalogEnvironment, entry: Written<Metadata>): Effect.Effect<void> => {
  const { base, identifier, metadata, place } = entry
  if (!TableProperties.allows(metadata.properties, "write.metadata.delete-after-commit.enabled")) return Effect.void
  if (base?.metadata === undefined || !Kinds.table.is(base.metadata) || !Kinds.table.is(metadata)) return Effect.void

  const kept = new Set([entry.metadataLocation, ...metadata.metadataLog.map((logged) => logged.metadataFile)])
  const folders = [metadata.location, TableProperties.metadataFolder(metadata)]
  const expired = base.metadata.metadataLog
    .map((logged) => logged.metadataFile)
    .filter((file) => !kept.has(file) && file.includes(".metadata.json"))
    .filter((file) => folders.some((folder) => Locations.isWithin(file, folder)))
  if (expired.length === 0) return Effect.void

  return Ownership.whyNotOwned(env, identifier, entry).pipe(
    Effect.flatMap((why) =>
      why === undefined
        ? env.metadataFiles.discard(expired, Places.foldersOf(place, metadata))
        : Effect.logDebug(`The old metadata files of ${Identifier.format(identifier)} stay, as ${why}`)
    ),
    // The commit has landed, and a file that stays behind is only an orphan.
    Effect.ignore
  )
}

/** A copy goes with its snapshot, and with the entry that a registration replaces. */
const removeCopies = (env: CatalogEnvironment, { base, metadata, place }: Plan<Metadata>): Effect.Effect<void> => {
  if (!place.isServed || !base?.entryId || !Kinds.table.is(metadata)) return Effect.void
  if (base.metadata === undefined || !Kinds.table.is(base.metadata)) return Copies.remove(env, base.entryId)
  // New snapshots come last, so with none removed the last of the earlier ones keeps its index.
  const last = base.metadata.snapshots.length - 1
  if (base.metadata.snapshots[last]?.snapshotId === metadata.snapshots[last]?.snapshotId) return Effect.void
  return Copies.remove(env, base.entryId, new Set(metadata.snapshots.map((snapshot) => snapshot.snapshotId)))
}

/** The database may have committed although its reply was lost. */
const unknownOutcome = (plans: ReadonlyArray<Plan<Metadata>>, error: SqlError): CommitStateUnknown => {
  const snapshotIds = (metadata: Metadata | undefined): ReadonlyArray<bigint> =>
    metadata !== undefined && Kinds.table.is(metadata) ? metadata.snapshots.map((snapshot) => snapshot.snapshotId) : []
  const before = new Set(plans.flatMap(({ base }) => snapshotIds(base?.metadata)))
  return new CommitStateUnknown({
    reason: unavailable(error).reason,
    snapshotIds: plans.flatMap(({ metadata }) => snapshotIds(metadata)).filter((id) => !before.has(id)),
    replayable: false
  })
}

const swapAll = <M extends Metadata>(
  env: CatalogEnvironment,
  kind: Kind<M>,
  entries: ReadonlyArray<Written<M>>
): Effect.Effect<void, CatalogError | SqlError | LostSwap> => {
  // The usual commit, to one table that stays where it is, waits for no other table's.
  const standsAlone = entries.length === 1 && !entries.some(moves)
  let mayHaveCommitted = false
  const points = traverse(entries, (entry) => point(env, kind, entry))
  const swaps = Effect.map(standsAlone ? points : Effect.zipRight(lock(env.sql), points), () => {
    mayHaveCommitted = true
  })
  return catchEndFailure(transaction(env.sql, swaps), (error) =>
    mayHaveCommitted ? unknownOutcome(entries, error) : error
  )
}

const attempt = Effect.fnUntraced(function* <M extends Metadata>(
  env: CatalogEnvironment,
  kind: Kind<M>,
  changes: ReadonlyArray<Change<M>>
): Effect.fn.Return<ReadonlyArray<Rows.Entry<M>>, CatalogError | SqlError | LostSwap> {
  const { metadataFiles } = env
  const plans = yield* traverse(changes, ({ identifier, plan }) =>
    Effect.map(plan, (planned): Planned<M> => ({ identifier, ...planned }))
  )
  const newFiles: Array<Written<M>> = []
  const write = (plan: Planned<M>): Result<Written<M>> =>
    plan.metadataLocation !== undefined
      ? Effect.succeed({ ...plan, metadataLocation: plan.metadataLocation })
      : metadataFiles.write(kind, plan.metadata, plan.base?.metadataLocation, foldersOf(plan)).pipe(
          Effect.map(({ metadataLocation }) => ({ ...plan, metadataLocation })),
          Effect.tap((written) => newFiles.push(written))
        )
  const discardNew = Effect.suspend(() =>
    Effect.forEach(newFiles, (file) => metadataFiles.discard([file.metadataLocation], foldersOf(file)))
  )

  const entries = yield* Effect.uninterruptibleMask((restore) =>
    restore(traverse(plans, write, 8)).pipe(
      Effect.onError(() => discardNew),
      Effect.tap((entries) =>
        Effect.tapError(swapAll(env, kind, entries), (error) =>
          error._tag === "CommitStateUnknown" ? Effect.void : discardNew
        )
      )
    )
  )

  for (const entry of entries) {
    const previous = entry.base?.metadataLocation
    if (previous !== undefined && previous !== entry.metadataLocation) metadataFiles.forget(previous)
    yield* cleanUp(env, entry)
    yield* removeCopies(env, entry)
  }
  return entries.map(({ metadata, metadataLocation, place }) => ({ metadata, metadataLocation, place }))
})

const attemptUntilLanded = <M extends Metadata>(
  env: CatalogEnvironment,
  kind: Kind<M>,
  changes: ReadonlyArray<Change<M>>,
  attemptsLeft: number
): Result<ReadonlyArray<Rows.Entry<M>>> =>
  Effect.catchTag(attempt(env, kind, changes), "LostSwap", () =>
    attemptsLeft > 1
      ? attemptUntilLanded(env, kind, changes, attemptsLeft - 1)
      : new CommitConflict({ reason: `Cannot commit: other commits came first ${maxAttempts} times in a row` })
  )

/** Lands all the changes or none. Their identifiers must differ. */
export const commitAll = <M extends Metadata>(
  env: CatalogEnvironment,
  kind: Kind<M>,
  changes: ReadonlyArray<Change<M>>
): Result<ReadonlyArray<Rows.Entry<M>>> =>
  env.locks(
    changes.map(({ identifier }) => env.catalog + Identifier.key(identifier)),
    attemptUntilLanded(env, kind, changes, maxAttempts)
  )

export const commitOne = <M extends Metadata>(
  env: CatalogEnvironment,
  kind: Kind<M>,
  change: Change<M>
): Result<Rows.Entry<M>> =>
  Effect.flatMap(commitAll(env, kind, [change]), ([stored]) => Effect.orDie(Effect.fromNullable(stored)))

/** The plan that creates an entry. */
export const planNew = <M extends Metadata>(
  env: CatalogEnvironment,
  identifier: Identifier.Identifier,
  metadata: M
): Result<Plan<M>> =>
  Effect.map(Placement.ofCreated(env, identifier, metadata), (place) => ({ base: undefined, metadata, place }))

/** The plan that takes `base` to `metadata`, which may be the same. */
export const planFrom = <M extends Metadata>(
  env: CatalogEnvironment,
  identifier: Identifier.Identifier,
  base: Rows.Entry<M>,
  metadata: M
): Result<Plan<M>> =>
  Effect.map(Placement.ofUpdated(env, identifier, base, metadata), (place) => ({
    base: {
      metadataLocation: base.metadataLocation,
      entryId: base.place.entryId,
      key: base.place.key,
      metadata: base.metadata
    },
    metadata,
    metadataLocation: metadata === base.metadata ? base.metadataLocation : undefined,
    place
  }))

/** Points a name at a metadata file that exists already. */
export const register = <M extends Metadata>(
  env: CatalogEnvironment,
  kind: Kind<M>,
  identifier: Identifier.Identifier,
  metadataLocation: string,
  overwrite = false
): Result<Rows.Entry<M>> =>
  commitOne(env, kind, {
    identifier,
    plan: Effect.gen(function* () {
      const row = overwrite ? yield* Rows.find(env, identifier) : undefined
      const replaced = row?.type === kind.type ? row : undefined
      if (replaced === undefined) yield* Entries.checkVacant(env, identifier)
      const stored = yield* Entries.readForeign(env, kind, metadataLocation)
      return {
        ...stored,
        base: replaced && {
          metadataLocation: replaced.metadataLocation,
          entryId: replaced.entryId,
          key: replaced.locationKey
        },
        place: yield* Placement.ofRegistered(env, identifier, stored, replaced)
      }
    })
  })
