/** What the values of a column of text show: which types could hold them, and how they are spelled. */
import type { Options } from "@effect-iceberg/core/Importer"
import type { QueryError } from "@effect-iceberg/core/QueryError"
import { Invalid } from "@effect-iceberg/format/FormatError"
import * as Type from "@effect-iceberg/format/Type"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { Sandbox } from "../driver/Sandbox.js"
import type { FileRows, TextColumn } from "./columns.js"
import { option } from "./sources.js"
import * as Spellings from "./spellings.js"
import { letting, matches, type Spelling } from "./spellings.js"
import { isDated, isNotFinite, isNumeric, isOutOfRange, isTooPrecise } from "./values.js"

const traits = [
  ...(["text", "boolean", "number", "moment"] as const),
  ...(["fraction", "pastLong", "pastDecimal", "pastDouble", "code", "withComma"] as const),
  ...([
    "onlyPoint",
    "onlyComma",
    "eitherSeparator",
    "onlyDayFirst",
    "onlyMonthFirst",
    "eitherOrder",
    "time",
    "zone"
  ] as const)
]

type Trait = (typeof traits)[number]

/** The traits that at least one value has. Each value is one of `text`, `boolean`, `number` and `moment`. */
export type Profile = ReadonlySet<Trait>

const bit = (trait: Trait): number => 2 ** traits.indexOf(trait)

const bits = (conditions: Partial<Record<Trait, string>>): string =>
  traits
    .flatMap((trait) => (conditions[trait] ? `CASE WHEN ${conditions[trait]} THEN ${bit(trait)} ELSE 0 END` : []))
    .join(" + ")

/** The traits of a value that can be read in two ways, `ways[1]` and `ways[2]`, or NULL if in neither. */
const twoWays = (
  ways: ReadonlyArray<string>,
  traitsOf: (first: string, second: string, any: string) => string
): string =>
  letting("ways", `[${ways.join(", ")}]`, () => {
    const any = "coalesce(ways[1], ways[2])"
    return `CASE WHEN ${any} IS NOT NULL THEN ${traitsOf("ways[1]", "ways[2]", any)} END`
  })

/** A bit beside the traits, for a value that {@link commonTraits} cannot tell. */
const uncommon = 2 ** traits.length

/** Of any value. It takes microseconds for each, and tens of milliseconds to plan. */
const anyTraits = (text: string, { dateFormat, decimalSeparator }: Options): string => {
  const separators = decimalSeparator === undefined ? ([".", ","] as const) : [decimalSeparator, decimalSeparator]
  const number = twoWays(
    separators.map((separator) => Spellings.plainNumber(text, separator)),
    (point, comma, any) =>
      bits({
        number: "true",
        withComma: `contains(${text}, ',')`,
        code: Spellings.isCode(text),
        fraction: `NOT ${matches(any, String.raw`[+-]?\d+`)}`,
        pastLong: `TRY_CAST(${any} AS BIGINT) IS NULL`,
        pastDecimal: `TRY_CAST(${any} AS DECIMAL(38, 0)) IS NULL`,
        pastDouble: `${isTooPrecise(any)} OR ${isOutOfRange(any)}`,
        onlyPoint: `${comma} IS NULL`,
        onlyComma: `${point} IS NULL`,
        eitherSeparator: `${point} <> ${comma}`
      })
  )
  const existing = (dateOrder: Spelling["dateOrder"]): string =>
    letting(
      "iso",
      Spellings.plainMoment(text, { dateFormat, dateOrder }),
      (iso) =>
        `CASE WHEN TRY_CAST(${iso} AS TIMESTAMPTZ) IS NOT NULL AND NOT ${Spellings.isFinerThan(iso, 6)} THEN ${iso} END`
    )
  const moment = twoWays([existing("day-first"), existing("month-first")], (day, month, any) =>
    bits({
      moment: "true",
      time: Spellings.hasTime(any),
      zone: Spellings.hasZone(any),
      onlyDayFirst: `${month} IS NULL`,
      onlyMonthFirst: `${day} IS NULL`,
      eitherOrder: `${day} <> ${month}`
    })
  )
  return `coalesce(${(dateFormat === undefined ? [number, moment] : [moment, number]).join(", ")}, ${bit("text")})`
}

