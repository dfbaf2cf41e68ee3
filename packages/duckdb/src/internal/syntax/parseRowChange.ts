/** `INSERT`, `DELETE`, `TRUNCATE`, `UPDATE` and `MERGE`. */
import { quoteName } from "../sql/types.js"
import { Cursor } from "./Cursor.js"
import * as Parts from "./parseParts.js"
import type {
  Assignment,
  Columns,
  CommonTable,
  Insert,
  Merge,
  Modify,
  OnConflict,
  Outcome,
  Returned,
  Rows,
  When,
  With
} from "./rowChange.js"
import type { Fragment } from "./syntax.js"
import { queryWords } from "../sql/tokens.js"

/** A join may be `ON conflict = ...`. */
const afterRows = ["ON CONFLICT (", "ON CONFLICT DO", "ON CONFLICT ON", "RETURNING"]

const noWith: With = { isRecursive: false, tables: [] }

const commonTable = (cursor: Cursor): CommonTable => {
  const start = cursor.position
  const name = cursor.name()
  while (!cursor.accept("AS")) cursor.skip()
  cursor.accept("MATERIALIZED", "NOT MATERIALIZED")
  cursor.expect("(")
  const query = cursor.fragment("a query", [])
  cursor.expect(")")
  return { name, query, definition: cursor.since(start) }
}

/** The clause with which the cursor's statement begins, if any. */
const withClause = ({ script, tokens }: Cursor): With => {
  const cursor = new Cursor(script, tokens)
  if (!cursor.accept("WITH")) return noWith
  return { isRecursive: cursor.accept("RECURSIVE"), tables: cursor.separated(() => commonTable(cursor)) }
}

const returning = (cursor: Cursor, isMerge = false): ReadonlyArray<Returned> | undefined => {
  const returned = (): Returned => {
    const next = cursor.peek(1)?.key
    if (isMerge && (next === undefined || next === "," || next === "AS") && cursor.accept("MERGE_ACTION")) {
      return { actionAs: cursor.accept("AS") ? cursor.name("an alias") : "merge_action" }
    }
    const item = cursor.fragment("an expression", [",", "FROM"])
    cursor.script.checks.push(`SELECT ${item} FROM returned`)
    return { item }
  }
  return cursor.accept("RETURNING") ? cursor.separated(returned) : undefined
}

const valueOrDefault = (cursor: Cursor, ...stops: ReadonlyArray<string>): Fragment | undefined =>
  cursor.accept("DEFAULT") ? undefined : cursor.expression(...stops)

const where = (cursor: Cursor): Fragment | undefined =>
  cursor.accept("WHERE") ? cursor.expression("RETURNING") : undefined

const assignments = (cursor: Cursor, ...stops: ReadonlyArray<string>): Outcome => {
  const assignment = (): ReadonlyArray<Assignment> => {
    const isTuple = cursor.sees("(")
    const paths = isTuple ? cursor.list(() => Parts.path(cursor)) : [Parts.path(cursor)]
    cursor.expect("=")
    if (isTuple) cursor.accept("ROW")
    const values = isTuple ? cursor.list(() => valueOrDefault(cursor)) : [valueOrDefault(cursor, ...stops)]
    if (values.length !== paths.length) throw cursor.error(`${paths.length} columns need as many values`)
    return paths.map((path, index) => ({ path, value: values[index] }))
  }
  return { kind: "update", assignments: cursor.separated(assignment).flat() }
}

const columns = (cursor: Cursor): Columns => {
  if (cursor.accept("BY NAME")) return "by-name"
  cursor.accept("BY POSITION")
  const opensQuery = [...queryWords, "("].includes(cursor.peek(1)?.key ?? "")
  return cursor.sees("(") && !opensQuery ? Parts.columnNames(cursor) : "by-position"
}

/** A `VALUES` list in any number of parentheses, unless it is only a part of a larger query. */
const valuesList = (cursor: Cursor): Rows | undefined => {
  let depth = 0
  while (cursor.accept("(")) depth++
  if (!cursor.accept("VALUES")) return undefined
  const values = [cursor.list(() => valueOrDefault(cursor))]
  while (cursor.accept(",") && cursor.sees("(")) values.push(cursor.list(() => valueOrDefault(cursor)))

  while (depth > 0 && cursor.accept(")")) depth--
  const modifiers = cursor.sees("ORDER BY", "LIMIT", "OFFSET") ? cursor.fragment("a clause", afterRows) : ""
  if (modifiers !== "") cursor.script.checks.push(`SELECT 1 ${modifiers}`)
  while (depth > 0 && cursor.accept(")")) depth--
  const isWhole = depth === 0 && (cursor.isDone || cursor.sees(...afterRows))
  return isWhole ? { kind: "values", rows: values, modifiers } : undefined
}

const rows = (cursor: Cursor): Rows => {
  if (cursor.accept("DEFAULT VALUES")) return { kind: "values", rows: [[]], modifiers: "" }
  const start = cursor.position
  const values = valuesList(cursor)
  if (values !== undefined) return values
  cursor.position = start
  if (!cursor.sees(...queryWords, "(")) throw cursor.expected("VALUES or a query")
  return { kind: "query", query: cursor.query(...afterRows) }
}

const onConflict = (cursor: Cursor): OnConflict => {
  const keys = cursor.sees("(") ? Parts.columnNames(cursor) : undefined
  if (cursor.expect("DO NOTHING", "DO UPDATE SET") === "DO NOTHING") return { keys, outcome: { kind: "nothing" } }
  return { keys, outcome: assignments(cursor, "WHERE", "RETURNING"), condition: where(cursor) }
}

