/** Whether a predicate may hold for some value between two bounds. The bounds need not be values that occur. */
import * as Datum from "../../Datum.js"
import type { BoundPredicate } from "../../Expression.js"
import * as Type from "../../Type.js"
import { compareBytes, readDatum } from "./binary.js"
import { ceiling, includes, sqlComparator } from "./predicate.js"

type Bound = Datum.Datum | undefined

const hasPrefix = (bound: Bound, prefix: Datum.Datum): boolean =>
  bound instanceof Uint8Array &&
  prefix instanceof Uint8Array &&
  compareBytes(bound.subarray(0, prefix.length), prefix) === 0

/** NaN is not between any bounds. An absent bound is unknown. */
const rangeTest = ({ operator, type, datums }: BoundPredicate): ((lower: Bound, upper: Bound) => boolean) => {
  const compare = sqlComparator(type)
  const literals = datums.toSorted(compare)
  const literal = literals[0]!

  switch (operator) {
    case "is-null":
    case "is-nan":
      return () => false
    case "not-null":
    case "not-nan":
      return () => true
    case "lt":
      return (lower) => lower === undefined || compare(lower, literal) < 0
    case "lt-eq":
      return (lower) => lower === undefined || compare(lower, literal) <= 0
    case "gt":
      return (_, upper) => upper === undefined || compare(upper, literal) > 0
    case "gt-eq":
      return (_, upper) => upper === undefined || compare(upper, literal) >= 0
    case "eq":
    case "in":
      return (lower, upper) => {
        const candidate = lower === undefined ? literals[0] : ceiling(literals, lower, compare)
        return candidate !== undefined && (upper === undefined || compare(candidate, upper) <= 0)
      }
    case "not-eq":
    case "not-in":
      return (lower, upper) =>
        lower === undefined || upper === undefined || compare(lower, upper) !== 0 || !includes(literals, lower, compare)
    case "starts-with":
      return (lower, upper) =>
        (upper === undefined || compare(upper, literal) >= 0) &&
        (lower === undefined || compare(lower, literal) <= 0 || hasPrefix(lower, literal))
    case "not-starts-with":
      return (lower, upper) => !hasPrefix(lower, literal) || !hasPrefix(upper, literal)
  }
}

// UTF-8 sorts as its code points do, so string bounds are never decoded, and may even be cut within a character.
const asBytes = (predicate: BoundPredicate): BoundPredicate => ({
  ...predicate,
  type: Type.binary,
  datums: predicate.datums.map((datum) => Datum.toBytes(Type.string, datum))
})

/** Tests bounds as they are stored. Those that cannot be read count as absent. `widen` corrects the upper one. */
export const boundsTest = (
  original: BoundPredicate,
  widen: (type: Type.Primitive, upper: Datum.Datum) => Datum.Datum = (_, upper) => upper
): ((lower: Uint8Array | undefined, upper: Uint8Array | undefined) => boolean) => {
  const predicate = original.type.kind === "string" ? asBytes(original) : original
  const { type } = predicate
  const compare = sqlComparator(type)
  const test = rangeTest(predicate)
  const withoutBounds = test(undefined, undefined)
  if (predicate.datums.length === 0) return () => withoutBounds

  return (lowerBytes, upperBytes) => {
    const lower = lowerBytes && readDatum(type, lowerBytes)
    const upper = upperBytes && readDatum(type, upperBytes)
    // Either fault shows that the writer ordered values in some other way, so neither bound can be trusted.
    if (Number.isNaN(lower) || Number.isNaN(upper)) return withoutBounds
    if (lower !== undefined && upper !== undefined && compare(lower, upper) > 0) return withoutBounds
    return test(lower, upper === undefined ? undefined : widen(type, upper))
  }
}
