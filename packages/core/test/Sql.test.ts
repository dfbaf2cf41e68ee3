import { Sql, sql } from "@effect-iceberg/core"
import { describe, expect, it } from "vitest"

const compile = (statement) => Sql.compile(statement, (position) => `<${position}>`)

describe("text with parameters", () => {
  it("takes numbered placeholders in any order, also within a template", () => {
    const inner = sql.compiled({ sql: "b = $2 AND a = $1 AND c = $2", parameters: ["a", [1n, 2n]] })
    expect(compile(sql`${0} AND ${inner}`)).toEqual({
      text: "<1> AND b = <2> AND a = <3> AND c = <4>",
      parameters: [0, [1n, 2n], "a", [1n, 2n]]
    })
  })

  it("leaves alone what only looks like a placeholder", () => {
    const decoys = `'it''s ? $1' E'\\' ?' "a?" a$1 $$ ? $1 $$ $x$ $$ ? $x$ /* ? */ -- $1 ?\n`
    for (const values of [{ params: [1, null] }, { bindings: [1, null] }]) {
      expect(compile(sql.compiled({ sql: `? ${decoys} ?`, ...values }))).toEqual({
        text: `<1> ${decoys} <2>`,
        parameters: [1, null]
      })
    }
  })

  it.each([
    ["$1 $2", [1], /No value was given for parameter 2/],
    ["$1", [undefined], /pass null/],
    ["$1", [1, 2], /uses 1 of its 2/],
    ["$1 ?", [1], /not both/],
    ["? $1", [1], /not both/],
    ["$1", [{ secret: 1 }], /^The type of parameter 1 is not one that SQL has$/]
  ])("refuses %s with %j", (text, parameters, message) => {
    expect(() => sql.unsafe(text, parameters)).toThrow(message)
  })
})

it("only sql.unsafe makes a statement unsafe, wherever it stands", () => {
  const outside = sql.unsafe("1")
  const own = [sql.identifier("a"), sql.list([]), sql.list([1, 2]), sql.compiled({ sql: "?", parameters: [1] })]
  expect(Sql.hasUnsafeText(sql`SELECT ${sql.join(own)}`)).toBe(false)
  for (const statement of [sql`(${sql`${outside}`})`, sql.list([1, outside]), sql.join([1, 2], outside)]) {
    expect(Sql.hasUnsafeText(statement)).toBe(true)
  }
})
