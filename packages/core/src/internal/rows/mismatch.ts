/** Says where and why a row does not fit its `Schema`. A value may be personal, so no value or map key is quoted. */
import type * as ParseResult from "effect/ParseResult"
import * as Predicate from "effect/Predicate"
import * as AST from "effect/SchemaAST"
import { RowMismatch } from "../../QueryError.js"

/** What kind of value this is. */
export const kindOf = (value: unknown): string => {
  if (value === null || value === undefined) return String(value)
  if (typeof value !== "object") return `a ${typeof value}`
  if (Array.isArray(value)) return "an array"
  const name: unknown = Object.getPrototypeOf(value)?.constructor?.name
  return typeof name === "string" && name !== "Object" ? `an instance of ${name}` : "an object"
}

type Path = ReadonlyArray<PropertyKey>

const isKeyData = (parent: AST.AST | undefined, key: PropertyKey): boolean =>
  parent !== undefined &&
  AST.isTypeLiteral(parent) &&
  parent.indexSignatures.length > 0 &&
  !parent.propertySignatures.some(({ name }) => name === key)

const partsOf = ({ issues }: ParseResult.Composite): ReadonlyArray<ParseResult.ParseIssue> =>
  Predicate.hasProperty(issues, "_tag") ? [issues] : issues

/** Whether all that is wrong is keys that hold no data: undefined ones, symbols, and a class's own state. */
export const losesNothing = (issue: ParseResult.ParseIssue): boolean => {
  switch (issue._tag) {
    case "Pointer": {
      if (issue.issue._tag !== "Unexpected") return losesNothing(issue.issue)
      const isPlain = [Object.prototype, null].includes(Object.getPrototypeOf(issue.actual))
      return !isPlain || typeof issue.path === "symbol" || issue.issue.actual === undefined
    }
    case "Composite":
      return AST.isUnion(issue.ast) ? partsOf(issue).some(losesNothing) : partsOf(issue).every(losesNothing)
    case "Refinement":
    case "Transformation":
      return losesNothing(issue.issue)
    default:
      return false
  }
}

const locate = (issue: ParseResult.ParseIssue, path: Path, parent?: AST.AST): readonly [Path, string] => {
  const unlike = (ast: AST.AST) => [path, `expected ${String(ast)}, but got ${kindOf(issue.actual)}`] as const
  switch (issue._tag) {
    case "Pointer": {
      const keys: Path = typeof issue.path === "object" ? issue.path : [issue.path]
      return locate(issue.issue, [...path, ...keys.map((key) => (isKeyData(parent, key) ? "value" : key))])
    }
    case "Composite": {
      const faults = partsOf(issue).filter((one) => !losesNothing(one))
      if (!AST.isUnion(issue.ast) && faults[0]) return locate(faults[0], path, issue.ast)
      const found = partsOf(issue).map((one) => locate(one, path, issue.ast))
      // Each member of a union fails in its own way, and the one that got furthest says most.
      const deepest = found.reduce((best, one) => (one[0].length > best[0].length ? one : best))
      return deepest[0].length === path.length ? unlike(issue.ast) : deepest
    }
    case "Refinement":
      return issue.kind === "From"
        ? locate(issue.issue, path)
        : [path, `expected ${String(issue.ast)}, but got ${kindOf(issue.actual)} that is not one`]
    case "Transformation":
      return issue.kind === "Transformation"
        ? [path, `${String(issue.ast)} cannot convert it, which is ${kindOf(issue.actual)}`]
        : locate(issue.issue, path)
    case "Missing":
      return [path, "it is missing"]
    case "Unexpected":
      return [path, "the schema has no such key"]
    case "Type":
    case "Forbidden":
      return unlike(issue.ast)
  }
}

const columnAt = (path: Path): string | undefined => (path.length > 0 ? path.map(String).join(".") : undefined)

/** The failure of a `Schema` over one row. */
export const faultOf = (issue: ParseResult.ParseIssue): Pick<RowMismatch, "column" | "reason"> => {
  const [path, reason] = locate(issue, [])
  return { column: columnAt(path), reason }
}

/** The failure of a `Schema` over an array of rows, which `before` rows came before. */
export const mismatchOf = (
  issue: ParseResult.ParseIssue,
  during: RowMismatch["during"],
  before: number
): RowMismatch => {
  const [[index, ...path], reason] = locate(issue, [])
  return new RowMismatch({ during, row: before + Number(index) + 1, column: columnAt(path), reason })
}
