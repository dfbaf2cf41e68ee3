/** Respells a query so that DuckDB's syntax tree says where each of its tables is named. */
import { queryWords, type Token, tokenize } from "../sql/tokens.js"

export interface Word extends Pick<Token, "kind" | "key" | "value"> {
  /** As it was written, after one blank if it followed any. */
  readonly text: string
  /** The `AT` clause that followed it. */
  readonly at?: At | undefined
  /** Whether it begins, and whether it ends, a `PIVOT` column whose values depend on the data. */
  readonly beginsOpenPivot?: boolean | undefined
  readonly endsOpenPivot?: boolean | undefined
}

export interface At {
  readonly unit: "VERSION" | "TIMESTAMP"
  readonly expression: string
}

const from: Word = { kind: "word", key: "FROM", value: "FROM", text: " FROM " }

const depthStep = (key: string | undefined): number =>
  key === "(" || key === "[" || key === "{" ? 1 : key === ")" || key === "]" || key === "}" ? -1 : 0

/** The indexes of the tokens at the depth of `start`, up to the bracket that ends it. Groups show only their ends. */
export const sameDepth = (tokens: ReadonlyArray<Pick<Token, "key">>, start: number): ReadonlyArray<number> => {
  const indexes: Array<number> = []
  for (let index = start, depth = 0; index < tokens.length; index++) {
    const step = depthStep(tokens[index]?.key)
    if (depth + step < 0) break
    if (depth === 0 || depth + step === 0) indexes.push(index)
    depth += step
  }
  return indexes
}

const afterPivotColumns = new Set(["USING", "GROUP", "ORDER", "LIMIT", "OFFSET", "UNION", "EXCEPT", "INTERSECT"])

type Span = readonly [first: number, last: number]

const openPivotColumns = (tokens: ReadonlyArray<Token>, pivot: number): ReadonlyArray<Span> => {
  const level = sameDepth(tokens, pivot)
  const keyAt = (index: number | undefined): string => tokens[index ?? -1]?.key ?? ""
  // In the standard form, `PIVOT (... FOR ...)`, the values are always listed.
  if (keyAt(pivot + 1) === "(" && sameDepth(tokens, pivot + 2).some((index) => keyAt(index) === "FOR")) return []
  const on = level.findLastIndex((index) => keyAt(index) === "ON")
  if (on < 0) return []

  const columns: Array<Span> = []
  let first = (level[on] ?? 0) + 1
  let isListed = false
  let openCases = 0
  for (const [position, index] of level.entries()) {
    if (position <= on) continue
    openCases += keyAt(index) === "CASE" ? 1 : keyAt(index) === "END" ? -1 : 0
    isListed ||= keyAt(index) === "IN" && openCases === 0
    const next = level[position + 1]
    const isLast = next === undefined || afterPivotColumns.has(keyAt(next))
    if (!isLast && keyAt(next) !== ",") continue
    if (!isListed) columns.push([first, index])
    if (isLast) break
    first = next + 1
    isListed = false
  }
  return columns
}

const atClause = (text: string, tokens: ReadonlyArray<Token>, index: number): { at: At; end: number } | undefined => {
  const [word, open, unit, arrow] = tokens.slice(index, index + 4)
  if (word?.key !== "AT" || open?.key !== "(" || arrow?.key !== "=>") return undefined
  if (unit?.key !== "VERSION" && unit?.key !== "TIMESTAMP") return undefined
  const end = (sameDepth(tokens, index + 2).at(-1) ?? 0) + 1
  const close = tokens[end]
  return close && { at: { unit: unit.key, expression: text.slice(arrow.end, close.start) }, end }
}

/** Throws `InvalidStatement`. */
export const respell = (text: string): ReadonlyArray<Word> => {
  const tokens = tokenize(text)
  const pivots = tokens.flatMap(({ key }, index) =>
    key === "PIVOT" || key === "PIVOT_WIDER" ? openPivotColumns(tokens, index) : []
  )
  const [pivotFirsts, pivotLasts] = [new Set(pivots.map(([first]) => first)), new Set(pivots.map(([, last]) => last))]
  const words: Array<Word> = []
  let skipTo = 0
  for (const [index, { end, key, kind, start, value }] of tokens.entries()) {
    if (index < skipTo) continue
    const [previous, next] = [tokens[index - 1], tokens[index + 1]]
    // DuckDB would take the clause only after an alias.
    const clause = key === "AT" ? atClause(text, tokens, index) : undefined
    const last = clause && words.pop()
    if (clause !== undefined && last !== undefined) {
      words.push({ ...last, text: `${last.text} `, at: clause.at })
      skipTo = clause.end + 1
      continue
    }

    // Comments and unusual blanks go, since DuckDB counts its offsets without them. A new line joins two strings.
    const gap = text.slice(previous?.end ?? start, start)
    const blank = gap === "" ? "" : gap.includes("\n") ? "\n" : " "
    const isLabel = previous?.key === "." || previous?.key === "AS" || next?.key === ":"
    if (key === "TABLE" && !isLabel) words.push(from)
    else {
      const [beginsOpenPivot, endsOpenPivot] = [pivotFirsts.has(index), pivotLasts.has(index)]
      words.push({ kind, key, value, text: blank + text.slice(start, end), beginsOpenPivot, endsOpenPivot })
    }

    const describesName = next !== undefined && next.key !== "(" && !queryWords.includes(next.key)
    if ((key === "SUMMARIZE" || key === "DESCRIBE") && !isLabel && describesName) words.push(from)
  }
  return words
}
