/** Deletes a server's filtered copies together with the table or the snapshot whose rows they hold. */
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import * as Copies from "../private/Copies.js"
import type { CatalogEnvironment } from "./environment.js"

/** The change has landed by now, and the server deletes a copy that stays behind when its time is up. */
export const remove = (
  env: CatalogEnvironment,
  entryId: string,
  keptSnapshots: ReadonlySet<bigint | undefined> = new Set()
): Effect.Effect<void> => {
  const folder = Copies.ofEntry(env.catalogRoot, entryId)
  const files = env.filesIn([folder])
  return files.list(folder).pipe(
    Stream.map((file) => file.location),
    Stream.filter((location) => !keptSnapshots.has(Copies.snapshotOf(location))),
    Stream.grouped(1000),
    Stream.runForEach((batch) => files.delete(Array.from(batch))),
    Effect.catchAll((error) => Effect.logWarning(`Could not delete a table's filtered copies: ${error.message}`))
  )
}
