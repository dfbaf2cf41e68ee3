/** SQL over the rows of some Parquet files of a table, before any delete. */
import type { QueryError } from "@effect-iceberg/core/QueryError"
import type { Table } from "@effect-iceberg/core/Table"
import type { DataFile } from "@effect-iceberg/format/DataFile"
import * as Expression from "@effect-iceberg/format/Expression"
import { Malformed, Unsupported } from "@effect-iceberg/format/FormatError"
import type { NameMapping } from "@effect-iceberg/format/private/NameMapping"
import * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import * as Type from "@effect-iceberg/format/Type"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import * as Column from "../parquet/Column.js"
import type { Range } from "../parquet/footer.js"
import { physicalTypes } from "../parquet/ids.js"
import * as RowGroups from "../parquet/rowGroups.js"
import { literalSql, quoteText, typeSql } from "../sql/types.js"
import type { Reader } from "./Context.js"
import * as Fetch from "./fetch.js"
import { withFieldIds } from "./fieldIds.js"
import { columnAlias, isAsStored, project } from "./projection.js"

/** A column of the result, under a name that is SQL already. One that is not read holds NULL. */
export interface Output {
  readonly name: string
  readonly field: Type.Field
  readonly isRead: boolean
}

export interface Request {
  /** Top-level fields. */
  readonly outputs: ReadonlyArray<Output>
  /** Adds `file`, an index into the files, and `pos`. */
  readonly withPositions: boolean
  /** Row groups that cannot match it may be left out. */
  readonly filter?: Expression.Bound | undefined
  /** The row groups beyond this many rows of each file may be left out. */
  readonly rowLimit?: number | undefined
  readonly isRewritten?: boolean | undefined
  /** Instead of the table's, for files without field ids. */
  readonly mapping?: NameMapping | undefined
}

type Group = Arr.NonEmptyReadonlyArray<Fetch.Opened>

/** Each range of a partly fetched file is a scan of its own. Past this many, whole columns are fetched instead. */
const maxRanges = 64

/** A value that depends on the file. `index` counts from 0. */
export const perFile = (values: ReadonlyArray<string>, index: string): string =>
  values.every((value) => value === values[0]) ? (values[0] ?? "NULL") : `[${values.join(", ")}][${index} + 1]`

export const readAs = (name: string, field: Type.Field): Output => ({ name, field, isRead: true })

const fileIndex = "CAST(file_index AS INTEGER)"

/** A file's columns with their ids, and those of its leaves that the request reads. */
interface Shape {
  readonly columns: ReadonlyArray<Column.Column>
  readonly leaves: ReadonlyArray<Column.Leaf>
  readonly int96InNanos: boolean
}

const hasNanos = (field: Type.Field, id: number | undefined): boolean =>
  field.id === id ? field.type.kind.endsWith("_ns") : Type.children(field.type).some((child) => hasNanos(child, id))

const shapeOf = (
  metadata: TableMetadata.TableMetadata,
  { isRewritten = false, mapping, outputs }: Request,
  { file, footer }: Fetch.Opened
): Shape => {
  const columns = withFieldIds(footer.columns, metadata, { location: file.location, isRewritten }, mapping)
  const read = outputs.filter(({ isRead }) => isRead)
  const wanted = new Set<number | undefined>(read.map(({ field }) => field.id))
  const leaves = columns.filter(({ id }) => wanted.has(id)).flatMap(Column.leavesOf)
  // Nanoseconds reach only from 1677 to 2262, so INT96 is read in them only for a column that has them.
  const int96InNanos = leaves.some(
    ({ id, physical }) => physical === physicalTypes.int96 && read.some(({ field }) => hasNanos(field, id))
  )
  return { columns, leaves, int96InNanos }
}

/** DuckDB's parser takes its time over each word, and for every run, so this says only what these files need. */
const readerSql = ({ int96InNanos, leaves }: Shape, group: Group): string => {
  const paths = group.map(({ path }) => quoteText(path))
  const options = [
    paths.length === 1 ? paths[0] : `[${paths.join(", ")}]`,
    // DuckDB takes a folder named `key=value` for a column.
    group[0].path.includes("=") ? ", hive_partitioning = false" : "",
    // Parquet's bounds leave NaN out, and DuckDB would prune by them.
    leaves.some(({ type }) => Type.isFloating(type)) ? ", can_have_nan = true" : "",
    group.some(({ footer }) => !footer.hasValidText) ? ", utf8_validation = 'replace'" : "",
    int96InNanos ? ", int96_as = 'timestamp_ns'" : ""
  ]
  return `read_parquet(${options.join("")})`
}

