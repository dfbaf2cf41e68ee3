/** Creating tables and committing to them. */
import type { TableCommit } from "@effect-iceberg/core/CatalogBackend"
import { type CatalogError, CommitConflict } from "@effect-iceberg/core/CatalogError"
import { Invalid } from "@effect-iceberg/format/FormatError"
import * as Identifier from "@effect-iceberg/format/Identifier"
import * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import * as TableRequirement from "@effect-iceberg/format/TableRequirement"
import * as TableUpdate from "@effect-iceberg/format/TableUpdate"
import type { SqlError } from "@effect/sql/SqlError"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import { randomUUID } from "node:crypto"
import { type Change, commitAll, commitOne, type Plan, planFrom, planNew } from "./commit.js"
import * as Entries from "./entries.js"
import type { CatalogEnvironment } from "./environment.js"
import * as Kinds from "./kinds.js"
import * as Locations from "./locations.js"
import * as Placement from "./placement.js"
import * as Reservations from "./reservations.js"
import type { Entry, Place } from "./rows.js"

type Result<A> = Effect.Effect<A, CatalogError | SqlError>
type Table = TableMetadata.TableMetadata

const define = (
  env: CatalogEnvironment,
  identifier: Identifier.Identifier,
  definition: TableMetadata.Definition
): Result<Table> =>
  Effect.gen(function* () {
    yield* Entries.checkVacant(env, identifier)
    const tableUuid = randomUUID()
    const location = Locations.absolute(
      definition.location || (yield* Entries.defaultLocation(env, identifier, tableUuid))
    )
    return yield* TableMetadata.make({ ...definition, location }, { tableUuid, nowMs: yield* Clock.currentTimeMillis })
  })

export const create = (
  env: CatalogEnvironment,
  identifier: Identifier.Identifier,
  definition: TableMetadata.Definition
): Result<Entry<Table>> =>
  commitOne(env, Kinds.table, {
    identifier,
    plan: Effect.flatMap(define(env, identifier, definition), (metadata) => planNew(env, identifier, metadata))
  })

/** The table is not stored: the commit that creates it says everything again. */
export const stage = (
  env: CatalogEnvironment,
  identifier: Identifier.Identifier,
  definition: TableMetadata.Definition
): Result<{ readonly metadata: Table; readonly place: Place }> =>
  Effect.gen(function* () {
    const metadata = yield* define(env, identifier, definition)
    const place = yield* Placement.ofCreated(env, identifier, metadata)
    // Nobody can come upon a default location, which ends in a new UUID.
    if (env.confineLocations && definition.location) yield* Reservations.stage(env, identifier, place.key)
    return { metadata, place }
  })

/** No requirement can say that no other ref exists, and removing a snapshot would take a new ref to it along. */
const newRef = (base: Table, updates: TableCommit["updates"]): string | undefined => {
  const removed = new Set(updates.flatMap((update) => (update.action === "remove-snapshots" ? update.snapshotIds : [])))
  const known = new Set(
    updates.flatMap((update) =>
      update.action === "remove-snapshot-ref" || update.action === "set-snapshot-ref" ? update.name : []
    )
  )
  const [name, ref] = Array.from(base.refs).find(([key, ref]) => removed.has(ref.snapshotId) && !known.has(key)) ?? []
  return ref && `Cannot remove snapshot ${ref.snapshotId}: the ${ref.type} ${name} points at it`
}

const checkRequirements = (
  { requirements, updates }: TableCommit,
  base: Table | undefined
): Effect.Effect<void, CommitConflict> => {
  const reasons = requirements.map((requirement) => TableRequirement.violation(requirement, base))
  const reason =
    reasons.find((found) => found !== undefined) ??
    (base && (TableUpdate.staleness(base, updates) ?? newRef(base, updates)))
  return reason === undefined ? Effect.void : new CommitConflict({ reason })
}

const planCreation = (env: CatalogEnvironment, commit: TableCommit): Result<Plan<Table>> =>
  Effect.gen(function* () {
    yield* Entries.checkVacant(env, commit.identifier)
    yield* checkRequirements(commit, undefined)

    const uuid = commit.updates.find((update) => update.action === "assign-uuid")?.uuid ?? randomUUID()
    const defaults: ReadonlyArray<TableUpdate.TableUpdate> = [
      { action: "assign-uuid", uuid },
      { action: "set-location", location: yield* Entries.defaultLocation(env, commit.identifier, uuid) }
    ]
    const nowMs = yield* Clock.currentTimeMillis
    const metadata = yield* TableUpdate.applyAll(undefined, [...defaults, ...commit.updates], { nowMs })
    return yield* planNew(env, commit.identifier, metadata)
  })

const planUpdate = Effect.fnUntraced(function* (
  env: CatalogEnvironment,
  commit: TableCommit
): Effect.fn.Return<Plan<Table>, CatalogError | SqlError> {
  const base = yield* Entries.load(env, Kinds.table, commit.identifier)
  yield* checkRequirements(commit, base.metadata)

  // An early version 1 table has no UUID, and needs one before it can be upgraded.
  const needsUuid =
    base.metadata.tableUuid === undefined &&
    commit.updates.length > 0 &&
    commit.updates.every(({ action }) => action !== "assign-uuid")
  const updates = needsUuid
    ? [{ action: "assign-uuid", uuid: randomUUID() } as const, ...commit.updates]
    : commit.updates
  const options = { nowMs: yield* Clock.currentTimeMillis, baseLocation: base.metadataLocation }
  return yield* planFrom(env, commit.identifier, base, yield* TableUpdate.applyAll(base.metadata, updates, options))
})

const changeOf = (env: CatalogEnvironment, commit: TableCommit): Change<Table> => ({
  identifier: commit.identifier,
  plan: commit.requirements.some(({ type }) => type === "assert-create")
    ? planCreation(env, commit)
    : planUpdate(env, commit)
})

export const update = (env: CatalogEnvironment, commit: TableCommit): Result<Entry<Table>> =>
  commitOne(env, Kinds.table, changeOf(env, commit))

export const updateAll = (env: CatalogEnvironment, commits: ReadonlyArray<TableCommit>): Result<void> => {
  const seen = new Set<string>()
  for (const { identifier } of commits) {
    if (seen.has(Identifier.key(identifier))) {
      return new Invalid({ reason: `One commit names the table ${Identifier.format(identifier)} twice` })
    }
    seen.add(Identifier.key(identifier))
  }
  return Effect.asVoid(
    commitAll(
      env,
      Kinds.table,
      commits.map((commit) => changeOf(env, commit))
    )
  )
}
