/**
 * Decides from statistics alone what a filter can match. Each function compiles the filter once. A statistic that is
 * absent, unreadable or impossible proves nothing.
 */
import type { Metrics } from "../DataFile.js"
import type { Bound, BoundPredicate, Operator } from "../Expression.js"
import { compareBytes } from "../internal/values/binary.js"
import { boundsTest } from "../internal/values/bounds.js"
import { compile, matcher, opposite } from "../internal/values/predicate.js"
import { project } from "../internal/values/projection.js"
import type { FieldSummary } from "./ManifestList.js"
import type { Partition, PartitionSpec } from "../PartitionSpec.js"
import { accountsForAll, widenUpper } from "./Statistics.js"
import * as TableSchema from "../TableSchema.js"
import * as Type from "../Type.js"

const matchesNan = (predicate: BoundPredicate): boolean => Type.isFloating(predicate.type) && matcher(predicate)(NaN)

const summaryTest = (predicate: BoundPredicate): ((summary: FieldSummary) => boolean) => {
  if (predicate.operator === "is-null") return (summary) => summary.containsNull

  const nanMatches = matchesNan(predicate)
  const boundsMatch = boundsTest(predicate)
  return ({ containsNull, containsNan, lowerBound, upperBound }) => {
    if (nanMatches && containsNan !== false) return true
    // A summary leaves its bounds out when every value is null or NaN.
    if (!lowerBound && !upperBound && (containsNull || containsNan)) return false
    // Java orders a summary's UUIDs as signed numbers, and other writers as unsigned bytes.
    const isAmbiguous =
      predicate.type.kind === "uuid" && !(lowerBound && upperBound && compareBytes(lowerBound, upperBound) === 0)
    return isAmbiguous || boundsMatch(lowerBound, upperBound)
  }
}

/** False only when a manifest's partition summaries prove that none of its files has a matching row. */
export const manifestMayMatch = (
  filter: Bound,
  spec: PartitionSpec
): ((summaries: ReadonlyArray<FieldSummary> | undefined) => boolean) =>
  compile(project(filter, spec), (predicate) => {
    const test = summaryTest(predicate)
    return (summaries) => summaries?.length !== spec.fields.length || test(summaries[predicate.fieldId]!)
  })

/** False only when no row of the partition can match. */
export const partitionMayMatch = (filter: Bound, spec: PartitionSpec): ((partition: Partition) => boolean) =>
  compile(project(filter, spec), (predicate) => {
    const matches = matcher(predicate)
    return (partition) => {
      const datum = partition[predicate.fieldId]
      return datum === null ? predicate.operator === "is-null" : datum === undefined || matches(datum)
    }
  })

const metricsTest = (predicate: BoundPredicate): ((metrics: Metrics) => boolean) => {
  if (predicate.operator === "is-null") {
    return ({ columns, recordCount }) => {
      const column = columns.get(predicate.fieldId)
      // Java leaves the rows whose parent struct is null out of both counts of a nested float or double.
      return column?.nullCount !== 0 || (column.valueCount ?? recordCount) !== recordCount || recordCount <= 0
    }
  }

  const nanMatches = matchesNan(predicate)
  const boundsMatch = boundsTest(predicate, widenUpper)
  return ({ columns, recordCount }) => {
    const column = columns.get(predicate.fieldId)
    if (!column) return true

    const nullCount = column.nullCount ?? 0
    const isRuledOut =
      accountsForAll(nullCount, column, recordCount) ||
      (!(nanMatches && column.nanCount !== 0) &&
        (accountsForAll(nullCount + (column.nanCount ?? 0), column, recordCount) ||
          !boundsMatch(column.lowerBound, column.upperBound)))
    return !isRuledOut || recordCount <= 0
  }
}

/** False only when the counts and bounds prove that no row matches. Serves files and row groups alike. */
export const metricsMayMatch = (filter: Bound): ((metrics: Metrics) => boolean) => compile(filter, metricsTest)

/** True only when the partition and the metrics together say that every row matches. Metrics may be wrong: check the file. */
export const allRowsMatch = (
  filter: Bound,
  spec: PartitionSpec,
  schema: TableSchema.TableSchema
): ((partition: Partition, metrics: Metrics) => boolean) => {
  // A row that fails a predicate is null or matches its opposite, so it is enough to rule both out.
  const test = compile<readonly [Partition, Metrics]>(filter, (predicate) => {
    const isRequired = TableSchema.pathTo(schema, predicate.fieldId)?.every((field) => field.required) ?? false
    const failures = new Set<Operator>([opposite[predicate.operator]])
    if (predicate.operator !== "is-null" && !isRequired) failures.add("is-null")

    const tests = [...failures].map((operator) => {
      const failure = { ...predicate, operator }
      return { inPartition: partitionMayMatch(failure, spec), inMetrics: metricsTest(failure) }
    })
    return ([partition, metrics]) =>
      !tests.some(({ inPartition, inMetrics }) => inPartition(partition) && inMetrics(metrics))
  })
  return (partition, metrics) => test([partition, metrics])
}
