/**
 * A `SqlClient` on one libsql connection. The driver is synchronous, so a wait for another process's lock happens
 * here, between attempts, and never inside SQLite, where it would stop the event loop.
 */
import * as Reactivity from "@effect/experimental/Reactivity"
import * as SqlClient from "@effect/sql/SqlClient"
import type { Connection } from "@effect/sql/SqlConnection"
import { SqlError } from "@effect/sql/SqlError"
import * as Statement from "@effect/sql/Statement"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import type { Scope } from "effect/Scope"
import * as Stream from "effect/Stream"
import Libsql from "libsql"
import { LRUCache } from "lru-cache"
import { chmodSync, closeSync, existsSync, openSync, statSync } from "node:fs"
import { setTimeout } from "node:timers/promises"
import * as Lookup from "../private/Lookup.js"

const busyTimeoutMs = 30_000

const isBusy = (error: SqlError): boolean =>
  Predicate.hasProperty(error.cause, "code") && String(error.cause.code).startsWith("SQLITE_BUSY")

const attempt = <A>(run: () => A): Effect.Effect<A, SqlError> =>
  Effect.try({ try: run, catch: (cause) => new SqlError({ cause, message: "SQLite failed" }) })

/** Another process holds its lock in real time, so this does not use Effect's clock, which tests stop. */
const whenUnlocked = <A>(effect: Effect.Effect<A, SqlError>): Effect.Effect<A, SqlError> =>
  Effect.suspend(() => {
    const deadline = performance.now() + busyTimeoutMs
    const retrying = (maxWaitMs: number): Effect.Effect<A, SqlError> =>
      Effect.catchIf(
        effect,
        (error) => isBusy(error) && performance.now() < deadline,
        () =>
          Effect.flatMap(
            Effect.promise(() => setTimeout(Math.random() * maxWaitMs)),
            () => retrying(Math.min(2 * maxWaitMs, 32))
          )
      )
    return retrying(2)
  })

/** The driver binds every number as a float, and aborts the process on a boolean. */
const toSqlite = (value: unknown): unknown => {
  if (typeof value === "boolean" || (typeof value === "number" && Number.isSafeInteger(value))) return BigInt(value)
  if (value instanceof Date) return value.toISOString()
  if (value instanceof Uint8Array) return Buffer.from(value)
  return value ?? null
}

const isControl = (sql: string): boolean => /^(BEGIN|COMMIT|SAVEPOINT|ROLLBACK)\b/.test(sql)
/** A vacuum takes its own locks, and runs in no transaction. */
const isRead = (sql: string): boolean => /^\s*(SELECT|PRAGMA|VACUUM)\b/i.test(sql)

/** Asking a closed connection aborts the process. */
const inTransaction = (db: Libsql.Database): boolean => db.open && db.inTransaction

const rollBack = (db: Libsql.Database): void => {
  // After some errors, such as a full disk, SQLite has rolled back already.
  if (inTransaction(db)) db.exec("ROLLBACK")
}

type Run = (sql: string, params: ReadonlyArray<unknown>) => ReadonlyArray<object>

const makeRun = (db: Libsql.Database): Run => {
  const prepared = new LRUCache<string, Libsql.Statement>({ max: 256, memoMethod: (sql) => db.prepare(sql) })
  const query: Run = (sql, params) => prepared.memo(sql).all(params.map(toSqlite)).filter(Predicate.isObject)

  /** A prepared write that meets a lock stays open and spoils later commits, so the lock is taken first. */
  const write: Run = (sql, params) => {
    db.exec("BEGIN IMMEDIATE")
    try {
      const rows = query(sql, params)
      db.exec("COMMIT")
      return rows
    } finally {
      rollBack(db)
    }
  }

  return (sql, params) => {
    if (!db.open) throw new Error("it has been closed")
    if (!isControl(sql)) return db.inTransaction || isRead(sql) ? query(sql, params) : write(sql, params)
    if (sql === "ROLLBACK") rollBack(db)
    else db.exec(sql)
    return []
  }
}

const connectionOf = (
  execute: (sql: string, params: ReadonlyArray<unknown>) => Effect.Effect<ReadonlyArray<object>, SqlError>
): Connection => ({
  execute,
  executeRaw: execute,
  executeUnprepared: execute,
  executeValues: (sql, params) => Effect.map(execute(sql, params), (rows) => rows.map((row) => Object.values(row))),
  executeStream: (sql, params) => Stream.fromIterableEffect(execute(sql, params))
})

