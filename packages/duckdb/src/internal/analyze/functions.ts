/** What we know of DuckDB's functions. Names are folded. */
import * as Type from "@effect-iceberg/format/Type"
import { literalSql, quoteName } from "../sql/types.js"

const words = (text: string): ReadonlySet<string> => new Set(text.split(/\s+/))

/** The only ones that a query may call: all others read files, or show the engine's own objects. */
export const tableFunctions = words("range generate_series unnest json_each json_tree repeat repeat_row")

/** Ours, and not DuckDB's. */
export const tableChanges = "table_changes"

/** They show the engine's settings and objects, or change them. */
export const refusedFunctions = words(
  `current_setting getvariable getenv json_serialize_plan current_query current_query_id current_connection_id
   current_transaction_id txid_current write_log nextval currval setval pg_get_viewdef pg_get_constraintdef format_type
   get_block_size`
)

/** Beside the clock's, those that may give another result each time. */
export const volatileFunctions = words(
  "random setseed uuid uuidv4 uuidv7 gen_random_uuid sleep_ms pg_sleep stats vector_type reservoir_quantile"
)

/** By each function or keyword that tells the time, the function that DuckDB ends up calling for it. */
export const clockFunctions: ReadonlyMap<string, ClockFunction> = new Map([
  ["now", "now"],
  ["transaction_timestamp", "transaction_timestamp"],
  ["get_current_timestamp", "get_current_timestamp"],
  ["current_timestamp", "get_current_timestamp"],
  ["ago", "get_current_timestamp"],
  ["pg_conf_load_time", "get_current_timestamp"],
  ["pg_postmaster_start_time", "get_current_timestamp"],
  ["today", "today"],
  ["current_date", "current_date"],
  ["get_current_time", "get_current_time"],
  ["current_time", "get_current_time"],
  ["current_localtime", "current_localtime"],
  ["localtime", "current_localtime"],
  ["current_localtimestamp", "current_localtimestamp"],
  ["localtimestamp", "current_localtimestamp"],
  ["age", "age"]
] as const)

/** These need no parentheses, and so are parsed as columns. */
export const clockKeywords = words("current_timestamp current_date current_time localtime localtimestamp")

const as = (type: string) => (now: string) => `() AS CAST(${now} AS ${type})`

const clockMacros = {
  now: as("TIMESTAMPTZ"),
  transaction_timestamp: as("TIMESTAMPTZ"),
  get_current_timestamp: as("TIMESTAMPTZ"),
  today: as("DATE"),
  current_date: as("DATE"),
  get_current_time: as("TIMETZ"),
  current_localtime: (now: string) => as("TIME")(`CAST(${now} AS TIMESTAMP)`),
  current_localtimestamp: as("TIMESTAMP"),
  age: (now: string) =>
    `(since) AS system.main.age(CAST(${now} AS DATE), since), (till, since) AS system.main.age(till, since)`
}

export type ClockFunction = keyof typeof clockMacros

/**
 * Statements that hide DuckDB's clock behind temporary macros. With one time for planning and running, no filter prunes
 * a row that it would match a moment later.
 */
export const stopClockSql = (functions: Iterable<ClockFunction>, nowMs: number): string => {
  const now = literalSql(Type.timestamptz, BigInt(Math.floor(nowMs)) * 1000n)
  return Array.from(
    functions,
    (name) => `CREATE OR REPLACE TEMP MACRO ${quoteName(name)}${clockMacros[name](now)}`
  ).join(";")
}
