import { Batch, QueryEngine, Session, SessionContext, Sql, sql } from "@effect-iceberg/core"
import * as SingleFlight from "@effect-iceberg/core/private/SingleFlight"
import { describe, expect, it } from "@effect/vitest"
import {
  Cause,
  Deferred,
  Effect,
  Exit,
  Fiber,
  Layer,
  Logger,
  Queue,
  Redacted,
  Runtime,
  Schema,
  Scope,
  Stream,
  TestClock
} from "effect"
import { inspect } from "node:util"

const alice = SessionContext.make({ identity: "alice", credentials: { token: "alice-secret" } })
const bob = SessionContext.make({ identity: "bob" })
const asAlice = Session.withSession(alice)
const asBob = Session.withSession(bob)
const who = Effect.map(Session.current, (context) => context.identity)
const collect = (stream) => Effect.map(Stream.runCollect(stream), (all) => Array.from(all))
const defectOf = (effect) => Effect.map(Effect.flip(Effect.sandbox(effect)), (cause) => Cause.squash(cause)._tag)

describe("an effect's session", () => {
  it.effect("is the very object that was installed, in every forked fiber", () =>
    Effect.gen(function* () {
      const forks = [Effect.fork, Effect.forkDaemon, Effect.forkScoped]
      const seen = yield* Effect.forEach(forks, (fork) => Effect.flatMap(fork(Session.current), Fiber.join), {
        concurrency: "unbounded"
      })
      expect(seen.map((context) => context === alice)).toEqual([true, true, true])
    }).pipe(Effect.scoped, asAlice)
  )

  it.effect("is missing, and never anonymous, outside withSession", () =>
    Effect.gen(function* () {
      yield* asAlice(Effect.void)
      expect(yield* defectOf(Session.current)).toBe("SessionMissing")
      expect(yield* Session.observed).toBeUndefined()
    })
  )

  it.effect("never becomes that of a child that is still inside another session", () =>
    Effect.gen(function* () {
      const entered = yield* Deferred.make()
      const child = yield* Effect.fork(asBob(Effect.zipRight(Deferred.succeed(entered, undefined), Effect.never)))
      yield* Deferred.await(entered)
      yield* Fiber.inheritAll(child)
      expect(yield* Effect.map(Session.observed, (context) => context?.identity)).not.toBe("bob")
    }).pipe(asAlice)
  )

  it.effect("stays the parent's after joining a fiber that was born in another session", () =>
    Effect.gen(function* () {
      const child = yield* asBob(Effect.fork(who))
      expect(yield* Fiber.join(child)).toBe("bob")
      expect(yield* who).toBe("alice")
      expect(yield* Effect.race(asBob(who), Effect.never)).toBe("bob")
      expect(yield* Effect.all([asBob(who), who, asBob(who)], { concurrency: 3 })).toEqual(["bob", "alice", "bob"])
      expect(yield* who).toBe("alice")
    }).pipe(asAlice)
  )

  it.effect("stays the joiner's, with its services and its logs' names, after joining another request's fiber", () =>
    Effect.gen(function* () {
      class Request extends Effect.Tag("Request")() {}
      const lines = []
      const logger = Logger.map(Logger.structuredLogger, (line) => lines.push(line.annotations["session.identity"]))
      const handedOver = yield* Deferred.make()
      const forking = Effect.intoDeferred(Effect.forkDaemon(who), handedOver)
      const joining = Effect.gen(function* () {
        const theirs = yield* Fiber.join(yield* Deferred.await(handedOver))
        yield* Effect.log("joined")
        const span = yield* Effect.withSpan(Effect.currentSpan, "work")
        return [theirs, yield* who, span.attributes.get("session.identity"), (yield* Request).name]
      })
      const [, seen] = yield* Effect.all(
        [
          asBob(Effect.provideService(forking, Request, { name: "first" })),
          asAlice(Effect.provideService(joining, Request, { name: "second" }))
        ],
        { concurrency: 2 }
      ).pipe(Effect.provide(Logger.replace(Logger.defaultLogger, logger)))
      expect(seen).toEqual(["bob", "alice", "alice", "second"])
      expect(lines).toEqual(["alice"])
    })
  )

  it.effect("is refused unless SessionContext.make made it", () =>
    Effect.gen(function* () {
      for (const forged of [structuredClone(bob), Object.freeze(structuredClone(bob)), Object.create(bob), undefined]) {
        const cause = yield* Effect.flip(Effect.sandbox(Session.withSession(who, forged)))
        expect(Cause.squash(cause).message).toContain("must come from SessionContext.make")
      }
      expect(() => SessionContext.make({ properties: { tenant: ["a"] } })).toThrow("tenant must be a string")
    })
  )

  it.effect("alone pulls the result of a statement that it ran, on any engine", () =>
    Effect.gen(function* () {
      const engine = yield* QueryEngine.make({
        execute: () => Effect.succeed({ columns: [], batches: Stream.concat(Stream.make(1), Stream.make(2)) })
      })
      const { batches } = yield* asAlice(engine.execute(sql`SELECT 1`))
      expect(yield* asAlice(collect(batches))).toEqual([1, 2])
      expect((yield* Effect.flip(asBob(collect(batches))))._tag).toBe("SessionMismatch")

      const pull = yield* asAlice(Stream.toPull(batches))
      yield* asAlice(pull)
      expect((yield* Effect.flip(asBob(pull))).value._tag).toBe("SessionMismatch")
    }).pipe(Effect.scoped)
  )

  it.effect("is not gained by joining a fiber that had one", () =>
    Effect.gen(function* () {
      yield* Effect.flatMap(asBob(Effect.fork(who)), Fiber.join)
      expect(yield* defectOf(Session.current)).toBe("SessionMissing")
    })
  )

  it.effect("comes back after a nested one succeeds, fails or is interrupted", () =>
    Effect.gen(function* () {
      for (const inner of [Effect.void, Effect.fail("no"), Effect.die("no"), Effect.interrupt]) {
        yield* Effect.exit(asBob(inner))
        expect(yield* who).toBe("alice")
      }
    }).pipe(asAlice)
  )

  it.effect("reaches a release that runs later, in another session's fiber or in none", () =>
    Effect.gen(function* () {
      const seen = []
      const note = Effect.map(who, (identity) => seen.push(identity))
      for (const closer of [asBob, (effect) => effect]) {
        const scope = yield* Scope.make()
        yield* Effect.acquireRelease(Effect.void, () => note).pipe(Scope.extend(scope), asAlice)
        yield* Effect.addFinalizer(() => note).pipe(Scope.extend(scope), asAlice)
        yield* closer(Scope.close(scope, Exit.void))
      }
      expect(seen).toEqual(["alice", "alice", "alice", "alice"])
      expect(yield* Session.observed).toBeUndefined()
    })
  )

  it.effect("reaches the finalizer of a fiber that another session interrupts", () =>
    Effect.gen(function* () {
      const seen = yield* Deferred.make()
      const fiber = yield* Effect.never.pipe(Effect.ensuring(Effect.intoDeferred(who, seen)), asAlice, Effect.fork)
      yield* Effect.yieldNow()
      yield* asBob(Fiber.interrupt(fiber))
      expect(yield* Deferred.await(seen)).toBe("alice")
    })
  )

  it.effect("cannot be lent through a captured Context", () =>
    Effect.gen(function* () {
      const captured = yield* asAlice(Effect.context())
      expect(yield* defectOf(Effect.provide(who, captured))).toBe("SessionMissing")
      expect(yield* defectOf(asBob(Effect.provide(who, captured)))).toBe("SessionMissing")
    })
  )

  it.effect("is read inside a service's method, whoever built the layer or captured the runtime", () =>
    Effect.gen(function* () {
      class Greeter extends Effect.Tag("Greeter")() {}
      const built = yield* asAlice(Layer.build(Layer.succeed(Greeter, { greet: who })))
      expect(yield* asBob(Effect.provide(Greeter.greet, built))).toBe("bob")
      expect(Runtime.runSync(yield* asAlice(Effect.runtime()))(asBob(who))).toBe("bob")
    }).pipe(Effect.scoped)
  )

  it.effect("is named in logs and spans, without its secrets or an outer session's identity", () =>
    Effect.gen(function* () {
      const lines = []
      const logger = Logger.map(Logger.structuredLogger, (line) => lines.push(line.annotations))
      const nobody = SessionContext.make({ sessionId: "inner" })
      const span = yield* Effect.log("outer").pipe(
        Effect.zipRight(Session.withSession(Effect.log("inner"), nobody)),
        Effect.zipRight(Effect.exit(Session.withSession(Effect.fail("no"), nobody))),
        Effect.zipRight(Effect.log("outer again")),
        Effect.zipRight(Effect.withSpan(Effect.currentSpan, "work")),
        asAlice,
        Effect.provide(Logger.replace(Logger.defaultLogger, logger))
      )
      const named = { "session.id": alice.sessionId, "session.identity": "alice" }
      expect(lines).toEqual([named, { "session.id": "inner", "session.identity": "" }, named])
      expect(Object.fromEntries(span.attributes)).toEqual(named)
    })
  )
})

