/** The behaviour that every `QueryEngine` should have, as tests for `@effect/vitest`. */
import type { QueryEngine } from "@effect-iceberg/core/QueryEngine"
import { withSession } from "@effect-iceberg/core/Session"
import * as SessionContext from "@effect-iceberg/core/SessionContext"
import * as Sql from "@effect-iceberg/core/Sql"
import * as Effect from "effect/Effect"
import type * as Layer from "effect/Layer"
import { randomBytes } from "node:crypto"
import { type Test, tests } from "./internal/engineSuite.js"
import * as SqlCases from "./internal/sqlCases.js"
import { suite } from "./internal/suite.js"

/** Something that an engine, its dialect or its catalog may lack. */
export type Feature = "views" | "transactions" | "mergeCounts" | "mergeBySource" | "snapshotIds"

/** How to run the suite. */
export interface Options {
  /** A session that may create namespaces and tables. The suite adds the property `namespace`. */
  readonly session?: SessionContext.Options | undefined
  /** The tests that need any of these are reported as skipped. */
  readonly without?: ReadonlyArray<Feature> | undefined
}

const fromCase = ({ annotations, steps, title }: SqlCases.Case): Test => ({
  title,
  needs: annotations["needs"]?.split(", ") ?? [],
  body: (namespace) =>
    Effect.forEach(steps, (step) => {
      const { annotations: expected, sql } = SqlCases.inNamespace(step, namespace)
      return Effect.map(SqlCases.outcomeOf(Sql.sql.unsafe(sql)), (outcome) =>
        SqlCases.expectStated(outcome, expected, sql)
      )
    })
})

/**
 * Declares the suite. The layer is built once, on the real clock. Each test makes a namespace of its own, and leaves it.
 *
 * @example
 * EngineSuite.run("my engine", MyEngine.layer, { without: ["transactions"] })
 */
export const run = <E>(name: string, layer: Layer.Layer<QueryEngine, E>, options: Options = {}): void =>
  suite(name, layer, (declare) => {
    const { session = { identity: "suite" }, without = [] } = options
    const cases = SqlCases.read(new URL("../cases/engine.sql", import.meta.url))
    for (const { body, needs, title } of [...cases.map(fromCase), ...tests]) {
      const isSkipped = without.some((feature) => needs.includes(feature))
      declare(title, isSkipped, () => {
        const namespace = `suite_${randomBytes(6).toString("hex")}`
        const creation = `CREATE SCHEMA ${namespace}`
        return SqlCases.outcomeOf(Sql.sql.unsafe(creation)).pipe(
          Effect.map((outcome) => SqlCases.expectStated(outcome, {}, creation)),
          Effect.zipRight(body(namespace)),
          withSession(SessionContext.make({ ...session, properties: { ...session.properties, namespace } }))
        )
      })
    }
  })
