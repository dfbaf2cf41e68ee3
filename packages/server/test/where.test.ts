import { Expression, TableSchema, Type } from "@effect-iceberg/format"
import { Either } from "effect"
import { expect, it } from "vitest"
import * as Filter from "../src/internal/roles/filter.js"
import * as Where from "../src/internal/roles/where.js"

const schema = TableSchema.make({
  tenant: Type.string,
  n: Type.long,
  score: Type.double,
  open: Type.boolean,
  day: Type.date,
  'a "b"': Type.string,
  owner: Type.struct({ id: Type.int }),
  tags: Type.list(Type.string)
})

const attributes = {
  tenant: "acme",
  hostile: "x' OR '1'='1",
  list: ["a", "b"],
  empty: [],
  digits: "42",
  number: 7,
  rounded: 2 ** 53 + 2,
  yes: "true",
  object: { a: 1 },
  "https://x.test/org": "o"
}

/** What is left after the filter has been stored, filled in and bound. */
const meaning = (where) => {
  const stored = JSON.parse(JSON.stringify(Either.getOrThrow(Where.parse(where, schema))))
  const bound = Expression.bind(
    Filter.fill(stored, (name) => attributes[name]),
    schema
  )
  return Expression.format(Expression.unbind(Either.getOrThrow(bound), schema))
}

it.each([
  ["tenant = :tenant AND n <> 3", 'tenant = "acme" AND n <> 3'],
  ["n = 1 or n = 2 and not open", "n = 1 OR (n = 2 AND open <> true)"],
  ["NOT (n < 1 OR n >= 9007199254740993)", "n >= 1 AND n < 9007199254740993"],
  [":number < n", "n > 7"],
  ["tenant IN :list", 'tenant IN ("a", "b")'],
  ["tenant NOT IN ('it''s', :list, :tenant)", 'tenant NOT IN ("a", "acme", "b", "it\'s")'],
  ["tenant IN :tenant", 'tenant = "acme"'],
  ["tenant IN :empty", "false"],
  ["tenant IS NULL OR owner.id IS NOT NULL", "tenant IS NULL OR owner.id IS NOT NULL"],
  ['"a ""b""" = :"https://x.test/org"', 'a "b" = "o"'],
  ["day >= DATE '2024-01-31' AND score > -1.5e0", 'day >= "2024-01-31" AND score > -1.5'],
  ["tenant = :hostile", "tenant = \"x' OR '1'='1\""],
  ["n = :digits AND score = :digits", "n = 42 AND score = 42"],
  ["tenant = :number AND open = :yes", 'tenant = "7" AND open = true'],
  ["'a' IN :list OR n = 1", "true"],
  [":digits > 50 OR n = 1", "n = 1"],
  ["tenant = :missing OR n = 1", "n = 1"]
])("%s", (where, expected) => expect(meaning(where)).toBe(expected))

it.each(["tenant = #", "tenant <> #", "n > #", "n IN #", "n NOT IN #", "n NOT IN (#)", "# = 1", "# <> 1", "1 IN #"])(
  "an attribute that is missing or does not fit matches no row, also under NOT: %s",
  (template) => {
    const unfit = template.startsWith("tenant") ? [":list", ":rounded"] : [":tenant", ":list"]
    for (const attribute of [":missing", ":object", ...unfit]) {
      const where = template.replace("#", attribute)
      expect([meaning(where), meaning(`NOT (${where})`)], where).toEqual(["false", "false"])
    }
  }
)

it.each([
  ["", "Expected a column, a literal or an :attribute at the end"],
  ["Tenant = 'a'", 'did you mean "tenant"'],
  ['tenant = "acme"', "Text takes single quotes"],
  ["tenant = 5", "Expected text"],
  ["n = 'five'", "Expected a number"],
  ["day < 'soon'", "2024-01-31"],
  ["tenant", "Expected text"],
  ["tenant = NULL", "write IS NULL"],
  [":tenant IS NULL", "IS NULL takes a column"],
  ["lower(tenant) = 'a'", "calls no function"],
  ["tenant LIKE 'a%'", "Expected a comparison, IN or IS NULL at character 8, but found LIKE"],
  ["tenant IN (SELECT 1)", "but found SELECT"],
  ["tenant = 'a", "An unclosed quote at character 10"],
  ["n = 1; DROP TABLE t", 'Unexpected ";"'],
  ["n = 1 n = 2", "Expected AND or OR"],
  ["(n = 1", "Expected ) at the end"],
  ["tags = 'a'", "not a primitive"],
  [`${"(".repeat(5000)}n = 1`, "nests deeper"]
])("refuses filter %#, and says why", (where, cause) =>
  expect(Either.getOrThrow(Either.flip(Where.parse(where, schema))).message).toContain(cause)
)
