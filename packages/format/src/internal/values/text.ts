/** Datums as exact text. These run once for each value of a result, so they allocate little. */
import * as Calendar from "./calendar.js"
import { floorDiv } from "./integers.js"

const padded = (value: number, width: number): string => String(value).padStart(width, "0")

const twoDigits = Array.from({ length: 32 }, (_, value) => padded(value, 2))

/** Years before 0 and after 9999 have a sign and six digits, which is the form that `Date` reads. */
export const year = (value: number): string => {
  if (value < 0) return `-${padded(-value, 6)}`
  return value > 9999 ? `+${padded(value, 6)}` : padded(value, 4)
}

/** Text that begins with a year, as Java writes it: with no more than four digits of padding. */
export const withShortYear = (text: string): string => text.replace(/^([+-])0+(?=\d{4})/, "$1")

export const date = (days: number): string => {
  const civil = Calendar.fromDays(days)
  return `${year(civil.year)}-${twoDigits[civil.month]}-${twoDigits[civil.day]}`
}

// A column's dates repeat, and any 22 years of them fit without colliding.
const cacheSize = 8192
const cachedDays = new Float64Array(cacheSize).fill(NaN)
const cachedDates = Array.from({ length: cacheSize }, () => "")

export const cachedDate = (days: number): string => {
  const slot = days & (cacheSize - 1)
  if (cachedDays[slot] !== days) {
    cachedDays[slot] = days
    cachedDates[slot] = date(days)
  }
  return cachedDates[slot]!
}

// Joining pieces with `+` would leave a tree of strings for each value, which the collector then has to walk. So
// times are written into a reused array of character codes, which becomes one flat string.
const codesOf = (template: string): Array<number> => Array.from(template, (character) => character.charCodeAt(0))

const putDigits = (codes: Array<number>, at: number, width: number, value: number): void => {
  for (let index = at + width - 1, rest = value | 0; index >= at; index--, rest = (rest / 10) | 0)
    codes[index] = 48 + (rest % 10)
}

const putClock = (codes: Array<number>, at: number, micros: number): void => {
  const second = (micros / 1e6) | 0
  putDigits(codes, at, 2, second / 3600)
  putDigits(codes, at + 3, 2, ((second / 60) | 0) % 60)
  putDigits(codes, at + 6, 2, second % 60)
  putDigits(codes, at + 9, 6, micros - second * 1e6)
}

const timeCodes = codesOf("00:00:00.000000")

export const time = (micros: bigint): string => {
  putClock(timeCodes, 0, Number(micros))
  return String.fromCharCode(...timeCodes)
}

const dateLength = "0000-00-00".length

const moment = (codes: Array<number>, days: number, micros: number): string => {
  putClock(codes, dateLength + 1, micros)
  const day = cachedDate(days)
  if (day.length !== dateLength) return day + String.fromCharCode(...codes.slice(dateLength))

  for (let index = 0; index < dateLength; index++) codes[index] = day.charCodeAt(index)
  return String.fromCharCode(...codes)
}

const microsPerDay = 86_400_000_000

const fromMicros = (codes: Array<number>, micros: bigint): string => {
  const approximate = Number(micros)
  if (Math.abs(approximate) > 2 ** 52) {
    const days = floorDiv(micros, BigInt(microsPerDay))
    return moment(codes, Number(days), Number(micros - days * BigInt(microsPerDay)))
  }
  const days = Math.floor(approximate / microsPerDay)
  return moment(codes, days, approximate - days * microsPerDay)
}

export const timestamp = (zone: string): ((micros: bigint) => string) => {
  const codes = codesOf(`0000-00-00T00:00:00.000000${zone}`)
  return (micros) => fromMicros(codes, micros)
}

export const timestampNs = (zone: string): ((nanos: bigint) => string) => {
  const codes = codesOf(`0000-00-00T00:00:00.000000000${zone}`)
  return (nanos) => {
    const micros = floorDiv(nanos, 1000n)
    putDigits(codes, "0000-00-00T00:00:00.000000".length, 3, Number(nanos - micros * 1000n))
    return fromMicros(codes, micros)
  }
}

const exactDecimal = (unscaled: bigint, scale: number): string => {
  const digits = String(unscaled < 0n ? -unscaled : unscaled).padStart(scale + 1, "0")
  return `${unscaled < 0n ? "-" : ""}${digits.slice(0, -scale)}.${digits.slice(-scale)}`
}

export const decimal = (scale: number): ((unscaled: bigint) => string) => {
  if (scale === 0) return String
  if (scale > 3) return (unscaled) => exactDecimal(unscaled, scale)

  const unit = 10 ** scale
  const fractions = Array.from({ length: unit }, (_, fraction) => `.${padded(fraction, scale)}`)
  return (unscaled) => {
    const approximate = Number(unscaled)
    const size = Math.abs(approximate)
    if (size > 2 ** 52) return exactDecimal(unscaled, scale)

    const whole = Math.floor(size / unit)
    const text = whole + fractions[size - whole * unit]!
    return approximate < 0 ? `-${text}` : text
  }
}

export const hex = (bytes: Uint8Array): string =>
  Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString("hex")

export const uuid = (bytes: Uint8Array): string => {
  const digits = hex(bytes)
  return `${digits.slice(0, 8)}-${digits.slice(8, 12)}-${digits.slice(12, 16)}-${digits.slice(16, 20)}-${digits.slice(20)}`
}
