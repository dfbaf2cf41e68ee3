/** Runs the statements that go straight to a catalog. */
import * as MetadataTable from "@effect-iceberg/core/MetadataTable"
import * as Listings from "@effect-iceberg/core/private/Listing"
import type { Reference } from "@effect-iceberg/core/Reference"
import * as Datum from "@effect-iceberg/format/Datum"
import { Unsupported } from "@effect-iceberg/format/FormatError"
import * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import * as TableSchema from "@effect-iceberg/format/TableSchema"
import * as Transform from "@effect-iceberg/format/Transform"
import * as Type from "@effect-iceberg/format/Type"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Query from "../analyze/Query.js"
import { icebergTypeOf, quoteName } from "../sql/types.js"
import { printTable } from "../syntax/printTable.js"
import { catalogOf, listing, locate, type Run, type Running, tolerating } from "./Run.js"
import type { CatalogChange, Listing } from "../syntax/syntax.js"

export const changeCatalog = (run: Run, statement: CatalogChange): Running<unknown> =>
  Effect.gen(function* () {
    if (statement.kind === "drop" || statement.kind === "rename") {
      const { catalog, identifier } = yield* locate(run, statement.name)
      const ifExists = tolerating(statement.ifExists, "NoSuchTable", "NoSuchView")
      if (statement.kind === "drop") {
        const { force, operation } = statement
        return yield* ifExists(
          operation === "purgeTable" ? catalog.purgeTable(identifier, { force }) : catalog[operation](identifier)
        )
      }

      const { catalog: catalogName = catalog.name, name, namespace = identifier.namespace } = statement.to
      if (catalogName !== catalog.name) return yield* new Unsupported({ feature: "renaming into another catalog" })
      return yield* ifExists(catalog[statement.operation](identifier, { namespace, name }))
    }

    const catalog = yield* catalogOf(run, statement.name.catalog)
    const { namespace } = statement.name
    switch (statement.kind) {
      case "create-schema":
        return yield* tolerating(
          statement.ifNotExists,
          "AlreadyExists"
        )(catalog.createNamespace(namespace, statement.properties))
      case "alter-schema":
        return yield* catalog.updateNamespace(namespace, { updates: statement.updates, removals: statement.removals })
      case "drop-schema":
        return yield* tolerating(statement.ifExists, "NoSuchNamespace")(catalog.dropNamespace(namespace))
    }
  })

const sorted = (rows: ReadonlyArray<ReadonlyArray<string>>): ReadonlyArray<ReadonlyArray<string>> =>
  rows.toSorted((a, b) => (a.join("\0") < b.join("\0") ? -1 : 1))

const describedColumns = {
  column_name: "VARCHAR",
  column_type: "VARCHAR",
  nullable: "BOOLEAN",
  primary_key: "BOOLEAN",
  default: "VARCHAR",
  partitioning: "VARCHAR",
  comment: "VARCHAR"
}

const defaultText = ({ type, writeDefault: value = null }: Type.Field): string | null => {
  if (value === null) return null
  const isDatum = typeof value !== "object" || value instanceof Uint8Array
  return Type.isPrimitive(type) && isDatum ? Datum.format(type, value) : `a ${type.kind}`
}

const describe = Effect.fnUntraced(function* (run: Run, reference: Reference) {
  const table = MetadataTable.parseName(reference.name)
    ? undefined
    : yield* tolerating(true, "NoSuchTable")(run.tables.table(reference))
  if (table === undefined) {
    const { catalog, identifier } = yield* locate(run, reference)
    const name = [catalog.name, identifier.namespace.join("."), identifier.name].map(quoteName).join(".")
    const columns = yield* Query.describe(run, { text: `SELECT * FROM ${name}`, parameters: [] })
    return listing(
      describedColumns,
      columns.map(({ name, type }) => [
        name,
        Either.match(icebergTypeOf(type), { onLeft: () => type.toString(), onRight: Type.format }),
        true,
        false
      ])
    )
  }

  const schema = TableMetadata.currentSchema(table.metadata)
  const rows = schema.fields.map((field) => {
    const transforms = TableMetadata.defaultSpec(table.metadata)
      .fields.filter(({ sourceId }) => TableSchema.pathTo(schema, sourceId)?.[0] === field)
      .map(({ transform }) => Transform.format(transform))
    const isKey = schema.identifierFieldIds.includes(field.id)
    const partitioning = transforms.join(", ") || null
    return [
      field.name,
      Type.format(field.type),
      !field.required,
      isKey,
      defaultText(field),
      partitioning,
      field.doc ?? null
    ]
  })
  return listing(describedColumns, rows)
})

export const list = (run: Run, statement: Listing): Running =>
  Effect.gen(function* () {
    switch (statement.kind) {
      case "describe":
        return yield* describe(run, statement.name)
      case "show-properties": {
        const { formatVersion, properties } = (yield* run.tables.table(statement.table)).metadata
        const rows = Object.entries({ ...properties, "format-version": String(formatVersion) })
        return listing({ key: "VARCHAR", value: "VARCHAR" }, sorted(rows))
      }
      case "show-create": {
        const { catalogName, identifier, metadata } = yield* run.tables.table(statement.table)
        const catalog = catalogName === run.tables.defaults.catalog ? [] : [catalogName]
        const name = [...catalog, identifier.namespace.join("."), identifier.name].map(quoteName).join(".")
        return listing({ sql: "VARCHAR" }, [[printTable(name, metadata)]])
      }
      case "show-schemas": {
        const namespaces = yield* Listings.namespaces(yield* catalogOf(run, statement.catalog))
        return listing({ name: "VARCHAR" }, sorted(namespaces.map((namespace) => [namespace.join(".")])))
      }
      case "show": {
        const catalog = yield* catalogOf(run, statement.from?.catalog)
        const only = statement.from?.namespace ?? run.tables.defaults.namespace
        const listIn = catalog[statement.operation]
        const found = yield* only === undefined
          ? Listings.inEach(yield* Listings.namespaces(catalog), listIn)
          : listIn(only)
        const rows = found.map(({ name, namespace }) => [namespace.join("."), name])
        return listing({ schema: "VARCHAR", name: "VARCHAR" }, sorted(rows))
      }
    }
  })
