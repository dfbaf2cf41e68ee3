/** The lines of the report. */
import { Either } from "effect"
import type { Contestant } from "./Contestant.js"
import * as Race from "./Race.js"

export type Unit = "ms" | "/s" | "MiB" | ""

export interface Finding {
  readonly measure: string
  readonly unit: Unit
  readonly ours: number
  readonly against?: { readonly name: string; readonly value: Race.Outcome<number> }
}

export const mebibytes = (bytes: number): number => bytes / 2 ** 20

/** Our time in a race beside a peer's. */
export const ofRace = (work: string, results: Race.Results, cache: keyof Race.Runs, peer: Contestant): Finding => ({
  measure: `${work}, ${cache}`,
  unit: "ms",
  ours: Race.total(results.ours[cache]),
  against: { name: peer.name, value: Either.map(results.of(peer), (runs) => Race.total(runs[cache])) }
})

export const hasWrongAnswer = ({ against }: Finding): boolean =>
  against !== undefined && Either.isLeft(against.value) && against.value.left.message.startsWith("WRONG ANSWER")

const digits = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 })

const figure = (value: number, unit: Unit): string => `${digits.format(value)} ${unit}`.trim().replace(" /", "/")

const cellsOf = ({ against, measure, ours, unit }: Finding): ReadonlyArray<string> => {
  const own = [measure, figure(ours, unit)]
  if (against === undefined) return [...own, "", "", ""]
  if (Either.isLeft(against.value)) {
    const reason = against.value.left.message.replace(/[\s|]+/g, " ").slice(0, 160)
    return [...own, against.name, `no figure: ${reason}`, ""]
  }

  const ratio = ours / against.value.right
  const speed = ratio <= 1 ? `${digits.format(1 / ratio)}× faster` : `${digits.format(ratio)}× slower`
  const shown = unit === "ms" ? speed : `${digits.format(ratio)}×`
  return [...own, against.name, figure(against.value.right, unit), shown]
}

/** A Markdown table. */
export const format = (findings: ReadonlyArray<Finding>): string => {
  const titles = ["Measure", "Ours", "Beside", "Its figure", "Ratio"]
  const rows = findings.map(cellsOf)
  const widths = titles.map((title, column) => Math.max(title.length, ...rows.map((row) => row[column]?.length ?? 0)))
  return [titles, widths.map((width) => "-".repeat(width)), ...rows]
    .map((row) => `| ${row.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join(" | ")} |`)
    .join("\n")
}
