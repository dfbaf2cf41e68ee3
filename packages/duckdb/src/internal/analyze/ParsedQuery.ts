/** A checked query, cut at the places where its tables and parameters go. It depends on the text alone. */
import { InvalidStatement } from "@effect-iceberg/core/QueryError"
import * as Effect from "effect/Effect"
import type { EngineError } from "../driver/errors.js"
import { fold, storedName } from "../sql/names.js"
import { quoteName, quoteText } from "../sql/types.js"
import { attempt } from "./attempt.js"
import type { Compiler } from "./Context.js"
import { tableChanges } from "./functions.js"
import * as Node from "./Node.js"
import * as References from "./references.js"
import { type At, closerOf, respell, type Word } from "./spelling.js"

export interface TableReference extends Pick<References.TableName, "underscored"> {
  readonly kind: "table"
  /** In lower case, unless they were quoted. */
  readonly parts: ReadonlyArray<string>
  readonly at: At | undefined
  /** The alias that the replacement needs, since the query gives it none. */
  readonly alias: string | undefined
}

export interface ChangesReference {
  readonly kind: "changes"
  /** The arguments of `table_changes`, with their commas. */
  readonly list: string
  readonly hasEnd: boolean
  readonly alias: string | undefined
}

/** SQL, a relation, or the number of a parameter. */
type Segment = string | TableReference | ChangesReference | number

export interface ParsedQuery {
  readonly segments: ReadonlyArray<Segment>
  readonly traits: References.Traits
  /** Whether it has a `PIVOT` whose columns depend on the data. */
  readonly hasOpenPivot: boolean
  /** The names in it that begin with an underscore, as metadata columns do. They are folded. */
  readonly underscored: ReadonlySet<string>
}

const isName = ({ kind }: Word): boolean => kind === "word" || kind === "name" || kind === "string"

/** DuckDB has no tree for an open `PIVOT`, so the text that it parses lists a value. */
const probeOf = (words: ReadonlyArray<Word>): { text: string; indexAt: ReadonlyMap<number, number> } => {
  const indexAt = new Map<number, number>()
  let offset = 0
  const texts = words.map(({ beginsOpenPivot, endsOpenPivot, text }, index) => {
    const before = beginsOpenPivot ? " (" : ""
    indexAt.set(offset + before.length + text.length - text.trimStart().length, index)
    const probed = before + text + (endsOpenPivot ? ") IN (NULL)" : "")
    offset += Buffer.byteLength(probed)
    return probed
  })
  return { text: texts.join(""), indexAt }
}

interface Span {
  readonly first: number
  readonly last: number
  readonly parts: ReadonlyArray<string>
}

/** The words of a dotted name, if those at its offset are what the tree says. */
const spanOf = (words: ReadonlyArray<Word>, start: number | undefined, name: References.Name): Span | undefined => {
  if (start === undefined) return undefined
  const first = words[start + 1]?.key === ":" ? start + 2 : start
  const found = name.parts.flatMap((part, index) => {
    const word = words[first + 2 * index]
    return word !== undefined && isName(word) && word.value === part ? storedName(word) : []
  })
  return found.length === name.parts.length ? { first, last: first + 2 * found.length - 2, parts: found } : undefined
}

/** The word that carries a table's `AT` clause: the end of its name, of its alias, or of its column aliases. */
const carrierOfAt = (words: ReadonlyArray<Word>, { last }: Span, hasAlias: boolean): number => {
  if (words[last]?.at !== undefined || !hasAlias) return last
  const alias = last + (words[last + 1]?.key === "AS" ? 2 : 1)
  return words[alias + 1]?.key === "(" ? closerOf(words, alias + 1) : alias
}

const changesOf = (
  words: ReadonlyArray<Word>,
  start: number,
  { argumentCount, hasAlias }: References.ChangesCall
): readonly [Omit<Span, "parts">, ChangesReference] => {
  const first = words[start + 1]?.key === ":" ? start + 2 : start
  if (words[first + 1]?.key !== "(" || (argumentCount !== 2 && argumentCount !== 3)) {
    throw new InvalidStatement({
      reason: `Write ${tableChanges}('table', after) or ${tableChanges}('table', after, until)`
    })
  }
  const last = closerOf(words, first + 1)
  const list = words
    .slice(first + 2, last)
    .map(({ text }) => text)
    .join("")
  return [
    { first, last },
    { kind: "changes", list, hasEnd: argumentCount === 3, alias: hasAlias ? undefined : tableChanges }
  ]
}

/** A table that has no alias. */
interface Bare {
  readonly parts: ReadonlyArray<string>
  /** Whether another has the same last part. */
  readonly isShared: boolean
  /** Whether the name of another is the end of this one's, or the other way round. */
  readonly mayBeSame: boolean
}

const keyOf = (parts: ReadonlyArray<string>): string => JSON.stringify(parts)

