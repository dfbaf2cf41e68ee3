/** The actions that bring a stored table to its definition, each with a sentence for people. */
import type { Invalid } from "@effect-iceberg/format/FormatError"
import type { PartitionSpec } from "@effect-iceberg/format/PartitionSpec"
import type { SchemaChange } from "@effect-iceberg/format/SchemaChange"
import type * as SortOrder from "@effect-iceberg/format/SortOrder"
import * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import * as TableSchema from "@effect-iceberg/format/TableSchema"
import * as Transform from "@effect-iceberg/format/Transform"
import * as Type from "@effect-iceberg/format/Type"
import * as Either from "effect/Either"
import * as Record from "effect/Record"
import * as Action from "../../Action.js"
import { type Consent, difference } from "./evolution.js"

export interface Step {
  readonly action: Action.Action
  readonly descriptions: ReadonlyArray<string>
}

const describe = (change: SchemaChange): string => {
  if (change.kind === "set-identifier-fields") return `identify rows by (${change.columns.join(", ")})`
  const column = [change.column].flat().join(".")
  switch (change.kind) {
    case "add":
      return `add ${column} ${Type.format(change.type)}`
    case "widen":
      return `widen ${column} to ${Type.format(change.to)}`
    case "rename":
      return `rename ${column} to ${change.to}`
    case "make-optional":
      return `make ${column} optional`
    default:
      return `${change.kind} ${column}`
  }
}

const schemaSteps = (changes: ReadonlyArray<SchemaChange>): ReadonlyArray<Step> =>
  changes.length === 0 ? [] : [{ action: Action.updateSchema(changes), descriptions: changes.map(describe) }]

const pathOf = (schema: TableSchema.TableSchema, id: number): ReadonlyArray<string> =>
  TableSchema.pathTo(schema, id)?.map(({ name }) => name) ?? []

type Term = Pick<SortOrder.Term, "direction" | "nullOrder"> & {
  readonly column: ReadonlyArray<string>
  readonly transform: Transform.Transform
}

const termsOf = (
  layout: PartitionSpec | SortOrder.SortOrder | undefined,
  schema: TableSchema.TableSchema
): Array<Term> =>
  (layout?.fields ?? [])
    .filter(({ transform }) => transform.kind !== "void")
    .map((field) => ({
      column: pathOf(schema, field.sourceId),
      transform: field.transform,
      ...("direction" in field && { direction: field.direction, nullOrder: field.nullOrder })
    }))

const textOf = (terms: ReadonlyArray<Term>): string =>
  terms
    .map(({ column, direction, nullOrder, transform }) =>
      [`${Transform.format(transform)}(${column.join(".")})`, direction, nullOrder].filter(Boolean).join(" ")
    )
    .join(", ")

/** Changes to columns, which come before the rest. */
export const columnSteps = (
  metadata: TableMetadata.TableMetadata,
  { properties = {}, schema }: TableMetadata.Definition,
  consent: Consent
): Either.Either<{ readonly first: ReadonlyArray<Step>; readonly last: ReadonlyArray<Step> }, Invalid> => {
  const stored: Readonly<Record<string, string>> = {
    ...metadata.properties,
    "format-version": String(metadata.formatVersion)
  }
  const changed = Record.filter(properties, (value, key) => stored[key] !== value)
  const descriptions = Object.entries(changed).map(([key, value]) => `set ${key} to ${value}`)
  // A new type may need the format version that the properties ask for.
  const settings = descriptions.length === 0 ? [] : [{ action: Action.setProperties(changed), descriptions }]
  const formatVersion = Number(properties["format-version"] ?? metadata.formatVersion)
  return Either.map(
    difference(TableMetadata.currentSchema(metadata), schema, formatVersion, consent),
    ({ changes, drops }) => ({
      first: [...settings, ...schemaSteps(changes)],
      last: schemaSteps(drops)
    })
  )
}

/** Changes to keys, partitioning and order, for a table that has the columns. What the definition leaves out stays. */
export const layoutSteps = (
  metadata: TableMetadata.TableMetadata,
  { schema, sortOrder, spec }: TableMetadata.Definition
): ReadonlyArray<Step> => {
  const stored = TableMetadata.currentSchema(metadata)
  const keysOf = (of: TableSchema.TableSchema): Array<ReadonlyArray<string>> =>
    of.identifierFieldIds.map((id) => pathOf(of, id)).sort((a, b) => (String(a) < String(b) ? -1 : 1))
  const keys = keysOf(schema)
  const hasKeys = keys.length === 0 || JSON.stringify(keys) === JSON.stringify(keysOf(stored))

  const [partitioning, order] = [termsOf(spec, schema), termsOf(sortOrder, schema)]
  const isPartitioned = !spec || textOf(partitioning) === textOf(termsOf(TableMetadata.defaultSpec(metadata), stored))
  const isOrdered = !sortOrder || textOf(order) === textOf(termsOf(TableMetadata.defaultSortOrder(metadata), stored))
  return [
    ...schemaSteps(hasKeys ? [] : [{ kind: "set-identifier-fields", columns: keys }]),
    ...(isPartitioned
      ? []
      : [
          {
            action: Action.updateSpec([{ kind: "set", terms: partitioning }]),
            descriptions: [`partition by (${textOf(partitioning)})`]
          }
        ]),
    ...(isOrdered ? [] : [{ action: Action.setSortOrder(order), descriptions: [`order by (${textOf(order)})`] }])
  ]
}
