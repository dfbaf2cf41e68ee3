/** The `WHEN` clauses of a row change, in the two forms that it needs: to choose among them, and to build the new rows. */
import type { DuckDBType } from "@duckdb/node-api"
import type { InvalidStatement } from "@effect-iceberg/core/QueryError"
import type * as Type from "@effect-iceberg/format/Type"
import * as Either from "effect/Either"
import type { Assignment, Outcome, When } from "../syntax/rowChange.js"
import type { Fragment } from "../syntax/syntax.js"
import { sameName } from "../sql/names.js"
import { quoteName } from "../sql/types.js"
import { castEarly, convert, defaultOf, follow, invalid, member, structOf, targetColumns } from "./assignment.js"

type Result<A> = Either.Either<A, InvalidStatement>

/** A value for a column, or for a field below one. */
interface Setting {
  readonly path: ReadonlyArray<Type.Field>
  readonly value: Fragment
  /** The column of the table of changes that holds the value. */
  readonly slot: string
}

export interface Clause {
  /** From 1. A row that no clause changes has 0. */
  readonly number: number
  readonly side: When["side"]
  readonly condition: Fragment | undefined
  readonly effect: "insert" | "update" | "delete" | "nothing"
  /** Raised for a row that the clause takes. */
  readonly error: Fragment | undefined
  readonly settings: ReadonlyArray<Setting>
}

export interface Names {
  readonly fields: ReadonlyArray<Type.Field>
  readonly alias: string
  readonly source?: { readonly alias: string; readonly columns: ReadonlyArray<string> } | undefined
}

const assignmentsOf = (outcome: Outcome, { fields, source }: Names): Result<ReadonlyArray<Assignment>> => {
  const assign = (targets: Result<ReadonlyArray<Type.Field>>, values: ReadonlyArray<Fragment | undefined>) =>
    Either.map(targets, (columns) => columns.map(({ name }, index) => ({ path: [name], value: values[index] })))

  if (outcome.kind === "update") return Either.right(outcome.assignments)
  if (outcome.kind === "insert")
    return assign(targetColumns(fields, outcome.columns, outcome.values.map(String)), outcome.values)
  if (outcome.kind !== "copy" || source === undefined) return Either.right([])
  const names = outcome.only ?? source.columns
  const values = names.map((name) => `${quoteName(source.alias)}.${quoteName(name)}`)
  return assign(targetColumns(fields, outcome.columns, names), values)
}

const settingOf = ({ path, value }: Assignment, slot: string, { alias, fields }: Names): Result<Setting> => {
  const isQualified = sameName(path[0] ?? "", alias) && follow(fields, path).length < path.length
  const names = isQualified ? path.slice(1) : path
  const found = follow(fields, names)
  const field = found.at(-1)
  if (field === undefined || found.length < names.length) return invalid(`The table has no column ${path.join(".")}`)
  if (found.slice(0, -1).some(({ type }) => type.kind !== "struct")) {
    return invalid(`${path.join(".")} lies in a list or a map, which can only be set as a whole`)
  }
  return Either.right({ path: found, value: castEarly(value, field), slot })
}

const clauseOf = ({ condition, outcome, side }: When, number: number, names: Names): Result<Clause> =>
  Either.gen(function* () {
    const assignments = yield* assignmentsOf(outcome, names)
    const settings = yield* Either.all(assignments.map((one, index) => settingOf(one, `v${number}_${index}`, names)))
    const repeated = settings.find(({ path }, index) =>
      settings.some((other, otherIndex) => otherIndex !== index && other.path.some((field) => field === path.at(-1)))
    )
    if (repeated) return yield* invalid(`Column ${repeated.path.map(({ name }) => name).join(".")} is set twice`)

    const error = outcome.kind === "error" ? (outcome.message ?? "'A row met a WHEN ... THEN ERROR clause'") : undefined
    const copies = side === "source" ? "insert" : "update"
    const effect = outcome.kind === "copy" ? copies : outcome.kind === "error" ? "nothing" : outcome.kind
    return { number, side, condition, effect, error, settings }
  })

export const clausesOf = (whens: ReadonlyArray<When>, names: Names): Result<ReadonlyArray<Clause>> =>
  Either.all(whens.map((when, index) => clauseOf(when, index + 1, names)))

/**
 * A struct of the number of the first clause that takes the row, and of its values. DuckDB neither copies nor moves an
 * expression that calls `random`, so each value is computed once, and only for the rows that reach its clause.
 */
export const choice = (clauses: ReadonlyArray<Clause>): string => {
  const cases = clauses.map(({ condition, effect, error, number, settings }) => {
    const chosen = error === undefined ? (effect === "nothing" ? 0 : number) : `error(${error}::VARCHAR)::INTEGER`
    const values = settings.map(({ slot, value }) => `, '${slot}': ${value}`)
    return `WHEN ${condition ?? "true"} THEN {'clause': ${chosen}${values.join("")}}`
  })
  return `CASE WHEN random() < 0 THEN NULL ${cases.join(" ")} ELSE {'clause': 0} END`
}

/**
 * The value of a column after the clause, from the table of changes named `change`, whose columns have these types.
 * `old` is what it is when the clause does not set it.
 */
export const valueAfter = (
  clause: Clause,
  field: Type.Field,
  old: string | undefined,
  types: ReadonlyMap<string, DuckDBType>
): Result<string> => {
  const setting = clause.settings.find(({ path }) => path.includes(field))
  if (setting === undefined) return Either.right(old ?? defaultOf(field))
  if (setting.path.at(-1) === field || field.type.kind !== "struct") {
    return convert(`change.${setting.slot}`, types.get(setting.slot), field)
  }
  const { fields } = field.type
  const members = fields.map((child) => valueAfter(clause, child, old && member(old, child.name), types))
  return Either.map(Either.all(members), (values) => structOf(fields, values))
}

/** From a query of a file, a position and a {@link choice}, the table of changes: `file`, `pos`, `clause` and the slots. */
export const changesOf = (query: string): string =>
  `SELECT file, pos, chosen.* FROM (${query}) AS found(file, pos, chosen)`

/** The caller's SQL within these clauses. */
export const fragmentsOf = (whens: ReadonlyArray<Pick<When, "condition" | "outcome">>): ReadonlyArray<Fragment> =>
  whens
    .flatMap(({ condition, outcome }) => [
      condition,
      ...(outcome.kind === "update" ? outcome.assignments.map(({ value }) => value) : []),
      ...(outcome.kind === "insert" ? outcome.values : []),
      ...(outcome.kind === "error" ? [outcome.message] : [])
    ])
    .filter((fragment) => fragment !== undefined)

export const having = (clauses: ReadonlyArray<Clause>, effect: Clause["effect"]): ReadonlyArray<Clause> =>
  clauses.filter((clause) => clause.effect === effect)

/** Whether one of these took the row of the table of changes named `change`. */
export const isAmong = (clauses: ReadonlyArray<Clause>): string =>
  clauses.length === 0 ? "false" : `change.clause IN (${clauses.map(({ number }) => number).join(", ")})`
