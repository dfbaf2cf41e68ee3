/** The chaos run as tests, for any object store. */
import * as Properties from "@effect-iceberg/testing/Properties"
import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Record from "effect/Record"
import * as Chaos from "./Chaos.js"
import * as Observers from "./Observers.js"
import * as World from "./World.js"

/** The seed fixes the random choices. How fibers and sockets interleave still differs from run to run. */
export const run = (store: World.Options["store"], clients: Chaos.Options["clients"]): void => {
  const { seed, numRuns } = Properties.parameters(1)

  for (let run = 0; run < numRuns; run++) {
    Record.keys(World.delegations).forEach((delegation, index) => {
      const name = `sessions keep their authority and commits land once, with ${delegation} (seed ${seed + run})`
      const test = Effect.gen(function* () {
        const lines: Array<string> = []
        const report = yield* Chaos.run({
          seed: 3 * (seed + run) + index,
          store,
          delegation,
          clients,
          users: 8,
          inFlight: 6,
          rounds: 1,
          operationsPerRound: 48,
          writeShare: 0.7,
          faultShare: 0.06,
          onFailure: (cause) => lines.push(Observers.describe(cause))
        }).pipe(Effect.provide(Observers.transcript((line) => lines.push(line))))

        expect(report.violations).toEqual([])
        expect(Observers.leaks(lines, report.secrets)).toEqual([])

        // A run in which nothing worked, or nothing broke, would prove nothing.
        expect(Math.min(report.changes.acknowledged, report.reads, report.refusals, report.faults)).toBeGreaterThan(0)
        expect([...report.requests.keys()]).toEqual(
          expect.arrayContaining([
            "token",
            "load",
            "commit",
            "read",
            "write",
            delegation === "vending" ? "sts" : "sign"
          ])
        )
      })
      it.live(name, () => test, 180_000)
    })
  }
}