/** Most files have the table's very columns, which then need only their names. */
const areAsStored = (outputs: Request["outputs"], columns: Shape["columns"]): boolean =>
  outputs.length === columns.length &&
  outputs.every(({ field, isRead }, index) => isRead && isAsStored(field, columns[index]))

const scanSql = (
  metadata: TableMetadata.TableMetadata,
  { outputs, withPositions }: Request,
  shape: Shape,
  group: Group,
  rows?: Range
): string => {
  if (!withPositions && rows === undefined && areAsStored(outputs, shape.columns)) {
    return `FROM ${readerSql(shape, group)} stored(${outputs.map(({ name }) => name).join(", ")})`
  }

  const { location, specId } = group[0].file
  const fromPartition = ({ id, type }: Type.Field): string | undefined => {
    const fields = TableMetadata.specById(metadata, specId)?.fields ?? []
    const at = fields.findIndex(({ sourceId, transform }) => sourceId === id && transform.kind === "identity")
    if (at < 0 || !Type.isPrimitive(type)) return undefined
    return perFile(
      group.map(({ file }) => literalSql(type, file.partition[at] ?? null)),
      fileIndex
    )
  }

  const origin = { location, fromPartition, int96InNanos: shape.int96InNanos }
  const selected = outputs.map(
    ({ field, isRead, name }) =>
      `${isRead ? project(field, shape.columns, origin) : `NULL::${typeSql(field.type)}`} AS ${name}`
  )
  if (withPositions) {
    const first = group[0].index
    const isRun = group.every(({ index }, offset) => index === first + offset)
    const file = isRun
      ? `${fileIndex} + ${first}`
      : perFile(
          group.map(({ index }) => String(index)),
          fileIndex
        )
    selected.push(`${file} AS file`, "file_row_number AS pos")
  }
  const aliases = shape.columns.map((_, index) => columnAlias(index)).join(", ")
  const where = rows === undefined ? "" : ` WHERE file_row_number >= ${rows.start} AND file_row_number < ${rows.end}`
  return `SELECT ${selected.join(", ")} FROM ${readerSql(shape, group)} stored(${aliases})${where}`
}

/** Throws `Malformed` or `Unsupported` for a file whose columns cannot be read as the table's. */
const arrange = (
  metadata: TableMetadata.TableMetadata,
  request: Request,
  opened: ReadonlyArray<Fetch.Opened>
): { readonly scans: ReadonlyArray<string>; readonly selections: ReadonlyArray<Fetch.Selection> } => {
  const { filter = Expression.alwaysTrue, rowLimit = Infinity } = request
  const selections: Array<Fetch.Selection> = []
  const scans: Array<string> = []
  let rangesLeft = maxRanges

  for (const alike of Object.values(Arr.groupBy(opened, ({ file, footer }) => `${file.specId}/${footer.shape}`))) {
    const shape = shapeOf(metadata, request, alike[0])
    const mayMatch = RowGroups.mayMatch(filter, shape.columns)
    const whole: Array<Fetch.Opened> = []
    for (const one of alike) {
      const { rowGroups } = one.footer
      const kept = rowGroups.filter((group) => group.firstRow < rowLimit && mayMatch(group))
      // DuckDB itself skips the row groups of a file that is all there.
      const ranges =
        kept.length < rowGroups.length && (one.copy || kept.length === 0) ? RowGroups.rowRanges(kept) : undefined
      const isPartial = ranges !== undefined && ranges.length <= rangesLeft
      if (isPartial) {
        rangesLeft -= ranges.length
        for (const range of ranges) scans.push(scanSql(metadata, request, shape, [one], range))
      } else whole.push(one)
      const read = isPartial || !one.copy ? kept : rowGroups
      selections.push({
        opened: one,
        chunks: read.flatMap((group) => shape.leaves.flatMap(({ chunk }) => group.chunks[chunk] ?? []))
      })
    }
    if (Arr.isNonEmptyArray(whole)) scans.push(scanSql(metadata, request, shape, whole))
  }
  return { scans, selections }
}

/** Fetches what the request needs of these files. Gives `undefined` if that is nothing. */
export const select = <R>(
  reader: Reader,
  table: Table<R>,
  files: ReadonlyArray<DataFile>,
  request: Request
): Effect.Effect<string | undefined, QueryError, R> =>
  files.length === 0
    ? Effect.succeed(undefined)
    : Effect.flatMap(Fetch.open(reader, table.files, files), (opened) => {
        try {
          const { scans, selections } = arrange(table.metadata, request, opened)
          return Effect.as(Fetch.fill(reader, table.files, selections), scans.join(" UNION ALL ") || undefined)
        } catch (error) {
          return error instanceof Malformed || error instanceof Unsupported ? Effect.fail(error) : Effect.die(error)
        }
      })
