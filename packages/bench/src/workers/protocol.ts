/** What the benchmark says to a contestant's process, and what it hears back: one line of JSON each way. */
import * as Schema from "effect/Schema"

export const TableFacts = Schema.Struct({
  metadata: Schema.String,
  /** A glob of the data files. */
  files: Schema.String,
  columnBytes: Schema.Record({ key: Schema.String, value: Schema.Number })
})

export const Tables = Schema.Record({ key: Schema.String, value: TableFacts })
export type Tables = typeof Tables.Type

export interface LocalSource {
  readonly warehouse: string
  readonly tables: Tables
}

export interface RestSource {
  readonly uri: string
  readonly credential: string
}

/** Where the namespace `bench` lies. */
export type Source = LocalSource | RestSource

/** A query of one table, for a contestant without SQL. */
export interface Scan {
  readonly columns: ReadonlyArray<string>
  readonly where?: string
  readonly limit?: number
}

/** A query as the `sql` template gets it: text, with a value between each piece and the next. */
export interface Template {
  readonly pieces: ReadonlyArray<string>
  readonly values: ReadonlyArray<number | string>
}

export interface Query {
  readonly op: "query"
  /** With its values written in. */
  readonly sql: string
  readonly tables: ReadonlyArray<string>
  readonly scan?: Scan
  /** For us, if the query has values. */
  readonly template?: Template
  /** For us: whether the text comes from outside the program. */
  readonly isUnsafe?: boolean
}

export type Request =
  /** Replaces the client with a new one, whose caches are empty. One that `repeats` its queries keeps no results. */
  | { readonly op: "open"; readonly source: Source; readonly repeats?: boolean }
  /** Gives the rows. */
  | Query
  /** Gives the files that may hold these ids. */
  | { readonly op: "plan"; readonly table: string; readonly from: number; readonly to: number }
  /** Streams every task of a plan, and gives their number. */
  | { readonly op: "tasks"; readonly table: string }
  /** Collects or streams rows as objects, or streams them as Arrow, and gives their number and the sum of their ids. */
  | { readonly op: "objects" | "stream" | "arrow"; readonly sql: string }
  | { readonly op: "import"; readonly table: string; readonly path: string }
  | { readonly op: "append"; readonly table: string; readonly firstId: number; readonly count: number }
  /** Runs the queries, each as the next of the credentials. Gives all their rows. */
  | {
      readonly op: "crowd"
      readonly queries: ReadonlyArray<Query>
      readonly credentials: ReadonlyArray<string>
      readonly inFlight: number
    }

export const Rows = Schema.Array(Schema.Array(Schema.Unknown))
export type Rows = typeof Rows.Type

export const Timed = Schema.Struct({
  ms: Schema.Number,
  rows: Rows,
  /** What else the process saw meanwhile, such as its requests or its memory. */
  counts: Schema.Record({ key: Schema.String, value: Schema.Number })
})
export type Timed = typeof Timed.Type

export const Reply = Schema.Union(Timed, Schema.Struct({ error: Schema.String }))
