/**
 * 16 writers in four processes share two tables, one of them through appenders and beside upkeep,
 * while they and the server are killed at random moments.
 */
import * as Query from "@effect-iceberg/core/Query"
import * as Session from "@effect-iceberg/core/Session"
import * as SessionContext from "@effect-iceberg/core/SessionContext"
import { sql } from "@effect-iceberg/core/Sql"
import * as DuckDbEngine from "@effect-iceberg/duckdb/DuckDbEngine"
import * as Process from "@effect-iceberg/interop/Process"
import * as RestCatalog from "@effect-iceberg/rest/RestCatalog"
import * as Principals from "@effect-iceberg/server/Principals"
import * as Rights from "@effect-iceberg/server/Rights"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Random from "effect/Random"
import * as Redacted from "effect/Redacted"
import * as Batched from "../Batched.js"
import * as Ledger from "../Ledger.js"
import * as Resources from "../Resources.js"
import * as Scenario from "../Scenario.js"

const table = "soak.events"
const processes = 4
const writersPerProcess = 4

const kill = ({ child, exited }: Process.Running): Effect.Effect<unknown> =>
  Effect.promise(() => (child.kill("SIGKILL"), exited))

const addClient = (id: string): Effect.Effect<string, Error, Principals.Principals> =>
  Effect.flatMap(Principals.Principals, (all) => all.addClient(id, { scopes: Rights.allScopes })).pipe(
    Effect.map(Redacted.value)
  )

export const kills: Scenario.Scenario = ({ seed, scale }) =>
  Effect.gen(function* () {
    const warehouse = yield* Process.tempFolder
    const temporary = yield* Process.tempFolder
    const port = String(yield* Process.freePort)
    const uri = `http://127.0.0.1:${port}`
    const { credential, writers } = yield* Effect.all({
      credential: addClient("admin"),
      writers: Effect.forEach(Arr.range(1, processes * writersPerProcess), (n) => addClient(`writer${n}`))
    }).pipe(Effect.provide(Principals.layerWarehouse({ warehouse })))

    const startServer = Effect.tap(
      Scenario.start([...Scenario.cli, "serve", "--warehouse", warehouse, "--port", port], {}),
      (running) => Process.waitUntil(running, () => running.stdout().includes("listening on"))
    )
    const asAdmin = <A, E, R>(effect: Effect.Effect<A, E, R>) =>
      effect.pipe(
        Session.withSession(SessionContext.make({ credentials: { credential } })),
        Effect.provide(Layer.provideMerge(DuckDbEngine.layer(), RestCatalog.layer({ uri, credential })))
      )

    const everStarted: Array<Process.Running> = []
    const startWriters = (slot: number) =>
      Scenario.start(Scenario.commandOf("writer"), {
        ICEBERG_URI: uri,
        ICEBERG_CREDENTIAL: credential,
        TABLE: table,
        WRITERS: writers.slice(slot * writersPerProcess, (slot + 1) * writersPerProcess).join(),
        TMPDIR: temporary
      }).pipe(Effect.tap((running) => everStarted.push(running)))
    const atWork = (running: Process.Running) => Process.waitUntil(running, () => running.stdout() !== "")

    let server = yield* startServer
    yield* asAdmin(
      Effect.all([
        Query.execute(sql`CREATE SCHEMA soak; CREATE SCHEMA common`),
        Ledger.createTable(table, "'format-version' = 2"),
        Ledger.createTable(Batched.table, Batched.properties)
      ])
    )
    const running = yield* Effect.forEach(Arr.range(0, processes - 1), startWriters)
    yield* Effect.forEach(running, atWork)

    const killCount = Math.ceil(9 * scale)
    for (let n = 1; n <= killCount; n++) {
      yield* Effect.sleep(yield* Random.nextRange(300, 2500))
      if (n % 3 === 0) {
        server = yield* Effect.zipRight(kill(server), startServer)
      } else {
        const slot = yield* Random.nextIntBetween(0, processes)
        const victim = Arr.unsafeGet(running, slot)
        running[slot] = yield* atWork(victim).pipe(Effect.zipRight(kill(victim)), Effect.zipRight(startWriters(slot)))
      }
    }

    // A commit that was on its way must not land while the table is being checked.
    yield* Effect.forEach(running, atWork)
    yield* Effect.forEach([...running, server], kill)
    yield* startServer

    const ledger = Scenario.ledgerOf(everStarted)
    const leftFolders = Resources.engineFolders(temporary).length
    const changes = Ledger.tally(ledger)
    const acknowledged = new Set<string>(
      Array.from(ledger.values()).flatMap(({ change, outcome }) => (outcome === "acknowledged" ? [change.kind] : []))
    )
    return {
      figures: { ...changes, kills: killCount + processes + 1, "temporary folders left": leftFolders },
      violations: [
        ...(yield* asAdmin(Ledger.check([table, Batched.table], ledger))),
        ...Scenario.defectsOf(everStarted),
        ...(changes.acknowledged === 0 ? ["no change was acknowledged"] : []),
        ...["append", "upsert", "maintain"].flatMap((kind) =>
          acknowledged.has(kind) ? [] : [`no ${kind} was acknowledged`]
        ),
        ...(leftFolders > processes ? ["the temporary folders of killed processes pile up"] : [])
      ]
    }
  }).pipe(Effect.withRandom(Random.make(seed)))
