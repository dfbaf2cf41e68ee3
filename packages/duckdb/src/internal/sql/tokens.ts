/** Cuts SQL into tokens as DuckDB does, so that no quote or comment can hide a keyword, or fake one. */
import { InvalidStatement } from "@effect-iceberg/core/QueryError"

export interface Token {
  /** A `word` is a keyword or an unquoted name, and a `name` is a quoted one. */
  readonly kind: "word" | "name" | "string" | "number" | "parameter" | "symbol"
  /** Without quotes. A parameter's is what follows the `$`. An `E'...'` string keeps its backslashes. */
  readonly value: string
  /** A word in upper case, a symbol itself, and otherwise empty: what the grammar matches on. */
  readonly key: string
  readonly start: number
  readonly end: number
}

const letter = "A-Za-z_\\u0080-\\uffff"
const blank = /[ \t\n\r\f\v\u00a0\u2000-\u200f\u202f\u205f\u2060\u3000\ufeff]+|--[^\n\r]*/y
const word = new RegExp(
  `[${letter}](?:(?![\\u00a0\\u2000-\\u200f\\u202f\\u205f\\u2060\\u3000\\ufeff])[${letter}0-9$])*`,
  "y"
)
const number = /(?:\d[\d_]*\.?[\d_]*|\.\d[\d_]*)(?:[eE][+-]?\d+)?/y
const dollarQuote = new RegExp(`\\$(?:[${letter}][${letter}0-9]*)?\\$`, "y")
const parameter = new RegExp(`\\$[${letter}0-9]+|\\?`, "y")
const symbol = /::|:=|=>|->>|->|<=|>=|<>|!=|==|[^]/y

const matchEnd = (pattern: RegExp, text: string, start: number): number | undefined => {
  pattern.lastIndex = start
  return pattern.test(text) ? pattern.lastIndex : undefined
}

/** A syntax error that says where it is. */
export const syntaxError = (text: string, offset: number, problem: string): InvalidStatement => {
  const lines = text.slice(0, offset).split("\n")
  const column = (lines.at(-1) ?? "").length + 1
  return new InvalidStatement({ reason: `Syntax error at line ${lines.length}, column ${column}: ${problem}` })
}

const commentEnd = (text: string, start: number): number => {
  let depth = 0
  for (let at = start; at < text.length; at++) {
    const step = text.startsWith("/*", at) ? 1 : text.startsWith("*/", at) ? -1 : 0
    if (step === 0) continue
    depth += step
    at++
    if (depth === 0) return at + 1
  }
  throw syntaxError(text, start, "this comment never ends")
}

const quotedEnd = (text: string, open: number, hasEscapes: boolean): number => {
  const quote = text[open]
  for (let at = open + 1; at < text.length; at++) {
    if (hasEscapes && text[at] === "\\") at++
    else if (text[at] === quote && text[++at] !== quote) return at
  }
  throw syntaxError(text, open, "this quote is never closed")
}

/** Keywords are ASCII: in upper case, `ſet` would pass for one. */
const keyOf = (text: string): string => (/^[\w$]+$/.test(text) ? text.toUpperCase() : text)

const readToken = (text: string, start: number): Token => {
  const token = (kind: Token["kind"], end: number, value = text.slice(start, end), key = ""): Token => ({
    kind,
    value,
    key,
    start,
    end
  })

  const hasEscapes = (text[start] === "e" || text[start] === "E") && text[start + 1] === "'"
  const open = hasEscapes ? start + 1 : start
  const quote = text[open]
  if (quote === "'" || quote === '"') {
    const end = quotedEnd(text, open, hasEscapes)
    return token(quote === "'" ? "string" : "name", end, text.slice(open + 1, end - 1).replaceAll(quote + quote, quote))
  }

  let end = matchEnd(word, text, start)
  if (end !== undefined) return token("word", end, undefined, keyOf(text.slice(start, end)))
  if ((end = matchEnd(number, text, start)) !== undefined) return token("number", end)

  if ((end = matchEnd(dollarQuote, text, start)) !== undefined) {
    const close = text.indexOf(text.slice(start, end), end)
    if (close < 0) throw syntaxError(text, start, "this quote is never closed")
    return token("string", close + end - start, text.slice(end, close))
  }
  if ((end = matchEnd(parameter, text, start)) !== undefined) return token("parameter", end, text.slice(start + 1, end))

  end = matchEnd(symbol, text, start) ?? text.length
  return token("symbol", end, undefined, text.slice(start, end))
}

/** For SQL as it was given. It is parsed on the event loop, which every other statement needs too. */
export const maxTokens = 500_000

/** Leaves out blanks and comments. Throws `InvalidStatement` past `limit` tokens, and at a quote or a comment that never ends. */
export const tokenize = (text: string, limit = Infinity): Array<Token> => {
  // DuckDB would stop reading there, and so run less than was written.
  if (text.includes("\0")) throw syntaxError(text, text.indexOf("\0"), "SQL cannot hold a NUL character")

  const tokens: Array<Token> = []
  for (let at = 0; at < text.length;) {
    const skipped = text.startsWith("/*", at) ? commentEnd(text, at) : matchEnd(blank, text, at)
    if (skipped !== undefined) {
      at = skipped
      continue
    }
    const token = readToken(text, at)
    if (tokens.push(token) > limit) {
      const remedy = "split it, pass an array as one value, or give the rows to Write"
      throw new InvalidStatement({ reason: `The SQL has more than ${limit} tokens: ${remedy}` })
    }
    at = token.end
  }
  return tokens
}

/** The words that a query can begin with. */
export const queryWords: ReadonlyArray<string> = [
  "SELECT",
  "FROM",
  "VALUES",
  "WITH",
  "TABLE",
  "PIVOT",
  "UNPIVOT",
  "PIVOT_WIDER",
  "PIVOT_LONGER",
  "DESCRIBE",
  "SHOW",
  "SUMMARIZE"
]
