/** Statements in which values stay values. */
import { type BigDecimal, isBigDecimal } from "effect/BigDecimal"
import { type DateTime, isDateTime } from "effect/DateTime"

/** What can be bound. An array is one list value, as in `id IN ${ids}` or `unnest(${ids})`. */
export type Parameter =
  | null
  | boolean
  | number
  | bigint
  | string
  | Uint8Array
  | Date
  | DateTime
  | BigDecimal
  | ReadonlyArray<Parameter>

type Part = string | { readonly parameter: Parameter }

/** A statement, or a fragment of one: SQL text with its parameters kept apart. */
class Statement {
  // Private, so that no parsed request body can pass for a statement, and no log prints a parameter.
  readonly #parts: ReadonlyArray<Part>
  readonly #isUnsafe: boolean

  constructor(pieces: ReadonlyArray<Part | Statement>, isUnsafe = false) {
    const parts: Array<Part> = []
    for (const piece of pieces) {
      if (piece instanceof Statement) {
        for (const part of piece.#parts) parts.push(part)
        isUnsafe ||= piece.#isUnsafe
      } else parts.push(piece)
    }
    this.#parts = parts
    this.#isUnsafe = isUnsafe
  }

  static partsOf(statement: Statement): ReadonlyArray<Part> {
    if (statement instanceof Statement) return statement.#parts
    throw new TypeError("Expected a statement: write it with the sql template, or pass text through sql.unsafe")
  }

  static isUnsafe(statement: Statement): boolean {
    return statement instanceof Statement && statement.#isUnsafe
  }
}

export type { Statement }

/** Whether the value came from the `sql` template. */
export const isStatement = (value: unknown): value is Statement => value instanceof Statement

/** For engines: whether any of the statement's text came through `sql.unsafe`, and so perhaps from outside the program. */
export const hasUnsafeText = (statement: Statement): boolean => Statement.isUnsafe(statement)

/** What a query builder compiles a query to. Kysely calls the values `parameters`, Drizzle `params` and Knex `bindings`. */
export type Compiled = { readonly sql: string } & (
  | { readonly parameters: ReadonlyArray<unknown> }
  | { readonly params: ReadonlyArray<unknown> }
  | { readonly bindings: ReadonlyArray<unknown> }
)

/** The `sql` template, and the ways to build its fragments. */
export interface Template {
  /** Binds each value as a parameter, and splices each fragment in. */
  (text: TemplateStringsArray, ...values: ReadonlyArray<Statement | Parameter>): Statement
  /** A quoted, and so exact, name: `sql.identifier("sales", "orders")` is `"sales"."orders"`. */
  readonly identifier: (...parts: readonly [string, ...Array<string>]) => Statement
  /** Parameters in parentheses, for `IN` on any engine or for a row of `VALUES`. An empty list matches nothing. */
  readonly list: (values: ReadonlyArray<Statement | Parameter>) => Statement
  /** Fragments or values with a separator between them, a comma by default. */
  readonly join: (values: ReadonlyArray<Statement | Parameter>, separator?: Statement) => Statement
  /** What the program's own query builder made: text in which `$1`, `$2` and so on, or each `?`, stand for the values. */
  readonly compiled: (query: Compiled) => Statement
  /**
   * Text from outside the program, such as a user's whole query, which the embedded engine runs in a child process.
   * Never build it from values: give those as `parameters`, for its `$1`, `$2` and so on, or for each `?`.
   */
  readonly unsafe: (text: string, parameters?: ReadonlyArray<Parameter>) => Statement
}

const pieceOf = (value: Statement | Parameter): Part | Statement => {
  if (value === undefined) throw new TypeError("A value of an sql template is undefined: pass null for NULL")
  return value instanceof Statement ? value : { parameter: value }
}

const comma = new Statement([", "])

const join: Template["join"] = (values, separator = comma) =>
  new Statement(values.flatMap((value, index) => (index === 0 ? pieceOf(value) : [pieceOf(separator), pieceOf(value)])))

const template = (text: TemplateStringsArray, ...values: ReadonlyArray<Statement | Parameter>): Statement => {
  const pieces: Array<Part | Statement> = []
  text.forEach((piece: string | undefined, index) => {
    // JavaScript hands a tag `undefined` for the whole piece around an escape such as `\1`.
    if (piece === undefined) {
      throw new TypeError(`Write each backslash of an sql template twice, unlike in: ${text.raw[index]}`)
    }
    pieces.push(piece, ...values.slice(index, index + 1).map(pieceOf))
  })
  return new Statement(pieces)
}

const isParameter = (value: unknown): value is Parameter =>
  value === null ||
  ["boolean", "number", "bigint", "string"].includes(typeof value) ||
  value instanceof Uint8Array ||
  value instanceof Date ||
  isDateTime(value) ||
  isBigDecimal(value) ||
  (Array.isArray(value) && value.every(isParameter))

/** A placeholder, or else something that may hold a `$1` or a `?` that is none: a string, a name or a comment. */
const lexeme =
  /\$(?<position>\d+)|(?<next>\?)|[eE]'(?:[^'\\]|\\[^]|'')*'|'[^']*'|"[^"]*"|--[^\n\r]*|\/\*[^]*?\*\/|(?<tag>\$\w*\$)[^]*?\k<tag>|[\w\u0080-\uffff][\w$\u0080-\uffff]*/g

