import type { Value } from "@effect-iceberg/core/Batch"
import * as TextFormats from "@effect-iceberg/core/private/TextFormats"
import * as Effect from "effect/Effect"
import { UsageError } from "./arguments.js"
import { harmless } from "./streams.js"

export type Format = TextFormats.Format

const onOneLine = (text: string): string => harmless(text).replaceAll("\n", "\\n").replaceAll("\t", "\\t")

const rowsForWidths = 1000

/** The first rows set the widths, so that a large result streams. */
const table: Format = (columns) => {
  const titles = columns.map(({ name }) => onOneLine(name))
  const prints = columns
    .map(TextFormats.textOf)
    .map((text) => (value: Value) => (value === null ? "NULL" : onOneLine(text(value))))
  let held: ReadonlyArray<ReadonlyArray<string>> = []
  let widths: ReadonlyArray<number> | undefined
  const flush = (): string => {
    let rows = held
    held = []
    if (widths === undefined) {
      widths = titles.map((title, i) => rows.reduce((width, row) => Math.max(width, row[i]?.length ?? 0), title.length))
      rows = [titles, widths.map((width) => "-".repeat(width)), ...rows]
    }
    const padded = (cell: string, i: number) => (i === titles.length - 1 ? cell : cell.padEnd(widths?.[i] ?? 0))
    return rows.map((row) => `${row.map(padded).join("  ")}\n`).join("")
  }
  return {
    batch: (batch) => {
      held = held.concat(TextFormats.printCells(prints, batch))
      return widths === undefined && held.length < rowsForWidths ? "" : flush()
    },
    end: () => (titles.length === 0 ? "" : flush())
  }
}

export const formatOf = (name: string = "table", isExact: boolean = false): Effect.Effect<Format, UsageError> => {
  const { csv, json, ndjson } = TextFormats
  return Effect.mapError(
    Effect.fromNullable(new Map(Object.entries({ table, json, ndjson, csv: csv(isExact) })).get(name)),
    () =>
      new UsageError({ message: `--format is table, json, ndjson or csv, or for sql parquet or arrow, not "${name}"` })
  )
}

/** Formats a few rows that are already in memory. */
export const formatRows = (
  format: Format,
  names: ReadonlyArray<string>,
  rows: ReadonlyArray<ReadonlyArray<Value>>
): string => {
  const printer = format(names.map((name) => ({ name, type: "" })))
  const values = names.map((_, column) => rows.map((row) => row[column] ?? null))
  return printer.batch({ rowCount: rows.length, values }) + printer.end()
}
