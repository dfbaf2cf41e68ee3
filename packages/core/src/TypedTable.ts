/** A table that is defined once, by a `Schema`: its columns, its evolution, and its rows with their types. */
import type { Expression } from "@effect-iceberg/format/Expression"
import { Invalid } from "@effect-iceberg/format/FormatError"
import * as Identifier from "@effect-iceberg/format/Identifier"
import * as PartitionSpec from "@effect-iceberg/format/PartitionSpec"
import type { Selector } from "@effect-iceberg/format/Snapshot"
import * as SortOrder from "@effect-iceberg/format/SortOrder"
import * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import * as TableSchema from "@effect-iceberg/format/TableSchema"
import * as Transform from "@effect-iceberg/format/Transform"
import type * as Type from "@effect-iceberg/format/Type"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { identity } from "effect/Function"
import * as Predicate from "effect/Predicate"
import type * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import type { NoInfer } from "effect/Types"
import type { SnapshotOptions } from "./Action.js"
import * as Batch from "./Batch.js"
import type { TableReplaced } from "./CatalogError.js"
import type { Catalogs } from "./Catalogs.js"
import * as Changes from "./Changes.js"
import type { CommitError } from "./CommitError.js"
import * as ByName from "./internal/byName.js"
import { collect } from "./internal/collect.js"
import * as Check from "./internal/options.js"
import { toReadError } from "./internal/readError.js"
import { columnsOf } from "./internal/rows/columns.js"
import * as Evolution from "./internal/rows/evolution.js"
import * as Lifecycle from "./internal/rows/lifecycle.js"
import * as Shape from "./internal/rows/Shape.js"
import { selector } from "./internal/scan/rules.js"
import * as WriteRules from "./internal/write/rules.js"
import * as Rows from "./private/Rows.js"
import * as Query from "./Query.js"
import type { QueryEngine, WriteResult } from "./QueryEngine.js"
import type { QueryError, ReadError } from "./QueryError.js"
import * as Read from "./Read.js"
import type { Session } from "./Session.js"
import { isStatement, sql, type Statement } from "./Sql.js"
import type { TableReader } from "./TableReader.js"
import type { OverwriteOptions, TableWriter } from "./TableWriter.js"
import * as Write from "./Write.js"

/** States a field's column, as in `Schema.BigDecimal.pipe(TypedTable.column(Type.decimal(12, 2)))`. */
export const column =
  (type: Type.Primitive) =>
  <S extends Schema.Annotable.All>(self: S): Schema.Annotable.Self<S> =>
    self.annotations({ [Shape.ColumnTypeId]: type })

/** A column by name, or a path to a field of a struct. */
export type Column<I> = (keyof I & string) | readonly [keyof I & string, ...ReadonlyArray<string>]

/** A table's layout. Columns have the schema's encoded names. What is left out stays as a stored table has it. */
export interface Options<I> {
  /** The columns that identify a row, for upserts and the changelog. */
  readonly keys?: ReadonlyArray<keyof I & string> | undefined
  readonly partitionBy?:
    | ReadonlyArray<(keyof I & string) | { readonly column: Column<I>; readonly transform: Transform.Transform }>
    | undefined
  readonly orderBy?: ReadonlyArray<(keyof I & string) | (SortOrder.Term & { readonly column: Column<I> })> | undefined
  readonly properties?: Readonly<Record<string, string>> | undefined
}

/** The changes that are refused unless they are asked for by name. */
export interface Consent extends Evolution.Consent {}

/** Which rows to read. */
export interface ReadOptions {
  /** An `sql` condition, or an `Expression`. */
  readonly where?: Statement | Expression | undefined
  readonly at?: Selector | undefined
}

type Defining<A> = Effect.Effect<A, CommitError, Catalogs | Session>

type Reader = QueryEngine | TableReader | Catalogs | Session

type WriteRows<A, R, With> = <E = never, R2 = never>(
  rows: Write.Rows<A, E, R2>,
  options?: With
) => Effect.Effect<WriteResult, QueryError | NoInfer<E>, TableWriter | Catalogs | Session | R | NoInfer<R2>>

/** A table of `A`s. It holds no state and no session, so define it once, at the top of a module. */
export interface TypedTable<A, I = A, R = never> {
  readonly identifier: Identifier.Identifier
  /** Its quoted name, for an `sql` template. */
  readonly name: Statement
  readonly schema: Schema.Schema<A, I, R>
  readonly definition: TableMetadata.Definition
  /** Creates the table, and its namespace if need be. */
  readonly create: Defining<void>
  /** What {@link evolve} would change, in words. It changes nothing, and fails as `evolve` would. */
  readonly diff: (consent?: Consent) => Defining<ReadonlyArray<string>>
  /** Brings the stored table to this definition in one commit, and says what it changed. */
  readonly evolve: (consent?: Consent) => Defining<ReadonlyArray<string>>
  /** Creates the table or evolves it. Several processes may do so at once. */
  readonly ensure: (consent?: Consent) => Defining<ReadonlyArray<string>>
  readonly append: WriteRows<A, R, SnapshotOptions>
  readonly overwrite: WriteRows<A, R, OverwriteOptions>
  /** Replaces whole rows by `keys`. It is refused where the stored table has a column that it would empty. */
  readonly upsert: WriteRows<A, R, SnapshotOptions>
  readonly rows: (options?: ReadOptions) => Effect.Effect<Array<A>, ReadError, Reader | R>
  readonly stream: (options?: ReadOptions) => Stream.Stream<A, ReadError, Reader | R>
  /** The rows that commits changed. It can `follow` the table, and resume `after` a stored snapshot id. */
  readonly changes: (
    options?: Omit<Changes.Options, "columns">
  ) => Stream.Stream<Changes.Change<A>, ReadError | TableReplaced, Reader | R>
}

