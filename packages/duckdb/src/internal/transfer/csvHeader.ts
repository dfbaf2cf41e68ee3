/** Finds the header among the first rows of CSV, and notices the rows that are neither header nor data. */
import { option } from "./sources.js"

/** A row's fields, without the spaces around them. */
export type Fields = ReadonlyArray<string>

const filledIn = (row: Fields): number => row.filter((field) => field !== "").length

const looksLikeValue = (field: string): boolean => /^[+-]?\d[\d.,:/ T-]*$/.test(field)

/** How many fields most rows have, not counting those at the end that all leave empty. */
const usualWidth = (rows: ReadonlyArray<Fields>): number => {
  const counts = new Map<number, number>()
  for (const { length } of rows) counts.set(length, (counts.get(length) ?? 0) + 1)
  const most = Math.max(...counts.values())
  const width = Math.max(...[...counts].flatMap(([length, count]) => (count === most ? length : [])))
  return Math.min(width, Math.max(...rows.map((row) => row.findLastIndex((field) => field !== "") + 1)))
}

/** The index of the header. A title, or a detail of the export, fills only a field or two. -1 if all rows are empty. */
export const headerIndex = (rows: ReadonlyArray<Fields>): number => {
  const width = usualWidth(rows.filter((row) => filledIn(row) > 0))
  const isFull = (row: Fields): boolean => filledIn(row) >= Math.min(width, Math.floor(Math.max(2, width / 2)) + 1)
  // A first column of row labels may have no name.
  const isLabelled = (row: Fields): boolean => row[0] === "" && filledIn(row) > 0 && filledIn(row) === width - 1
  const index = rows.findIndex((row) => filledIn(row) > 0 && (isFull(row) || isLabelled(row)))
  return index >= 0 ? index : rows.findIndex((row) => filledIn(row) > 0)
}

/** Why the row that was taken for the header may not be all of it, or not one at all. */
export const doubtAbout = (header: Fields, below: ReadonlyArray<Fields>): string | undefined => {
  const remedy = `Give the names as ${option("columns")}, or the number of lines above the header as ${option("skipLines")}`
  if (looksLikeValue(header[0] ?? "") || 2 * header.filter(looksLikeValue).length > header.length) {
    return `it looks like data rather than a header. ${remedy}`
  }
  const [first = [], ...rest] = below.filter((row) => filledIn(row) > 0)
  const unnamed = header.findIndex((name, at) => at > 0 && name === "" && [first, ...rest].some((row) => row[at]))
  if (unnamed >= 0) return `it has no name for column ${unnamed + 1}. ${remedy}`

  const holdsNumbers = (at: number): boolean => {
    const values = rest.flatMap((row) => row[at] || [])
    return values.length >= 2 && values.every(looksLikeValue)
  }
  const isSecondHeader =
    !first.some((field) => /\d/.test(field)) && first.some((field, at) => field !== "" && holdsNumbers(at))
  return isSecondHeader ? `the row below it looks like units, or more of the header. ${remedy}` : undefined
}

/** Whether values below the row show that it is a header. In a table of text, any row could be. */
export const standsOut = (header: Fields, below: ReadonlyArray<Fields>): boolean =>
  header.some((name, at) => !looksLikeValue(name) && below.some((row) => looksLikeValue(row[at] ?? "")))

/** Whether the rows would split just as evenly at something else. */
export const splitsOtherwise = (header: Fields, below: ReadonlyArray<Fields>): boolean =>
  [";", "\t", "|"].some((other) => {
    const widthOf = (row: Fields): number => row.join("").split(other).length
    const rows = below.filter((row) => filledIn(row) > 0)
    const isEven = rows.length > 0 && rows.every((row) => widthOf(row) === widthOf(header))
    return widthOf(header) > 1 && (header.length === 1 || isEven)
  })

export const isTotalsLine = (line: string): boolean =>
  /^[\s,;|"]*(?:grand |sub)?(?:totals?|totale|sum|summe|suma|gesamt):?"?\s*[,;|\t].*\d/i.test(line)
