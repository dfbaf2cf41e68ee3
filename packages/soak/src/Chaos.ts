/** Many users read and write through shared clients, while requests fail, fibers are interrupted and clocks jump. */
import * as Query from "@effect-iceberg/core/Query"
import type { QueryEngine } from "@effect-iceberg/core/QueryEngine"
import type { QueryError } from "@effect-iceberg/core/QueryError"
import type { Session } from "@effect-iceberg/core/Session"
import { sql } from "@effect-iceberg/core/Sql"
import * as Rights from "@effect-iceberg/server/Rights"
import type * as DuckDbEngine from "@effect-iceberg/duckdb/DuckDbEngine"
import * as Arr from "effect/Array"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as Random from "effect/Random"
import type { Kind } from "./Audit.js"
import * as Batched from "./Batched.js"
import * as Ledger from "./Ledger.js"
import type * as Proxy from "./Proxy.js"
import * as Witness from "./Witness.js"
import * as World from "./World.js"

export interface Options {
  readonly seed: number
  readonly store: World.Options["store"]
  readonly delegation: World.Delegation
  /** The engine of each. One client queues its commits to a table, so only several make them conflict. */
  readonly clients: ReadonlyArray<DuckDbEngine.Options>
  readonly users: number
  readonly inFlight: number
  readonly rounds: number
  readonly operationsPerRound: number
  /** The share of operations that write. */
  readonly writeShare: number
  /** The share of requests that meet a fault, and of operations that are interrupted or see a clock jump. */
  readonly faultShare: number
  /** Runs between rounds, when nothing is in flight. */
  readonly afterRound?: Effect.Effect<void>
  readonly onFailure?: (cause: Cause.Cause<unknown>) => void
}

export interface Report {
  readonly violations: ReadonlyArray<string>
  readonly changes: Readonly<Record<Ledger.Outcome, number>>
  readonly reads: number
  readonly refusals: number
  readonly faults: number
  readonly requests: ReadonlyMap<Kind, number>
  readonly secrets: ReadonlySet<string>
}

const faults: ReadonlyArray<Proxy.Fault> = [
  "lostRequest",
  "lostReply",
  "lateRequest",
  "gatewayTimeout",
  "unavailable",
  "slowReply",
  "cutBody",
  "rejectedToken"
]

/** Everyone reaches the common table, and each team its own. Between them they have both versions and write modes. */
const common = "common.events"
const mergeOnRead = "'write.delete.mode' = 'merge-on-read', 'write.update.mode' = 'merge-on-read'"
const tables = new Map([
  [common, "'format-version' = 2"],
  ["red.events", `'format-version' = 2, ${mergeOnRead}`],
  ["blue.events", `'format-version' = 3, ${mergeOnRead}`],
  [Batched.table, Batched.properties]
])

/** A `browser` may load tables, but not reach their data. */
const roles = { writer: "", reader: "table:write", browser: "table:data" } as const

interface Member extends World.User {
  readonly role: keyof typeof roles
  readonly own: string
  readonly foreign: string
}

const addMember = Effect.fnUntraced(function* (world: World.World, index: number) {
  const role = index % 8 === 6 ? "reader" : index % 8 === 7 ? "browser" : "writer"
  const [team, otherTeam] = index % 2 === 0 ? (["red", "blue"] as const) : (["blue", "red"] as const)
  const user = yield* world.addUser(`${role}${index}`, {
    scopes: Rights.allScopes.filter((scope) => scope !== roles[role]),
    limits: ["common", team].map((name) => ({ catalog: "iceberg", namespace: [name] }))
  })
  return { ...user, role, own: `${team}.events`, foreign: `${otherTeam}.events` } satisfies Member
})

type Operation = Effect.Effect<unknown, QueryError, QueryEngine | Batched.Batched | Session>

