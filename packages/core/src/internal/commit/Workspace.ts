/** The files of one transaction, and whether they may be deleted. */
import type { ManifestFile } from "@effect-iceberg/format/private/ManifestList"
import * as Effect from "effect/Effect"
import { randomBytes } from "node:crypto"
import type { CatalogError } from "../../CatalogError.js"
import { checkOwner, type Table } from "../../Table.js"
import { concurrency, rememberList, rememberManifest } from "../manifests/read.js"

/** `sent` means that the commit might have landed. Of one that did, the lists tell which attempt it was. */
export type Fate =
  | { readonly kind: "unsent" | "sent" }
  | { readonly kind: "landed"; readonly manifestLists: ReadonlyArray<string> }

const cleanupTimeout = "1 minute"

/** Manifests and lists stay in memory until an attempt needs them, so previews and merged manifests cost no write. */
export class Workspace {
  fate: Fate = { kind: "unsent" }
  closed = false
  /** Each stays the same over all attempts, so that no catalog can take a snapshot twice. */
  readonly snapshotIds: Set<bigint> = new Set()

  private readonly owned = new Set<string>()
  private readonly unwritten = new Map<string, Uint8Array>()
  private readonly written = new Set<string>()
  private readonly lists = new Map<string, ReadonlyArray<ManifestFile>>()

  newSnapshotId(): bigint {
    const id = randomBytes(8).readBigUInt64BE() >> 1n
    this.snapshotIds.add(id)
    return id
  }

  own(location: string): void {
    this.owned.add(location)
  }

  owns(location: string): boolean {
    return this.owned.has(location)
  }

  stageManifest(location: string, bytes: Uint8Array): void {
    this.unwritten.set(location, bytes)
  }

  stageList(location: string, bytes: Uint8Array, manifests: ReadonlyArray<ManifestFile>): void {
    this.unwritten.set(location, bytes)
    this.lists.set(location, manifests)
  }

  /** The same table, which also reads the files that are not written yet. */
  overlay<R>(table: Table<R>): Table<R> {
    const read = (location: string): Effect.Effect<Uint8Array, CatalogError, R> =>
      Effect.suspend(() => {
        const bytes = this.unwritten.get(location)
        return bytes === undefined ? table.files.read(location) : Effect.as(checkOwner(table), bytes)
      })
    return { ...table, files: { ...table.files, read } }
  }

  /** Writes these lists and the new manifests in them, all at once. */
  flush<R>(table: Table<R>, manifestLists: ReadonlyArray<string>): Effect.Effect<void, CatalogError, R> {
    const write = (location: string): Effect.Effect<void, CatalogError, R> => {
      const bytes = this.unwritten.get(location)!
      const manifests = this.lists.get(location)
      this.written.add(location)
      return table.files.write(location, bytes).pipe(
        Effect.zipRight(
          manifests ? rememberList(table, location, manifests) : rememberManifest(table, location, bytes)
        ),
        Effect.map(() => void this.unwritten.delete(location))
      )
    }
    const needed = [...this.reachedFrom(manifestLists)].filter((location) => this.unwritten.has(location))
    return Effect.forEach(needed, write, { concurrency, discard: true })
  }

  /** Deletes what the table can never point to. A failure leaves orphans, and is no reason to fail the caller. */
  close<R>(table: Table<R>): Effect.Effect<void, never, R> {
    this.closed = true
    const garbage = this.garbage()
    if (garbage.length === 0) return Effect.void
    return table.files.delete(garbage).pipe(
      Effect.interruptible,
      Effect.timeout(cleanupTimeout),
      Effect.catchAll((error) => Effect.logWarning(`Could not delete a transaction's unused files: ${error.message}`)),
      // A fiber that is being interrupted would stop at the first interruptible step.
      Effect.forkDaemon,
      Effect.flatMap((fiber) => Effect.asVoid(fiber.await))
    )
  }

  private garbage(): ReadonlyArray<string> {
    if (this.fate.kind === "unsent") return [...this.owned, ...this.written]
    if (this.fate.kind !== "landed") return []
    const used = this.reachedFrom(this.fate.manifestLists)
    return [...this.written].filter((location) => !used.has(location))
  }

  private reachedFrom(manifestLists: ReadonlyArray<string>): ReadonlySet<string> {
    const manifests = manifestLists.flatMap((location) => this.lists.get(location) ?? [])
    return new Set([...manifestLists, ...manifests.map((manifest) => manifest.location)])
  }
}
