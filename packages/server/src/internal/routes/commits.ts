/** Commits, to one table and to several. */
import type { TableCommit, TableState } from "@effect-iceberg/core/CatalogBackend"
import { Forbidden, TableReplaced } from "@effect-iceberg/core/CatalogError"
import type { Table } from "@effect-iceberg/core/Table"
import { Invalid } from "@effect-iceberg/format/FormatError"
import * as Identifier from "@effect-iceberg/format/Identifier"
import * as TableRequirement from "@effect-iceberg/format/TableRequirement"
import { endpoints } from "@effect-iceberg/rest/private/Protocol"
import * as Effect from "effect/Effect"
import { type Answer, answer, noContent } from "../http/answer.js"
import * as Entries from "./entries.js"
import { accessWithLoad, etagOf } from "./lending.js"
import * as LimitedCommits from "./limitedCommits.js"
import { writeAccessOf } from "./rights.js"
import { type Call, inCatalog, permits, type Result, route, targetOf } from "./route.js"
import { isFiltered, load, visibleTo } from "./visible.js"

const maxTablesInCommit = 1000

const creates = ({ requirements }: TableCommit): boolean => requirements.some(({ type }) => type === "assert-create")

/** A staged table that stays on record only waits out its time, so this does not fail the commit. */
const forgetIfCreated = (call: Call, commit: TableCommit): Effect.Effect<void> =>
  creates(commit) ? Effect.ignore(call.services.staged.forget(call, commit.identifier)) : Effect.void

interface Checked {
  readonly commit: TableCommit
  /** The table before the commit, unless that creates it. */
  readonly before: Table | undefined
}

const check = (call: Call, commit: TableCommit): Result<Checked> =>
  Effect.gen(function* () {
    const { identifier, updates } = commit
    const name = Identifier.format(identifier)
    if (updates.length === 0 && !(yield* permits(call, "table:read", targetOf(call, identifier)))) {
      return yield* new Forbidden({ reason: "a commit with no updates only reads, which needs the scope table:read" })
    }
    yield* Entries.checkMoves(call, updates)

    const granted = yield* writeAccessOf(call, identifier)
    if (creates(commit)) {
      if (granted === "all") return { commit, before: undefined }
      return yield* new Forbidden({ reason: `${call.identity} may not create ${name}` })
    }
    const before = yield* load(call, identifier)
    if (granted === "none" || isFiltered(call, before)) {
      return yield* new Forbidden({ reason: `${call.identity} may not commit to ${name}` })
    }
    const access = granted === "all" && before.restrictions !== undefined ? "rows" : granted
    return { commit: access === "all" ? commit : yield* LimitedCommits.limit(before, commit, access), before }
  })

/** The tag is that of a load by the same caller that asks for no credentials. */
const committed = (call: Call, table: Table): Result<Answer> =>
  Effect.gen(function* () {
    const reply = { "metadata-location": table.metadataLocation ?? "", metadata: yield* visibleTo(call, table) }
    const etag = etagOf(table, "all", yield* accessWithLoad(call, table, undefined))
    return answer(endpoints.updateTable, reply, { etag })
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
        const { before, commit: checked } = yield* check(call, commit)
        const { metadata, metadataLocation } = yield* Effect.catchTag(
          Entries.creating(call, "Table", catalog.updateTable(checked)),
          "AlreadyExists",
          ({ subject }) => Entries.nameTaken(`Requirement failed: table already exists: ${subject}`)
        )
        yield* forgetIfCreated(call, commit)
        return yield* (before === undefined ? load(call) : Effect.succeed(before)).pipe(
          Effect.flatMap((table) => committed(call, { ...table, metadata, metadataLocation })),
          Entries.afterLanding
        )
      })
    ),
    replay: load(call).pipe(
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
      const checked = yield* Effect.forEach(commits, (commit) => check(call, commit))
      yield* Entries.claiming(call)(catalog.updateTables(checked.map(({ commit }) => commit)))
      for (const commit of commits) yield* forgetIfCreated(call, commit)
      return noContent
    })
  ),
  replay: Effect.succeed(noContent)
}))
