/** `EXPLAIN`: what each scan of a query reads and prunes, or with `ANALYZE`, where DuckDB spent its time. */
import { Forbidden } from "@effect-iceberg/core/CatalogError"
import * as Expression from "@effect-iceberg/format/Expression"
import * as Identifier from "@effect-iceberg/format/Identifier"
import * as Effect from "effect/Effect"
import * as Query from "../analyze/Query.js"
import * as TableScan from "../table/TableScan.js"
import { listing, type Run, type Running } from "./Run.js"

const columns = {
  table: "VARCHAR",
  snapshot_id: "BIGINT",
  columns: "VARCHAR",
  filter: "VARCHAR",
  manifests_read: "INTEGER",
  manifests_pruned: "INTEGER",
  files_read: "INTEGER",
  files_pruned: "INTEGER",
  bytes_read: "BIGINT",
  bytes_pruned: "BIGINT",
  delete_files: "INTEGER"
}

/** Counts of files and rows would tell of those that the caller may not see. */
const analyze = Effect.fnUntraced(function* (run: Run, text: string) {
  const analysis = yield* Query.analyze(run, { text, parameters: run.parameters })
  for (const relation of analysis.binding.stubs.keys()) {
    if (relation.kind === "target" || relation.table.restrictions === undefined) continue
    const reason = `cannot explain a query of ${Identifier.format(relation.table.identifier)}: this session is restricted to part of it`
    return yield* new Forbidden({ reason })
  }
  return analysis
})

export const explainScans = (run: Run, text: string): Running =>
  Effect.gen(function* () {
    const analysis = yield* analyze(run, text)
    const read = [...analysis.pushdown.requests.keys()].filter((relation) => relation.kind === "table")
    const rows = yield* Effect.forEach(read, (relation) =>
      Effect.gen(function* () {
        const { schema, table } = relation
        const scan = Query.scanOf(analysis, relation)
        const { report, snapshot } = yield* TableScan.explain(scan)
        return [
          Identifier.format(table.identifier),
          snapshot?.snapshotId ?? null,
          schema.fields.flatMap(({ name }) => ((scan.columns?.includes(name) ?? true) ? name : [])).join(", "),
          Expression.format(
            Expression.unbind(yield* Expression.bind(scan.filter ?? Expression.alwaysTrue, schema), schema)
          ),
          report.manifestsRead,
          report.manifestsPruned,
          report.filesSelected,
          report.filesPrunedByManifest + report.filesPrunedByPartition + report.filesPrunedByMetrics,
          BigInt(report.bytesSelected),
          BigInt(report.bytesPruned),
          report.deleteFiles
        ]
      })
    )
    return listing(columns, rows)
  })

export const explainExecution = (run: Run, text: string): Running =>
  Effect.gen(function* () {
    const analysis = yield* analyze(run, text)
    const query = yield* Query.overViews(run, analysis, yield* Query.open(run, analysis))
    const rows = yield* run.sandbox.rows(`EXPLAIN ANALYZE ${query}`, run.parameters)
    const profile = rows.map((row) => row["explain_value"]).filter((value) => typeof value === "string")
    return listing(
      { profile: "VARCHAR" },
      profile.flatMap((part) => part.trimEnd().split("\n")).map((line) => [line])
    )
  })
