/** A connection to DuckDB whose work can be cancelled, and never takes all of Node's worker threads. */
import type {
  DuckDBConnection,
  DuckDBMaterializedResult,
  DuckDBPendingResult,
  DuckDBPreparedStatement,
  DuckDBResult
} from "@duckdb/node-api"
import bindings from "@duckdb/node-bindings"
import { setTimeout as sleep } from "node:timers/promises"
import type { Bound } from "./Driver.js"
import { spareLane, threads, type Wait } from "./threads.js"

const longestPollMs = 20

/** Waits while DuckDB's own threads work. */
const poll = async (pending: DuckDBPendingResult): Promise<void> => {
  const start = performance.now()
  // The driver's own `runTask` would do the query's work on the event loop.
  const handle: bindings.PendingResult = pending["pending_result"]
  for (;;) {
    const state = bindings.pending_execute_check_state(handle)
    if (state === bindings.PendingState.RESULT_READY) return
    if (state === bindings.PendingState.ERROR) throw new Error(bindings.pending_error(handle))
    await sleep(Math.min(longestPollMs, (performance.now() - start) / 50))
  }
}

export class Connection {
  readonly #work = new Set<Promise<unknown>>()
  readonly #queued = new Set<() => void>()
  readonly #caller: string
  readonly driver: DuckDBConnection

  constructor(driver: DuckDBConnection, caller: string) {
    this.driver = driver
    this.#caller = caller
  }

  /** Notes work that {@link cancel} has to wait for. */
  track<A>(work: Promise<A>): Promise<A> {
    const forget = (): boolean => this.#work.delete(work)
    this.#work.add(work)
    work.then(forget, forget)
    return work
  }

  /** Makes a call that takes one of libuv's threads. */
  onThread<A>(call: () => Promise<A>, wait: Wait = "short"): Promise<A> {
    return new Promise((resolve, reject) => {
      const giveUp = (): void => {
        this.#queued.delete(giveUp)
        withdraw()
        reject(new Error("The statement was cancelled"))
      }
      this.#queued.add(giveUp)
      const withdraw = threads.request({ caller: this.#caller, kind: wait }, (end) => {
        this.#queued.delete(giveUp)
        new Promise<A>((started) => started(call())).finally(end).then(resolve, reject)
      })
    })
  }

  /** Runs all but the last statement of the text, and lends the last one to `use`. */
  async prepared<A>(sql: string, use: (statement: DuckDBPreparedStatement) => A | Promise<A>): Promise<A> {
    // Even a single `PIVOT` is several statements to DuckDB.
    const statements = await this.onThread(() => this.driver.extractStatements(sql))
    for (let index = 0; ; index++) {
      const statement = await this.onThread(() => statements.prepare(index))
      try {
        if (index === statements.count - 1) return await use(statement)
        const result = await this.#execute(statement, undefined)
        result.closeSync()
      } finally {
        statement.destroySync()
      }
    }
  }

  /** Runs statements that read no data, in one call. The result is that of the one that gives rows. */
  atOnce(sql: string): Promise<DuckDBMaterializedResult> {
    return this.onThread(() => this.driver.run(sql))
  }

  /** Resolves when all rows are there or, if told how the stream waits, the first of them. */
  async start({ sql, values }: Bound, wait: Wait | undefined): Promise<DuckDBResult> {
    // A prepared statement takes more trips to a thread, and is bound twice if it reads files.
    const started =
      wait === undefined && values.length === 0 ? this.#onSpareLane(() => this.driver.run(sql)) : undefined
    if (started !== undefined) return started
    return this.prepared(sql, (statement) => {
      values.forEach(({ type, value }, index) => statement.bindValue(index + 1, value, type))
      return this.#execute(statement, wait)
    })
  }

  /** Waiting on a thread is quicker than polling, but a query may run for long, so only a few get to. */
  #onSpareLane(call: () => Promise<DuckDBResult>): Promise<DuckDBResult> | undefined {
    const release = spareLane()
    return release && this.onThread(call, "lane").finally(release)
  }

  async #execute(statement: DuckDBPreparedStatement, wait: Wait | undefined): Promise<DuckDBResult> {
    const isStreamed = wait !== undefined
    const call = (): Promise<DuckDBResult> => (isStreamed ? statement.stream() : statement.run())
    const started = wait === "lane" ? this.onThread(call, wait) : this.#onSpareLane(call)
    if (started !== undefined) return started

    const pending = isStreamed ? statement.startStream() : statement.start()
    try {
      await poll(pending)
      return await this.onThread(() => pending.getResult(), wait)
    } finally {
      pending.closeSync()
    }
  }

  /** Resolves when nothing runs any more. */
  async cancel(): Promise<void> {
    // An interrupt that comes between two statements is lost, so it is repeated.
    while (this.#work.size > 0) {
      for (const giveUp of this.#queued) giveUp()
      this.driver.interrupt()
      await Promise.race([Promise.allSettled(this.#work), sleep(5)])
    }
  }
}