const commonTraits = (text: string, { dateFormat, decimalSeparator }: Options, otherwise: string): string =>
  `CASE
    WHEN NOT regexp_matches(${text}, '\\d') THEN CASE
      WHEN ${matches(text, "(?i)true|false")} THEN ${bit("boolean")}
      WHEN ${isNotFinite(text)} THEN ${bit("number") + bit("fraction")}
      ELSE ${bit("text")} END
    WHEN ${dateFormat !== undefined} THEN ${otherwise}
    WHEN ${matches(text, String.raw`0|-?[1-9]\d{0,14}`)} THEN ${bit("number")}
    WHEN ${matches(text, String.raw`\d{4}-\d\d-\d\d`)} AND TRY_CAST(${text} AS DATE) IS NOT NULL THEN ${bit("moment")}
    WHEN ${matches(text, String.raw`\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d{1,6})?Z?`)} AND TRY_CAST(${text} AS TIMESTAMP) IS NOT NULL
      THEN ${bit("moment") + bit("time")} + ${bits({ zone: `ends_with(${text}, 'Z')` })}
    WHEN ${decimalSeparator === undefined} AND strlen(${text}) <= 16 AND ${matches(text, String.raw`-?(0|[1-9]\d*)\.(\d\d?|\d{4,})`)}
      THEN ${bit("number") + bit("fraction") + bit("onlyPoint")}
    WHEN NOT ${matches(text, String.raw`([+\-−(.,]?\d|[A-Za-z]{3,9} \d).{0,80}`)} THEN ${bit("text")}
    ELSE ${otherwise} END`

/** `rows` is a query for all of the file's rows, or the first. */
export const profile = Effect.fnUntraced(function* (
  sandbox: Sandbox,
  rows: string,
  columns: ReadonlyArray<TextColumn>,
  options: Options
): Effect.fn.Return<ReadonlyMap<TextColumn, Profile>, QueryError> {
  const found = new Map<TextColumn | undefined, number>()
  const look = Effect.fnUntraced(function* (some: ReadonlyArray<TextColumn>, otherwise: string) {
    if (some.length === 0) return
    const cells = `SELECT unnest([${some.map(({ sql }) => sql).join(", ")}]) AS text, unnest(range(${some.length})) AS place FROM (${rows})`
    const query = `SELECT place, bit_or(${commonTraits("text", options, otherwise)}) AS traits FROM (${cells}) WHERE text <> '' GROUP BY place`
    for (const row of yield* sandbox.rows(query)) found.set(some[Number(row["place"])], Number(row["traits"]))
  })
  const has = (column: TextColumn, mask: number): boolean => ((found.get(column) ?? 0) & mask) !== 0

  yield* look(columns, String(uncommon))
  yield* look(
    columns.filter((column) => has(column, uncommon)),
    anyTraits("text", options)
  )
  return new Map(columns.map((column) => [column, new Set(traits.filter((trait) => has(column, bit(trait))))]))
})

/** The narrowest type that loses nothing of a column with this profile. */
export const suggestedType = (found: Profile, declared: TextColumn["declared"]): Type.Type => {
  if (typeof declared === "object") return declared
  const [kind, other] = (["text", "boolean", "number", "moment"] as const).filter((trait) => found.has(trait))
  if (other !== undefined) return Type.string
  if (kind === "moment") return found.has("zone") ? Type.timestamptz : found.has("time") ? Type.timestamp : Type.date
  if (declared === "string" || found.has("code")) return Type.string
  if (kind !== "number") return kind === "boolean" ? Type.boolean : Type.string
  if (found.has("fraction") || found.has("eitherSeparator")) return found.has("pastDouble") ? Type.string : Type.double
  return found.has("pastDecimal") ? Type.string : found.has("pastLong") ? Type.decimal(38, 0) : Type.long
}

export const hasSpelling = (type: Type.Type): boolean => isNumeric(type) || isDated(type)

/** The one of two ways that a column's values prove. If they prove neither, the file's other columns may. */
const proven = <A>(
  own: Profile,
  all: ReadonlyArray<Profile>,
  ways: ReadonlyArray<readonly [Trait, A]>
): A | "both" | undefined => {
  const provenBy = (profiles: ReadonlyArray<Profile>) =>
    ways.filter(([trait]) => profiles.some((one) => one.has(trait)))
  const [mine, theirs] = [provenBy([own]), provenBy(all)]
  if (mine.length > 0) return mine.length > 1 ? "both" : mine[0]?.[1]
  return theirs.length === 1 ? theirs[0]?.[1] : undefined
}

/** How each of these columns is spelled. Fails where its values could mean two things. */
export const spellingsOf = (
  { file, usualSeparator }: FileRows,
  columns: ReadonlyArray<{ readonly column: TextColumn; readonly type: Type.Type; readonly found: Profile }>,
  { dateFormat, decimalSeparator: given }: Options
): Either.Either<ReadonlyMap<TextColumn, Spelling>, Invalid> =>
  Either.gen(function* () {
    const numbers = columns.flatMap(({ found, type }) => (isNumeric(type) ? [found] : []))
    const dates = columns.flatMap(({ found, type }) => (isDated(type) ? [found] : []))
    const spellings = new Map<TextColumn, Spelling>()

    for (const { column, found, type } of columns) {
      const doubt = (problem: string) =>
        Either.left(new Invalid({ reason: `Column ${column.name} of ${file.label} ${problem}` }))
      if (isDated(type)) {
        const order = proven(found, dates, [
          ["onlyDayFirst", "day-first"],
          ["onlyMonthFirst", "month-first"]
        ] as const)
        if (order === "both" || (order === undefined && found.has("eitherOrder"))) {
          const problem =
            order === "both"
              ? "has the day first in some dates, and the month in others"
              : "has dates that could begin with the day or the month"
          return yield* doubt(`${problem}: give ${option("dateFormat")}, as DD/MM/YYYY or MM/DD/YYYY`)
        }
        spellings.set(column, { decimalSeparator: undefined, dateOrder: order, dateFormat })
      } else if (isNumeric(type)) {
        // Where points are usual, the comma of another column may part a list, and says nothing of 1.234.
        const isUsual = usualSeparator === "." && !found.has("withComma")
        const isContested = isUsual && numbers.some((one) => one.has("onlyComma"))
        const shown =
          column.declared === "number"
            ? "."
            : (given ??
              proven(found, isContested ? [] : numbers, [
                ["onlyPoint", "."],
                ["onlyComma", ","]
              ] as const))
        // Among values of several kinds, the point of a JSON number would pass for one of thousands.
        if (shown === "," && typeof column.declared === "object" && found.has("eitherSeparator")) {
          return yield* doubt("has numbers beside strings with a decimal comma: write all of them in one way")
        }
        // 1.234 is taken as it stands where points are usual, but 1,234 never is.
        const separator = shown ?? (isUsual && !isContested ? "." : undefined)
        if (separator === "both" || (separator === undefined && found.has("eitherSeparator"))) {
          const problem =
            separator === "both"
              ? "has a decimal point in some numbers, and a comma in others"
              : "has numbers whose point or comma could mark thousands or decimals"
          return yield* doubt(`${problem}: give ${option("decimalSeparator")}`)
        }
        spellings.set(column, { decimalSeparator: separator, dateOrder: undefined, dateFormat })
      }
    }
    return spellings
  })
