/** `CREATE` and `DROP`. */
import { Unsupported } from "@effect-iceberg/format/FormatError"
import type { Cursor } from "./Cursor.js"
import { column } from "./parseColumn.js"
import * as Parts from "./parseParts.js"
import type { Column, CreateTable, CreateView, Statement } from "./syntax.js"

const tableElements = (cursor: Cursor): Pick<CreateTable, "columns" | "names" | "primaryKey"> => {
  const columns: Array<Column> = []
  const names: Array<string> = []
  let primaryKey: ReadonlyArray<string> = []
  const setKey = (key: ReadonlyArray<string>): void => {
    if (primaryKey.length > 0) throw cursor.error("a table has one primary key")
    primaryKey = key
  }

  const element = (): void => {
    if (cursor.accept("CONSTRAINT")) cursor.name()
    Parts.refuse(cursor, "UNIQUE", "CHECK", "FOREIGN KEY")
    if (cursor.accept("PRIMARY KEY")) return setKey(Parts.columnNames(cursor))

    const name = cursor.name("a column")
    if (columns.length === 0 && cursor.sees(",", ")")) return void names.push(name)
    if (names.length > 0) throw cursor.error("either every column has a type, or none has")
    const { definition, isKey } = column(cursor, name)
    if (isKey) setKey([name])
    columns.push(definition)
  }

  if (cursor.sees("(")) cursor.list(element)
  return { columns, names, primaryKey }
}

const createTable = (cursor: Cursor, orReplace: boolean): CreateTable => {
  let table: CreateTable = {
    kind: "create-table",
    ifExists: Parts.ifExists(cursor, orReplace),
    table: Parts.reference(cursor),
    ...tableElements(cursor),
    partitioning: [],
    sorting: [],
    location: undefined,
    properties: {},
    query: undefined
  }

  for (;;) {
    if (cursor.accept("PARTITIONED BY")) {
      table = { ...table, partitioning: cursor.list(() => Parts.partitionTerm(cursor)) }
    } else if (cursor.accept("SORTED BY")) {
      table = { ...table, sorting: cursor.list(() => Parts.sortTerm(cursor)) }
    } else if (cursor.accept("WITH", "TBLPROPERTIES")) {
      table = { ...table, properties: { ...table.properties, ...Parts.properties(cursor) } }
    } else if (cursor.accept("COMMENT")) {
      table = { ...table, properties: { ...table.properties, comment: cursor.literal("a string") } }
    } else if (cursor.accept("LOCATION")) {
      table = { ...table, location: cursor.literal("a string") }
    } else if (!cursor.accept("USING ICEBERG")) break
  }

  if (!cursor.accept("AS")) {
    if (table.columns.length === 0) throw cursor.expected("columns with types, or AS and a query")
    return table
  }
  const query = cursor.query("WITH NO DATA", "WITH DATA")
  const isEmpty = cursor.take("WITH NO DATA", "WITH DATA") === "WITH NO DATA"
  return { ...table, query: isEmpty ? `SELECT * FROM (${query}) LIMIT 0` : query }
}

const createView = (cursor: Cursor, orReplace: boolean): CreateView => {
  const ifExists = Parts.ifExists(cursor, orReplace)
  const view = Parts.reference(cursor)
  const names = cursor.sees("(") ? Parts.columnNames(cursor) : []
  const comment = cursor.accept("COMMENT") ? { comment: cursor.literal("a string") } : {}
  const properties = { ...comment, ...(cursor.accept("WITH", "TBLPROPERTIES") && Parts.properties(cursor)) }
  cursor.expect("AS")
  if (cursor.tokens.slice(cursor.position).some((token) => token.kind === "parameter")) {
    throw cursor.error("a view is stored as text, so its query cannot have parameters")
  }
  return { kind: "create-view", view, ifExists, names, properties, query: cursor.query() }
}

/** Refuses the kind of object that comes next by its name. */
export const otherObject = (cursor: Cursor, verb: string): Error =>
  cursor.peek()?.kind === "word"
    ? new Unsupported({ feature: `${verb} ${cursor.peek()?.key}` })
    : cursor.expected("TABLE, VIEW or SCHEMA")

export const create = (cursor: Cursor): Statement => {
  const orReplace = cursor.accept("OR REPLACE")
  if (cursor.accept("TABLE")) return createTable(cursor, orReplace)
  if (cursor.accept("VIEW")) return createView(cursor, orReplace)
  if (orReplace || !cursor.accept("SCHEMA", "NAMESPACE")) {
    throw otherObject(cursor, orReplace ? "CREATE OR REPLACE" : "CREATE")
  }
  return {
    kind: "create-schema",
    ifNotExists: cursor.accept("IF NOT EXISTS"),
    name: Parts.namespaceName(cursor),
    properties: cursor.accept("WITH") ? Parts.properties(cursor) : {}
  }
}

export const drop = (cursor: Cursor): Statement => {
  const object = cursor.take("TABLE", "VIEW", "SCHEMA", "NAMESPACE")
  if (object === undefined) throw otherObject(cursor, "DROP")
  const ifExists = cursor.accept("IF EXISTS")

  let statement: Statement
  if (object === "TABLE" || object === "VIEW") {
    const name = Parts.reference(cursor)
    const operation = object === "VIEW" ? "dropView" : cursor.accept("PURGE") ? "purgeTable" : "dropTable"
    statement = { kind: "drop", operation, name, ifExists, force: operation === "purgeTable" && cursor.accept("FORCE") }
  } else {
    statement = { kind: "drop-schema", name: Parts.namespaceName(cursor), ifExists }
  }
  Parts.refuse(cursor, "CASCADE")
  cursor.accept("RESTRICT")
  return statement
}
