/** The actions on branches and tags. */
import { Invalid } from "@effect-iceberg/format/FormatError"
import type { Ref, Selector } from "@effect-iceberg/format/Snapshot"
import * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Iterable from "effect/Iterable"
import { type Action, makeAction, metadataAction, noUpdates, prepare, type Updates } from "../commit/action.js"
import { append } from "./append.js"

type Metadata = TableMetadata.TableMetadata

export interface RefOptions extends Omit<Ref, "type" | "snapshotId"> {
  readonly at?: Selector | undefined
  readonly replace?: boolean | undefined
}

const refuse = (reason: string): Either.Either<never, Invalid> => Either.left(new Invalid({ reason }))

const idAt = (metadata: Metadata, at: Selector | undefined): Either.Either<bigint, Invalid> =>
  Either.flatMap(TableMetadata.select(metadata, at), ({ snapshot }) =>
    snapshot === undefined ? refuse("The table has no snapshot yet") : Either.right(snapshot.snapshotId)
  )

const descendsFrom = (metadata: Metadata, id: bigint, ancestor: bigint): boolean =>
  Iterable.some(TableMetadata.ancestors(metadata, id), (snapshot) => snapshot.snapshotId === ancestor)

/** The ref with this name, if there is one. It must be of the expected type. */
const refNamed = (metadata: Metadata, name: string, type?: Ref["type"]): Either.Either<Ref | undefined, Invalid> => {
  if (name === "") return refuse("A branch or tag needs a name")
  const ref = metadata.refs.get(name)
  return ref && type && ref.type !== type ? refuse(`"${name}" is a ${ref.type}, not a ${type}`) : Either.right(ref)
}

const setRef = (name: string, ref: Ref): Updates => [{ action: "set-snapshot-ref", name, ref }]

const withRetention = (ref: Ref, options: RefOptions): Ref => ({
  ...ref,
  minSnapshotsToKeep: options.minSnapshotsToKeep ?? ref.minSnapshotsToKeep,
  maxSnapshotAgeMs: options.maxSnapshotAgeMs ?? ref.maxSnapshotAgeMs,
  maxRefAgeMs: options.maxRefAgeMs ?? ref.maxRefAgeMs
})

const createRef = (action: string, type: Ref["type"], name: string, options: RefOptions): Action =>
  metadataAction(action, (metadata) =>
    Either.gen(function* () {
      const existing = yield* refNamed(metadata, name, type)
      if (existing !== undefined && !options.replace) return yield* refuse(`The ${type} "${name}" already exists`)
      const snapshotId = yield* idAt(metadata, options.at)
      return setRef(name, withRetention({ ...existing, type, snapshotId }, options))
    })
  )

export const createTag = (name: string, options: RefOptions = {}): Action =>
  createRef("createTag", "tag", name, options)

export const createBranch = (name: string, options: RefOptions = {}): Action =>
  makeAction("createBranch", (origin) => {
    const { refs } = origin.start.metadata
    if (options.at !== undefined || refs.has("main") || refs.has(name)) {
      return prepare(createRef("createBranch", "branch", name, options), origin)
    }

    // A ref must point at a snapshot, so a branch of an empty table gets an empty one.
    const retain = (update: Updates[number]): Updates[number] =>
      update.action === "set-snapshot-ref" ? { ...update, ref: withRetention(update.ref, options) } : update
    return Effect.map(
      prepare(append([], { branch: name, summary: {} }), origin),
      (step) => (table) =>
        table.metadata.refs.has(name) && !options.replace
          ? refuse(`The branch "${name}" already exists`)
          : Effect.map(step(table), (updates) => updates.map(retain))
    )
  })

export const removeRef = (
  name: string,
  options: { readonly type?: Ref["type"] | undefined; readonly ifExists?: boolean | undefined } = {}
): Action =>
  metadataAction("removeRef", (metadata) =>
    Either.flatMap(refNamed(metadata, name, options.type), (ref): Either.Either<Updates, Invalid> => {
      if (name === "main") return refuse("The main branch cannot be removed")
      if (ref !== undefined) return Either.right([{ action: "remove-snapshot-ref", name }])
      return options.ifExists
        ? noUpdates
        : refuse(`The table has no ${options.type ?? "branch or tag"} named "${name}"`)
    })
  )

export const fastForward = (branch: string, to: string): Action =>
  metadataAction("fastForward", (metadata) =>
    Either.gen(function* () {
      const ref = yield* refNamed(metadata, branch, "branch")
      const snapshotId = yield* idAt(metadata, { ref: to })
      if (ref !== undefined && !descendsFrom(metadata, snapshotId, ref.snapshotId)) {
        return yield* refuse(`Cannot fast-forward "${branch}": it is not an ancestor of "${to}"`)
      }
      return setRef(branch, { ...ref, type: "branch", snapshotId })
    })
  )

export const rollback = (to: Selector, options: { readonly branch?: string | undefined } = {}): Action =>
  metadataAction("rollback", (metadata) =>
    Either.gen(function* () {
      const { branch = "main" } = options
      const ref = yield* refNamed(metadata, branch, "branch")
      const head = yield* idAt(metadata, { ref: branch })
      // The table's log of current snapshots speaks only of `main`, and also of lines that it has left.
      const snapshotId =
        "timestampMs" in to
          ? [...TableMetadata.ancestors(metadata, head)].find((one) => one.timestampMs <= to.timestampMs)?.snapshotId
          : yield* idAt(metadata, to)
      if (snapshotId === undefined) return yield* refuse(`The branch "${branch}" has no snapshot that old`)
      if (!descendsFrom(metadata, head, snapshotId)) {
        return yield* refuse(`Cannot roll back to snapshot ${snapshotId}: it is not an ancestor of "${branch}"`)
      }
      return setRef(branch, { ...ref, type: "branch", snapshotId })
    })
  )
