/** Commits, to one table and to several. */
import type { TableCommit, TableState } from "@effect-iceberg/core/CatalogBackend"
import { Forbidden, TableReplaced } from "@effect-iceberg/core/CatalogError"
import type { Table } from "@effect-iceberg/core/Table"
import { Invalid } from "@effect-iceberg/format/FormatError"
import * as TableRequirement from "@effect-iceberg/format/TableRequirement"
import { endpoints } from "@effect-iceberg/rest/Protocol"
import * as Effect from "effect/Effect"
import { type Answer, answer, noContent } from "../http/answer.js"
import { accessWithLoad, etagOf } from "./access.js"
import * as Entries from "./entries.js"
import { type Call, inCatalog, permits, type Result, route, targetOf } from "./route.js"
import { visibleTo } from "./visible.js"

const maxTablesInCommit = 1000

const creates = ({ requirements }: TableCommit): boolean => requirements.some(({ type }) => type === "assert-create")

const load = (call: Call, { identifier }: TableCommit): Result<Table> =>
  inCatalog(call, (catalog) => catalog.loadTable(identifier))

/** A staged table that stays on record only waits out its time, so this does not fail the commit. */
const forgetIfCreated = (call: Call, commit: TableCommit): Effect.Effect<void> =>
  creates(commit) ? Effect.ignore(call.services.staged.forget(call, commit.identifier)) : Effect.void

const check = (call: Call, commit: TableCommit): Result<void> =>
  Effect.gen(function* () {
    if (commit.updates.length === 0 && !(yield* permits(call, "table:read", targetOf(call, commit.identifier)))) {
      return yield* new Forbidden({ reason: "a commit with no updates only reads, which needs the scope table:read" })
    }
    yield* Entries.checkMoves(call, commit.updates)
  })

/** The tag is that of a load by the same caller that asks for no credentials. */
const committed = (call: Call, table: Table): Result<Answer> =>
  Effect.gen(function* () {
    const { metadata, metadataLocation = "" } = yield* visibleTo(call, table)
    const etag = etagOf(table, "all", yield* accessWithLoad(call, table, undefined))
    return answer(endpoints.updateTable, { "metadata-location": metadataLocation, metadata }, { etag })
  })

export const updateTable = route(endpoints.updateTable, (call, request) => {
  const { identifier } = call
  const commit = { ...request, identifier }
  const isSameTable = ({ metadata }: TableState): boolean =>
    commit.requirements.every((one) => one.type !== "assert-table-uuid" || !TableRequirement.violation(one, metadata))
  return {
    targets: [targetOf(call)],
    run: inCatalog(call, (catalog) =>
      Effect.gen(function* () {
        yield* Entries.checkSameName(call, request.identifier)
        yield* check(call, commit)
        const before = creates(commit) ? undefined : yield* load(call, commit)
        const { metadata, metadataLocation } = yield* Effect.catchTag(
          Entries.creating(call, "Table", catalog.updateTable(commit)),
          "AlreadyExists",
          ({ subject }) => Entries.nameTaken(`Requirement failed: table already exists: ${subject}`)
        )
        yield* forgetIfCreated(call, commit)
        return yield* (before === undefined ? load(call, commit) : Effect.succeed(before)).pipe(
          Effect.flatMap((table) => committed(call, { ...table, metadata, metadataLocation })),
          Entries.afterLanding
        )
      })
    ),
    replay: load(call, commit).pipe(
      Effect.filterOrFail(isSameTable, () => new TableReplaced({ identifier })),
      Effect.flatMap((table) => committed(call, table)),
      Entries.afterLanding
    )
  }
})

export const updateTables = route(endpoints.updateTables, (call, { "table-changes": commits }) => ({
  targets: [
    { catalog: call.catalog, namespace: [], passing: true },
    ...commits.map((commit) => targetOf(call, commit.identifier))
  ],
  run: inCatalog(call, (catalog) =>
    Effect.gen(function* () {
      if (commits.length > maxTablesInCommit) {
        return yield* new Invalid({ reason: `One commit may change at most ${maxTablesInCommit} tables` })
      }
      for (const commit of commits) yield* check(call, commit)
      yield* Entries.claiming(call)(catalog.updateTables(commits))
      for (const commit of commits) yield* forgetIfCreated(call, commit)
      return noContent
    })
  ),
  replay: Effect.succeed(noContent)
}))