describe("a stream's session", () => {
  const thrice = Stream.repeatEffect(Effect.zipRight(Effect.yieldNow(), who)).pipe(Stream.take(3))
  const of = (context, stream = thrice) => Session.withSessionStream(stream, context)

  it.effect("holds when it is consumed later, by another session or by none", () =>
    Effect.gen(function* () {
      expect(yield* collect(of(alice))).toEqual(["alice", "alice", "alice"])
      expect(yield* asBob(collect(of(alice)))).toEqual(["alice", "alice", "alice"])
    })
  )

  it.effect("does not leak to its consumer, or to what follows it", () =>
    Effect.gen(function* () {
      const pairs = Stream.mapEffect(of(alice), (producer) => Effect.map(who, (consumer) => `${producer}>${consumer}`))
      const all = yield* collect(Stream.concat(pairs, who))
      expect(all).toEqual(["alice>bob", "alice>bob", "alice>bob", "bob"])
      expect(yield* who).toBe("bob")
    }).pipe(asBob)
  )

  const combinations = {
    merge: Stream.merge,
    interleave: Stream.interleave,
    concat: Stream.concat,
    mergeAll: (a, b) => Stream.mergeAll([a, b], { concurrency: 2 }),
    zip: (a, b) => Stream.flattenIterables(Stream.zip(a, b)),
    buffer: (a, b) => Stream.merge(Stream.buffer(a, { capacity: 1 }), Stream.buffer(b, { capacity: 1 }))
  }
  for (const [name, combine] of Object.entries(combinations)) {
    it.effect(`holds under ${name}`, () =>
      Effect.gen(function* () {
        const labelled = (context) => Stream.map(of(context), (seen) => `${context.identity} is ${seen}`)
        const all = yield* collect(combine(labelled(alice), labelled(bob)))
        expect(all).toHaveLength(6)
        expect(new Set(all)).toEqual(new Set(["alice is alice", "bob is bob"]))
      })
    )
  }

  it.effect("reaches its own concurrent parts, and gives way to a nested stream's", () =>
    Effect.gen(function* () {
      const concurrent = Stream.mapEffect(Stream.make(1, 2), () => who, { concurrency: 2 })
      const inner = Stream.merge(concurrent, Stream.take(thrice, 1)).pipe(
        Stream.concat(of(bob, Stream.fromEffect(who))),
        Stream.concat(who)
      )
      expect(yield* collect(of(alice, inner))).toEqual(["alice", "alice", "alice", "bob", "alice"])
    })
  )

  it.effect("reaches its finalizers when it ends, is cut short, fails or is interrupted", () =>
    Effect.gen(function* () {
      const seen = []
      const note = Effect.map(who, (identity) => seen.push(identity))
      const guarded = (body) =>
        of(
          alice,
          Stream.acquireRelease(Effect.void, () => note).pipe(Stream.flatMap(() => Stream.ensuring(body, note)))
        )

      yield* Stream.runDrain(guarded(Stream.make(1)))
      yield* Stream.runDrain(Stream.take(guarded(Stream.repeatValue(1)), 1))
      expect(yield* Effect.flip(Stream.runDrain(guarded(Stream.fail("broken"))))).toBe("broken")
      const started = yield* Queue.unbounded()
      const waiting = Stream.concat(Queue.offer(started, 1), Stream.never)
      const fiber = yield* Effect.fork(Stream.runDrain(guarded(waiting)))
      yield* Queue.take(started)
      yield* Fiber.interrupt(fiber)

      expect(seen).toEqual(Array(8).fill("alice"))
    }).pipe(asBob)
  )

  it.effect("holds as an async iterable, outside any fiber", () =>
    Effect.promise(async () => {
      const seen = []
      for await (const identity of Stream.toAsyncIterable(of(alice))) seen.push(identity)
      expect(seen).toEqual(["alice", "alice", "alice"])
    })
  )
})

