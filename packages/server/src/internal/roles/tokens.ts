/** Splits a grant's `where` into tokens. */

export interface Token {
  /** A `word` may be a keyword. A `name` was in double quotes, so it is none. */
  readonly kind: "word" | "name" | "attribute" | "string" | "number" | "symbol" | "end"
  /** Without its quotes. */
  readonly text: string
  readonly offset: number
}

/** Thrown inside the parser, which turns it into `Invalid`. */
export class BadFilter extends Error {}

const word = String.raw`[\p{L}_][\p{L}\p{M}\p{N}_]*`
const name = `"(?:[^"]|"")+"`

const patterns = (
  [
    ["word", word],
    ["name", name],
    ["attribute", String.raw`:(?:${word}(?:\.${word})*|${name})`],
    ["string", `'(?:[^']|'')*'`],
    ["number", String.raw`[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?`],
    ["symbol", "<>|!=|<=|>=|[=<>(),.]"]
  ] as const
).map(([kind, source]) => ({ kind, pattern: new RegExp(source, "uy") }))

const unquote = (text: string): string => {
  const [quote = ""] = text
  return quote === '"' || quote === "'" ? text.slice(1, -1).replaceAll(quote + quote, quote) : text
}

const tokenAt = (text: string, offset: number): readonly [Token, length: number] => {
  for (const { kind, pattern } of patterns) {
    pattern.lastIndex = offset
    const [match] = pattern.exec(text) ?? []
    if (match !== undefined) {
      return [{ kind, text: unquote(kind === "attribute" ? match.slice(1) : match), offset }, match.length]
    }
  }
  const problem = /['"]/.test(text.charAt(offset)) ? "An unclosed quote" : `Unexpected ${JSON.stringify(text[offset])}`
  throw new BadFilter(`${problem} at character ${offset + 1}`)
}

export const tokenize = (text: string): ReadonlyArray<Token> => {
  const tokens: Array<Token> = []
  for (let offset = 0; offset < text.length;) {
    if (/\s/.test(text.charAt(offset))) {
      offset += 1
      continue
    }
    const [token, length] = tokenAt(text, offset)
    tokens.push(token)
    offset += length
  }
  return tokens
}
