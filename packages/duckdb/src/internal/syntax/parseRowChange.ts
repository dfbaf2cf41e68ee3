/** `INSERT`, `DELETE`, `TRUNCATE`, `UPDATE` and `MERGE`. */
import type { Cursor } from "./Cursor.js"
import { sameKeys } from "./fragments.js"
import * as Parts from "./parseParts.js"
import type { Assignment, Columns, Insert, Merge, Modify, OnConflict, Outcome, Rows, When } from "./rowChange.js"
import type { Fragment } from "./syntax.js"
import { queryWords } from "../sql/tokens.js"

const afterRows = ["ON CONFLICT", "RETURNING"]

const valueOrDefault = (cursor: Cursor, ...stops: ReadonlyArray<string>): Fragment | undefined =>
  cursor.accept("DEFAULT") ? undefined : cursor.expression(...stops)

const where = (cursor: Cursor): Fragment | undefined =>
  cursor.accept("WHERE") ? cursor.expression("RETURNING") : undefined

const assignments = (cursor: Cursor, ...stops: ReadonlyArray<string>): Outcome => {
  const assignment = (): ReadonlyArray<Assignment> => {
    const isTuple = cursor.sees("(")
    const paths = isTuple ? cursor.list(() => Parts.path(cursor)) : [Parts.path(cursor)]
    cursor.expect("=")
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

const rows = (cursor: Cursor): Rows => {
  if (cursor.accept("DEFAULT VALUES")) return { kind: "values", rows: [[]] }
  const start = cursor.position
  if (cursor.accept("VALUES")) {
    const values = [cursor.list(() => valueOrDefault(cursor))]
    while (cursor.accept(",") && cursor.sees("(")) values.push(cursor.list(() => valueOrDefault(cursor)))
    if (cursor.isDone || cursor.sees(...afterRows)) return { kind: "values", rows: values }
    cursor.position = start
  }
  if (!cursor.sees(...queryWords, "(")) throw cursor.expected("VALUES or a query")
  return { kind: "query", query: cursor.query(...afterRows) }
}

const onConflict = (cursor: Cursor): OnConflict => {
  const keys = cursor.sees("(") ? Parts.columnNames(cursor) : undefined
  if (cursor.expect("DO NOTHING", "DO UPDATE SET") === "DO NOTHING") return { keys, outcome: { kind: "nothing" } }
  return { keys, outcome: assignments(cursor, "WHERE", "RETURNING"), condition: where(cursor) }
}

export const insert = (cursor: Cursor, prefix: Fragment): Insert => {
  const mode = cursor.expect("INTO", "OVERWRITE", "OR REPLACE INTO", "OR IGNORE INTO")
  if (mode === "OVERWRITE") cursor.accept("INTO", "TABLE")
  const head = { kind: "insert", prefix, target: Parts.target(cursor, "needs-as"), columns: columns(cursor) } as const

  let replace: Insert["replace"] = mode === "OVERWRITE" ? { where: undefined } : undefined
  if (mode === "INTO" && cursor.accept("REPLACE WHERE")) replace = { where: cursor.expression(...queryWords) }
  const body = rows(cursor)

  let conflict: OnConflict | undefined
  if (mode === "OR REPLACE INTO") conflict = { keys: undefined, outcome: "replace" }
  else if (mode === "OR IGNORE INTO") conflict = { keys: undefined, outcome: { kind: "nothing" } }
  else if (replace === undefined && cursor.accept("ON CONFLICT")) conflict = onConflict(cursor)
  return { ...head, rows: body, replace, onConflict: conflict }
}

export const deleteFrom = (cursor: Cursor, prefix: Fragment): Modify => ({
  kind: "modify",
  prefix,
  target: Parts.target(cursor, ["USING", "WHERE", "RETURNING"]),
  outcome: { kind: "delete" },
  from: cursor.accept("USING") ? cursor.relation("WHERE", "RETURNING") : undefined,
  where: where(cursor)
})

export const truncate = (cursor: Cursor): Modify => {
  cursor.accept("TABLE")
  const target = Parts.target(cursor, "needs-as")
  return { kind: "modify", prefix: "", target, outcome: { kind: "delete" }, from: undefined, where: undefined }
}

export const update = (cursor: Cursor, prefix: Fragment): Modify => {
  const target = Parts.target(cursor, ["SET"])
  cursor.expect("SET")
  return {
    kind: "modify",
    prefix,
    target,
    outcome: assignments(cursor, "FROM", "WHERE", "RETURNING"),
    from: cursor.accept("FROM") ? cursor.relation("WHERE", "RETURNING") : undefined,
    where: where(cursor)
  }
}

const mergeSource = (cursor: Cursor): Merge["source"] => {
  const start = cursor.position
  let alias = cursor.sees("(") ? "source" : (Parts.path(cursor).at(-1) ?? "source")
  const skipGroups = (): void => {
    while (cursor.sees("(", "AT (")) {
      cursor.accept("AT")
      cursor.skip()
    }
  }
  skipGroups()
  if (cursor.accept("AS") || (cursor.seesName() && !cursor.sees("ON", "USING"))) alias = cursor.name("an alias")
  skipGroups()

  const relation = cursor.since(start)
  cursor.source.checks.push(`SELECT 1 FROM ${relation}`)
  return { relation, alias }
}

const copy = (cursor: Cursor): Outcome | undefined => {
  if (cursor.accept("BY NAME", "SET *", "*")) return { kind: "copy", columns: "by-name" }
  const isBare = cursor.accept("BY POSITION") || cursor.isDone || cursor.sees("WHEN", "RETURNING")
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
      return { kind: "error", message: cursor.isDone || cursor.sees("WHEN") ? undefined : cursor.expression("WHEN") }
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

export const merge = (cursor: Cursor, prefix: Fragment): Merge => {
  const target = Parts.target(cursor, ["USING"])
  cursor.expect("USING")
  const source = mergeSource(cursor)
  const on =
    cursor.expect("ON", "USING") === "ON"
      ? cursor.expression("WHEN")
      : sameKeys(
          target.alias,
          source.alias,
          Parts.columnNames(cursor).map((name) => [name])
        )

  const whens = [when(cursor)]
  while (cursor.sees("WHEN")) whens.push(when(cursor))
  return { kind: "merge", prefix, target, source, on, whens }
}