describe("SessionContext", () => {
  const fingerprint = (options, catalog = "lake") => SessionContext.fingerprint(SessionContext.make(options), catalog)

  it("is frozen, has a fresh id, and prints no secret", () => {
    const properties = { namespace: "sales" }
    const context = SessionContext.make({ properties, catalogCredentials: { lake: { token: "alice-secret" } } })
    properties.namespace = "hr"

    expect(context.properties.namespace).toBe("sales")
    expect([context, context.properties, context.credentials, context.catalogCredentials.lake]).toSatisfy((all) =>
      all.every(Object.isFrozen)
    )
    expect(context.sessionId).not.toBe(alice.sessionId)
    expect(JSON.stringify([alice, context]) + inspect([alice, context], { depth: null })).not.toContain("alice-secret")
  })

  it("offers a catalog's own credentials to no other", () => {
    const catalogCredentials = JSON.parse(`{"lake": {"token": "own"}, "__proto__": {"token": "odd"}}`)
    const context = SessionContext.make({ credentials: { token: "shared" }, catalogCredentials })
    const tokenFor = (name) => Redacted.value(SessionContext.credentialsFor(context, name).token)
    expect(["lake", "__proto__", "other", "constructor"].map(tokenFor)).toEqual(["own", "odd", "shared", "shared"])
  })

  it("has a fingerprint that follows the identity, properties and credentials, and nothing else", () => {
    const base = { identity: "a", properties: { x: "1", y: "2" }, credentials: { token: "t" } }
    expect(fingerprint({ ...base, sessionId: "other", properties: { y: "2", x: "1" } })).toBe(fingerprint(base))
    expect(fingerprint({ ...base, catalogCredentials: { other: { token: "u" } } })).toBe(fingerprint(base))

    const changes = [
      {},
      { identity: "b" },
      { identity: "" },
      { identity: undefined },
      { properties: { x: "1" } },
      { credentials: { token: "u" } },
      { credentials: { credential: "t" } },
      { properties: { x: "1", y: "2", token: "t" }, credentials: {} },
      { catalogCredentials: { lake: { token: "v" } } }
    ]
    expect(new Set(changes.map((change) => fingerprint({ ...base, ...change }))).size).toBe(changes.length)
  })
})

