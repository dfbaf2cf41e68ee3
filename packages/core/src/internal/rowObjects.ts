/** Turns columns into objects, which is most of the time that a large result takes. */
import { LRUCache } from "lru-cache"
import { compileFunction } from "node:vm"
import type { Batch, Row, Value } from "../Batch.js"

type Maker = (values: Batch["values"], rowCount: number) => Array<Row>

/** Fewer rows do not repay compiling. */
const manyRows = 512

const makers = new LRUCache<string, Maker>({ maxSize: 2 ** 20, sizeCalculation: (_, keys) => keys.length + 1024 })

/** A literal is several times as fast as setting properties by name. Names enter the code only as JSON strings. */
const makerOf = (names: ReadonlyArray<string>): Maker => {
  const fields = names.map((name, index) => {
    // Only a computed key makes `__proto__` a property of the object's own.
    const key = name === "__proto__" ? '["__proto__"]' : JSON.stringify(name)
    return `${key}: c${index}[row] ?? null`
  })
  const literal = `{ ${fields.join(", ")} }`
  const known = makers.get(literal)
  if (known !== undefined) return known
  const body = `${names.map((_, index) => `const c${index} = values[${index}] ?? [];`).join(" ")}
    const rows = new Array(rowCount)
    for (let row = 0; row < rowCount; row++) rows[row] = ${literal}
    return rows`
  const maker = compileFunction(body, ["values", "rowCount"]) as Maker
  makers.set(literal, maker)
  return maker
}

export const rowObjects = ({ columns, rowCount, values }: Batch): Array<Row> => {
  const names = columns.map(({ name }) => name)
  if (rowCount >= manyRows) return makerOf(names)(values, rowCount)

  // Copies of one template share its shape, and already own a column named `__proto__`.
  const template: Row = Object.fromEntries(names.map((name) => [name, null]))
  const rows = Array.from({ length: rowCount }, (): Record<string, Value> => ({ ...template }))
  names.forEach((name, column) => rows.forEach((row, index) => (row[name] = values[column]?.[index] ?? null)))
  return rows
}
