/** Reads the tokens of one statement from left to right. It throws `InvalidStatement` where they do not fit. */
import type { InvalidStatement } from "@effect-iceberg/core/QueryError"
import type { Parameter } from "@effect-iceberg/core/Sql"
import type { Fragment } from "./syntax.js"
import { storedName } from "../sql/names.js"
import { syntaxError, type Token } from "../sql/tokens.js"

/** What the statements of a script share. */
export interface ScriptText {
  readonly text: string
  readonly parameters: ReadonlyArray<Parameter>
  readonly checks: Array<string>
}

const closers = new Map([
  ["(", ")"],
  ["[", "]"],
  ["{", "}"],
  ["CASE", "END"]
])

const closingBrackets = new Set([")", "]", "}"])

export class Cursor {
  position = 0

  constructor(
    readonly script: ScriptText,
    readonly tokens: ReadonlyArray<Token>
  ) {}

  get isDone(): boolean {
    return this.position >= this.tokens.length
  }

  peek(ahead = 0): Token | undefined {
    return this.tokens[this.position + ahead]
  }

  error(problem: string): InvalidStatement {
    return syntaxError(this.script.text, this.peek()?.start ?? this.tokens.at(-1)?.end ?? 0, problem)
  }

  expected(what: string): InvalidStatement {
    const token = this.peek()
    // A string may be a secret.
    const found = token?.kind === "string" ? "a string" : token && `"${token.value.slice(0, 40)}"`
    return this.error(`expected ${what}, but found ${found ?? "the end of the statement"}`)
  }

  /** Whether one of the phrases comes next. A phrase is keywords and symbols with spaces between them. */
  sees(...phrases: ReadonlyArray<string>): boolean {
    return phrases.some((phrase) => phrase.split(" ").every((key, ahead) => this.peek(ahead)?.key === key))
  }

  /** Steps over the first of the phrases that comes next, and gives it. */
  take<const Phrase extends string>(...phrases: ReadonlyArray<Phrase>): Phrase | undefined {
    const found = phrases.find((phrase) => this.sees(phrase))
    this.position += found?.split(" ").length ?? 0
    return found
  }

  accept(...phrases: ReadonlyArray<string>): boolean {
    return this.take(...phrases) !== undefined
  }

  expect<const Phrase extends string>(...phrases: ReadonlyArray<Phrase>): Phrase {
    const found = this.take(...phrases)
    if (found === undefined) throw this.expected(phrases.join(" or "))
    return found
  }

  seesName(): boolean {
    return this.peek()?.kind === "word" || this.peek()?.kind === "name"
  }

  /** A name as it was written. */
  name(what = "a name"): string {
    const value = this.seesName() ? this.peek()?.value : undefined
    if (!value) throw this.expected(what)
    this.position++
    return value
  }

  /** A name in lower case, unless it is quoted. */
  foldedName(what?: string): string {
    return storedName({ kind: this.peek()?.kind ?? "name", value: this.name(what) })
  }

  /** A string, number or boolean, written out or bound as a parameter, as text. */
  literal(what: string): string {
    const sign = this.take("-") ?? ""
    const token = this.peek()
    const text = token && this.#textOf(token)
    if (text === undefined) throw this.expected(what)
    this.position++
    return sign + text
  }

  #textOf(token: Token): string | undefined {
    if (token.kind === "number") return token.value.replaceAll("_", "")
    if (token.kind === "string") return /e/i.test(this.script.text[token.start] ?? "") ? undefined : token.value
    if (token.key === "TRUE" || token.key === "FALSE") return token.key.toLowerCase()
    const value = token.kind === "parameter" ? this.script.parameters[Number(token.value) - 1] : undefined
    return value === undefined || typeof value === "object" ? undefined : String(value)
  }

  integer(what: string): number {
    const start = this.position
    const text = this.literal(what)
    if (/^\d{1,15}$/.test(text)) return Number(text)
    this.position = start
    throw this.expected(what)
  }

  separated<A>(item: () => A, separator = ","): Array<A> {
    const items = [item()]
    while (this.accept(separator)) items.push(item())
    return items
  }

  /** Items in parentheses, where a comma may also follow the last. */
  list<A>(item: () => A, open = "(", close = ")"): Array<A> {
    this.expect(open)
    const items = [item()]
    while (this.accept(",") && !this.sees(close)) items.push(item())
    this.expect(close)
    return items
  }

  /** Steps over one token, or over a bracket or a `CASE` with all that it holds. */
  skip(): void {
    const open: Array<string> = []
    do {
      const key = this.peek()?.key
      if (key === undefined) throw this.expected(open.at(-1) ?? "more")
      const isKeyword = !this.#followsDot() && this.peek(-1)?.key !== "AS"
      const closer = closers.get(key)
      if (closer !== undefined && (key !== "CASE" || isKeyword)) open.push(closer)
      else if (key === open.at(-1) && (key !== "END" || isKeyword)) open.pop()
      else if (closingBrackets.has(key)) throw this.expected(open.at(-1) ?? "an opening bracket before this")
      this.position++
    } while (open.length > 0)
  }

  #followsDot(): boolean {
    return this.peek(-1)?.key === "."
  }

  /** The text from the token at `start` up to here. */
  since(start: number): Fragment {
    return start === this.position ? "" : this.script.text.slice(this.tokens[start]?.start, this.peek(-1)?.end)
  }

  /** All up to the first of `stops` outside brackets, a closing bracket, or the end. */
  fragment(what: string, stops: ReadonlyArray<string>): Fragment {
    const start = this.position
    const stopsHere = (): boolean =>
      this.sees(...stops) && !this.#followsDot() && !(this.sees("FROM") && this.peek(-1)?.key === "DISTINCT")
    while (!this.isDone && !closingBrackets.has(this.peek()?.key ?? "") && !stopsHere()) this.skip()
    if (this.position === start) throw this.expected(what)
    return this.since(start)
  }

  expression(...stops: ReadonlyArray<string>): Fragment {
    const start = this.position
    const text = this.fragment("an expression", [",", ...stops])
    if (this.position > start + 1) this.script.checks.push(`SELECT CASE WHEN true THEN ${text} END`)
    return `(${text})`
  }

  query(...stops: ReadonlyArray<string>): Fragment {
    const text = this.fragment("a query", stops)
    this.script.checks.push(text)
    return text
  }

  relation(...stops: ReadonlyArray<string>): Fragment {
    const text = this.fragment("a table or a query", stops)
    this.script.checks.push(`SELECT 1 FROM ${text} WHERE true`)
    return text
  }
}
