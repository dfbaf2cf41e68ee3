/** Checks the options of a call, where a slip that the types let through could cost rows. */
import { Invalid } from "@effect-iceberg/format/FormatError"
import * as Duration from "effect/Duration"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"

/** What one option takes. */
export interface Rule {
  readonly expected: string
  readonly accepts: (value: unknown) => boolean
  readonly isRequired?: true
}

/** A rule for each option, so that none can be added to the type and forgotten here. */
export type Rules<Options> = { readonly [K in keyof Options]-?: Rule }

export const text: Rule = { expected: "a string", accepts: Predicate.isString }
export const flag: Rule = { expected: "true or false", accepts: Predicate.isBoolean }
export const callback: Rule = { expected: "a function", accepts: Predicate.isFunction }
export const number: Rule = { expected: "a number", accepts: Predicate.isNumber }
export const count: Rule = {
  expected: "a whole number from 1 up",
  accepts: (value) => Predicate.isNumber(value) && Number.isInteger(value) && value > 0
}
export const record: Rule = { expected: "an object", accepts: Predicate.isRecord }
const expressionKinds: ReadonlyArray<unknown> = ["true", "false", "and", "or", "not", "predicate"]
export const expression: Rule = {
  expected: "an Expression",
  accepts: (value) => Predicate.isRecord(value) && expressionKinds.includes(value["kind"])
}
export const listOf = (items: string, accepts: Rule["accepts"]): Rule => ({
  expected: `an array of ${items}`,
  accepts: (value) => Array.isArray(value) && value.every((item) => accepts(item))
})
export const duration: Rule = {
  expected: 'a duration, such as "3 days"',
  accepts: (value) => Option.isSome(Duration.decodeUnknown(value)) && !Number.isNaN(value)
}
export const required = (rule: Rule): Rule => ({ ...rule, isRequired: true })

const refuse = (reason: string): Either.Either<never, Invalid> => Either.left(new Invalid({ reason }))

/** Refuses an option that `call` does not have, and a value of the wrong kind. `undefined` stands for no value. */
export const check = (
  call: string,
  rules: Readonly<Record<string, Rule>>,
  options: unknown = {}
): Either.Either<void, Invalid> => {
  if (!Predicate.isRecord(options)) return refuse(`The options of ${call} must be an object`)
  const unknown = Object.keys(options).find((key) => !Object.hasOwn(rules, key))
  if (unknown !== undefined) {
    return refuse(`${call} has no option "${unknown}". It has ${Object.keys(rules).join(", ")}`)
  }
  for (const [key, { accepts, expected, isRequired }] of Object.entries(rules)) {
    if (options[key] === undefined ? isRequired : !accepts(options[key])) {
      return refuse(`The option ${key} of ${call} must be ${expected}`)
    }
  }
  return Either.void
}