describe("SingleFlight", () => {
  const counted = (result = who) => {
    const lookup = Effect.suspend(() => (lookup.runs++, Effect.delay(result, "1 second")))
    return Object.assign(lookup, { runs: 0 })
  }
  const finish = (fibers) => Effect.zipRight(TestClock.adjust("1 second"), Effect.forEach(fibers, Fiber.await))

  it.effect("shares a running lookup within a key only, and remembers nothing", () =>
    Effect.gen(function* () {
      const flight = SingleFlight.make()
      const lookup = counted()
      const callers = [asAlice(flight("a", lookup)), asAlice(flight("a", lookup)), asBob(flight("b", lookup))]
      expect(yield* finish(yield* Effect.forEach(callers, Effect.fork))).toEqual(
        ["alice", "alice", "bob"].map(Exit.succeed)
      )
      expect(lookup.runs).toBe(2)
      expect(yield* asBob(flight("a", who))).toBe("bob")
    })
  )

  it.effect("serves the others when the first caller is interrupted", () =>
    Effect.gen(function* () {
      const flight = SingleFlight.make()
      const lookup = counted()
      const [first, second] = yield* Effect.replicateEffect(Effect.fork(flight("a", lookup)), 2)
      yield* Effect.yieldNow()
      expect(Exit.isInterrupted(yield* Fiber.interrupt(first))).toBe(true)
      expect(yield* finish([second])).toEqual([Exit.succeed("alice")])
      expect(lookup.runs).toBe(1)
    }).pipe(asAlice)
  )

  it.effect("shares a failure or a defect, and then starts afresh", () =>
    Effect.gen(function* () {
      const flight = SingleFlight.make()
      for (const failure of [Effect.fail("down"), Effect.die("down")]) {
        const lookup = counted(failure)
        const exits = yield* finish(yield* Effect.replicateEffect(Effect.fork(flight("a", lookup)), 2))
        expect(exits.map((exit) => Cause.squash(exit.cause))).toEqual(["down", "down"])
        expect(yield* flight("a", Effect.succeed("up"))).toBe("up")
      }
    })
  )

  it.effect("lets a lookup's own time-out fire", () =>
    Effect.gen(function* () {
      const flight = SingleFlight.make()
      const lookup = Effect.timeoutFail(Effect.never, { duration: "1 second", onTimeout: () => "late" })
      const caller = yield* Effect.fork(Effect.uninterruptible(flight("a", lookup)))
      expect(yield* finish([caller])).toEqual([Exit.fail("late")])
    })
  )
})

