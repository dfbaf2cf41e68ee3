/** The tables and views of one statement or block. Each is resolved once, so none can drift. */
import type { View } from "@effect-iceberg/core/CatalogBackend"
import { Catalogs } from "@effect-iceberg/core/Catalogs"
import * as MetadataTable from "@effect-iceberg/core/MetadataTable"
import type { Provider } from "@effect-iceberg/core/Provider"
import { InvalidStatement, type QueryError } from "@effect-iceberg/core/QueryError"
import * as Reference from "@effect-iceberg/core/Reference"
import * as Resolver from "@effect-iceberg/core/Resolver"
import * as Session from "@effect-iceberg/core/Session"
import type { Table } from "@effect-iceberg/core/Table"
import * as Identifier from "@effect-iceberg/format/Identifier"
import * as Effect from "effect/Effect"

type Resolving<A, R = Session.Session> = Effect.Effect<A, QueryError, R>

export interface Tables<R = Session.Session> {
  readonly defaults: Reference.Defaults
  /** Resolves all at a time those that are not yet known. */
  readonly load: (names: ReadonlyArray<Reference.Qualified>) => Resolving<void, R>
  /** For the name of a metadata table, the table that it describes. */
  readonly table: (reference: Reference.Reference) => Resolving<Table<R>, R>
  readonly view: (name: Reference.Qualified) => Resolving<View | undefined, R>
}

export const keyOf = ({ catalog, name, namespace }: Reference.Qualified): string =>
  Identifier.key({ namespace: [catalog, ...namespace], name })

const described = (name: Reference.Qualified): Reference.Qualified => ({
  ...name,
  name: MetadataTable.parseName(name.name)?.table ?? name.name
})

const refused = Effect.fail(
  new InvalidStatement({ reason: "Write takes no subquery on a table: run the whole statement with Query.execute" })
)

/** For the SQL within a call of `Write`, which has no catalog to resolve names in. */
export const none: Tables<never> = {
  defaults: { catalog: "", namespace: [] },
  load: () => refused,
  table: () => refused,
  view: () => refused
}

/** `held` gives the tables that an open transaction has changed. */
export const make = (
  held: (name: Reference.Qualified) => Resolving<Table> | undefined = () => undefined,
  given?: Reference.Defaults
): Effect.Effect<Tables, never, Catalogs | Session.Session> =>
  Effect.gen(function* () {
    const catalogs = yield* Catalogs
    const defaults = given ?? Reference.defaultsOf(yield* Session.current, catalogs.defaultName)
    const providers = new Map<string, Provider | undefined>()

    const load: Tables["load"] = (names) =>
      Effect.suspend(() => {
        const missing = names.filter((name) => !providers.has(keyOf(described(name))) && !held(described(name)))
        if (missing.length === 0) return Effect.void
        return Effect.map(Effect.provideService(Resolver.resolveAll(missing), Catalogs, catalogs), (resolved) => {
          for (const name of missing) providers.set(keyOf(described(name)), resolved.get(name.catalog))
        })
      })

    const providerOf = (name: Reference.Qualified): Resolving<Provider> =>
      Effect.flatMap(load([name]), () => Effect.orDie(Effect.fromNullable(providers.get(keyOf(described(name))))))

    return {
      defaults,
      load,
      table: (reference) =>
        Effect.flatMap(
          Reference.qualify(reference, defaults),
          (name) => held(described(name)) ?? Effect.flatMap(providerOf(name), ({ table }) => table(described(name)))
        ),
      view: (name) =>
        held(described(name)) ? Effect.succeed(undefined) : Effect.flatMap(providerOf(name), ({ view }) => view(name))
    }
  })
