/** Vitest throws when it is imported outside its own run, and the rest of this package is of use there too. */
type Vitest = Pick<typeof import("@effect/vitest"), "afterAll" | "beforeAll" | "describe" | "expect" | "it">

const refuse = (): never => {
  throw new Error("The suites of @effect-iceberg/testing run only under Vitest")
}

export const { afterAll, beforeAll, describe, expect, it }: Vitest =
  "__vitest_worker__" in globalThis ? await import("@effect/vitest") : new Proxy({} as Vitest, { get: () => refuse })
