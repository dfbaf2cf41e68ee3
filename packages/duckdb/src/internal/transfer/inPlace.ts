/** Adds Parquet files to a table where they lie. Only their footers are read. */
import * as Action from "@effect-iceberg/core/Action"
import type { Options, Reading, Source } from "@effect-iceberg/core/Importer"
import * as RowChanges from "@effect-iceberg/core/private/RowChanges"
import { sum } from "@effect-iceberg/core/private/sum"
import type { QueryError } from "@effect-iceberg/core/QueryError"
import type { Transaction } from "@effect-iceberg/core/Transaction"
import { Invalid } from "@effect-iceberg/format/FormatError"
import * as NameMapping from "@effect-iceberg/format/private/NameMapping"
import * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { realpath } from "node:fs/promises"
import type { Engine } from "../Engine.js"
import { writeRelation } from "../run/tableWriter.js"
import * as Footer from "../parquet/footer.js"
import * as TableScan from "../table/TableScan.js"
import { destination, scanOf } from "../write/Workspace.js"
import { describeFile, misnamed, notInPlace, typeOf, withNamesOf } from "./addedFiles.js"
import { fieldFor } from "./fit.js"
import { schemaOf } from "./newTable.js"
import { unreadable } from "./sources.js"

const concurrency = 8

const isRemote = (location: string): boolean => /^\w{2,}:\/\//.test(location)

const locationOf = (source: unknown): Effect.Effect<string, Invalid> => {
  if (typeof source !== "string")
    return new Invalid({ reason: "A stream lies nowhere, so it cannot be added in place" })
  return isRemote(source)
    ? Effect.succeed(source)
    : Effect.tryPromise({ try: () => realpath(source), catch: unreadable(source) })
}

const outOfReach = (location: string): Invalid =>
  new Invalid({
    reason: `The table's readers have no access to ${location}: move it into the table's folder, or import it as a copy`
  })

const localFooter = (location: string): Effect.Effect<Footer.Footer, Invalid> =>
  isRemote(location)
    ? new Invalid({ reason: `Create the table first: only a table's own access to storage can read ${location}` })
    : Effect.tryPromise({ try: () => Footer.readFooter(location), catch: unreadable(location) }).pipe(
        Effect.flatMap((footer) =>
          footer ? Effect.succeed(footer) : new Invalid({ reason: `${location} is not Parquet` })
        )
      )

export const inPlace = <E, R>(
  engine: Engine,
  sources: ReadonlyArray<Source<E, R>>,
  options: Options
): Effect.Effect<Reading, QueryError> =>
  Effect.gen(function* () {
    const locations = [...new Set(yield* Effect.forEach(sources, locationOf))]

    const schema = Effect.gen(function* () {
      const footers = yield* Effect.forEach(locations, localFooter, { concurrency })
      const columns = footers
        .flatMap((footer) => footer.columns)
        .filter((column, _, all) => fieldFor(all, column.name) === column)
      return yield* schemaOf(
        columns.map(({ name }) => name),
        (name) => Either.right(typeOf(fieldFor(columns, name)!)),
        options
      )
    })

    const write = <Owner>(transaction: Transaction<Owner>) =>
      Effect.gen(function* () {
        const target = yield* destination(transaction, options)
        const { table } = target
        yield* RowChanges.checkUnrestricted(table, "add files in place to")
        const { metadata } = table
        const amongOwn = locations.find((location) => RowChanges.isInWrittenFolder(metadata, location))
        if (amongOwn !== undefined) {
          return yield* notInPlace(
            amongOwn,
            "it lies among the table's own files, which maintenance deletes. Move it to a folder of its own"
          )
        }
        const tableSchema = TableMetadata.currentSchema(metadata)
        const known = yield* NameMapping.fromProperties(metadata.properties)
        let mapping = NameMapping.update(known ?? [], tableSchema)
        let done = 0

        // Reading them through the table shows that its readers can.
        const added = yield* Effect.forEach(
          locations,
          Effect.fnUntraced(function* (location) {
            const { footer } = yield* Effect.catchTag(Footer.read(table.files, { location }), "AccessDenied", () =>
              outOfReach(location)
            )
            const file = yield* describeFile(metadata, location, footer, options)
            mapping = withNamesOf(mapping, footer.columns, tableSchema.fields)
            const [taken] = misnamed(mapping, footer.columns, tableSchema.fields)
            if (taken !== undefined) {
              return yield* notInPlace(
                location,
                `the name ${taken.name} stands for another column in the table's files`
              )
            }
            yield* (
              options.onProgress?.({ task: "files examined", done: ++done, total: locations.length }) ?? Effect.void
            )
            return file
          }),
          { concurrency }
        )

        const replaces = options.mode === "overwrite"
        const present = replaces ? [] : yield* TableScan.plan(scanOf(target, {}))
        const wanted = new Set(locations)
        const twice = present.find(({ file }) => wanted.has(file.location.replace(/^file:(?:\/\/)?/, "")))
        if (twice !== undefined) return yield* new Invalid({ reason: `${twice.file.location} is already in the table` })

        const noRows = {
          query: "SELECT NULL WHERE false",
          columns: tableSchema.fields.slice(0, 1).map(({ name }) => name)
        }
        const { rowsDeleted } = replaces
          ? yield* writeRelation(engine, transaction, "overwrite", options, () => Effect.succeed(noRows))
          : { rowsDeleted: 0 }
        yield* transaction.add(Action.setProperties(NameMapping.toProperties(mapping)))
        yield* transaction.add(Action.append(added, target.options))
        return { rowsInserted: sum(added, ({ recordCount }) => recordCount), rowsUpdated: 0, rowsDeleted }
      })

    return { schema, write }
  })
