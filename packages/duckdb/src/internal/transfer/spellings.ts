/** The ways in which people write numbers and dates, as SQL that turns them into the plain one, or else into NULL. */
import { quoteText } from "../sql/types.js"

/** How a column spells its values. Where that is `undefined`, only values that every way reads alike are taken. */
export interface Spelling {
  readonly decimalSeparator: "." | "," | undefined
  readonly dateOrder: "day-first" | "month-first" | undefined
  readonly dateFormat: string | undefined
}

export const matches = (text: string, pattern: string): string => `regexp_full_match(${text}, ${quoteText(pattern)})`

const replaced = (text: string, pattern: string, by: string, flags = ""): string =>
  `regexp_replace(${text}, ${quoteText(pattern)}, ${quoteText(by)}, '${flags}')`

/** Evaluates `value` once. Nested uses need different names. */
export const letting = (name: string, value: string, body: (name: string) => string): string =>
  `list_transform([${value}], lambda ${name}: ${body(name)})[1]`

const groupers = String.raw` '’\x{a0}\x{202f}\x{2009}`

/** A number as digits, a point and an exponent. */
export const plainNumber = (text: string, separator: Spelling["decimalSeparator"]): string => {
  const exponent = String.raw`([eE][+-]?\d{1,3})?`
  if (separator === undefined) {
    return `CASE WHEN ${plainNumber(text, ".")} = ${plainNumber(text, ",")} THEN ${plainNumber(text, ".")} END`
  }

  const grouper = `[${separator === "." ? "," : "."}${groupers}]`
  const whole = String.raw`([1-9]\d{0,2}(${grouper}\d{3})+|\d+)`
  const fraction = String.raw`[${separator}]\d+`
  // Accountants put a negative amount in brackets, or its sign last.
  const pattern = String.raw`[+\-−]?(${whole}(${fraction})?|${fraction})${exponent}|\(${whole}${fraction}\)|${whole}${fraction}-`
  const signed = replaced(replaced(text, String.raw`^[(−]`, "-"), String.raw`^(.*)-$`, String.raw`-\1`)
  return `CASE WHEN ${matches(text, pattern)} THEN replace(${replaced(signed, `${grouper}|[)]`, "", "g")}, ',', '.') END`
}

/** How many digits a plain number needs after its point. */
export const scaleOf = (plain: string): string => {
  const digits = replaced(plain, String.raw`[eE].*|[^\d]`, "", "g")
  const exponent = `coalesce(TRY_CAST(regexp_extract(${plain}, '[eE](.*)', 1) AS INTEGER), 0)`
  return String.raw`(strlen(regexp_extract(${plain}, '\.(\d*)', 1)) - strlen(regexp_extract(${digits}, '0*$')) - ${exponent})`
}

/** The significant digits of a plain number. */
export const significant = (plain: string): string => `trim(${replaced(plain, String.raw`[eE].*|[^\d]`, "", "g")}, '0')`

export const digitsOf = (plain: string): string => `strlen(${significant(plain)})`

const octet = String.raw`(25[0-5]|2[0-4]\d|1?\d?\d)`

/** A postcode, a telephone number or an IP address, which would lose something as a number. */
export const isCode = (text: string): string =>
  matches(text, String.raw`-?0\d.*|\+\d+|\d+( \d+)+|${octet}(\.${octet}){3}`)

const clock = String.raw`\d\d?:\d\d(:\d\d(\.\d+)?)?`
const zone = String.raw`(Z|UTC|[+-]\d\d(:?\d\d)?)`
const isoLike = String.raw`\d{4}-\d\d?-\d\d?([T ]${clock}( ?${zone})?)?`

const withMonthNames = ["%d %b %Y", "%d-%b-%Y", "%b %d, %Y", "%d %B %Y", "%B %d, %Y"]
const times = [" %H:%M:%S", " %H:%M", "T%H:%M:%S", " %H:%M:%S.%f", " %I:%M:%S %p", " %I:%M %p"]

const parsed = (text: string, formats: ReadonlyArray<string>): string =>
  `try_strptime(${text}, [${formats.map(quoteText).join(", ")}])`

