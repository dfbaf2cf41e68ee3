/** The options that each write takes. */
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import type { SnapshotOptions } from "../../Action.js"
import { isStatement } from "../../Sql.js"
import type * as TableWriter from "../../TableWriter.js"
import { callback, expression, flag, listOf, required, type Rule, type Rules, text } from "../options.js"

const where: Rule = {
  expected: "an Expression or an sql condition",
  accepts: (value) => isStatement(value) || expression.accepts(value)
}

export const schema: Rule = { expected: "a Schema", accepts: Schema.isSchema }

export const summary: Rule = {
  expected: "an object of strings",
  accepts: (value) => Predicate.isRecord(value) && Object.values(value).every(Predicate.isString)
}

export const append: Rules<SnapshotOptions> = { branch: text, summary }
export const overwrite: Rules<TableWriter.OverwriteOptions> = { where, ...append }
export const upsert: Rules<TableWriter.UpsertOptions> = { keys: listOf("column names", Predicate.isString), ...append }
export const remove: Rules<TableWriter.FilterOptions> = { where: required(where), ...append }
export const update: Rules<TableWriter.UpdateOptions> = {
  set: required({ expected: "an object keyed by column name", accepts: Predicate.isRecord }),
  ...remove
}
export const compact: Rules<TableWriter.CompactOptions> = {
  where,
  all: flag,
  worthwhile: flag,
  onProgress: callback,
  ...append
}