/** By each end of a name, the first table that has it. */
const byEnding = (names: ReadonlyArray<ReadonlyArray<string>>): ReadonlyMap<string, Bare> => {
  const distinct = new Map(names.map((parts) => [keyOf(parts), parts]))
  const endsOf = (parts: ReadonlyArray<string>): ReadonlyArray<string> =>
    [1, 2, 3].filter((length) => length <= parts.length).map((length) => keyOf(parts.slice(-length)))
  const shortOf = (parts: ReadonlyArray<string>): string => keyOf([fold(parts.at(-1) ?? "")])
  const counts = new Map<string, number>()
  for (const parts of distinct.values()) {
    for (const end of [shortOf(parts), ...endsOf(parts).slice(1)]) counts.set(end, (counts.get(end) ?? 0) + 1)
  }

  const tables = new Map<string, Bare>()
  for (const [key, parts] of distinct) {
    const ends = endsOf(parts)
    const isShared = (counts.get(shortOf(parts)) ?? 0) > 1
    const mayBeSame = (counts.get(key) ?? 0) > 1 || ends.some((end) => end !== key && distinct.has(end))
    for (const end of ends) if (!tables.has(end)) tables.set(end, { parts, isShared, mayBeSame })
  }
  return tables
}

const cut = (
  words: ReadonlyArray<Word>,
  indexAt: ReadonlyMap<number, number>,
  { aliases, changes, columns, firstParts, tables }: References.References
): ReadonlyArray<Segment> => {
  const segments = words.map(({ kind, text, value }): ReadonlyArray<Segment> => {
    const position = Number(value)
    return kind === "parameter" && Number.isInteger(position) && position > 0 ? [" ", position] : [text]
  })
  const replace = ({ first, last }: Omit<Span, "parts">, segment: Segment): void => {
    segments.fill([], first, last + 1)
    segments[first] = [" ", segment, " "]
  }

  for (const call of changes) replace(...changesOf(words, indexAt.get(call.offset) ?? NaN, call))

  const named = tables.map((table) => {
    const span = spanOf(words, indexAt.get(table.offset), table)
    if (span !== undefined) return { ...span, hasAlias: table.hasAlias, underscored: table.underscored }
    throw new InvalidStatement({ reason: `The table ${table.parts.join(".")} cannot be named in this way` })
  })
  const bare = byEnding(named.filter(({ hasAlias }) => !hasAlias).map(({ parts }) => parts))

  // In `sales.orders.id`, the namespace goes. Tables that differ only in their namespace keep it in their alias.
  const longAliases = new Set<string>()
  for (const column of columns) {
    const span = spanOf(words, indexAt.get(column.offset), column)
    if (span === undefined) continue
    for (const length of [3, 2].filter((count) => count < span.parts.length)) {
      const found = bare.get(keyOf(span.parts.slice(0, length)))
      if (found === undefined) continue
      const { isShared, mayBeSame, parts: table } = found
      const short = fold(table.at(-1) ?? "")
      if (aliases.has(short) || mayBeSame || (isShared && firstParts.has(short))) {
        const reason = `Several tables go by ${short}, so ${span.parts.join(".")} is not clear: give them aliases, and use those`
        throw new InvalidStatement({ reason })
      }
      if (isShared) longAliases.add(table.join("."))
      replace({ ...span, last: span.first + 2 * length - 2 }, quoteName(table.slice(isShared ? 0 : -1).join(".")))
      break
    }
  }

  const carriers = new Set<number>()
  for (const { hasAlias, underscored, ...span } of named) {
    const carrier = carrierOfAt(words, span, hasAlias)
    carriers.add(carrier)
    const alias = longAliases.has(span.parts.join(".")) ? span.parts.join(".") : span.parts.at(-1)
    replace(span, {
      kind: "table",
      parts: span.parts,
      at: words[carrier]?.at,
      alias: hasAlias ? undefined : alias,
      underscored
    })
  }
  if (words.some(({ at }, index) => at !== undefined && !carriers.has(index))) {
    throw new InvalidStatement({ reason: "An AT clause can only follow the name or the alias of a table" })
  }

  const joined: Array<Segment> = []
  for (const segment of segments.flat()) {
    const last = joined.at(-1)
    if (typeof segment === "string" && typeof last === "string") joined[joined.length - 1] = last + segment
    else joined.push(segment)
  }
  return joined
}

const parse = Effect.fnUntraced(function* ({ engine, sandbox }: Compiler, text: string) {
  const words = yield* attempt(() => respell(text))
  const probe = probeOf(words)
  const options = "skip_null := true, skip_empty := true, skip_default := true"
  const tree = Node.from(
    JSON.parse(yield* sandbox.ask(`SELECT json_serialize_sql(${quoteText(probe.text)}, ${options})`))
  )
  if (tree["error"] !== false || Node.items(tree, "statements").length !== 1) {
    const isSyntax = Node.text(tree, "error_type") === "parser"
    const reason = isSyntax ? `Parser Error: ${Node.text(tree, "error_message")}` : "Only a query is allowed here"
    return yield* new InvalidStatement({ reason })
  }

  const references = yield* attempt(() => References.find(tree))
  const underscored = words.filter(({ kind, value }) => (kind === "word" || kind === "name") && value.startsWith("_"))
  const parsed: ParsedQuery = {
    segments: yield* attempt(() => cut(words, probe.indexAt, references)),
    traits: references.traits,
    hasOpenPivot: words.some(({ endsOpenPivot }) => endsOpenPivot),
    underscored: new Set(underscored.map(({ value }) => fold(value)))
  }
  engine.compiled.parsed.set(text, parsed)
  return parsed
})

export const of = (compiler: Compiler, text: string): Effect.Effect<ParsedQuery, EngineError> => {
  const known = compiler.engine.compiled.parsed.get(text)
  return known ? Effect.succeed(known) : parse(compiler, text)
}
