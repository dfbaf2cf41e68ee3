/** Which row groups of a file a read needs. */
import type { ColumnMetrics, Metrics } from "@effect-iceberg/format/DataFile"
import type * as Expression from "@effect-iceberg/format/Expression"
import * as Pruning from "@effect-iceberg/format/private/Pruning"
import * as Type from "@effect-iceberg/format/Type"
import type { Column, Leaf } from "./Column.js"
import type { Chunk, Range, RowGroup } from "./footer.js"

/** The leaves that have one value for each row. */
const flatLeaves = (columns: ReadonlyArray<Column>): ReadonlyArray<Leaf> =>
  columns.flatMap((column) =>
    column.kind === "leaf" ? column : column.kind === "struct" ? flatLeaves(column.children) : []
  )

const typesOf = (filter: Expression.Bound): ReadonlyArray<readonly [number, Type.Primitive]> => {
  if (filter.kind === "predicate") return [[filter.fieldId, filter.type]]
  return "operands" in filter ? filter.operands.flatMap(typesOf) : []
}

const metricsOf = ({ bounds }: Leaf, { max, min, nullCount, valueCount }: Chunk): ColumnMetrics => {
  const toBound = (bytes: Uint8Array | undefined): Uint8Array | undefined =>
    bounds === "reversed" ? bytes?.toReversed() : bounds === "as-they-are" ? bytes : undefined
  return { valueCount, nullCount, lowerBound: toBound(min), upperBound: toBound(max) }
}

/** The statistics that a row group has for the columns of a filter, in Iceberg's terms. */
export const metricsFor = (
  filter: Expression.Bound,
  columns: ReadonlyArray<Column>
): ((group: RowGroup) => Metrics) => {
  const types = new Map(typesOf(filter))
  const leaves = flatLeaves(columns).flatMap((leaf) => {
    const type = leaf.id === undefined ? undefined : types.get(leaf.id)
    return leaf.id !== undefined && type !== undefined && Type.canPromote(leaf.type, type, 2)
      ? { id: leaf.id, leaf }
      : []
  })
  return ({ chunks, rowCount }) => {
    const known = leaves.flatMap(({ id, leaf }) => {
      const chunk = chunks[leaf.chunk]
      return chunk === undefined ? [] : [[id, metricsOf(leaf, chunk)] as const]
    })
    return { recordCount: rowCount, columns: new Map(known) }
  }
}

/** False only when a row group's statistics prove that none of its rows matches. */
export const mayMatch = (filter: Expression.Bound, columns: ReadonlyArray<Column>): ((group: RowGroup) => boolean) => {
  const metricsOfGroup = metricsFor(filter, columns)
  const test = Pruning.metricsMayMatch(filter)
  return (group) => group.rowCount > 0 && test(metricsOfGroup(group))
}

/** The rows of these groups, as few ranges as possible. */
export const rowRanges = (groups: ReadonlyArray<RowGroup>): ReadonlyArray<Range> => {
  const ranges: Array<{ start: number; end: number }> = []
  for (const { firstRow, rowCount } of groups) {
    const last = ranges.at(-1)
    if (last?.end === firstRow) last.end += rowCount
    else ranges.push({ start: firstRow, end: firstRow + rowCount })
  }
  return ranges
}
