/** What bounds the engine's work: the options of its layer, and the sizes at which it changes its ways. */

export const mebibyte = 2 ** 20
export const gibibyte = 2 ** 30

/** No application sets these. Tests lower them, to reach the code behind each with little data. */
export const defaultThresholds = {
  /** The files, and their bytes, that a streamed read fetches at once. */
  waveFiles: 256,
  waveBytes: 512 * mebibyte,
  /** The longest ranged read. */
  requestBytes: 8 * mebibyte,
  footerCacheBytes: 128 * mebibyte,
  vectorCacheBytes: 64 * mebibyte,
  statementCacheBytes: 16 * mebibyte,
  /** How much of a stream of rows waits in memory before it is written. */
  stagingBytes: 128 * mebibyte,
  /** The data files that a row change, or a compaction, rewrites at once. */
  changeBatchBytes: 512 * mebibyte,
  compactionGroupBytes: gibibyte,
  /** A restricted table of up to this size has its visible rows copied before a statement sees them. */
  materializedBytes: 4 * mebibyte,
  /** An import of more than this goes by the first rows of each file, and checks the others as it writes them. */
  sampledImportBytes: mebibyte,
  sampledRows: 2048,
  /** More keys than this prune by their range. */
  listedKeys: 200,
  /** A longer relation is not repeated for each mention. */
  inlineLength: 1_000_000
}

export type Thresholds = Readonly<typeof defaultThresholds>

/** The key under which a test puts its own thresholds among the layer's options. */
export const thresholds: unique symbol = Symbol("thresholds")

export interface Tuned {
  readonly [thresholds]?: Partial<Thresholds>
}

export type Isolation = "instance" | "process"

/** The engine's options, with every default filled in. */
export interface Limits extends Thresholds {
  /** Absent when each statement's text decides. */
  readonly isolation: Isolation | undefined
  /** Absent when it is this package's own file. */
  readonly childProgram: string | URL | undefined
  readonly threads: number
  readonly concurrentQueries: number
  readonly tables: number
  readonly fetchBytes: number
  readonly memoryBytes: number
  readonly spillBytes: number
  readonly timeMs: number
  readonly cacheBytes: number
  readonly resultCacheBytes: number
  readonly viewDialects: ReadonlyArray<string>
}
