/** Loads the deletes of some tasks into temporary tables. A row's `file` is the index of its task. */
import type { QueryError } from "@effect-iceberg/core/QueryError"
import type { Task } from "@effect-iceberg/core/Scan"
import type { Table } from "@effect-iceberg/core/Table"
import type { DataFile } from "@effect-iceberg/format/DataFile"
import * as DeletionVector from "@effect-iceberg/format/DeletionVector"
import { Malformed } from "@effect-iceberg/format/FormatError"
import * as MetadataColumns from "@effect-iceberg/format/MetadataColumns"
import * as NameMapping from "@effect-iceberg/format/NameMapping"
import * as PartitionSpec from "@effect-iceberg/format/PartitionSpec"
import * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import * as TableSchema from "@effect-iceberg/format/TableSchema"
import type * as Type from "@effect-iceberg/format/Type"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import { newObject, type Reader } from "./Context.js"
import { perFile, select } from "./select.js"

/** What a relation adds so that deleted rows stay out. */
export interface Exclusion {
  /** Fields that the join reads, by the name that it expects. */
  readonly fields: Readonly<Record<string, Type.Field>>
  /** An anti join of the relation `data`. */
  readonly join: string
}

const positionFields = { file_path: MetadataColumns.deleteFilePath, deleted: MetadataColumns.deletePosition }

const positionMapping = NameMapping.fromSchema({
  schemaId: 0,
  fields: Object.values(positionFields),
  identifierFieldIds: []
})

const vectorsAtOnce = 16

const readVector = Effect.fnUntraced(function* <R>({ caches }: Reader, { files }: Table<R>, vector: DataFile) {
  const { contentOffset, contentSizeInBytes, location, recordCount } = vector
  if (contentOffset === undefined || contentSizeInBytes === undefined) {
    return yield* new Malformed({ what: `deletion vector in ${location}`, reason: "its offset or its size is missing" })
  }
  const key = `${contentOffset}/${(yield* files.locate(location)).cacheKey}`
  const cached = caches.vectors.get(key)
  if (cached !== undefined) return cached
  const blob = yield* files.readRange(location, contentOffset, contentSizeInBytes)
  const positions = yield* DeletionVector.decode(blob, { cardinality: recordCount })
  caches.vectors.set(key, positions)
  return positions
})

/** Gives a table of `(file, pos)`, or `undefined` if no task has a position delete or a deletion vector. */
export const positions = <R>(
  reader: Reader,
  table: Table<R>,
  tasks: ReadonlyArray<Task>
): Effect.Effect<string | undefined, QueryError, R> =>
  Effect.gen(function* () {
    const pairs = tasks.flatMap(({ deletes, file }, index) =>
      deletes.filter(({ content }) => content === "position-deletes").map((source) => ({ source, file, index }))
    )
    if (pairs.length === 0) return undefined
    const name = newObject(reader, "TABLE", "deletes")
    yield* reader.sandbox.run(`CREATE TEMP TABLE ${name} (file INTEGER, pos BIGINT)`)

    const [listed, vectors] = Arr.partition(pairs, ({ source }) => source.format === "PUFFIN")
    const sources = [...new Set(listed.map(({ source }) => source))]
    const rows = yield* select(reader, table, sources, { fields: positionFields, mapping: positionMapping })
    if (rows !== undefined) {
      const indexes = new Map(sources.map((source, index) => [source, index]))
      yield* reader.sandbox.run(
        `INSERT INTO ${name} SELECT pairs.task, deleted FROM (${rows}) AS listed
         JOIN (SELECT unnest($1) AS source, unnest($2) AS location, unnest($3) AS task) AS pairs
           ON pairs.source = listed.file AND pairs.location = listed.file_path`,
        [
          listed.map(({ source }) => indexes.get(source) ?? null),
          listed.map(({ file }) => file.location),
          listed.map(({ index }) => index)
        ]
      )
    }

    for (const some of Arr.chunksOf(vectors, vectorsAtOnce)) {
      const decoded = yield* Effect.forEach(some, ({ source }) => readVector(reader, table, source), {
        concurrency: "unbounded"
      })
      // As one text, a vector crosses into DuckDB many times faster than as a list.
      yield* reader.sandbox.run(
        `INSERT INTO ${name} SELECT task, unnest(string_split(deleted, ','))
         FROM (SELECT unnest($1) AS task, unnest($2) AS deleted) WHERE deleted <> ''`,
        [some.map(({ index }) => index), decoded.map((deleted) => deleted.join(","))]
      )
    }
    return name
  })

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
  for (const { deletes, sequenceNumber } of tasks) {
    for (const source of deletes.filter(({ content }) => content === "equality-deletes")) {
      if (sequenceNumber >= (reaches.get(source) ?? sequenceNumber)) reaches.set(source, sequenceNumber)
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
      const fields: Record<string, Type.Field> = {}
      const conditions: Array<string> = []
      const name = newObject(reader, "TABLE", "deletes")
      for (const id of equalityIds) {
        const key = keyField([...table.metadata.schemas, schema], id)
        if (key === undefined) break
        fields[`key${id}`] = key.field
        const valueIn = (relation: string): string =>
          `${"struct_extract_at(".repeat(key.depth)}${relation}.key${id}${", 1)".repeat(key.depth)}`
        conditions.push(`${valueIn("data")} IS NOT DISTINCT FROM ${valueIn(name)}`)
      }
      if (conditions.length === 0 || conditions.length < equalityIds.length) {
        const reason = `its field ids [${equalityIds.join(", ")}] are not columns of the table`
        return yield* new Malformed({ what: `equality delete file ${location}`, reason })
      }

      const rows = yield* select(reader, table, sources, { fields })
      if (rows === undefined) return []
      const reach = perFile(
        sources.map((source) => String(reaches.get(source))),
        "file"
      )
      yield* reader.sandbox.run(
        `CREATE TEMP TABLE ${name} AS SELECT ${Object.keys(fields).join(", ")},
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
      return [{ fields, join: `ANTI JOIN ${name} ON ${conditions.join(" AND ")}` }]
    })
  ).pipe(Effect.map(Arr.flatten))
}

export const exclusions = <R>(
  reader: Reader,
  table: Table<R>,
  schema: TableSchema.TableSchema,
  tasks: ReadonlyArray<Task>
): Effect.Effect<ReadonlyArray<Exclusion>, QueryError, R> =>
  Effect.zipWith(positions(reader, table, tasks), byEquality(reader, table, schema, tasks), (name, others) =>
    name === undefined
      ? others
      : [{ fields: {}, join: `ANTI JOIN ${name} ON ${name}.file = data.file AND ${name}.pos = data.pos` }, ...others]
  )
