/** Adds rows in place of those with the same key: a merge whose source goes by `excluded`. */
import { Unsupported } from "@effect-iceberg/format/FormatError"
import { ExecutionFailure, type QueryError } from "@effect-iceberg/core/QueryError"
import type { Counts } from "@effect-iceberg/core/TableWriter"
import { isMasked } from "@effect-iceberg/format/ReadRestrictions"
import * as TableSchema from "@effect-iceberg/format/TableSchema"
import type * as Type from "@effect-iceberg/format/Type"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { findName } from "../sql/names.js"
import { quoteName } from "../sql/types.js"
import type { OnConflict, When } from "../syntax/rowChange.js"
import type { Fragment, Path } from "../syntax/syntax.js"
import { invalid, targetColumns } from "./assignment.js"
import { merge, type Merger, type Source, sourceOf } from "./merge.js"
import type { Workspace } from "./Workspace.js"

export interface Upsert {
  /** A temporary table with the target's columns. */
  readonly table: string
  /** The columns that were given a value rather than their default. Only these replace the old ones. */
  readonly given: ReadonlyArray<Type.Field>
  readonly alias: string
  readonly conflict: OnConflict
}

const excluded = "excluded"

const dotted = (...path: Path): Fragment => path.map(quoteName).join(".")

const keysOf = <R>(
  { schema, table }: Workspace<R>,
  names: ReadonlyArray<string> | undefined
): Either.Either<ReadonlyArray<Path>, QueryError> =>
  Either.gen(function* () {
    const paths =
      names === undefined
        ? schema.identifierFieldIds.map((id) => TableSchema.pathTo(schema, id) ?? [])
        : (yield* targetColumns(schema.fields, names, names)).map((field) => [field])
    if (paths.length === 0) {
      return yield* invalid("An upsert needs key columns: name them, or give the table a primary key")
    }
    // It would match no stored key, and so add a second row for each.
    const masks = table.restrictions?.masks
    const masked = paths.find(
      (path) => masks && path.some((field) => (field === path.at(-1) ? isMasked(field, masks) : masks.has(field.id)))
    )
    if (masked !== undefined) {
      const feature = `an upsert by ${masked.map(({ name }) => name).join(".")}, which is masked`
      return yield* Either.left(new Unsupported({ feature }))
    }
    return paths.map((path) => path.map(({ name }) => name))
  })

/** Of new rows that share a key, `DO NOTHING` keeps the first. */
const settleRepeats = Effect.fnUntraced(function* <R>(
  { sandbox }: Workspace<R>,
  { rowId, table }: Source,
  keys: ReadonlyArray<Path>,
  keepsFirst: boolean
) {
  const key = keys.map((path) => dotted(table, ...path))
  const hasKey = key.map((value) => `${value} IS NOT NULL`).join(" AND ")
  const groups = `FROM ${table} WHERE ${hasKey} GROUP BY ${key.join(", ")}`
  if (keepsFirst) {
    return yield* sandbox.run(
      `DELETE FROM ${table} WHERE ${hasKey} AND ${rowId} NOT IN (SELECT min(${rowId}) ${groups})`
    )
  }
  if ((yield* sandbox.rows(`SELECT 1 ${groups} HAVING count(*) > 1 LIMIT 1`)).length === 0) return
  const names = keys.map((path) => path.join(".")).join(", ")
  return yield* new ExecutionFailure({ reason: `Two of the new rows have the same key (${names})` })
})

/** In `DO UPDATE`, a bare column is the target's. So the new row is one struct there, and its columns are out of reach. */
const asStruct = ({ rowId, table }: Source): Merger["joined"] => ({
  relation: `(SELECT ${rowId} AS __iceberg_new_row, __iceberg_new AS ${excluded} FROM ${table} AS __iceberg_new) AS __iceberg_source`,
  rowId: "__iceberg_new_row"
})

export const upsert = <R>(
  workspace: Workspace<R>,
  { alias, conflict, given, table }: Upsert
): Effect.Effect<Counts, QueryError, R> =>
  Effect.gen(function* () {
    const { condition, outcome } = conflict
    const { fields } = workspace.schema
    const keys = yield* keysOf(workspace, conflict.keys)
    const source = yield* sourceOf(workspace, table, fields)
    yield* settleRepeats(workspace, source, keys, outcome !== "replace" && outcome.kind === "nothing")

    const whens: Array<When> = [
      { side: "source", condition: undefined, outcome: { kind: "copy", columns: "by-position" } }
    ]
    if (outcome === "replace") {
      whens.push({
        side: "both",
        condition,
        outcome: { kind: "copy", columns: "by-name", only: given.map(({ name }) => name) }
      })
    } else if (outcome.kind !== "nothing") whens.push({ side: "both", condition, outcome })

    const isUpdate = outcome !== "replace" && outcome.kind === "update"
    const sameKeys = keys.map((path) => `${dotted(alias, ...path)} = ${dotted(excluded, ...path)}`)
    return yield* merge(workspace, {
      alias,
      source,
      sourceAlias: excluded,
      relation: `${source.table} AS ${excluded}`,
      joined: isUpdate && findName(fields, excluded) === undefined ? asStruct(source) : undefined,
      join: `ON ${sameKeys.join(" AND ")}`,
      keys: keys.map((path) => ({ path, value: dotted(source.table, ...path) })),
      whens
    })
  })
