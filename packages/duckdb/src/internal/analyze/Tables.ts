/** The tables and views of one statement or block. Each is resolved once, so none can drift. */
import type * as Catalogs from "@effect-iceberg/core/Catalogs"
import { NoSuchTable } from "@effect-iceberg/core/CatalogError"
import * as MetadataTable from "@effect-iceberg/core/MetadataTable"
import { traverse } from "@effect-iceberg/core/private/traverse"
import * as Resolution from "@effect-iceberg/core/private/Resolution"
import { InvalidStatement, type QueryError } from "@effect-iceberg/core/QueryError"
import * as Reference from "@effect-iceberg/core/Reference"
import type { Session } from "@effect-iceberg/core/Session"
import type { Table } from "@effect-iceberg/core/Table"
import * as Identifier from "@effect-iceberg/format/Identifier"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"

type Resolving<A, R = Session> = Effect.Effect<A, QueryError, R>

export type Resolved<R> = Resolution.Resolved<R>

export interface Tables<R = Session> {
  readonly defaults: Reference.Defaults
  /** Answers in order, and loads all at a time those that are not yet known. A metadata table gives the table that it describes. */
  readonly resolve: (names: ReadonlyArray<Reference.Qualified>) => Resolving<ReadonlyArray<Resolved<R>>, R>
  /** As `resolve`, where a view will not do. */
  readonly table: (reference: Reference.Reference) => Resolving<Table<R>, R>
}

export const keyOf = ({ catalog, name, namespace }: Reference.Qualified): string =>
  Identifier.key({ namespace: [catalog, ...namespace], name })

/** A name as the catalog knows it. */
interface Wanted {
  readonly key: string
  readonly catalog: string
  readonly identifier: Identifier.Identifier
  readonly isMetadata: boolean
}

const wantedFor = ({ catalog, name: written, namespace }: Reference.Qualified): Wanted => {
  const name = MetadataTable.parseName(written)?.table ?? written
  return {
    key: keyOf({ catalog, namespace, name }),
    catalog,
    identifier: { namespace, name },
    isMetadata: name !== written
  }
}

const refused = Effect.fail(
  new InvalidStatement({ reason: "Write takes no subquery on a table: run the whole statement with Query.execute" })
)

/** For the SQL within a call of `Write`, which has no catalog to resolve names in. */
export const none: Tables<never> = {
  defaults: { catalog: "", namespace: [] },
  resolve: () => refused,
  table: () => refused
}

/** `held` gives, by their keys, the tables that an open transaction has changed. */
export const make = (
  catalogs: Catalogs.Service,
  defaults: Reference.Defaults,
  held: (key: string) => Resolving<Table> | undefined = () => undefined
): Tables => {
  const known = new Map<string, Resolved<Session>>()

  const load = (wanted: Arr.NonEmptyReadonlyArray<Wanted>): Resolving<void> =>
    Effect.map(
      Resolution.resolve(
        catalogs,
        wanted[0].catalog,
        wanted.map(({ identifier }) => identifier)
      ),
      (found) => found.forEach((one, index) => known.set(wanted[index]!.key, one))
    )

  const loadMissing = (wanted: ReadonlyArray<Wanted>): Resolving<unknown> => {
    const missing = new Map(wanted.filter(({ key }) => !known.has(key) && !held(key)).map((one) => [one.key, one]))
    const byCatalog = Arr.groupBy(missing.values(), ({ catalog }) => JSON.stringify(catalog))
    return traverse(Object.values(byCatalog), load, Resolution.concurrency)
  }

  const find = ({ identifier, isMetadata, key }: Wanted): Resolving<Resolved<Session>> => {
    const changed = held(key)
    if (changed !== undefined) return Effect.map(changed, (table) => ({ kind: "table", table }))
    const found = known.get(key)
    return found === undefined || (isMetadata && found.kind === "view")
      ? new NoSuchTable({ identifier })
      : Effect.succeed(found)
  }

  const resolve: Tables["resolve"] = (names) =>
    Effect.suspend(() => {
      const wanted = names.map(wantedFor)
      return Effect.flatMap(loadMissing(wanted), () => traverse(wanted, find))
    })

  return {
    defaults,
    resolve,
    table: (reference) =>
      Effect.flatMap(Reference.qualify(reference, defaults), (name) =>
        Effect.flatMap(resolve([name]), ([found]) =>
          found?.kind === "table"
            ? Effect.succeed(found.table)
            : new NoSuchTable({ identifier: wantedFor(name).identifier })
        )
      )
  }
}