export const run = (options: Options): Effect.Effect<Report, QueryError> =>
  Effect.gen(function* () {
    const random = Random.make(options.seed)
    const draw = (): number => Effect.runSync(random.next)
    const pick = <A>(choices: ReadonlyArray<A>): A => Arr.unsafeGet(choices, Math.floor(draw() * choices.length))

    const ledger: Ledger.Ledger = new Map()
    const violations: Array<string> = []
    const counts = { reads: 0, refusals: 0, faults: 0 }
    /** Inserts that were acknowledged, and that nobody has set out to delete. */
    const standing = new Set<Ledger.Change>()
    /** The operations under way, by the way to interrupt each, with the name of their user. */
    const underway = new Map<() => void, string>()
    let stormy = false

    const world = yield* World.start({
      store: options.store,
      haste: 4,
      faultFor: (request) => {
        if (!stormy) return undefined
        // Commits are few among the requests, and are where a fault or an interruption can do most harm.
        const isCommit = request.method === "POST" && /\/(events|batched|commit)$/.test(request.url)
        if (isCommit && draw() < 2 * options.faultShare) {
          for (const [interrupt, name] of underway) if (name === Witness.of(request)) interrupt()
        }
        return draw() < (isCommit ? 5 : 1) * options.faultShare ? (counts.faults++, pick(faults)) : undefined
      }
    })
    const clients = yield* Effect.forEach(options.clients, (engine) => world.connect(options.delegation, engine))
    const admin = yield* world.addUser("admin")
    const members = yield* Effect.forEach(Arr.range(0, options.users - 1), (index) => addMember(world, index))
    yield* Query.execute(sql`CREATE SCHEMA common; CREATE SCHEMA red; CREATE SCHEMA blue`).pipe(
      Effect.zipRight(Effect.forEach(tables, ([table, properties]) => Ledger.createTable(table, properties))),
      admin.run,
      Effect.provide(pick(clients))
    )

    const write = (change: Ledger.Change): Operation =>
      Ledger.apply(change, (entry) => {
        ledger.set(change.id, entry)
        if (entry.outcome === "acknowledged" && change.kind === "insert") standing.add(change)
      })

    const changeBy = (member: Member, id: string): Ledger.Change => {
      const table = pick([common, member.own])
      const kind = pick(["insert", "insert", "insert", "both", "delete", "increment", "increment", "compact"] as const)
      if (kind === "both") return { id, kind: "insert", tables: [common, member.own] }
      if (kind !== "delete") return { id, kind, tables: [table] }
      const target = Array.from(standing).find((insert) => insert.tables.includes(table))
      if (target === undefined) return { id, kind: "insert", tables: [table] }
      standing.delete(target)
      return { id, kind, tables: [table], target: target.id }
    }

    /** Calls at once by one user share a batch. Each meets its own fate, and an interruption of them all. */
    const batch = (id: string): Operation =>
      Effect.validateAll(
        [pick(["append", "upsert"] as const), "append", pick(["append", "maintain"] as const)] as const,
        (kind, part) => write({ id: `${id}-${part}`, kind, tables: [Batched.table] }),
        { concurrency: "unbounded" }
      ).pipe(Effect.mapError(Arr.headNonEmpty))

    /** A read sees every insert that was acknowledged before it began. Naming a second table makes a batch of it. */
    const read = (member: Member): Operation =>
      Effect.gen(function* () {
        const table = pick([common, member.own])
        const due = Array.from(standing).filter((insert) => insert.tables.includes(table))
        const source = sql`${Ledger.nameOf(table)} WHERE EXISTS (FROM ${Ledger.nameOf(pick([table, common]))})`
        const contents = yield* Ledger.read(source)
        const missing = due.filter((insert) => standing.has(insert) && !contents.has(insert.id))
        violations.push(...Ledger.flaws(table, contents), ...missing.map(({ id }) => `a read of ${table} missed ${id}`))
        counts.reads++
      })

    const trespass = (member: Member, attempt: Operation): Operation =>
      attempt.pipe(
        Effect.tap(() => violations.push(`${member.name} was not refused what their rights do not allow`)),
        Effect.catchTags({
          Forbidden: () => Effect.succeed(counts.refusals++),
          AccessDenied: () => Effect.succeed(counts.refusals++)
        })
      )

    const operationOf = (member: Member, id: string): Operation => {
      if (member.role === "browser") return trespass(member, Ledger.read(Ledger.nameOf(common)))
      if (draw() < 0.05) return trespass(member, Ledger.read(Ledger.nameOf(member.foreign)))
      if (draw() >= options.writeShare) return read(member)
      if (member.role === "writer") return draw() < 0.3 ? batch(id) : write(changeBy(member, id))
      return trespass(member, write({ id, kind: "insert", tables: [common] }))
    }

    /** Tokens and credentials last an hour. The client's clock goes both ways, and so may disagree with the server's. */
    const jumpClocks = (): void => {
      const ms = Math.floor(draw() * 7_200_000)
      world.serverClock.jump(pick([0, ms, ms]))
      world.clientClock.jump(pick([0, ms, ms, -ms]))
    }

    const step = Effect.fnUntraced(function* (index: number) {
      // Users come in turn, so that every one is seen, and pairs of operations by one user overlap.
      const member = Arr.unsafeGet(members, (index + pick([0, 0, 1])) % members.length)
      if (draw() < options.faultShare) jumpClocks()
      const signIn = pick([...World.signIns, "credential", "credential"] as const)
      const operation = operationOf(member, `${member.name}-${index}`)
      const fiber = yield* member.run(operation, signIn).pipe(Effect.provide(pick(clients)), Effect.fork)
      let interrupts = draw() < 2 * options.faultShare
      const ending = interrupts ? Effect.delay(Fiber.interrupt(fiber), draw() * 400) : Fiber.await(fiber)
      const interrupt = (): void => {
        interrupts = true
        Effect.runFork(Fiber.interrupt(fiber))
      }
      underway.set(interrupt, member.name)
      const exit = yield* ending
      underway.delete(interrupt)
      if (Exit.isSuccess(exit)) return
      options.onFailure?.(exit.cause)
      if (Cause.isDie(exit.cause)) violations.push(`a defect: ${Cause.pretty(exit.cause)}`)
      if (Cause.isInterruptedOnly(exit.cause) && !interrupts)
        violations.push(`${member.name} was interrupted by another`)
    })

    for (let round = 0; round < options.rounds; round++) {
      stormy = true
      const indexes = Arr.makeBy(options.operationsPerRound, (n) => round * options.operationsPerRound + n)
      yield* Effect.forEach(indexes, step, { concurrency: options.inFlight })
      stormy = false
      yield* world.settled
      yield* options.afterRound ?? Effect.void
    }

    // A client that took part must have recovered, and a new one shows that no cache hides a file that is gone.
    for (const checker of [pick(clients), yield* world.connect("vending")]) {
      violations.push(...(yield* admin.run(Ledger.check([...tables.keys()], ledger)).pipe(Effect.provide(checker))))
    }
    const { checked, secrets } = world.audit
    violations.push(...world.audit.violations)
    return { ...counts, violations, changes: Ledger.tally(ledger), requests: checked, secrets }
  }).pipe(Effect.scoped)
