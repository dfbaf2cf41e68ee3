/** Parses a whole script, before any of it runs. */
import { InvalidStatement } from "@effect-iceberg/core/QueryError"
import type { Reference } from "@effect-iceberg/core/Reference"
import type { Parameter } from "@effect-iceberg/core/Sql"
import { Unsupported } from "@effect-iceberg/format/FormatError"
import * as Either from "effect/Either"
import { Cursor, type ScriptText } from "./Cursor.js"
import { alter, commentOn } from "./parseAlter.js"
import { create, drop } from "./parseDefinition.js"
import * as Parts from "./parseParts.js"
import * as RowChange from "./parseRowChange.js"
import type { Block, Fragment, Script, Statement } from "./syntax.js"
import { maxTokens, queryWords, syntaxError, type Token, tokenize } from "../sql/tokens.js"

/** DuckDB's statements that would reach beyond the tables. */
const otherHeads = `ANALYZE ATTACH CALL CHECKPOINT COPY DEALLOCATE DETACH EXECUTE EXPORT FORCE GRANT IMPORT INSTALL LOAD
  PRAGMA PREPARE RESET REVOKE SAVEPOINT SET USE VACUUM`.split(/\s+/)

const transactional = new Set<Statement["kind"]>([
  "query",
  "explain",
  "insert",
  "modify",
  "merge",
  "create-table",
  "alter-table",
  "optimize",
  "describe",
  "show",
  "show-schemas",
  "show-properties",
  "show-create"
])

const rest = (cursor: Cursor): Fragment => {
  const start = cursor.position
  cursor.position = cursor.tokens.length
  const text = cursor.since(start)
  cursor.script.checks.push(text)
  return text
}

const query = (cursor: Cursor): Statement => {
  cursor.position = 0
  return { kind: "query", query: rest(cursor) }
}

const explain = (cursor: Cursor): Statement => {
  const analyze = cursor.accept("ANALYZE")
  if (!cursor.sees(...queryWords, "(")) throw new Unsupported({ feature: "EXPLAIN of anything but a query" })
  return { kind: "explain", analyze, query: rest(cursor) }
}

const rowChange = (cursor: Cursor): Statement | undefined => {
  if (cursor.accept("INSERT")) return RowChange.insert(cursor)
  if (cursor.accept("DELETE FROM")) return RowChange.deleteFrom(cursor)
  if (cursor.accept("UPDATE")) return RowChange.update(cursor)
  return cursor.accept("MERGE INTO") ? RowChange.merge(cursor) : undefined
}

const withClause = (cursor: Cursor): Statement => {
  while (!cursor.isDone && !cursor.sees("SELECT", "FROM")) {
    cursor.skip()
    if (cursor.peek(-1)?.key !== ")") continue
    const prefix = cursor.since(0)
    const change = rowChange(cursor)
    if (change === undefined) continue
    cursor.script.checks.push(`${prefix} SELECT 1`)
    return change
  }
  return query(cursor)
}

const show = (cursor: Cursor): Statement => {
  if (cursor.accept("CREATE TABLE")) return { kind: "show-create", table: Parts.reference(cursor) }
  const what = cursor.take("SCHEMAS", "NAMESPACES", "TABLES", "VIEWS", "PROPERTIES", "TBLPROPERTIES")
  if (what === undefined)
    throw new Unsupported({ feature: "SHOW of anything but SCHEMAS, TABLES, VIEWS, PROPERTIES and CREATE TABLE" })
  const isScoped = cursor.accept("FROM", "IN")
  if (what === "PROPERTIES" || what === "TBLPROPERTIES")
    return { kind: "show-properties", table: Parts.reference(cursor) }
  if (what === "SCHEMAS" || what === "NAMESPACES") {
    return { kind: "show-schemas", catalog: isScoped ? cursor.foldedName("a catalog") : undefined }
  }
  const from = isScoped ? Parts.namespaceName(cursor) : undefined
  return { kind: "show", operation: what === "TABLES" ? "listTables" : "listViews", from }
}

const describe = (cursor: Cursor): Statement => {
  cursor.accept("TABLE", "VIEW")
  return cursor.sees(...queryWords, "(") ? query(cursor) : { kind: "describe", name: Parts.reference(cursor) }
}

const olderThan = (cursor: Cursor): Fragment | undefined =>
  cursor.accept("OLDER THAN") ? cursor.expression("RETAIN LAST", "FORCE", "DRY RUN") : undefined

/** By the words that each begins with. */
const statements: Readonly<Record<string, (cursor: Cursor) => Statement>> = {
  WITH: withClause,
  EXPLAIN: explain,
  CREATE: create,
  DROP: drop,
  ALTER: alter,
  "COMMENT ON": commentOn,
  TRUNCATE: RowChange.truncate,
  SHOW: show,
  DESCRIBE: describe,
  DESC: describe,
  OPTIMIZE: (cursor) => ({
    kind: "optimize",
    target: Parts.target(cursor, "needs-as"),
    all: cursor.accept("FULL"),
    where: cursor.accept("WHERE") ? cursor.expression() : undefined
  }),
  "EXPIRE SNAPSHOTS FROM": (cursor) => ({
    kind: "expire-snapshots",
    table: Parts.reference(cursor),
    olderThan: olderThan(cursor),
    retainLast: cursor.accept("RETAIN LAST") ? cursor.integer("a whole number") : undefined,
    force: cursor.accept("FORCE"),
    dryRun: cursor.accept("DRY RUN")
  }),
  "REMOVE ORPHAN FILES FROM": (cursor) => ({
    kind: "remove-orphans",
    table: Parts.reference(cursor),
    olderThan: olderThan(cursor),
    force: cursor.accept("FORCE"),
    dryRun: cursor.accept("DRY RUN")
  })
}

