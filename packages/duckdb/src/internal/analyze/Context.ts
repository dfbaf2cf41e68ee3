/** Where a statement is analyzed, and what is remembered from one statement to the next. */
import type { Parameter } from "@effect-iceberg/core/Sql"
import { LRUCache } from "lru-cache"
import type { Limits } from "../limits.js"
import type { Script } from "../syntax/syntax.js"
import type * as TableScan from "../table/TableScan.js"
import type { ParsedQuery } from "./ParsedQuery.js"
import type { Plan } from "./Plan.js"
import type { Tables } from "./Tables.js"

/** Everything here follows from SQL text and schemas alone. It holds no row and no grant, so all callers share it. */
export interface Compiled {
  /** By the number of parameters and the text, those that are a single query. */
  readonly scripts: LRUCache<string, Script>
  /** By the text of the query. */
  readonly parsed: LRUCache<string, ParsedQuery>
  /** The names of a query's columns, by its text over stubs. `false` if it does not bind. */
  readonly columns: LRUCache<string, ReadonlyArray<string> | false>
  /** By the time zone and the text over stubs. `false` if DuckDB gives no plan. */
  readonly plans: LRUCache<string, Plan | false>
}

export const makeCompiled = ({ statementCacheBytes }: Limits): Compiled => {
  const maxSize = Math.ceil(statementCacheBytes / 4)
  return {
    scripts: new LRUCache({ maxSize, sizeCalculation: (_, text) => 4 * text.length + 512 }),
    parsed: new LRUCache({ maxSize, sizeCalculation: (_, text) => 8 * text.length + 2048 }),
    columns: new LRUCache({ maxSize }),
    plans: new LRUCache({ maxSize })
  }
}

/** What analysis needs before any name is resolved. */
export interface Compiler extends TableScan.Context {
  readonly engine: TableScan.Context["engine"] & { readonly compiled: Compiled }
}

export interface Context<R> extends Compiler {
  readonly tables: Tables<R>
  /** What `now()` gives, throughout a transaction. */
  readonly nowMs: number
}

/** A query's text has `$n` for the nth of its parameters. */
export interface Query {
  readonly text: string
  readonly parameters: ReadonlyArray<Parameter>
}