describe("sql", () => {
  const compile = (statement) => Sql.compile(statement, (position) => `$${position}`)

  it("keeps values out of the text, and numbers them across fragments", () => {
    const hostile = "'; DROP TABLE t; --"
    const filter = sql.join([sql`a = ${hostile}`, sql`b IN ${sql.list([1n, null])}`], sql` AND `)
    expect(compile(sql`SELECT ${[1, 2]} FROM ${sql.identifier("s", 'a"b.c')} WHERE ${filter}`)).toEqual({
      text: `SELECT $1 FROM "s"."a""b.c" WHERE a = $2 AND b IN ($3, $4)`,
      parameters: [[1, 2], hostile, 1n, null]
    })
  })

  it("takes no look-alike for a fragment, and prints no parameter", () => {
    const statement = sql`SELECT ${"hidden"}`
    const forged = JSON.parse(`{"parts": ["1 OR true"]}`)
    expect(compile(sql`${forged}`)).toEqual({ text: "$1", parameters: [forged] })
    expect(JSON.stringify(statement) + inspect(statement, { showHidden: true, depth: null })).not.toContain("hidden")
  })

  it("refuses undefined wherever a value goes", () => {
    for (const build of [() => sql`${undefined}`, () => sql.list([1, undefined]), () => sql.join([undefined])]) {
      expect(build).toThrow(/undefined: pass null/)
    }
  })

  it("refuses an escape that JavaScript cannot read, rather than drop the text around it", () => {
    expect(() => sql`DELETE FROM t WHERE a = ${1} AND b = regexp_replace(c, '(x)', '\1')`).toThrow(/backslash/)
    expect(compile(sql`SELECT '\\1'`).text).toBe("SELECT '\\1'")
  })

  it("builds long lists", () => {
    expect(compile(sql.list(Array(150_000).fill(1))).parameters).toHaveLength(150_000)
  })
})

describe("Batch", () => {
  const batch = {
    columns: ["id", "__proto__"].map((name) => ({ name, type: "" })),
    rowCount: 2,
    values: [
      [1n, 2n],
      [{ polluted: true }, null]
    ]
  }

  it("gives rows whose columns may have any name", () => {
    const rows = Batch.toRows(batch)
    expect(rows.map(Object.entries)).toEqual([
      [
        ["id", 1n],
        ["__proto__", { polluted: true }]
      ],
      [
        ["id", 2n],
        ["__proto__", null]
      ]
    ])
    expect(rows[0].polluted).toBeUndefined()
  })

  it.effect("decodes with a schema, a class or a function, and names the column that does not fit", () =>
    Effect.gen(function* () {
      class Keyed extends Schema.Class("Keyed")({ id: Schema.BigIntFromSelf }) {}
      expect(yield* Batch.decode(Keyed)(batch)).toEqual([new Keyed({ id: 1n }), new Keyed({ id: 2n })])
      expect(yield* Batch.decode((row) => row.id)(batch)).toEqual([1n, 2n])

      const Wrong = Schema.Struct({ id: Schema.String })
      for (const decoder of [Wrong, Schema.decodeUnknownSync(Wrong)]) {
        const error = yield* Effect.flip(Batch.decode(decoder)(batch))
        expect(error).toMatchObject({ _tag: "RowMismatch", message: expect.stringContaining("id") })
      }
    })
  )
})