const withPlaceholders = (text: string, values: ReadonlyArray<unknown>): Array<Part> => {
  const parts: Array<Part> = []
  const used = new Set<number>()
  let copied = 0
  let marks = 0
  for (const { 0: found, groups, index } of text.matchAll(lexeme)) {
    if (groups?.["position"] === undefined && groups?.["next"] === undefined) continue
    const position = found === "?" ? ++marks : Number(groups["position"])
    if (marks > 0 && 2 * marks !== parts.length + 2) throw new TypeError("Use either $1, $2 and so on, or ?, not both")
    const parameter = values[position - 1]
    if (parameter === undefined) throw new TypeError(`No value was given for parameter ${position}: pass null for NULL`)
    if (!isParameter(parameter)) throw new TypeError(`The type of parameter ${position} is not one that SQL has`)
    parts.push(text.slice(copied, index), { parameter })
    used.add(position)
    copied = index + found.length
  }
  if (used.size < values.length) throw new TypeError(`The text uses ${used.size} of its ${values.length} parameters`)
  return [...parts, text.slice(copied)]
}

/** Writes a statement: ``sql`SELECT * FROM sales.orders WHERE region = ${region}` ``. */
export const sql: Template = Object.assign(template, {
  identifier: (...parts) => new Statement([parts.map((part) => `"${part.replaceAll('"', '""')}"`).join(".")]),
  list: (values) => (values.length === 0 ? template`(SELECT NULL WHERE false)` : template`(${join(values)})`),
  join,
  compiled: (query) => {
    const values = "parameters" in query ? query.parameters : "params" in query ? query.params : query.bindings
    return new Statement(withPlaceholders(query.sql, values))
  },
  unsafe: (text, parameters) => new Statement(parameters ? withPlaceholders(text, parameters) : [text], true)
} satisfies Pick<Template, keyof Template>)

/** For engines: the statement's values, in order. */
export const parametersOf = (statement: Statement): ReadonlyArray<Parameter> =>
  Statement.partsOf(statement)
    .filter((part) => typeof part !== "string")
    .map(({ parameter }) => parameter)

/** For engines: the text, with `placeholder(n)` for the nth parameter counting from 1, and the parameters. */
export const compile = (
  statement: Statement,
  placeholder: (position: number) => string
): { readonly text: string; readonly parameters: ReadonlyArray<Parameter> } => {
  const parameters: Array<Parameter> = []
  let text = ""
  for (const part of Statement.partsOf(statement)) {
    text += typeof part === "string" ? part : placeholder(parameters.push(part.parameter))
  }
  return { text, parameters }
}
