/** Requests and answers for the tables of the `events` recipe. */
import type { Series } from "../Series.js"
import type { Query, Scan } from "../workers/protocol.js"

/** A query that a contestant without SQL can run too. */
export const select = (table: string, scan: Scan): Query => {
  const where = scan.where === undefined ? "" : ` WHERE ${scan.where}`
  const limit = scan.limit === undefined ? "" : ` LIMIT ${scan.limit}`
  return { op: "query", sql: `SELECT ${scan.columns.join(", ")} FROM ${table}${where}${limit}`, tables: [table], scan }
}

export const columns: ReadonlyArray<string> = ["id", "name", "amount", "kind"]

export const rowOf = (id: number): ReadonlyArray<unknown> => [id, `name ${id}`, id / 4, id % 16]

/** The number of the first `count` rows, and the sum of their ids. */
export const tallyOf = (count: number): ReadonlyArray<number> => [count, (count * (count - 1)) / 2]

/** The table of the small queries. */
export const small = { events: { kind: "events", files: 10, rowsPerFile: 10_000 } } as const

/** Ids all over that table. */
export const smallIds = (from: number, count: number): ReadonlyArray<number> =>
  Array.from({ length: count }, (_, index) => ((from + index) * 7919) % 100_000)

const templated = (text: TemplateStringsArray, ...values: ReadonlyArray<number>): Pick<Query, "sql" | "template"> => ({
  sql: String.raw(text, ...values),
  template: { pieces: [...text], values }
})

export const lookUp = (id: number): Query => ({
  ...select("events", { columns, where: `id = ${id}` }),
  ...templated`SELECT id, name, amount, kind FROM events WHERE id = ${id}`
})

export const lookUps =
  (first: number): Series =>
  (index) => {
    const [id = 0] = smallIds(first + index, 1)
    return { request: lookUp(id), answer: [rowOf(id)] }
  }

const rangeLength = 4000

/** Totals by kind over a range of ids, which lies in one file or two. */
export const aggregates: Series = (index) => {
  const from = (index * 7919) % (100_000 - rangeLength)
  const text = templated`SELECT e.kind AS k, count(*) AS n, sum(e.amount) AS total FROM events AS e
    WHERE e.id >= ${from} AND e.id < ${from + rangeLength} GROUP BY k ORDER BY k`
  const count = rangeLength / 16
  const answer = Array.from({ length: 16 }, (_, offset) => {
    const first = from + offset
    return [first % 16, count, (count * first + 8 * count * (count - 1)) / 4]
  })
  return { request: { op: "query", tables: ["events"], ...text }, answer }
}
