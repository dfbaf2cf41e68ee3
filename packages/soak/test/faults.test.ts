import { Query, sql } from "@effect-iceberg/core"
import { describe, expect, it } from "@effect/vitest"
import { Cause, Effect, Exit } from "effect"
import { kindOf } from "../src/Audit.js"
import * as ChaosSuite from "../src/ChaosSuite.js"
import * as FakeS3 from "../src/FakeS3.js"
import * as Observers from "../src/Observers.js"
import * as World from "../src/World.js"

describe("under random faults", () => ChaosSuite.run(FakeS3.start, [{}, {}]))

describe("no secret shows in an error, a log or a span", () => {
  const refusals = ["lostReply", "cutBody", "rejectedToken", "echoedRefusal", "echoedFailure"]
  const garbles = ["shortReply", "misshapenReply"]
  const paths = [
    ["vending", ["config", "token", "load", "credentials", "commit"], [...refusals, ...garbles]],
    ["vending", ["sts"], [...refusals, "shortReply"]],
    ["vending", ["read", "write"], refusals],
    ["signing", ["sign"], [...refusals, ...garbles]],
    ["presigning", ["sign"], garbles],
    ["presigning", ["read", "write"], refusals]
  ]

  it.scopedLive(
    "whichever kind of request fails, in whichever way",
    () => {
      const lines = []
      const broken = { kind: undefined, fault: undefined, strikes: 0 }
      const faultFor = (request) => (kindOf(request) === broken.kind ? (broken.strikes++, broken.fault) : undefined)

      return Effect.gen(function* () {
        const world = yield* World.start({ store: FakeS3.start, faultFor, haste: 1000 })
        const clients = yield* Effect.all({
          vending: world.connect("vending"),
          signing: world.connect("signing"),
          presigning: world.connect("presigning")
        })
        const admin = yield* world.addUser("admin")
        yield* Query.execute(
          sql`CREATE SCHEMA a; CREATE TABLE a.t (n INTEGER); CREATE TABLE a.u AS SELECT 1 AS n`
        ).pipe(admin.run, Effect.provide(clients.vending))

        const statements = {
          credentials: sql`FROM a.t, a.u`,
          read: sql`INSERT INTO a.u VALUES (1); FROM a.u`,
          write: sql`INSERT INTO a.t VALUES (1)`,
          commit: sql`ALTER TABLE a.t SET TBLPROPERTIES ('k' = 'v'); ALTER TABLE a.t RESET TBLPROPERTIES ('k')`
        }
        for (const [delegation, kinds, faults] of paths) {
          for (const [kind, fault] of kinds.flatMap((kind) => faults.map((fault) => [kind, fault]))) {
            for (const signIn of kind === "token" ? ["credential", "exchange"] : ["credential"]) {
              // A new user has nothing in any cache.
              const user = yield* world.addUser([delegation, kind, fault, signIn].join("-"))
              const work = user.run(Query.execute(statements[kind] ?? sql`FROM a.u`), signIn)
              Object.assign(broken, { kind, fault, strikes: 0 })
              const exit = yield* Effect.exit(
                kind === "config" ? Effect.scoped(world.connect(delegation)) : Effect.provide(work, clients[delegation])
              )
              broken.kind = undefined

              expect(broken.strikes, user.name).toBeGreaterThan(0)
              if (Exit.isSuccess(exit)) continue
              expect(Cause.isDie(exit.cause), Cause.pretty(exit.cause)).toBe(false)
              lines.push(`error ${Observers.describe(exit.cause)}`)
            }
          }
        }

        expect(new Set(lines.map((line) => line.split(" ")[0]))).toEqual(new Set(["error", "log", "span", "event"]))
        expect(Observers.leaks(lines, world.audit.secrets)).toEqual([])
        expect(world.audit.violations).toEqual([])
      }).pipe(Effect.provide(Observers.transcript((line) => lines.push(line))))
    },
    180_000
  )
})