const names = Check.listOf("column names", Predicate.isString)
const terms = Check.listOf("columns or terms", Predicate.or(Predicate.isString, Predicate.isRecord))
const layoutRules: Check.Rules<Options<never>> = {
  keys: names,
  partitionBy: terms,
  orderBy: terms,
  properties: Check.record
}
const readRules: Check.Rules<ReadOptions> = { where: WriteRules.overwrite.where, at: selector }
const consentRules: Check.Rules<Consent> = { drop: names, rename: Check.record }

const definitionOf = <A, I, R>(
  rowSchema: Schema.Schema<A, I, R>,
  { keys = [], orderBy, partitionBy, properties }: Options<I>
): Either.Either<TableMetadata.Definition, Error> =>
  Either.gen(function* () {
    const columns = yield* columnsOf(Shape.of(rowSchema.ast))
    const unfit = keys.find((key) => !columns.some(({ name, required }) => name === key && required))
    if (unfit !== undefined)
      return yield* Either.left(new Invalid({ reason: `The key ${unfit} must be a column that is never missing` }))

    const schema = TableSchema.make(columns, { identifierFields: keys })
    const plain = (name: string): PartitionSpec.Term => ({ column: [name], transform: Transform.identity })
    const spec =
      partitionBy &&
      (yield* PartitionSpec.make(
        schema,
        partitionBy.map((term) => (typeof term === "string" ? plain(term) : term))
      ))
    const sortOrder =
      orderBy &&
      (yield* SortOrder.make(
        schema,
        orderBy.map((term) => (typeof term === "string" ? plain(term) : term))
      ))
    const definition = { schema, spec, sortOrder, properties }
    yield* TableMetadata.make({ ...definition, location: "." }, { tableUuid: crypto.randomUUID(), nowMs: 0 })
    return definition
  })

const atClause = (at: Selector | undefined): Statement => {
  if (at === undefined) return sql``
  if ("timestampMs" in at) return sql`AT (TIMESTAMP => ${new Date(at.timestampMs)})`
  return sql`AT (VERSION => ${"ref" in at ? at.ref : at.snapshotId})`
}

/**
 * Defines a table. It does no I/O, and throws `Invalid` for a schema or a layout that no table can store.
 *
 * @example
 * const Orders = TypedTable.make("sales.orders", Order, { keys: ["id"], partitionBy: ["region"] })
 */
export const make = <A extends object, I, R>(
  tableName: Identifier.Input,
  schema: Schema.Schema<A, I, R>,
  options: Options<NoInfer<I>> = {}
): TypedTable<A, I, R> => {
  const identifier = Identifier.from(tableName)
  const definition = Either.getOrThrowWith(
    Either.flatMap(Check.check("TypedTable.make", layoutRules, options), () => definitionOf(schema, options)),
    identity
  )
  const { fields } = definition.schema
  const columns = fields.map((field) => field.name)
  const name =
    identifier.namespace.length === 0
      ? sql.identifier(identifier.name)
      : sql.identifier(identifier.namespace.join("."), identifier.name)

  const select = (where: Statement, at: Selector | undefined): Statement =>
    sql`SELECT ${sql.join(columns.map((one) => sql.identifier(one)))} FROM ${name} ${atClause(at)} WHERE ${where}`

  const table = Effect.mapError(ByName.load(identifier), toReadError)

  const batches = (given: ReadOptions = {}): Stream.Stream<Batch.Batch, ReadError, Reader> =>
    Stream.flatMap(Check.check("a read", readRules, given), (): Stream.Stream<Batch.Batch, ReadError, Reader> => {
      const { at, where } = given
      if (isStatement(where)) return Query.batches(select(where, at))
      return Stream.flatMap(table, (loaded) => Read.batches(loaded, { columns, filter: where, at }))
    })

  // A replica with yesterday's schema must not empty the column that today's has added.
  const checkKnown = Effect.flatMap(ByName.load(identifier), ({ metadata }) => {
    const lost = Evolution.unknownFields(TableMetadata.currentSchema(metadata).fields, fields)
    const reason = `An upsert into ${Identifier.format(identifier)} would empty ${lost.join(", ")}, which its schema lacks`
    return lost.length === 0 ? Effect.void : new Invalid({ reason })
  })

  const consenting =
    (run: (consent: Consent) => Defining<ReadonlyArray<string>>) =>
    (consent: Consent = {}): Defining<ReadonlyArray<string>> =>
      Effect.flatMap(Check.check("an evolution", consentRules, consent), () => run(consent))

  return {
    identifier,
    name,
    schema,
    definition,
    create: Lifecycle.create(identifier, definition),
    diff: consenting((consent) => Lifecycle.evolve(identifier, definition, consent, true)),
    evolve: consenting((consent) => Lifecycle.evolve(identifier, definition, consent, false)),
    ensure: consenting((consent) => Lifecycle.ensure(identifier, definition, consent)),
    append: (rows, how) => Write.append(identifier, rows, { ...how, schema }),
    overwrite: (rows, how) => Write.overwrite(identifier, rows, { ...how, schema }),
    upsert: (rows, how) =>
      Effect.zipRight(checkKnown, Write.upsert(identifier, rows, { ...how, keys: options.keys, schema })),
    changes: (given) => Stream.flatMap(table, (loaded) => Changes.stream(schema, loaded, { ...given, columns })),
    stream: (given) => Batch.decodeStream(schema, batches(given)),
    rows: (given) =>
      Effect.suspend(() => {
        const decode = Rows.counting(Rows.decoder(schema))
        return collect(batches(given), (batch) => decode(Batch.toRows(batch)))
      })
  }
}
