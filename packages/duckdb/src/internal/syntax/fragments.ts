/** What the tokens of an expression show. Each answer errs on the side that only costs time. */
import { quoteName } from "../sql/types.js"
import { Cursor } from "./Cursor.js"
import type { Fragment, Path } from "./syntax.js"
import { queryWords, type Token, tokenize } from "../sql/tokens.js"

const nameOf = (token: Token | undefined): string | undefined =>
  token?.kind === "word" || token?.kind === "name" ? token.value.toLowerCase() : undefined

export const hasSubquery = (fragment: Fragment): boolean =>
  tokenize(fragment).some((token, index, tokens) => queryWords.includes(token.key) && tokens[index - 1]?.key === "(")

const valueKeyword = /^(?:user|session_user|current_\w+|localtime(?:stamp)?)$/

/** Whether a word could mean another table's column, and yet means something else where that table is absent. */
export const mayNameAnother = (fragment: Fragment): boolean =>
  tokenize(fragment).some(
    (token, index, tokens) =>
      token.key === "#" || (valueKeyword.test(nameOf(token) ?? "") && tokens[index - 1]?.key !== ".")
  )

/** The columns that the fragments may read, of a table that goes by `alias`. */
export const columnsRead = (
  fragments: ReadonlyArray<Fragment>,
  alias: string,
  columns: ReadonlyArray<string>
): ReadonlyArray<string> => {
  const tokens = fragments.flatMap(tokenize)
  const readsWholeRow = tokens.some(
    (token, index) =>
      token.key === "COLUMNS" ||
      token.key === "#" ||
      (token.key === "*" && tokens[index - 1]?.key === ".") ||
      (nameOf(token) === alias.toLowerCase() && tokens[index + 1]?.key !== ".")
  )
  const names = new Set(tokens.map(nameOf))
  return readsWholeRow ? columns : columns.filter((column) => names.has(column.toLowerCase()))
}

/** The conditions that `AND` joins at the top of one in parentheses. */
export const conjuncts = (condition: Fragment): ReadonlyArray<Fragment> => {
  const cursor = new Cursor({ text: condition, parameters: [], checks: [] }, tokenize(condition).slice(1, -1))
  const parts: Array<Fragment> = []
  let start = 0
  let openBetweens = 0
  while (!cursor.isDone) {
    if (cursor.sees("OR", "LAMBDA", "->", ...queryWords.filter((word) => word !== "FROM"))) return [condition]
    if (cursor.sees("FROM") && cursor.position === 0) return [condition]
    if (cursor.sees("BETWEEN")) openBetweens++
    if (cursor.sees("AND") && openBetweens-- === 0) {
      parts.push(`(${cursor.since(start)})`)
      start = cursor.position + 1
      openBetweens = 0
    }
    cursor.skip()
  }
  return [...parts, `(${cursor.since(start)})`]
}

/** The two columns of `(left.a = right.b)`, written either way round. */
export const equatedColumns = (
  condition: Fragment,
  left: string,
  right: string
): readonly [left: string, right: string] | undefined => {
  const tokens = tokenize(condition)
  const shape = tokens.map((token) => (nameOf(token) === undefined ? token.key : "x")).join("")
  const [a, b] = [tokens[3]?.value, tokens[7]?.value]
  if (shape !== "(x.x=x.x)" || a === undefined || b === undefined) return undefined

  const relates = (first: string, second: string): boolean =>
    nameOf(tokens[1]) === first.toLowerCase() && nameOf(tokens[5]) === second.toLowerCase()
  if (relates(left, right)) return [a, b]
  return relates(right, left) ? [b, a] : undefined
}

export const qualified = (alias: string, path: Path): Fragment => [alias, ...path].map(quoteName).join(".")

/** The condition that two relations agree in these columns. */
export const sameKeys = (left: string, right: string, keys: ReadonlyArray<Path>): Fragment =>
  `(${keys.map((key) => `${qualified(left, key)} = ${qualified(right, key)}`).join(" AND ")})`
