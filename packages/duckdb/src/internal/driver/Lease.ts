/** One statement's hold on the engine: a place, a folder and a connection. It takes them when it first needs them. */
import { InvalidStatement, LimitExceeded } from "@effect-iceberg/core/QueryError"
import { setTimeout as sleep } from "node:timers/promises"
import type { Isolation } from "../limits.js"
import { quoteText } from "../sql/types.js"
import type { Bound, Driver } from "./Driver.js"
import { type EngineError, isFatal, toEngineError } from "./errors.js"
import type { Claim, Place } from "./Places.js"
import type { Pool, Slot } from "./Pool.js"
import { awaitLane } from "./threads.js"

const longestWaitMs = 60_000

export class Lease {
  readonly #pool: Pool
  readonly #claim: Claim
  readonly #timezone: string
  #isolation: Isolation
  #place: Place | undefined
  #slot: Slot | undefined
  #driver: Driver | undefined
  #releaseLane: (() => void) | undefined
  #stopWaiting: (() => void) | undefined
  #queue: Promise<unknown> = Promise.resolve()
  #ended: { readonly reason: EngineError; readonly released: Promise<void> } | undefined
  #pending = 0
  #isFit = true
  #hasFiles = false
  /** What would make the same temporary objects on another connection. Absent once nothing would. */
  #definitions: Array<Bound> | undefined = []

  constructor(pool: Pool, claim: Claim, isolation: Isolation, timezone: string) {
    this.#pool = pool
    this.#claim = claim
    this.#isolation = isolation
    this.#timezone = timezone
  }

  get isolation(): Isolation {
    return this.#isolation
  }

  get hasPlace(): boolean {
    return this.#place !== undefined
  }

  get isOver(): boolean {
    return this.#ended !== undefined
  }

  get hasFiles(): boolean {
    return this.#hasFiles
  }

  get canMove(): boolean {
    return this.#definitions !== undefined
  }

  /** Runs `work` after all earlier work, since a connection does one thing at a time. Rejects with an `EngineError`. */
  enqueue<A>(work: () => Promise<A>): Promise<A> {
    this.#pending++
    const done = this.#queue
      .then(async () => {
        this.#checkOpen()
        const value = await work()
        this.#checkOpen()
        return value
      })
      .catch((error: unknown) => {
        if (isFatal(error)) this.#isFit = false
        throw this.#ended?.reason ?? toEngineError(error)
      })
    const settle = (): number => this.#pending--
    this.#queue = done.then(settle, settle)
    return done
  }

  #checkOpen(): void {
    if (this.#ended !== undefined) throw this.#ended.reason
  }

  #awaitPlace(): Promise<Place> {
    return new Promise((resolve, reject) => {
      const giveUp = (): void => {
        clearTimeout(patience)
        withdraw()
        const reason = `the engine was busy with other statements for ${longestWaitMs / 1000} seconds`
        reject(new LimitExceeded({ limit: "time", isShared: true, reason }))
      }
      const patience = setTimeout(giveUp, longestWaitMs)
      this.#stopWaiting = giveUp
      const withdraw = this.#pool.places.claim(this.#claim, (place) => {
        clearTimeout(patience)
        this.#stopWaiting = undefined
        resolve((this.#place = place))
      })
    })
  }

  /** Only for work that is enqueued, as are {@link folder}, {@link isolate} and {@link takeLane}. */
  async driver(): Promise<Driver> {
    if (this.#driver !== undefined) return this.#driver
    const place = this.#place ?? (await this.#awaitPlace())
    this.#slot ??= this.#pool.take(this.#isolation)
    const driver = await this.#slot.connect(this.#isolation, this.#claim.caller).finally(place.begin)
    this.#driver = driver
    try {
      this.#checkOpen()
      if (this.#timezone !== "UTC") await this.#setTimezone(driver)
      for (const definition of this.#definitions ?? []) await driver.run(definition)
      this.#checkOpen()
      return driver
    } catch (error) {
      // No later work may use a connection that is half set up.
      void this.end(toEngineError(error))
      throw error
    }
  }

  #setTimezone(driver: Driver): Promise<unknown> {
    return driver.run({ sql: `SET SESSION TimeZone = ${quoteText(this.#timezone)}`, values: [] }).catch(() => {
      throw new InvalidStatement({ reason: `The session's timezone, "${this.#timezone}", is not known` })
    })
  }

  /** The folder, if {@link folder} has given it before. */
  get knownFolder(): string | undefined {
    return this.#hasFiles && this.#ended === undefined ? this.#slot?.folder : undefined
  }

  async folder(): Promise<string> {
    await this.driver()
    this.#hasFiles = true
    return this.#slot?.folder ?? ""
  }

  /** Notes a statement that has run, for {@link isolate} to run again. */
  define(statement: Bound): void {
    if (this.#isolation === "instance") this.#definitions?.push(statement)
  }

  /** From now on, the connection holds something that could not be made again. */
  pin(): void {
    this.#definitions = undefined
  }

  /** The instance will serve no other statement. */
  spoil(): void {
    this.#isFit = false
  }

  /** Goes on in a child process, with the same folder, if it can. */
  async isolate(): Promise<void> {
    if (this.#isolation === "process" || !this.canMove) return
    await this.#disconnect()
    this.#isolation = "process"
  }

  /** Says whether the statement has a lane, which it then keeps. */
  async takeLane(): Promise<boolean> {
    this.#releaseLane ??= await awaitLane()
    return this.#releaseLane !== undefined
  }

  async #disconnect(): Promise<void> {
    const driver = this.#driver
    this.#driver = undefined
    if (driver !== undefined && !((await driver.close()) && this.#isFit)) await this.#slot?.discard(this.#isolation)
  }

  async progress(): Promise<number> {
    return (await this.#driver?.progress()) ?? 0
  }

  /** Resolves when DuckDB has stopped what it was doing. */
  async cancel(): Promise<void> {
    await this.#driver?.cancel()
  }

  /** Cancels all work, which fails with the first reason given, and gives everything back. */
  end(reason: EngineError): Promise<void> {
    this.#ended ??= { reason, released: this.#release() }
    return this.#ended.released
  }

  async #release(): Promise<void> {
    this.#stopWaiting?.()
    try {
      // Work that was between two calls of DuckDB may start another, so one cancellation is not enough.
      while (this.#pending > 0) await this.cancel().then(() => Promise.race([this.#queue, sleep(5)]))
      await this.#disconnect()
      await this.#slot?.release(this.#hasFiles)
    } finally {
      this.#releaseLane?.()
      this.#place?.leave()
      this.#place = undefined
    }
  }
}
