/** A result as CSV or JSON, a batch at a time. */
import type { Batch, Column, Value } from "../Batch.js"

export type Cells = Pick<Batch, "rowCount" | "values">

export interface Printer {
  readonly batch: (batch: Cells) => string
  readonly end: () => string
}

export type Format = (columns: ReadonlyArray<Column>) => Printer

type Print<A = Value> = (value: A) => string

const hex = (bytes: Uint8Array): string => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString("hex")

const double: Print<number> = (value) => (Object.is(value, -0) ? "-0" : String(value))

/** The fewest digits that give the same 32 bits: 0.1, not 0.10000000149011612. */
const float: Print<number> = (value) => {
  // Beside floats, a struct may hold integers.
  if (Number.isInteger(value) && Math.abs(value) <= 2 ** 32) return double(value)
  for (let digits = 6; digits <= 9; digits++) {
    const short = Number(value.toPrecision(digits))
    if (Math.fround(short) === value) return String(short)
  }
  return double(value)
}

const numbersOf = ({ type }: Column): Print<number> =>
  /\b(?:float|real)\b/i.test(type) && !/\b(?:double|variant)\b/i.test(type) ? float : double

/** What JSON allows raw, but a terminal would obey. */
const steering = /[\x7f-\x9f\u2028\u2029\p{Bidi_Control}]/gu

const jsonString: Print<string> = (text) =>
  JSON.stringify(text).replace(steering, (found) => `\\u${found.charCodeAt(0).toString(16).padStart(4, "0")}`)

const isList = (value: Value): value is ReadonlyArray<Value> => Array.isArray(value)

/** What a JSON parser would round or reject becomes a string. */
const toJson = (value: Value, number: Print<number>): string => {
  if (typeof value === "string") return jsonString(value)
  if (typeof value === "number") return Number.isFinite(value) ? number(value) : `"${value}"`
  if (typeof value === "bigint") return Number.isSafeInteger(Number(value)) ? String(value) : `"${value}"`
  if (value === null || typeof value === "boolean") return String(value)
  if (value instanceof Uint8Array) return `"${hex(value)}"`
  if (isList(value)) return `[${value.map((item) => toJson(item, number)).join(",")}]`
  const entries: ReadonlyArray<readonly [Value, Value]> = Symbol.iterator in value ? [...value] : Object.entries(value)
  return `{${entries.map(([key, item]) => `${jsonString(toText(key, number))}:${toJson(item, number)}`).join(",")}}`
}

const toText = (value: Value, number: Print<number>): string => {
  if (typeof value === "number") return number(value)
  if (value instanceof Uint8Array) return hex(value)
  return typeof value === "object" && value !== null ? toJson(value, number) : String(value)
}

/** A column's values as text: bytes in hexadecimal, and what is nested in JSON. */
export const textOf = (column: Column): Print => {
  const number = numbersOf(column)
  return (value) => toText(value, number)
}

/** Each row, as its printed cells. */
export const printCells = (prints: ReadonlyArray<Print>, { rowCount, values }: Cells): Array<Array<string>> =>
  Array.from({ length: rowCount }, (_, row) => prints.map((print, column) => print(values[column]?.[row] ?? null)))

/** Keys are written by hand, since an object would move names such as "1" to the front. */
const objectsOf = (columns: ReadonlyArray<Column>): ((batch: Cells) => Array<string>) => {
  const prints = columns.map((column): Print => {
    const key = `${jsonString(column.name)}:`
    const number = numbersOf(column)
    return (value) => key + toJson(value, number)
  })
  return (batch) => printCells(prints, batch).map((cells) => `{${cells.join(",")}}`)
}

export const json: Format = (columns) => {
  const objects = objectsOf(columns)
  let count = 0
  return {
    batch: (batch) => objects(batch).reduce((text, row) => `${text}${count++ === 0 ? "[" : ","}\n${row}`, ""),
    end: () => (count === 0 ? "[]\n" : "\n]\n")
  }
}

export const ndjson: Format = (columns) => {
  const objects = objectsOf(columns)
  return { batch: (batch) => objects(batch).reduce((text, row) => `${text}${row}\n`, ""), end: () => "" }
}

/** Spreadsheets also take the full-width signs, and skip what is blank before them. */
const formula = /^(?:[\t\r\n]|\s*[=+\-@＝＋－＠])/
const signedNumber = /^[+-]\d+(?:\.\d+)?(?:[eE][+-]?\d+)?$/

const defused = (text: string): string => (formula.test(text) && !signedNumber.test(text) ? `'${text}` : text)

/** Some spreadsheets split at semicolons and tabs too. */
const quoted = (text: string): string =>
  text === "" || /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text

/** NULL is an empty field, and an empty string is quoted. Unless `isExact`, text that would run as a formula gets a `'`. */
export const csv =
  (isExact: boolean): Format =>
  (columns) => {
    const field = (text: string): string => quoted(isExact ? text : defused(text))
    const prints = columns.map((column): Print => {
      const text = textOf(column)
      return (value) => (value === null ? "" : typeof value === "string" ? field(value) : quoted(text(value)))
    })
    const lines = (rows: ReadonlyArray<ReadonlyArray<string>>): string =>
      rows.reduce((text, cells) => `${text}${cells.join(",")}\n`, "")
    const header = columns.length === 0 ? [] : [columns.map(({ name }) => field(name))]
    return { batch: (batch) => lines(header.splice(0)) + lines(printCells(prints, batch)), end: () => lines(header) }
  }
