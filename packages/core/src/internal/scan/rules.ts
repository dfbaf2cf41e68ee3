/** What the options of a read take. One that was misspelt would give other rows than were meant. */
import * as Predicate from "effect/Predicate"
import type * as Changes from "../../Changes.js"
import type * as Scan from "../../Scan.js"
import { duration, expression, flag, listOf, type Rule, type Rules } from "../options.js"

const selectorParts = new Map<string, Rule["accepts"]>([
  ["snapshotId", Predicate.isBigInt],
  ["ref", Predicate.isString],
  ["timestampMs", Predicate.isNumber]
])

export const selector: Rule = {
  expected: "one of { snapshotId } with a bigint, { ref } and { timestampMs }",
  accepts: (value) => {
    if (!Predicate.isRecord(value)) return false
    const given = [...selectorParts].filter(([name]) => name in value)
    return given.length > 0 && given.every(([name, accepts]) => accepts(value[name]))
  }
}

const columns = listOf("column names", Predicate.isString)

export const scan: Rules<Scan.Options> = {
  filter: expression,
  columns,
  at: selector,
  appendedAfter: { expected: "a bigint", accepts: Predicate.isBigInt },
  skipOverwrites: flag,
  statistics: flag
}

export const changes: Rules<Changes.Options> = {
  after: { expected: `a bigint, or ${selector.expected}`, accepts: Predicate.or(Predicate.isBigInt, selector.accepts) },
  to: selector,
  columns,
  follow: duration
}
