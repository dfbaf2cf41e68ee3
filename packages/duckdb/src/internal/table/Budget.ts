/** The bytes of data and delete files that one statement may read. */
import { LimitExceeded } from "@effect-iceberg/core/QueryError"

export interface Budget {
  readonly limit: number
  /** Adds to what is spent, and says whether the limit holds. A file that is read again costs only what is more. */
  readonly charge: (location: string, bytes: number) => boolean
}

export const make = (limit: number): Budget => {
  const charged = new Map<string, number>()
  let spent = 0
  return {
    limit,
    charge: (location, bytes) => {
      const before = charged.get(location) ?? 0
      if (bytes > before) {
        charged.set(location, bytes)
        spent += bytes - before
      }
      return spent <= limit
    }
  }
}

/** It does not say how much more, which would tell a restricted caller of hidden rows. */
export const exceeded = ({ limit }: Budget): LimitExceeded =>
  new LimitExceeded({
    limit: "fetch",
    reason: `the statement would read more than ${limit} bytes: filter it, or select fewer columns`
  })
