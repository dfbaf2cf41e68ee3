/** Runs `ALTER TABLE`. */
import * as Action from "@effect-iceberg/core/Action"
import * as RowChanges from "@effect-iceberg/core/private/RowChanges"
import type { Table } from "@effect-iceberg/core/Table"
import type * as PartitionSpec from "@effect-iceberg/format/PartitionSpec"
import type { Position, SchemaChange } from "@effect-iceberg/format/SchemaChange"
import type { Selector } from "@effect-iceberg/format/Snapshot"
import * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import * as Type from "@effect-iceberg/format/Type"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import { setImmediate } from "node:timers/promises"
import { follow, invalid, spelled, spelledTerm } from "../write/assignment.js"
import { requireColumn } from "./requireColumn.js"
import { evaluate, evaluateTime, type Run, type Running, tolerating } from "./Run.js"
import type { Alteration, AlterTable, Path, Version } from "../syntax/syntax.js"

type Fields = ReadonlyArray<Type.Field>

const fieldAt = (fields: Fields, path: Path): Type.Field | undefined => follow(fields, path)[path.length - 1]

const placeOf = (fields: Fields, parent: Path, position: Position): Position => {
  if (position === "first") return position
  const sibling = (name: string): string => fieldAt(fields, [...parent, name])?.name ?? name
  return "after" in position ? { after: sibling(position.after) } : { before: sibling(position.before) }
}

const specChange = (fields: Fields, change: PartitionSpec.Change): PartitionSpec.Change => {
  const spell = spelledTerm(fields)
  if (change.kind === "set") return { ...change, terms: change.terms.map(spell) }
  if (change.kind === "add") return { ...change, term: spell(change.term) }
  return typeof change.field === "string" ? change : { ...change, field: spell(change.field) }
}

const selectorOf = (run: Run, version: Version): Running<Selector> =>
  "timestamp" in version
    ? Effect.map(evaluateTime(run, version.timestamp), (timestampMs) => ({ timestampMs }))
    : Effect.succeed(version)

const schemaChange = (change: SchemaChange): Action.Action => Action.updateSchema([change])

/** `undefined` when there is nothing to do. */
const actionOf = (run: Run, table: Table, step: Alteration): Running<Action.Action | undefined> =>
  Effect.gen(function* () {
    const { metadata } = table
    const { fields } = TableMetadata.currentSchema(metadata)
    const column = "path" in step ? spelled(fields, step.path) : []

    switch (step.kind) {
      case "action":
        return step.action
      case "add-column": {
        const { default: value, name, ...declared } = step.column
        const path = [...spelled(fields, step.parent), name]
        if (fieldAt(fields, path)) {
          return step.ifNotExists ? undefined : yield* invalid(`The table already has a column ${path.join(".")}`)
        }
        const datum = value === undefined ? null : yield* evaluate(run, value, declared.type)
        const position = step.position && placeOf(fields, step.parent, step.position)
        return schemaChange({ ...declared, kind: "add", column: path, default: datum ?? undefined, position })
      }
      case "drop-column":
        return step.ifExists && !fieldAt(fields, column) ? undefined : schemaChange({ kind: "drop", column })
      case "rename-column": {
        const path = [...column.slice(0, -1), step.to]
        const taken = fieldAt(fields, path)
        if (taken && taken !== fieldAt(fields, column))
          return yield* invalid(`The table already has a column ${path.join(".")}`)
        return schemaChange({ kind: "rename", column, to: step.to })
      }
      case "widen":
      case "make-optional":
      case "set-doc":
        return schemaChange({ ...step, column })
      case "make-required": {
        const path = follow(fields, column)
        if (Arr.isNonEmptyReadonlyArray(path) && path.length === column.length)
          return yield* requireColumn(run, table, path)
        return yield* invalid(`The table has no column ${column.join(".")}`)
      }
      case "set-default": {
        const field = fieldAt(fields, column)
        const datum = field && step.value !== undefined ? yield* evaluate(run, step.value, field.type) : null
        return schemaChange({ kind: "set-default", column, default: datum })
      }
      case "move":
        return schemaChange({ kind: "move", column, position: placeOf(fields, column.slice(0, -1), step.position) })
      case "set-primary-key":
        return schemaChange({ kind: "set-identifier-fields", columns: step.paths.map((path) => spelled(fields, path)) })
      case "partitioning":
        return Action.updateSpec([specChange(fields, step.change)])
      case "sorting":
        return Action.setSortOrder(step.terms.map(spelledTerm(fields)))
      case "create-ref": {
        if (step.ifExists === "keep" && metadata.refs.has(step.name)) return undefined
        const at = step.at && (yield* selectorOf(run, step.at))
        const create = step.type === "tag" ? Action.createTag : Action.createBranch
        return create(step.name, { ...step.retention, at, replace: step.ifExists === "replace" })
      }
      case "rollback":
        return Action.rollback(yield* selectorOf(run, step.to), { branch: step.branch })
    }
  })

/** Each goes over the whole schema, so other statements get a turn between them. */
const maxAlterations = 1000

export const alterTable = (run: Run, statement: AlterTable): Running<void> =>
  Effect.gen(function* () {
    if (statement.alterations.length > maxAlterations) {
      return yield* invalid(`ALTER TABLE makes at most ${maxAlterations} changes: split it`)
    }
    const transaction = yield* tolerating(statement.ifExists, "NoSuchTable")(run.writes.on(statement.table))
    if (transaction === undefined) return
    // Before any step looks at the table, since how it fails could tell of hidden rows.
    yield* RowChanges.checkUnrestricted(yield* transaction.current, "alter")
    for (const step of statement.alterations) {
      const action = yield* actionOf(run, yield* transaction.current, step)
      if (action !== undefined) yield* transaction.add(action)
      yield* Effect.promise(() => setImmediate())
    }
  })
