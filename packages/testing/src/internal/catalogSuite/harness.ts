/** Runs the catalog suite's tests, and holds what they share. */
import type { CatalogError } from "@effect-iceberg/core/CatalogError"
import { type Session, withSession } from "@effect-iceberg/core/Session"
import { type Service, SessionCatalog } from "@effect-iceberg/core/SessionCatalog"
import * as SessionContext from "@effect-iceberg/core/SessionContext"
import type { Identifier, Namespace } from "@effect-iceberg/format/Identifier"
import * as TableSchema from "@effect-iceberg/format/TableSchema"
import * as Type from "@effect-iceberg/format/Type"
import { describe, expect } from "../vitest.js"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type * as Layer from "effect/Layer"
import { randomBytes } from "node:crypto"
import type { Feature, Options } from "../../CatalogSuite.js"
import { suite } from "../suite.js"

export interface Fixture {
  readonly catalog: Service
  /** It exists, and is empty. */
  readonly namespace: Namespace
  /** A name in that namespace. */
  readonly named: (name: string) => Identifier
}

export interface Test {
  readonly title: string
  readonly needs: ReadonlyArray<Feature>
  readonly body: (fixture: Fixture) => Effect.Effect<void, CatalogError, Session>
}

export const test = (title: string, needs: ReadonlyArray<Feature>, body: Test["body"]): Test => ({ title, needs, body })

export const schema = TableSchema.make({ id: Type.required(Type.long), data: Type.string })

export const freshNamespace = (): Namespace => [`suite${randomBytes(8).toString("hex")}`]

export const expectFailure = <A, R>(
  effect: Effect.Effect<A, CatalogError, R>,
  tag: CatalogError["_tag"]
): Effect.Effect<void, never, R> =>
  Effect.map(Effect.either(effect), (result) => {
    const outcome = Either.isLeft(result) ? result.left : { _tag: "success", message: "it succeeded" }
    expect(outcome._tag, outcome.message).toBe(tag)
  })

const sessionOf = ({ session }: Options): SessionContext.SessionContext =>
  typeof session === "function" ? session() : (session ?? SessionContext.make({ identity: "catalog-suite" }))

const runTest = ({ body }: Test): Effect.Effect<void, CatalogError, SessionCatalog | Session> =>
  Effect.gen(function* () {
    const catalog = yield* SessionCatalog
    const namespace = freshNamespace()
    yield* catalog.createNamespace(namespace)
    yield* body({ catalog, namespace, named: (name) => ({ namespace, name }) })
  })

export const register = <E>(
  name: string,
  layer: Layer.Layer<SessionCatalog, E>,
  options: Options,
  groups: Readonly<Record<string, ReadonlyArray<Test>>>
): void =>
  suite(name, layer, (declare) => {
    for (const [group, tests] of Object.entries(groups)) {
      describe(group, () => {
        for (const test of tests) {
          const isSkipped =
            options.except?.includes(test.title) === true ||
            test.needs.some((feature) => options.without?.includes(feature))
          declare(test.title, isSkipped, () => withSession(runTest(test), sessionOf(options)))
        }
      })
    }
  })
