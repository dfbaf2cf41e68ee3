import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import { UsageError } from "./arguments.js"

const units: ReadonlyArray<readonly [RegExp, (count: number) => Duration.Duration]> = [
  [/^(ms|millis)$/, Duration.millis],
  [/^(|s|secs?|seconds?)$/, Duration.seconds],
  [/^(m|mins?|minutes?)$/, Duration.minutes],
  [/^(h|hours?)$/, Duration.hours],
  [/^(d|days?)$/, Duration.days],
  [/^(w|weeks?)$/, Duration.weeks]
]

/** Such as `90s`, `10m` or `2 hours`. A bare number counts seconds. */
export const durationOf = (value: string, name: string): Effect.Effect<Duration.Duration, UsageError> => {
  const [, count, unit = "?"] = /^(\d{1,12}(?:\.\d+)?) ?([a-z]*)$/.exec(value) ?? []
  const make = units.find(([pattern]) => pattern.test(unit))?.[1]
  return make === undefined
    ? new UsageError({ message: `${name} takes a duration such as 90s, 10m, 2h or 7d, not "${value}"` })
    : Effect.succeed(make(Number(count)))
}
