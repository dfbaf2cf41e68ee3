/** DuckDB parses a number with a point into a double. To keep its digits, it crosses the parser as a marked string. */
import { randomUUID } from "node:crypto"
import { quoteText } from "../sql/types.js"

/** No file holds this by chance. */
const mark = randomUUID().slice(-17)

/** A number that a double may print in another way. It also finds some in strings, which only costs time. */
const changeable = quoteText(String.raw`(^|[:,\[])\s*-?(\d[\d.]{16}|[\d.]+[eE]|\d+\.\d*0\b|0\.0{5})`)

const upToNumber = quoteText(String.raw`((?:"(?:[^"\\]|\\.)*"|[^"\d-])*)([\d-][\w.+-]*)`)

const marked = quoteText(String.raw`"?${mark}([\w.+-]+)"?`)

/** `json` is valid. With a number appended, each search succeeds where the last one ended, so none begins within a string. */
export const markNumbers = (json: string): string =>
  String.raw`CASE WHEN regexp_matches(${json}, ${changeable})
    THEN left(regexp_replace(${json} || ' 0', ${upToNumber}, '\1"${mark}\2"', 'g'), -${` "${mark}0"`.length})
    ELSE CAST(${json} AS VARCHAR) END`

/** A part of such JSON, or the text of a value in it, with its numbers as they were written. */
export const unmark = (text: string): string =>
  String.raw`CASE WHEN starts_with(${text}, '${mark}') THEN substr(${text}, ${mark.length + 1})
    WHEN contains(${text}, '${mark}') THEN regexp_replace(${text}, ${marked}, '\1', 'g')
    ELSE CAST(${text} AS VARCHAR) END`

/** Lists at least those of its numbers that a double may change. */
export const markedNumbers = (json: string): string => `regexp_extract_all(${json}, ${marked}, 1)`
