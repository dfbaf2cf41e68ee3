/** A checked query, cut at the places where its tables and parameters go. It depends on the text alone. */
import { InvalidStatement } from "@effect-iceberg/core/QueryError"
import * as Effect from "effect/Effect"
import type { Site } from "../Engine.js"
import type { EngineError } from "../driver/errors.js"
import { fold, quoteName, quoteText } from "../sql/types.js"
import * as Lookup from "./Lookup.js"
import * as Node from "./Node.js"
import * as References from "./references.js"
import { type At, respell, type Word } from "./spelling.js"

export interface Mention {
  /** Folded to lower case unless they were quoted. */
  readonly parts: ReadonlyArray<string>
  readonly at: At | undefined
  /** The alias that the replacement needs, since the query gives it none. */
  readonly alias: string | undefined
}

export interface Outline extends Pick<References.References, "wholeRows" | "namesSubquery"> {
  /** SQL, a table, or the number of a parameter. */
  readonly pieces: ReadonlyArray<string | Mention | number>
  /** Whether it has a `PIVOT` whose columns depend on the data. */
  readonly hasOpenPivot: boolean
  readonly readsClock: boolean
  readonly lookup: Lookup.Lookup | undefined
  /** The names in it that begin with an underscore, as hidden columns do. */
  readonly underscored: ReadonlySet<string>
}

const clockWord =
  /^(?:now|today|ago|age|current_(?:date|local|time).*|localtime.*|get_current_.*|transaction_timestamp|pg_.*_time)$/

const isName = ({ kind }: Word): boolean => kind === "word" || kind === "name" || kind === "string"

const nameOf = ({ kind, value }: Word): string => (kind === "word" ? value.toLowerCase() : value)

/** DuckDB has no tree for an open `PIVOT`, so the text that it parses lists a value. */
const probeOf = (words: ReadonlyArray<Word>): { text: string; indexAt: ReadonlyMap<number, number> } => {
  const indexAt = new Map<number, number>()
  let offset = 0
  const texts = words.map(({ endsOpenPivot, text }, index) => {
    indexAt.set(offset + text.length - text.trimStart().length, index)
    const probed = endsOpenPivot ? `${text} IN (NULL)` : text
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
    return word !== undefined && isName(word) && word.value === part ? nameOf(word) : []
  })
  return found.length === name.parts.length ? { first, last: first + 2 * found.length - 2, parts: found } : undefined
}

/** The word that carries a table's `AT` clause: the end of its name, of its alias, or of its column aliases. */
const carrierOfAt = (words: ReadonlyArray<Word>, { last }: Span, hasAlias: boolean): number => {
  if (words[last]?.at !== undefined || !hasAlias) return last
  const alias = last + (words[last + 1]?.key === "AS" ? 2 : 1)
  return words[alias + 1]?.key === "(" ? words.findIndex(({ key }, index) => index > alias && key === ")") : alias
}

const endsWith = (whole: ReadonlyArray<string>, end: ReadonlyArray<string>): boolean =>
  end.length <= whole.length && end.every((part, index) => part === whole[whole.length - end.length + index])

const cut = (
  words: ReadonlyArray<Word>,
  indexAt: ReadonlyMap<number, number>,
  { aliases, columns, firstParts, tables }: References.References
): Outline["pieces"] => {
  const pieces = words.map(({ kind, text, value }): ReadonlyArray<Outline["pieces"][number]> => {
    const position = Number(value)
    return kind === "parameter" && Number.isInteger(position) && position > 0 ? [" ", position] : [text]
  })
  const replace = ({ first, last }: Span, piece: string | Mention): void => {
    pieces.fill([], first, last + 1)
    pieces[first] = [" ", piece, " "]
  }

  const named = tables.map((table) => {
    const span = spanOf(words, indexAt.get(table.offset), table)
    if (span !== undefined) return { ...span, hasAlias: table.hasAlias }
    throw new InvalidStatement({ reason: `The table ${table.parts.join(".")} cannot be named in this way` })
  })
  const bare = named.filter(({ hasAlias }) => !hasAlias)

  // In `sales.orders.id`, the namespace goes. Tables that differ only in their namespace keep it in their alias.
  const longAliases = new Set<string>()
  for (const column of columns) {
    const span = spanOf(words, indexAt.get(column.offset), column)
    if (span === undefined) continue
    for (const length of [3, 2].filter((count) => count < span.parts.length)) {
      const prefix = span.parts.slice(0, length)
      const table = bare.find(({ parts }) => endsWith(parts, prefix))?.parts
      if (table === undefined) continue
      const short = fold(table.at(-1) ?? "")
      const others = bare.filter(
        ({ parts }) => fold(parts.at(-1) ?? "") === short && parts.join(".") !== table.join(".")
      )
      const isShared = others.length > 0
      const mayBeSame = others.some(({ parts }) => endsWith(parts, table) || endsWith(table, parts))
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
  for (const { hasAlias, ...span } of named) {
    const carrier = carrierOfAt(words, span, hasAlias)
    carriers.add(carrier)
    const alias = longAliases.has(span.parts.join(".")) ? span.parts.join(".") : span.parts.at(-1)
    replace(span, { parts: span.parts, at: words[carrier]?.at, alias: hasAlias ? undefined : alias })
  }
  if (words.some(({ at }, index) => at !== undefined && !carriers.has(index))) {
    throw new InvalidStatement({ reason: "An AT clause can only follow the name or the alias of a table" })
  }

  const joined: Array<Outline["pieces"][number]> = []
  for (const piece of pieces.flat()) {
    const last = joined.at(-1)
    if (typeof piece === "string" && typeof last === "string") joined[joined.length - 1] = last + piece
    else joined.push(piece)
  }
  return joined
}

/** For code that throws `InvalidStatement`. A stack overflow is the statement's fault too. */
export const attempt = <A>(run: () => A): Effect.Effect<A, InvalidStatement> =>
  Effect.catchAll(Effect.try(run), ({ error }) => {
    if (error instanceof RangeError) return new InvalidStatement({ reason: "The statement is nested too deeply" })
    return error instanceof InvalidStatement ? error : Effect.die(error)
  })

const make = Effect.fnUntraced(function* ({ sandbox }: Site, text: string) {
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

  const names = words.filter(({ kind }) => kind === "word" || kind === "name").map(({ value }) => value.toLowerCase())
  const references = yield* attempt(() => References.find(tree))
  return {
    pieces: yield* attempt(() => cut(words, probe.indexAt, references)),
    wholeRows: references.wholeRows,
    namesSubquery: references.namesSubquery,
    hasOpenPivot: words.some(({ endsOpenPivot }) => endsOpenPivot),
    readsClock: names.some((name) => clockWord.test(name)),
    lookup: Lookup.of(tree),
    underscored: new Set(names.filter((name) => name.startsWith("_")))
  }
})

export const of = (site: Site, text: string): Effect.Effect<Outline, EngineError> =>
  Effect.suspend(() => {
    const cached = site.engine.outlines.get(text)
    return cached
      ? Effect.succeed(cached)
      : Effect.tap(make(site, text), (made) => site.engine.outlines.set(text, made))
  })