const statement = (cursor: Cursor): Statement => {
  for (const [phrase, read] of Object.entries(statements)) if (cursor.accept(phrase)) return read(cursor)
  if (cursor.sees(...queryWords, "(")) return query(cursor)
  Parts.refuse(cursor, ...otherHeads)
  const change = rowChange(cursor)
  if (change === undefined) throw cursor.expected("a statement")
  return change
}

/** In `LIKE '%${x}%'` the placeholder is mere text, and the statement would run without its value. */
const refuseHiddenValues = (tokens: ReadonlyArray<Token>, valueCount: number): void => {
  const used = new Set(tokens.filter(({ kind }) => kind === "parameter").map(({ value }) => value))
  if (used.size >= valueCount) return
  throw new InvalidStatement({
    reason: "A value of the sql template is inside quotes or a comment: leave the quotes out, and join text with ||"
  })
}

const split = (script: ScriptText): ReadonlyArray<Cursor> => {
  const runs: Array<Array<Token>> = [[]]
  const tokens = tokenize(script.text, maxTokens)
  refuseHiddenValues(tokens, script.parameters.length)
  for (const token of tokens) {
    const position = Number(token.value)
    if (token.kind === "parameter" && !(position >= 1 && position <= script.parameters.length)) {
      throw syntaxError(script.text, token.start, "this parameter has no value: pass values through the sql template")
    }
    if (token.key === ";") runs.push([])
    else runs.at(-1)?.push(token)
  }
  return runs.filter((run) => run.length > 0).map((run) => new Cursor(script, run))
}

const blocks = (cursors: ReadonlyArray<Cursor>): ReadonlyArray<Block> => {
  const result: Array<Block> = []
  let open: Array<Statement> | undefined

  for (const cursor of cursors) {
    const control = cursor.take("BEGIN", "START TRANSACTION", "COMMIT", "END", "ROLLBACK", "ABORT")
    if (control !== undefined) cursor.accept("TRANSACTION", "WORK")

    if (control === undefined) {
      const parsed = statement(cursor)
      if (open === undefined) result.push({ statements: [parsed], end: undefined })
      else if (transactional.has(parsed.kind)) open.push(parsed)
      else throw new Unsupported({ feature: `${cursor.tokens[0]?.key} ${cursor.tokens[1]?.key} within a transaction` })
    } else if (control === "BEGIN" || control === "START TRANSACTION") {
      if (open !== undefined) throw cursor.error("a transaction is already open")
      open = []
    } else {
      if (open === undefined) throw cursor.error(`${control} needs a BEGIN before it, in the same script`)
      result.push({ statements: open, end: control === "COMMIT" || control === "END" ? "commit" : "rollback" })
      open = undefined
    }
    if (!cursor.isDone) throw cursor.expected("the end of the statement")
  }

  if (open !== undefined)
    throw new InvalidStatement({ reason: "BEGIN needs a COMMIT or a ROLLBACK in the same script" })
  if (result.length === 0) throw new InvalidStatement({ reason: "There is no statement to run" })
  return result
}

const attempt = <A>(read: () => A): Either.Either<A, InvalidStatement | Unsupported> => {
  try {
    return Either.right(read())
  } catch (error) {
    if (error instanceof InvalidStatement || error instanceof Unsupported) return Either.left(error)
    throw error
  }
}

/** `text` has `$n` for the nth of `parameters`. */
export const parse = (
  text: string,
  parameters: ReadonlyArray<Parameter>
): Either.Either<Script, InvalidStatement | Unsupported> =>
  attempt(() => {
    const script: ScriptText = { text, parameters, checks: [] }
    return { blocks: blocks(split(script)), checks: script.checks }
  })

/** Text that must be the name of a table, spelled as in a statement. */
export const parseReference = (text: string): Either.Either<Reference, InvalidStatement | Unsupported> =>
  attempt(() => {
    const cursor = new Cursor({ text, parameters: [], checks: [] }, tokenize(text, maxTokens))
    const reference = Parts.reference(cursor)
    if (!cursor.isDone) throw cursor.expected("the end of the table's name")
    return reference
  })

/** Text that must be one expression and nothing more. */
export const parseExpression = (
  text: string,
  parameters: ReadonlyArray<Parameter>,
  ownValueCount: number
): Either.Either<Fragment, InvalidStatement | Unsupported> =>
  attempt(() => {
    const cursor = new Cursor({ text, parameters, checks: [] }, tokenize(text, maxTokens))
    refuseHiddenValues(cursor.tokens, ownValueCount)
    if (cursor.tokens.some(({ key }) => key === ";")) throw cursor.error("an expression cannot hold a semicolon")
    const fragment = cursor.expression()
    if (!cursor.isDone) throw cursor.expected("the end of the expression")
    return fragment
  })
