/** Files as other writers make them, written here by plain DuckDB. */
import { DuckDBInstance } from "@duckdb/node-api"
import { Action, Transaction } from "@effect-iceberg/core"
import { Expression } from "@effect-iceberg/format"
import { Effect } from "effect"
import { randomUUID } from "node:crypto"
import { readFile, rm } from "node:fs/promises"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { endingWith } from "../../src/internal/parquet/footer.js"
import * as Thrift from "../../src/internal/parquet/thrift.js"
import { load } from "../harness.js"

const instance = await DuckDBInstance.create()
const connection = await instance.connect()

/** Puts a query's rows into the folder of the table `t`. */
export const parquet = (query, options, overrides = {}, alter = (bytes) => bytes) =>
  Effect.gen(function* () {
    const table = yield* load("t")
    const name = `${randomUUID()}.parquet`
    const path = join(tmpdir(), name)
    const copy = `COPY (${query}) TO '${path}' (FORMAT parquet ${options && `, ${options}`})`
    const { rowsChanged } = yield* Effect.promise(() => connection.run(copy))
    const bytes = alter(yield* Effect.promise(() => readFile(path).finally(() => rm(path))))
    const location = `${table.metadata.location}/data/${name}`
    yield* table.files.write(location, bytes)
    const file = { content: "data", location, format: "PARQUET", specId: 0, partition: [], columns: new Map() }
    return { ...file, recordCount: rowsChanged, sizeInBytes: bytes.length, ...overrides }
  })

export const commit = (...added) =>
  Effect.flatMap(load("t"), (table) =>
    Transaction.apply(
      table,
      Action.changeRows({ operation: "merge", readFilter: Expression.alwaysFalse, added, removed: [] })
    )
  )

export const keys = (values, overrides?) =>
  parquet(`SELECT unnest([${values}]::INT[]) AS k`, "FIELD_IDS {k: 1}", overrides)

export const equality = { content: "equality-deletes", equalityIds: [1] }

/** For `parquet`: changes the footer, given its root and the statistics of its first chunk. */
export const withFooter = (change) => (bytes) => {
  const start = bytes.length - 8 - bytes.readUInt32LE(bytes.length - 8)
  const root = Thrift.decode(bytes, start).struct
  change(root, root.structs(4)[0].structs(1)[0].struct(3).struct(12))
  return Buffer.concat([bytes.subarray(0, start), endingWith(root)])
}
