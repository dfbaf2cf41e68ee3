/** Loads the deletes of some tasks into temporary tables. A row's `file` is the index of its task. */
import type { QueryError } from "@effect-iceberg/core/QueryError"
import type { Task } from "@effect-iceberg/core/Scan"
import type { Table } from "@effect-iceberg/core/Table"
import type { DataFile } from "@effect-iceberg/format/DataFile"
import type * as Expression from "@effect-iceberg/format/Expression"
import { Malformed } from "@effect-iceberg/format/FormatError"
import * as PartitionSpec from "@effect-iceberg/format/PartitionSpec"
import * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import * as TableSchema from "@effect-iceberg/format/TableSchema"
import type * as Type from "@effect-iceberg/format/Type"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import { newObject, type Reader } from "./Context.js"
import * as PositionDeletes from "./positionDeletes.js"
import { type Output, perFile, readAs, select } from "./select.js"

/** What a relation adds so that deleted rows stay out. */
export interface Exclusion {
  /** The columns of the data files that the join reads. */
  readonly keys: ReadonlyArray<Output>
  /** A join of the relation `data`, and what must hold after it. */
  readonly join: string
  readonly where?: string
}

/** The top-level field with nothing in it but the way to this one, which may have been dropped since. */
const keyField = (
  schemas: ReadonlyArray<TableSchema.TableSchema>,
  id: number
): { readonly field: Type.Field; readonly depth: number } | undefined => {
  const path = schemas.map((schema) => TableSchema.pathTo(schema, id)).findLast((found) => found !== undefined)
  const field = path?.reduceRight((inner, outer) => ({ ...outer, type: { kind: "struct", fields: [inner] } }))
  return path && field && { field, depth: path.length - 1 }
}

const partitionOf = (file: DataFile): string => PartitionSpec.key(file.specId, file.partition)

const byEquality = <R>(
  reader: Reader,
  table: Table<R>,
  schema: TableSchema.TableSchema,
  tasks: ReadonlyArray<Task>
): Effect.Effect<ReadonlyArray<Exclusion>, QueryError, R> => {
  // A delete applies to every earlier file in its scope, so the latest file that it reaches says which.
  const reaches = new Map<DataFile, bigint>()
  for (const { deletes, sequenceNumber } of tasks.toSorted((a, b) => Number(b.sequenceNumber - a.sequenceNumber))) {
    for (const source of deletes) {
      if (source.content === "equality-deletes" && !reaches.has(source)) reaches.set(source, sequenceNumber)
    }
  }
  const isGlobal = ({ specId }: DataFile): boolean =>
    PartitionSpec.isUnpartitioned(TableMetadata.specById(table.metadata, specId) ?? PartitionSpec.unpartitioned)
  const partitions = new Map(tasks.map(({ file }, index) => [partitionOf(file), index]))
  const scopes = (files: ReadonlyArray<DataFile>): Array<string> =>
    files.map((file) => String(partitions.get(partitionOf(file)) ?? -1))
  const alike = Arr.groupBy(reaches.keys(), (source) => `${isGlobal(source)}/${source.equalityIds?.join()}`)

  return Effect.forEach(Object.values(alike), (sources) =>
    Effect.gen(function* () {
      const { equalityIds = [], location } = sources[0]
      const keys: Array<Output> = []
      const conditions: Array<string> = []
      const name = newObject(reader, "TABLE", "deletes")
      for (const id of equalityIds) {
        const key = keyField([...table.metadata.schemas, schema], id)
        if (key === undefined) break
        keys.push(readAs(`key${id}`, key.field))
        const valueIn = (relation: string): string =>
          `${"struct_extract_at(".repeat(key.depth)}${relation}.key${id}${", 1)".repeat(key.depth)}`
        conditions.push(`${valueIn("data")} IS NOT DISTINCT FROM ${valueIn(name)}`)
      }
      if (conditions.length === 0 || conditions.length < equalityIds.length) {
        const reason = `its field ids [${equalityIds.join(", ")}] are not columns of the table`
        return yield* new Malformed({ what: `equality delete file ${location}`, reason })
      }

      const rows = yield* select(reader, table, sources, { outputs: keys, withPositions: true })
      if (rows === undefined) return []
      const reach = perFile(
        sources.map((source) => String(reaches.get(source))),
        "file"
      )
      yield* reader.sandbox.run(
        `CREATE TEMP TABLE ${name} AS SELECT ${keys.map((key) => key.name).join(", ")},
           ${perFile(scopes(sources), "file")} AS scope, max(${reach}) AS reach FROM (${rows}) GROUP BY ALL`
      )

      conditions.push(
        `${perFile(
          tasks.map((task) => String(task.sequenceNumber)),
          "data.file"
        )} <= ${name}.reach`
      )
      if (!isGlobal(sources[0])) {
        conditions.push(`${perFile(scopes(tasks.map(({ file }) => file)), "data.file")} = ${name}.scope`)
      }
      return [{ keys, join: `ANTI JOIN ${name} ON ${conditions.join(" AND ")}` }]
    })
  ).pipe(Effect.map(Arr.flatten))
}

const byPosition = Effect.fnUntraced(function* <R>(
  reader: Reader,
  table: Table<R>,
  tasks: ReadonlyArray<Task>,
  filter: Expression.Bound
) {
  const spans = yield* PositionDeletes.spansOf(reader, table, tasks, filter)
  const name = yield* PositionDeletes.load(reader, table, tasks, spans)
  if (name === undefined) return []
  const end = (which: "start" | "end"): string => perFile(spans?.map((span) => String(span[which])) ?? [], "data.file")
  const isLive = `(coalesce(${name}.bits, 0) >> (data.pos & 31)) & 1 = 0`
  const exclusion: Exclusion = {
    keys: [],
    join: `LEFT JOIN ${name} ON ${name}.file = data.file AND ${name}.word = data.pos >> 5`,
    where: spans === undefined ? isLive : `data.pos >= ${end("start")} AND data.pos < ${end("end")} AND ${isLive}`
  }
  return [exclusion]
})

/** For tasks of one of the `groups`. Rows that cannot match the filter may be excluded too. */
export const exclusions = <R>(
  reader: Reader,
  table: Table<R>,
  tasks: ReadonlyArray<Task>,
  { filter, schema }: { readonly filter: Expression.Bound; readonly schema: TableSchema.TableSchema }
): Effect.Effect<ReadonlyArray<Exclusion>, QueryError, R> =>
  Effect.zipWith(byPosition(reader, table, tasks, filter), byEquality(reader, table, schema, tasks), (some, others) => [
    ...some,
    ...others
  ])

/**
 * The tasks that can share their joins. Files without deletes are spared them. Where the catalog plans, no sequence number
 * says which files an equality delete reaches, so only tasks with the very same ones go together.
 */
export const groups = <R>(table: Table<R>, tasks: ReadonlyArray<Task>): ReadonlyArray<ReadonlyArray<Task>> =>
  Object.values(
    Arr.groupBy(tasks, ({ deletes }) => {
      if (deletes.length === 0) return "intact"
      const chosen = table.planner ? deletes.filter(({ content }) => content === "equality-deletes") : []
      return JSON.stringify(chosen.map(({ location }) => location))
    })
  )