export const insert = (cursor: Cursor): Insert => {
  const mode = cursor.expect("INTO", "OVERWRITE", "OR REPLACE INTO", "OR IGNORE INTO")
  if (mode === "OVERWRITE") cursor.accept("INTO", "TABLE")
  const head = { kind: "insert", target: Parts.target(cursor, "needs-as"), columns: columns(cursor) } as const

  let replace: Insert["replace"] = mode === "OVERWRITE" ? { where: undefined } : undefined
  if (mode === "INTO" && cursor.accept("REPLACE WHERE")) replace = { where: cursor.expression(...queryWords) }
  const body = rows(cursor)

  let conflict: OnConflict | undefined
  if (mode === "OR REPLACE INTO") conflict = { keys: undefined, outcome: "replace" }
  else if (mode === "OR IGNORE INTO") conflict = { keys: undefined, outcome: { kind: "nothing" } }
  else if (replace === undefined && cursor.accept("ON CONFLICT")) conflict = onConflict(cursor)
  return { ...head, with: withClause(cursor), rows: body, replace, onConflict: conflict, returning: returning(cursor) }
}

export const deleteFrom = (cursor: Cursor): Modify => ({
  kind: "modify",
  with: withClause(cursor),
  target: Parts.target(cursor, ["USING", "WHERE", "RETURNING"]),
  outcome: { kind: "delete" },
  from: cursor.accept("USING") ? cursor.relation("WHERE", "RETURNING") : undefined,
  where: where(cursor),
  returning: returning(cursor)
})

export const truncate = (cursor: Cursor): Modify => {
  cursor.accept("TABLE")
  return {
    kind: "modify",
    with: noWith,
    target: Parts.target(cursor, "needs-as"),
    outcome: { kind: "delete" },
    from: undefined,
    where: undefined,
    returning: undefined
  }
}

export const update = (cursor: Cursor): Modify => {
  const target = Parts.target(cursor, ["SET"])
  cursor.expect("SET")
  return {
    kind: "modify",
    with: withClause(cursor),
    target,
    outcome: assignments(cursor, "FROM", "WHERE", "RETURNING"),
    from: cursor.accept("FROM") ? cursor.relation("WHERE", "RETURNING") : undefined,
    where: where(cursor),
    returning: returning(cursor)
  }
}

const mergeSource = (cursor: Cursor): Merge["source"] => {
  const start = cursor.position
  const path = cursor.sees("(") ? [] : Parts.path(cursor)
  let name = path.length > 1 ? cursor.since(start) : undefined
  let alias = path.at(-1) ?? "source"
  const skipGroups = (): void => {
    while (cursor.sees("(", "AT (")) {
      cursor.accept("AT")
      cursor.skip()
    }
  }
  skipGroups()
  if (cursor.accept("AS") || (cursor.seesName() && !cursor.sees("ON", "USING"))) {
    alias = cursor.name("an alias")
    name = undefined
  }
  skipGroups()

  const relation = cursor.since(start)
  cursor.script.checks.push(`SELECT 1 FROM ${relation}`)
  return { relation, alias, name }
}

const endsClause = (cursor: Cursor): boolean => cursor.isDone || cursor.sees("WHEN", "RETURNING")

const copy = (cursor: Cursor): Outcome | undefined => {
  if (cursor.accept("BY NAME", "SET *", "*")) return { kind: "copy", columns: "by-name" }
  const isBare = cursor.accept("BY POSITION") || endsClause(cursor)
  return isBare ? { kind: "copy", columns: "by-position" } : undefined
}

const insertValues = (cursor: Cursor): Outcome => {
  if (cursor.accept("DEFAULT VALUES")) return { kind: "insert", columns: [], values: [] }
  const names = cursor.sees("(") ? Parts.columnNames(cursor) : "by-position"
  cursor.expect("VALUES")
  return { kind: "insert", columns: names, values: cursor.list(() => valueOrDefault(cursor)) }
}

const outcome = (cursor: Cursor, side: When["side"]): Outcome => {
  const verbs = side === "source" ? (["INSERT"] as const) : (["UPDATE", "DELETE"] as const)
  switch (cursor.expect(...verbs, "DO NOTHING", "ERROR")) {
    case "DELETE":
      return { kind: "delete" }
    case "DO NOTHING":
      return { kind: "nothing" }
    case "ERROR":
      return { kind: "error", message: endsClause(cursor) ? undefined : cursor.expression("WHEN", "RETURNING") }
    case "INSERT":
      return copy(cursor) ?? insertValues(cursor)
    case "UPDATE": {
      const whole = side === "both" ? copy(cursor) : undefined
      if (whole !== undefined) return whole
      cursor.expect("SET")
      return assignments(cursor, "WHEN", "RETURNING")
    }
  }
}

const when = (cursor: Cursor): When => {
  cursor.expect("WHEN")
  const phrase = cursor.expect("MATCHED", "NOT MATCHED BY SOURCE", "NOT MATCHED BY TARGET", "NOT MATCHED")
  const side = phrase === "MATCHED" ? "both" : phrase === "NOT MATCHED BY SOURCE" ? "target" : "source"
  const condition = cursor.accept("AND") ? cursor.expression("THEN") : undefined
  cursor.expect("THEN")
  return { side, condition, outcome: outcome(cursor, side) }
}

export const merge = (cursor: Cursor): Merge => {
  const target = Parts.target(cursor, ["USING"])
  cursor.expect("USING")
  const source = mergeSource(cursor)
  const join =
    cursor.expect("ON", "USING") === "ON"
      ? `ON ${cursor.expression("WHEN")}`
      : `USING (${Parts.columnNames(cursor).map(quoteName).join(", ")})`

  const whens = [when(cursor)]
  while (cursor.sees("WHEN")) whens.push(when(cursor))
  return { kind: "merge", with: withClause(cursor), target, source, join, whens, returning: returning(cursor, true) }
}
