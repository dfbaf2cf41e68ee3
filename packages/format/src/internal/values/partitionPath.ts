/** The folders that a partition's files go in. They are for people: no reader takes values from a path. */
import * as Datum from "../../Datum.js"
import type { Transform } from "../../Transform.js"
import type { Primitive } from "../../Type.js"
import * as Text from "./text.js"

// A folder's name stays under a file system's 255 bytes, and the path leaves room in an object key's 1,024.
const maxPartLength = 100
const maxPathLength = 512

const twoDigits = (value: number): string => String(value).padStart(2, "0")

export const label = (transform: Transform, type: Primitive, datum: Datum.Datum | null): string => {
  if (datum === null) return "null"
  if (typeof datum === "number") {
    const [years, days] = [Math.floor(datum / 12), Math.floor(datum / 24)]
    if (transform.kind === "year") return Text.withShortYear(Text.year(1970 + datum))
    if (transform.kind === "month")
      return `${Text.withShortYear(Text.year(1970 + years))}-${twoDigits(datum - years * 12 + 1)}`
    if (transform.kind === "hour") return `${Text.withShortYear(Text.date(days))}-${twoDigits(datum - days * 24)}`
  }
  return Datum.format(type, datum)
}

const escape = (text: string): string => {
  let escaped = ""
  for (const character of text) {
    const next = /[\w.-]/.test(character)
      ? character
      : Buffer.from(character).toString("hex").toUpperCase().replace(/../g, "%$&")
    if (escaped.length + next.length > maxPartLength) break
    escaped += next
  }
  // Azure and Windows drop a dot at the end of a name, and some stores refuse two in a row.
  return escaped.replace(/\.(?=\.|$)/g, "_")
}

export const join = (folders: ReadonlyArray<readonly [name: string, value: string]>): string => {
  const path = folders.map(([name, value]) => `${escape(name)}=${escape(value)}`).join("/")
  return path.length <= maxPathLength ? path : path.slice(0, path.lastIndexOf("/", maxPathLength))
}
