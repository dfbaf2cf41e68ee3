/** Respells a query so that DuckDB's syntax tree says where each of its tables is named. */
import { queryWords, syntaxError, type Token, tokenize } from "../sql/tokens.js"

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

/** The index of the bracket that closes the one at `open`, or the number of tokens if none does. */
export const closerOf = (tokens: ReadonlyArray<Pick<Token, "key">>, open: number): number => {
  let index = open + 1
  for (let depth = 1; index < tokens.length; index++) if ((depth += depthStep(tokens[index]?.key)) === 0) break
  return index
}

/** By the index of each opening bracket, and -1 for the whole text, the tokens right within it. Groups show only their ends. */
const levelsOf = (tokens: ReadonlyArray<Token>): ReadonlyMap<number, ReadonlyArray<number>> => {
  const open: Array<Array<number>> = [[]]
  const levels = new Map(open.map((level) => [-1, level]))
  for (const [index, { key }] of tokens.entries()) {
    const step = depthStep(key)
    if (step < 0 && open.length > 1) open.pop()
    open.at(-1)?.push(index)
    if (step <= 0) continue
    const level: Array<number> = []
    open.push(level)
    levels.set(index, level)
  }
  return levels
}

const isLabel = (tokens: ReadonlyArray<Token>, index: number): boolean =>
  tokens[index - 1]?.key === "." || tokens[index - 1]?.key === "AS" || tokens[index + 1]?.key === ":"

const isPivot = ({ key }: Pick<Token, "key">): boolean => key === "PIVOT" || key === "PIVOT_WIDER"

/** The tokens of each `PIVOT` statement, at its own depth. */
const pivotStatements = (tokens: ReadonlyArray<Token>): ReadonlyArray<ReadonlyArray<number>> => {
  if (!tokens.some(isPivot)) return []
  const levels = levelsOf(tokens)
  // In the standard form, `PIVOT (... FOR ...)`, the values are always listed.
  const isStandard = (pivot: number): boolean => !!levels.get(pivot + 1)?.some((index) => tokens[index]?.key === "FOR")
  return [...levels.values()].flatMap((level) => {
    const statements: Array<Array<number>> = []
    for (const index of level) {
      if (isPivot(tokens[index] ?? from) && !isLabel(tokens, index) && !isStandard(index)) statements.push([])
      statements.at(-1)?.push(index)
    }
    return statements
  })
}

const afterPivotColumns = new Set(["USING", "GROUP", "ORDER", "LIMIT", "OFFSET", "UNION", "EXCEPT", "INTERSECT"])

type Span = readonly [first: number, last: number]

const openPivotColumns = (tokens: ReadonlyArray<Token>, level: ReadonlyArray<number>): ReadonlyArray<Span> => {
  const keyAt = (index: number | undefined): string => tokens[index ?? -1]?.key ?? ""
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
  const end = closerOf(tokens, index + 1)
  const close = tokens[end]
  if (close === undefined) throw syntaxError(text, open.start, "this bracket is never closed")
  return { at: { unit: unit.key, expression: text.slice(arrow.end, close.start) }, end }
}

/** Throws `InvalidStatement`. */
export const respell = (text: string): ReadonlyArray<Word> => {
  const tokens = tokenize(text)
  const pivots = pivotStatements(tokens).flatMap((level) => openPivotColumns(tokens, level))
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
    if (key === "TABLE" && !isLabel(tokens, index)) words.push(from)
    else {
      const [beginsOpenPivot, endsOpenPivot] = [pivotFirsts.has(index), pivotLasts.has(index)]
      words.push({ kind, key, value, text: blank + text.slice(start, end), beginsOpenPivot, endsOpenPivot })
    }

    const describesName = next !== undefined && next.key !== "(" && !queryWords.includes(next.key)
    if ((key === "SUMMARIZE" || key === "DESCRIBE") && !isLabel(tokens, index) && describesName) words.push(from)
  }
  return words
}
