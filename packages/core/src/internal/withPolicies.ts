/** Adds the application's policies to what a catalog says of each table. */
import { Invalid } from "@effect-iceberg/format/FormatError"
import * as Identifier from "@effect-iceberg/format/Identifier"
import * as ReadRestrictions from "@effect-iceberg/format/ReadRestrictions"
import * as Arr from "effect/Array"
import type * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { CatalogBackend, LoadedTable } from "../CatalogBackend.js"
import { type CatalogError, Forbidden } from "../CatalogError.js"
import * as Policies from "../private/Policies.js"
import * as Session from "../Session.js"
import { expression } from "./options.js"

type Calling<A> = Effect.Effect<A, CatalogError, Session.Session>

/** A promise or a misspelt key would otherwise read as no restriction at all. */
const isInput = (answer: unknown): boolean =>
  typeof answer === "object" &&
  answer !== null &&
  Object.getPrototypeOf(answer) === Object.prototype &&
  Object.entries(answer).every(
    ([key, value]) =>
      value === undefined ||
      (key === "where" ? expression.accepts(value) : key === "masks" && typeof value === "object" && value !== null)
  )

const ask = (rule: Policies.Rule, table: Policies.Subject): Calling<ReadRestrictions.ReadRestrictions | undefined> =>
  Effect.flatMap(
    Effect.flatMap(Session.current, (session) => rule(session, table)),
    (answer) => {
      if (answer === undefined) return Effect.succeed(undefined)
      const made = isInput(answer)
        ? ReadRestrictions.make(answer, table.metadata)
        : Either.left({
            reason: "it must give undefined, { where, masks } with an Expression for where, or an Effect of those"
          })
      return Either.mapLeft(
        made,
        ({ reason }) =>
          new Invalid({ reason: `The policy cannot be applied to ${Identifier.format(table)}: ${reason}` })
      )
    }
  )

export const withPolicies = (
  backend: CatalogBackend<Session.Session>,
  beneath: Context.Context<never>
): CatalogBackend<Session.Session> => {
  const rules = Effect.map(Policies.visible, (around) => Policies.list(beneath, around))

  const restrict = (name: Identifier.Identifier, loaded: LoadedTable<Session.Session>): Calling<typeof loaded> =>
    Effect.flatMap(rules, (all) => {
      if (all.length === 0) return Effect.succeed(loaded)
      const { metadata } = loaded
      const table = { catalog: backend.name, namespace: name.namespace, name: name.name, metadata }
      return Effect.map(
        Effect.forEach(all, (rule) => ask(rule, table)),
        (own) => ({ ...loaded, restrictions: ReadRestrictions.all([loaded.restrictions, ...own], metadata) })
      )
    })

  const restricting =
    <Args extends ReadonlyArray<unknown>>(
      method: (name: Identifier.Identifier, ...args: Args) => Calling<LoadedTable<Session.Session>>
    ) =>
    (name: Identifier.Identifier, ...args: Args): Calling<LoadedTable<Session.Session>> =>
      Effect.flatMap(method(name, ...args), (loaded) => restrict(name, loaded))

  const loadTable = restricting(backend.loadTable)

  /** The catalog knows nothing of these policies, so it would let a caller take away rows that it cannot see. */
  const checkWhole = (verb: string, name: Identifier.Identifier): Calling<void> =>
    Effect.flatMap(rules, (all) =>
      all.length === 0
        ? Effect.void
        : loadTable(name).pipe(
            Effect.filterOrFail(
              ({ restrictions }) => restrictions === undefined,
              () =>
                new Forbidden({
                  reason: `a session that sees only part of ${Identifier.format(name)} cannot ${verb} it`
                })
            ),
            Effect.catchTag("NoSuchTable", () => Effect.void)
          )
    )

  const wholeOnly =
    <Args extends ReadonlyArray<unknown>, A>(
      verb: string,
      method: (name: Identifier.Identifier, ...args: Args) => Calling<A>
    ) =>
    (name: Identifier.Identifier, ...args: Args): Calling<A> =>
      Effect.flatMap(checkWhole(verb, name), () => method(name, ...args))

  const { loadTables } = backend
  return {
    ...backend,
    loadTable,
    loadTables:
      loadTables &&
      ((names) =>
        Effect.flatMap(loadTables(names), (results) =>
          Effect.forEach(Arr.zip(names, results), ([name, result]) =>
            Effect.either(Effect.flatMap(result, (loaded) => restrict(name, loaded)))
          )
        )),
    createTable: restricting(backend.createTable),
    stageTable: restricting(backend.stageTable),
    registerTable: wholeOnly("replace", restricting(backend.registerTable)),
    renameTable: wholeOnly("rename", backend.renameTable),
    dropTable: wholeOnly("drop", backend.dropTable),
    purgeTable: wholeOnly("drop", backend.purgeTable)
  }
}