/** The result has a time of day only if the text has one, since that tells a date from a timestamp. */
const byFormats = (text: string, dates: ReadonlyArray<string>): string => {
  if (dates.some((date) => /%-?[HITXc]/.test(date))) return `CAST(${parsed(text, dates)} AS VARCHAR)`
  const withTimes = dates.flatMap((date) => times.map((time) => date + time))
  return `coalesce(CAST(CAST(${parsed(text, dates)} AS DATE) AS VARCHAR), CAST(${parsed(text, withTimes)} AS VARCHAR))`
}

const tokens: Readonly<Record<string, string>> = {
  YYYY: "%Y",
  YY: "%y",
  MMMM: "%B",
  MMM: "%b",
  MM: "%m",
  M: "%m",
  DD: "%d",
  D: "%d"
}

/** A time of day may follow any date, so the pattern's own is left out: its `mm` is no month. */
const forStrptime = (format: string): string =>
  format.includes("%")
    ? format
    : format.replace(/[ T]h+:mm.*/i, "").replace(/y+|m+|d+/gi, (token) => tokens[token.toUpperCase()] ?? token)

/** A date, and perhaps a time and a zone, in ISO 8601's order. The day may not exist. */
export const plainMoment = (text: string, { dateFormat, dateOrder }: Omit<Spelling, "decimalSeparator">): string => {
  if (dateFormat !== undefined) {
    const given = letting(
      "parsed",
      byFormats(text, [forStrptime(dateFormat)]),
      (plain) =>
        // `%Y` takes 26 for the year 26.
        `CASE WHEN NOT starts_with(${plain}, '00') THEN ${plain} END`
    )
    return `coalesce(${given}, CASE WHEN ${matches(text, isoLike)} THEN ${text} END)`
  }

  const twoNumbers = String.raw`^(\d\d?)[/-](\d\d?)[/-](\d{4})`
  let ordered = replaced(text, String.raw`^(\d{4})[./](\d\d?)[./](\d\d?)`, String.raw`\1-\2-\3`)
  // Nobody puts the month first between dots.
  ordered = replaced(ordered, String.raw`^(\d\d?)\.(\d\d?)\.(\d{4})`, String.raw`\3-\2-\1`)
  if (dateOrder !== undefined) {
    const by = dateOrder === "day-first" ? String.raw`\3-\2-\1` : String.raw`\3-\1-\2`
    ordered = replaced(ordered, twoNumbers, by)
  } else {
    const [dayFirst, monthFirst] = [String.raw`\3-\2-\1`, String.raw`\3-\1-\2`].map((by) =>
      replaced("either", twoNumbers, by)
    )
    ordered = letting("either", ordered, () => `CASE WHEN ${dayFirst} = ${monthFirst} THEN ${dayFirst} END`)
  }
  return letting(
    "moment",
    ordered,
    (moment) => `CASE
    WHEN ${matches(moment, isoLike)} THEN ${replaced(moment, String.raw`([T ]\d\d?:\d\d)( ?${zone})$`, String.raw`\1:00\2`)}
    WHEN ${matches(moment, String.raw`\d{4}-.* [AaPp][Mm]`)} THEN ${byFormats(moment, ["%Y-%m-%d"])}
    WHEN ${matches(moment, String.raw`(\d\d?[ -][A-Za-z]{3,9}[ -]|[A-Za-z]{3,9} \d\d?, )\d{4}.*`)} THEN ${byFormats(moment, withMonthNames)}
  END`
  )
}

export const isClock = (text: string): string => matches(text, clock)

export const hasZone = (plain: string): string => matches(plain, String.raw`.*:\d\d(\.\d+)? ?${zone}`)

export const hasTime = (plain: string): string => `contains(${plain}, ':')`

export const isMidnight = (plain: string): string => matches(plain, String.raw`[\d-]+([T ]00?:00(:00(\.0+)?)?)?`)

/** Whether a time has digits that a column with this many after the point would cut. */
export const isFinerThan = (plain: string, digits: number): string =>
  matches(plain, String.raw`.*\.\d{${digits}}0*[1-9].*`)
