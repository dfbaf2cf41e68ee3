import { Policy, Query, SessionContext, sql, TypedTable } from "@effect-iceberg/core"
import { Expression } from "@effect-iceberg/format"
import { expect, it } from "@effect/vitest"
import { Effect, FastCheck, Schema } from "effect"
import { execFile } from "node:child_process"
import { promisify } from "node:util"
import { PolicyProperty } from "../src/index.js"

const check = (where, options) =>
  PolicyProperty.check({
    policy: Policy.layer((session) => ({ where: where("tenant", session.identity) })),
    table: TypedTable.make("app.events", Schema.Struct({ tenant: Schema.Literal("a", "ab"), size: Schema.Int })),
    sessions: [SessionContext.make({ identity: "a" })],
    maySee: (session, event) => event.tenant === session.identity,
    runs: 3,
    ...options
  })

const faultOf = (effect) => Effect.map(Effect.flip(effect), (error) => error.message)

it.effect("passes a policy that keeps tenants apart, in reads and writes", () =>
  check(Expression.equal, {
    work: Query.execute(sql`UPDATE app.events SET size = size // 2; SELECT count(*), max(size) FROM app.events`)
  })
)

it.effect("finds the smallest case in which a policy shows or changes another's row", () =>
  Effect.gen(function* () {
    const rows = FastCheck.constantFrom({ tenant: "a", size: 1 }, { tenant: "ab", size: 1 })
    expect(yield* faultOf(check(Expression.startsWith, { rows }))).toMatch(
      /a got .* from \[ \{ size: 1, tenant: 'ab' \} \]/
    )
    const work = Effect.asVoid(Query.execute(sql`DELETE FROM app.events`))
    expect(yield* faultOf(check(Expression.startsWith, { rows, work }))).toContain("a changed the rows of others")
  })
)

it.effect("does not pass on rows that could show nothing", () =>
  Effect.gen(function* () {
    const rows = FastCheck.constant({ tenant: "ab", size: 1 })
    expect(yield* faultOf(check(Expression.equal, { rows, runs: 1 }))).toContain("No case had both")
  })
)

it("the package loads outside Vitest, where only its suites refuse to run", async () => {
  const program = `const { CatalogSuite, Lakehouse } = await import("@effect-iceberg/testing")
    try { CatalogSuite.run("mine", Lakehouse.layerCatalog) } catch (error) { console.log(error.message) }`
  const { stdout } = await promisify(execFile)(process.execPath, ["--input-type=module", "--eval", program])
  expect(stdout).toContain("run only under Vitest")
})
