/** The one commit algorithm: refresh, apply the actions, send, and start over after a conflict. */
import { Invalid } from "@effect-iceberg/format/FormatError"
import * as Identifier from "@effect-iceberg/format/Identifier"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { CommitError } from "../../CommitError.js"
import { traverse } from "../../private/traverse.js"
import { refresh, type Table } from "../../Table.js"
import * as Telemetry from "../../Telemetry.js"
import { BindingId } from "../binding.js"
import { retryConflicts } from "./contention.js"
import { type Attempt, deliver, judge } from "./outcome.js"
import { isStaged, manifestListsOf, type Pending, type Proposal, propose } from "./proposal.js"
import { makeTurns } from "./turns.js"

export interface Landed<R> {
  readonly proposal: Proposal<R>
  readonly table: Table<R>
  readonly attempts: number
}

const turns = makeTurns()

const latest = <R>(table: Table<R>): Effect.Effect<Table<R>, CommitError, R> =>
  isStaged(table) ? Effect.succeed(table) : refresh(table)

/** Whether the table shows that it was this attempt, and not another with the same snapshot ids, that landed. */
const isExactly = <R>(proposal: Proposal<R>, table: Table<R>): boolean =>
  manifestListsOf(proposal).every((list) =>
    table.metadata.snapshots.findLast((snapshot) => snapshot.manifestList === list)
  )

/** The tables are of one catalog, and the caller has checked their session. */
export const commitAll = <R>(
  transactions: ReadonlyArray<Pending<R>>
): Effect.Effect<ReadonlyArray<Landed<R>>, CommitError, R> =>
  Effect.suspend(() => {
    const bases = transactions.map((transaction) => transaction.base)
    let attempts = 0
    let stateTried = ""
    let refused: Attempt<R> | undefined

    const setFate = (kind: "sent" | "unsent"): void => {
      for (const { workspace } of transactions) workspace.fate = { kind }
    }

    const land = (attempt: Attempt<R>, tables: ReadonlyArray<Table<R>>): ReadonlyArray<Landed<R>> =>
      attempt.map((proposal, index) => {
        const table = tables[index]!
        proposal.workspace.fate = isExactly(proposal, table)
          ? { kind: "landed", manifestLists: manifestListsOf(proposal) }
          : { kind: "sent" }
        return { proposal, table, attempts }
      })

    const tryOnce = Effect.gen(function* () {
      const tables = yield* traverse(bases, latest, bases.length)
      stateTried = tables.map((table) => table.metadataLocation).join()
      // A copy of the refused request may have been slower than the refusal.
      if (refused !== undefined && !bases.some(isStaged)) {
        const outcome = yield* judge(refused, tables)
        if (outcome !== undefined && Either.isRight(outcome)) return land(refused, outcome.right)
      }

      const attempt = yield* traverse(Arr.zip(transactions, tables), (pair) => propose(...pair), bases.length)
      if (attempt.every(({ updates }) => updates.length === 0)) return land(attempt, tables)
      if (transactions.some(({ workspace }) => workspace.closed)) {
        return yield* new Invalid({ reason: "The transaction's scope closed before its commit was sent" })
      }

      setFate("sent")
      const outcome = yield* deliver(attempt)
      if (Either.isRight(outcome)) return land(attempt, outcome.right)
      setFate("unsent")
      refused = attempt
      return yield* outcome.left
    })

    const traced = Effect.suspend(() =>
      Telemetry.step("commit-attempt", {
        "iceberg.catalog": bases[0]!.catalogName,
        "iceberg.subject": bases.map((table) => Identifier.format(table.identifier)).join(", "),
        "iceberg.commit.attempt": ++attempts
      })(tryOnce)
    )

    // Turns are taken in one order, against deadlock.
    const { backend } = bases[0]![BindingId]
    return bases
      .map((table) => Identifier.key(table.identifier))
      .sort()
      .reduce(
        (inner, key) => turns(backend, key, inner),
        retryConflicts(bases[0]!.metadata, traced, () => stateTried)
      )
  })
