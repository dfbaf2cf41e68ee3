/** SQL over the rows of some Parquet files of a table, before any delete. */
import type { QueryError } from "@effect-iceberg/core/QueryError"
import type { Table } from "@effect-iceberg/core/Table"
import type { DataFile } from "@effect-iceberg/format/DataFile"
import * as Expression from "@effect-iceberg/format/Expression"
import { Malformed, Unsupported } from "@effect-iceberg/format/FormatError"
import * as NameMapping from "@effect-iceberg/format/NameMapping"
import * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import * as Type from "@effect-iceberg/format/Type"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import { literalSql, quoteText } from "../sql/types.js"
import * as Column from "../parquet/Column.js"
import type { Reader } from "./Context.js"
import * as Fetch from "./fetch.js"
import type { Range } from "../parquet/Layout.js"
import { columnAlias, project, withMapping } from "./projection.js"
import * as RowGroups from "../parquet/rowGroups.js"

export interface Request {
  /** Top-level fields, by the name that each gets. The rows also have `file`, an index into the files, and `pos`. */
  readonly fields: Readonly<Record<string, Type.Field>>
  /** Row groups that cannot match it may be left out. */
  readonly filter?: Expression.Bound | undefined
  /** The row groups beyond this many rows of each file may be left out. */
  readonly rowLimit?: number | undefined
  /** Instead of the table's, for files without field ids. */
  readonly mapping?: NameMapping.NameMapping | undefined
}

interface Member extends Fetch.Opened {
  readonly index: number
}

/** Each range of a partly fetched file is a scan of its own. Past this many, whole columns are fetched instead. */
const maxRanges = 64

/** A value that depends on the file. `index` counts from 0. */
export const perFile = (values: ReadonlyArray<string>, index: string): string =>
  values.every((value) => value === values[0]) ? (values[0] ?? "NULL") : `[${values.join(", ")}][${index} + 1]`

const fileIndex = "CAST(file_index AS INTEGER)"

const scanSql = <R>(
  { metadata }: Table<R>,
  { fields }: Request,
  columns: ReadonlyArray<Column.Column>,
  members: Arr.NonEmptyReadonlyArray<Member>,
  rows?: Range
): string => {
  const { location, specId } = members[0].file
  const partitionFields = TableMetadata.specById(metadata, specId)?.fields ?? []
  const fromPartition = ({ id, type }: Type.Field): string | undefined => {
    const at = partitionFields.findIndex(({ sourceId, transform }) => sourceId === id && transform.kind === "identity")
    if (at < 0 || !Type.isPrimitive(type)) return undefined
    return perFile(
      members.map(({ file }) => literalSql(type, file.partition[at] ?? null)),
      fileIndex
    )
  }

  const first = members[0].index
  const isRun = members.every(({ index }, offset) => index === first + offset)
  const indexes = members.map(({ index }) => String(index))
  const outputs = [
    ...Object.entries(fields).map(
      ([name, field]) => `${project(field, columns, { location, fromPartition })} AS ${name}`
    ),
    `${isRun ? `${fileIndex} + ${first}` : perFile(indexes, fileIndex)} AS file`,
    "file_row_number AS pos"
  ]
  // Parquet's bounds leave NaN out, and DuckDB would prune by them.
  return `SELECT ${outputs.join(", ")}
    FROM read_parquet([${members.map(({ path }) => quoteText(path)).join(", ")}], hive_partitioning = false, can_have_nan = true)
      AS stored(${columns.map((_, index) => columnAlias(index)).join(", ")})
    ${rows === undefined ? "" : `WHERE file_row_number >= ${rows.start} AND file_row_number < ${rows.end}`}`
}

const identified = Effect.fnUntraced(function* <R>(table: Table<R>, request: Request, { file, layout }: Fetch.Opened) {
  if (Column.hasIds(layout.columns)) return layout.columns
  const mapping = request.mapping ?? (yield* NameMapping.fromProperties(table.metadata.properties))
  if (mapping !== undefined) return withMapping(layout.columns, mapping)
  const feature = `${file.location}, a file without field ids, in a table without ${NameMapping.property}`
  return yield* new Unsupported({ feature })
})

/** Fetches what the request needs of these files. Gives `undefined` if that is nothing. */
export const select = <R>(
  reader: Reader,
  table: Table<R>,
  files: ReadonlyArray<DataFile>,
  request: Request
): Effect.Effect<string | undefined, QueryError, R> =>
  Effect.gen(function* () {
    const { filter = Expression.alwaysTrue, rowLimit = Infinity } = request
    const wanted = new Set<number | undefined>(Object.values(request.fields).map(({ id }) => id))
    const opened = (yield* Fetch.open(reader, table.files, files)).map((one, index): Member => ({ ...one, index }))

    const needs: Array<Fetch.Need> = []
    const scans: Array<() => string> = []
    let rangesLeft = maxRanges
    for (const alike of Object.values(Arr.groupBy(opened, ({ file, layout }) => `${file.specId}/${layout.shape}`))) {
      const columns = yield* identified(table, request, alike[0])
      const leaves = columns.filter(({ id }) => wanted.has(id)).flatMap(Column.leavesOf)
      const mayMatch = RowGroups.mayMatch(filter, columns)
      const whole: Array<Member> = []
      for (const member of alike) {
        const { rowGroups } = member.layout
        // DuckDB itself skips the row groups of a file that is all there.
        const kept = member.copy ? rowGroups.filter((group) => group.firstRow < rowLimit && mayMatch(group)) : rowGroups
        const ranges = RowGroups.rowRanges(kept)
        const isPartial = kept.length < rowGroups.length && ranges.length <= rangesLeft
        if (isPartial) {
          rangesLeft -= ranges.length
          for (const range of ranges) scans.push(() => scanSql(table, request, columns, [member], range))
        } else whole.push(member)
        const chunks = (isPartial ? kept : rowGroups).flatMap((group) =>
          leaves.flatMap(({ chunk }) => group.chunks[chunk] ?? [])
        )
        needs.push({ opened: member, chunks })
      }
      if (Arr.isNonEmptyArray(whole)) scans.push(() => scanSql(table, request, columns, whole))
    }

    const sql = yield* Effect.try(() => scans.map((scan) => scan()).join(" UNION ALL ")).pipe(
      Effect.catchAll(({ error }) => (error instanceof Malformed ? Effect.fail(error) : Effect.die(error)))
    )
    yield* Fetch.fill(reader, table.files, needs)
    return sql === "" ? undefined : sql
  })
