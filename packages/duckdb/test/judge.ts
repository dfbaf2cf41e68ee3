/** Runs statements on the engine and on plain DuckDB, and expects the same of both. */
import { DuckDBInstance, DuckDBTimestampValue, DuckDBTypeId, ResultReturnType } from "@duckdb/node-api"
import { sql } from "@effect-iceberg/core"
import { Effect } from "effect"
import { expect } from "vitest"
import { comparable, outcomeOf, stated } from "../../testing/src/internal/sqlCases.js"

const instance = await DuckDBInstance.create(":memory:", { threads: "1" })

const isoTimestamp = (text, digits) =>
  text.replace(/ ([\d:]{8})\.?(\d*)/, (_, time, fraction) => `T${time}.${fraction.padEnd(digits, "0")}`)

/** DuckDB's value as `stated` gives the engine's. */
const statedByDuckDb = (value, type) => {
  if (value === null || typeof value !== "object") return stated(value)
  switch (type.typeId) {
    case DuckDBTypeId.LIST:
    case DuckDBTypeId.ARRAY:
      return value.items.map((item) => statedByDuckDb(item, type.valueType))
    case DuckDBTypeId.STRUCT:
      return Object.fromEntries(
        type.entryNames.map((name, index) => [name, statedByDuckDb(value.entries[name], type.entryTypes[index])])
      )
    case DuckDBTypeId.MAP:
      return value.entries.map(({ key, value }) => [
        statedByDuckDb(key, type.keyType),
        statedByDuckDb(value, type.valueType)
      ])
    case DuckDBTypeId.BLOB:
      return stated(value.bytes)
    case DuckDBTypeId.TIMESTAMP:
      return isoTimestamp(String(value), 6)
    case DuckDBTypeId.TIMESTAMP_NS:
      return isoTimestamp(String(value), 9)
    case DuckDBTypeId.TIMESTAMP_TZ:
      return `${isoTimestamp(String(new DuckDBTimestampValue(value.micros)), 6)}Z`
    default:
      return String(value)
  }
}

/** What a statement gave: an `error`, or its `rows` and `counts`. */
export const onEngine = (statement) => outcomeOf(sql.unsafe(statement))

/** An empty database of plain DuckDB for as long as the scope lasts, whose default schema is `namespace`. */
export const judge = Effect.fnUntraced(function* (namespace, timezone = "UTC") {
  const database = `judge_${namespace}`
  const connection = yield* Effect.acquireRelease(
    Effect.promise(() => instance.connect()),
    (open) => Effect.promise(() => open.run(`USE memory; DETACH ${database}`).finally(() => open.closeSync()))
  )
  yield* Effect.promise(() =>
    connection.run(`ATTACH ':memory:' AS ${database}; CREATE SCHEMA ${database}.${namespace};
      USE ${database}.${namespace}; SET SESSION TimeZone = '${timezone}'`)
  )

  const onDuckDb = (statement) =>
    Effect.promise(async () => {
      try {
        const result = await connection.run(statement)
        if (result.returnType === ResultReturnType.CHANGED_ROWS) return { changed: result.rowsChanged }
        if (result.returnType === ResultReturnType.NOTHING) return {}
        const types = result.columnTypes()
        return { rows: (await result.getRows()).map((row) => row.map((cell, at) => statedByDuckDb(cell, types[at]))) }
      } catch (error) {
        return { error: error.message }
      }
    })

  /** Expects that both fail, or that both give the same rows and change as many. */
  const expectSame = (ours, theirs, context, annotations?) => {
    const message = `${context}\nThe engine: ${ours.error ?? "no error"}\nDuckDB: ${theirs.error ?? "no error"}\n`
    expect(ours.error !== undefined, message).toBe(theirs.error !== undefined)
    if (theirs.rows)
      expect(comparable(ours.rows ?? [], annotations), message).toEqual(comparable(theirs.rows, annotations))
    if (ours.counts && theirs.changed !== undefined) {
      expect(ours.counts[0] + ours.counts[1] + ours.counts[2], message).toBe(theirs.changed)
    }
  }

  const expectSameTables = Effect.fnUntraced(function* (context, names?) {
    const listing = `SELECT table_name FROM duckdb_tables() WHERE database_name = '${database}' AND schema_name = '${namespace}'`
    for (const name of names ?? (yield* onDuckDb(listing)).rows.flat()) {
      const query = `FROM "${name.replaceAll('"', '""')}"`
      expectSame(yield* onEngine(query), yield* onDuckDb(query), `${query}, after ${context}`)
    }
  })
  return { onDuckDb, expectSame, expectSameTables }
})