/** Each user has the connection for one statement, or while its transaction is open: never while it waits for a lock. */
const makeAcquirer = (db: Libsql.Database, run: Run): Effect.Effect<Connection, never, Scope> => {
  const turn = Effect.unsafeMakeSemaphore(1)

  return Effect.suspend(() => {
    let hasTurn = false
    const keepOrRelease = Effect.suspend(() => {
      hasTurn = inTransaction(db)
      return hasTurn ? Effect.void : turn.release(1)
    })
    const execute = (sql: string, params: ReadonlyArray<unknown>): Effect.Effect<ReadonlyArray<object>, SqlError> =>
      Effect.uninterruptibleMask((restore) =>
        Effect.zipRight(
          hasTurn ? Effect.void : restore(turn.take(1)),
          Effect.ensuring(
            attempt(() => run(sql, params)),
            keepOrRelease
          )
        )
      ).pipe(whenUnlocked)

    // A failed COMMIT can leave its transaction open, which the next user must not inherit.
    const abandon = Effect.ensuring(
      Effect.sync(() => rollBack(db)),
      turn.release(1)
    )
    return Effect.as(
      Effect.addFinalizer(() => (hasTurn ? abandon : Effect.void)),
      connectionOf(execute)
    )
  })
}

/** A statement on its own runs whole before any other code can, so it needs a turn only when it would have to wait. */
const makeShared = (db: Libsql.Database, run: Run, acquirer: Effect.Effect<Connection, never, Scope>): Connection =>
  connectionOf((sql, params) =>
    Effect.suspend(() => {
      const inTurn = () => Effect.scoped(Effect.flatMap(acquirer, (own) => own.execute(sql, params, undefined)))
      if (inTransaction(db) || isControl(sql)) return inTurn()
      return Effect.catchIf(
        attempt(() => run(sql, params)),
        isBusy,
        inTurn
      )
    })
  )

/**
 * Remembers what lookups found until the database changes, which SQLite tells sooner than it would answer again.
 * `data_version` counts the commits of every other connection. This one's must all go through the `run` that comes back.
 */
const withLookups = (db: Libsql.Database, plain: Run): { readonly run: Run; readonly direct: Lookup.Direct } => {
  const found = new LRUCache<string, ReadonlyArray<object>>({
    maxSize: 2 ** 23,
    sizeCalculation: (rows, key) => 2 * (key.length + JSON.stringify(rows).length)
  })
  const dataVersion = db.prepare("PRAGMA data_version").raw()
  let seen: string | undefined

  const lookUp = (sql: string, params: ReadonlyArray<string>): ReadonlyArray<object> => {
    const version = String(dataVersion.get())
    if (version !== seen) found.clear()
    seen = version
    const key = JSON.stringify(params) + sql
    const known = found.get(key)
    if (known !== undefined) return known
    const rows = plain(sql, params)
    found.set(key, rows)
    return rows
  }

  return {
    run: (sql, params) => {
      if (!isRead(sql)) seen = undefined
      return plain(sql, params)
    },
    // An open transaction may be another fiber's. A failure is left for the ordinary way to wait out or report.
    direct: (sql, params) => {
      try {
        return db.open && !db.inTransaction ? lookUp(sql, params) : undefined
      } catch {
        return undefined
      }
    }
  }
}

/** The checkpoint leaves everything in the main file, for whoever copies it. */
const close = (db: Libsql.Database): Effect.Effect<void> =>
  attempt(() => db.exec("PRAGMA wal_checkpoint(TRUNCATE)")).pipe(
    Effect.ignore,
    Effect.map(() => void db.close())
  )

/** In WAL mode readers never wait for a writer. FULL makes each commit durable. */
const settings = "PRAGMA busy_timeout = 0; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL"

/** A server keeps its signing key here. SQLite gives its two other files the mode of the first when it makes them. */
const keptPrivate = (path: string): string => {
  // Closing any descriptor of a database drops this process's locks on it, so one that exists is not opened.
  if (!existsSync(path)) closeSync(openSync(path, "a", 0o600))
  for (const file of [path, `${path}-wal`, `${path}-shm`]) {
    const stats = statSync(file, { throwIfNoEntry: false })
    if (stats !== undefined && (stats.mode & 0o077) !== 0) chmodSync(file, 0o600)
  }
  return path
}

/** Opens a file, or `:memory:`. */
export const make = (path: string): Effect.Effect<SqlClient.SqlClient, SqlError, Scope> =>
  Effect.gen(function* () {
    const db = yield* Effect.acquireRelease(
      attempt(() => new Libsql(path === ":memory:" ? path : keptPrivate(path))),
      close
    )
    yield* whenUnlocked(attempt(() => db.exec(settings)))

    const { direct, run } = withLookups(db, makeRun(db))
    const transactionAcquirer = makeAcquirer(db, run)
    const sql = yield* SqlClient.make({
      acquirer: Effect.succeed(makeShared(db, run, transactionAcquirer)),
      transactionAcquirer,
      compiler: Statement.makeCompilerSqlite(),
      beginTransaction: "BEGIN IMMEDIATE",
      spanAttributes: [["db.system.name", "sqlite"]]
    }).pipe(Effect.provideServiceEffect(Reactivity.Reactivity, Reactivity.make))
    Lookup.register(sql, direct)
    return sql
  })
