import { Invalid } from "@effect-iceberg/format/FormatError"
import * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import * as TableProperties from "@effect-iceberg/format/TableProperties"
import * as Arr from "effect/Array"
import * as Either from "effect/Either"
import { type Action, metadataAction, type Updates } from "../commit/action.js"

type Metadata = TableMetadata.TableMetadata

export interface Retention {
  readonly olderThanMs?: number | undefined
  readonly retainLast?: number | undefined
  readonly snapshotIds?: ReadonlyArray<bigint> | undefined
}

const refuse = (reason: string): Either.Either<never, Invalid> => Either.left(new Invalid({ reason }))

/** A table turns collection off when others share its files. */
export const checkCollectable = (metadata: Metadata, work: string): Either.Either<void, Invalid> =>
  Either.flatMap(TableProperties.get(metadata.properties, "gc.enabled"), (enabled) =>
    enabled ? Either.void : refuse(`Cannot ${work}: the table property gc.enabled is false`)
  )

const removal = (snapshotIds: ReadonlyArray<bigint>): Updates =>
  snapshotIds.length === 0 ? [] : [{ action: "remove-snapshots", snapshotIds }]

const checkUnreferenced = (refs: Iterable<readonly [string, { snapshotId: bigint }]>, ids: ReadonlyArray<bigint>) => {
  const held = [...refs].find(([, ref]) => ids.includes(ref.snapshotId))
  return held ? refuse(`Cannot expire snapshot ${held[1].snapshotId}: "${held[0]}" points at it`) : Either.void
}

/** The specification's retention policy. A ref's own limits come before the caller's, and those before the table's. */
const byPolicy = (metadata: Metadata, retention: Retention, nowMs: number): Either.Either<Updates, Invalid> =>
  Either.gen(function* () {
    const { properties, snapshots } = metadata
    const maxRefAgeMs = yield* TableProperties.get(properties, "history.expire.max-ref-age-ms")
    const maxAgeMs = yield* TableProperties.get(properties, "history.expire.max-snapshot-age-ms")
    const minToKeep = yield* TableProperties.get(properties, "history.expire.min-snapshots-to-keep")
    const { olderThanMs = nowMs - maxAgeMs, retainLast = minToKeep, snapshotIds = [] } = retention

    const [expiredRefs, refs] = Arr.partition(metadata.refs, ([name, ref]) => {
      const snapshot = TableMetadata.snapshotById(metadata, ref.snapshotId)
      return name === "main" || (!!snapshot && nowMs - snapshot.timestampMs <= (ref.maxRefAgeMs ?? maxRefAgeMs))
    })
    yield* checkUnreferenced(refs, snapshotIds)

    const kept = new Set(refs.map(([, ref]) => ref.snapshotId))
    const onBranches = new Set<bigint>()
    for (const [, ref] of refs.filter(([, { type }]) => type === "branch")) {
      const cutoffMs = ref.maxSnapshotAgeMs === undefined ? olderThanMs : nowMs - ref.maxSnapshotAgeMs
      const history = [...TableMetadata.ancestors(metadata, ref.snapshotId)]
      const recent = Arr.takeWhile(
        history,
        ({ timestampMs }, index) => index < (ref.minSnapshotsToKeep ?? retainLast) || timestampMs >= cutoffMs
      )
      for (const { snapshotId } of history) onBranches.add(snapshotId)
      for (const { snapshotId } of recent) kept.add(snapshotId)
    }

    const expired = snapshots.filter(
      ({ snapshotId, timestampMs }) =>
        snapshotIds.includes(snapshotId) ||
        (!kept.has(snapshotId) && (onBranches.has(snapshotId) || timestampMs < olderThanMs))
    )
    return [
      ...expiredRefs.map(([name]) => ({ action: "remove-snapshot-ref", name }) as const),
      ...removal(expired.map((snapshot) => snapshot.snapshotId))
    ]
  })

const expiryUpdates = (metadata: Metadata, retention: Retention, nowMs: number): Either.Either<Updates, Invalid> =>
  Either.gen(function* () {
    const { olderThanMs, retainLast, snapshotIds } = retention
    yield* checkCollectable(metadata, "expire snapshots")
    if (retainLast !== undefined && !(Number.isInteger(retainLast) && retainLast >= 1)) {
      return yield* refuse(`The number of snapshots to retain must be at least 1, and is ${retainLast}`)
    }
    if (Number.isNaN(olderThanMs)) return yield* refuse("The time to expire snapshots before is not a number")
    if (snapshotIds === undefined || olderThanMs !== undefined || retainLast !== undefined) {
      return yield* byPolicy(metadata, retention, nowMs)
    }

    yield* checkUnreferenced(metadata.refs, snapshotIds)
    return removal(snapshotIds.filter((id) => TableMetadata.snapshotById(metadata, id) !== undefined))
  })

export const expireSnapshots = (retention: Retention = {}): Action =>
  metadataAction("expireSnapshots", (metadata, nowMs) => expiryUpdates(metadata, retention, nowMs))
