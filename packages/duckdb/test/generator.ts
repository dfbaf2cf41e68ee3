/**
 * Random SQL in which tables, aliases, common tables, columns and struct fields all take their names from one small pool.
 * References are drawn from what is in scope, and then shortened or mistaken, so that many mean more than one thing.
 */
import { FastCheck as fc } from "effect"

export const pool = ["a", "b", "k", "t"]

export interface Column {
  readonly name: string
  /** The fields of a struct. Every other value is an integer. */
  readonly fields?: ReadonlyArray<string>
}

export interface Relation {
  readonly name: string
  readonly columns: ReadonlyArray<Column>
}

/** What a statement may name, and the relations whose columns are in reach. */
interface Scope {
  readonly tables: ReadonlyArray<Relation>
  readonly relations: ReadonlyArray<Relation>
  readonly depth: number
}

/** `failing` adds expressions that raise an error, with the value in it, on some rows. */
export const generator = (seed: number, { failing = false } = {}) => {
  const numbers = fc.sample(fc.noBias(fc.infiniteStream(fc.noBias(fc.nat()))), { seed, numRuns: 1 })[0]
  const below = (limit) => numbers.next().value % limit
  const chance = (percent) => below(100) < percent
  const pick = (items) => items[below(items.length)]
  const oneOf = (...choices) => pick(choices)()
  const times = (count, make) => Array.from({ length: count }, (_, index) => make(index))
  const some = (items, count) => {
    const left = [...items]
    return times(Math.min(count, left.length), () => left.splice(below(left.length), 1)[0])
  }

  const constant = () => (chance(8) ? "NULL::INT" : String(below(5)))
  const integers = ({ columns }) => columns.filter(({ fields }) => fields === undefined)
  const struct = (fields, value) => `{${fields.map((name) => `${name}: ${value()}`).join(", ")}}`
  const cell = ({ fields }, value) => (fields ? struct(fields, value) : value())

  const reference = ({ relations }: Scope) => {
    if (relations.length === 0) return constant()
    const relation = pick(relations)
    const { fields, name } = pick(relation.columns)
    const isShared = relations.some((other) => other !== relation && other.columns.some((one) => one.name === name))
    const isBare = chance(isShared ? 10 : 50)
    return [...(isBare ? [] : [relation.name]), name, ...(fields ? [pick(fields)] : [])].join(".")
  }

  const deeper = (scope: Scope, relations): Scope => ({ ...scope, relations, depth: scope.depth + 1 })

  const value = (scope: Scope) => {
    if (failing && chance(12)) {
      const one = reference(scope)
      return pick([
        `CASE WHEN ${one} > ${below(9)} THEN error('saw ' || ${one}) ELSE 1 END`,
        `(${one} || 'x')::INT`,
        `${one} * 500000000`
      ])
    }
    if (scope.depth < 2 && chance(8)) return `(${subquery(scope, (inner) => `max(${inner.own})`)})`
    return oneOf(
      () => reference(scope),
      () => reference(scope),
      () => `${reference(scope)} + ${below(3)}`,
      () => `coalesce(${reference(scope)}, ${constant()})`,
      constant
    )
  }

  const subquery = (outer: Scope, item) => {
    const { relation, sql } = source(deeper(outer, []))
    const hidden = outer.relations.filter(({ name }) => name !== relation.name)
    const scope = deeper(outer, [relation, ...(chance(60) ? hidden : [])])
    const own = `${relation.name}.${pick(integers(relation)).name}`
    return `SELECT ${item({ own })} FROM ${sql}${chance(70) ? ` WHERE ${condition(scope)}` : ""}`
  }

  const term = (scope: Scope) => {
    if (scope.depth < 2 && chance(14)) {
      return oneOf(
        () => `${reference(scope)} ${pick(["IN", "NOT IN"])} (${subquery(scope, ({ own }) => own)})`,
        () => `${pick(["", "NOT "])}EXISTS (${subquery(scope, () => "1")})`
      )
    }
    return oneOf(
      () => `${reference(scope)} ${pick(["=", "<", ">=", "<>"])} ${below(5)}`,
      () => `${reference(scope)} ${pick(["=", "<", ">=", "<>"])} ${below(5)}`,
      () => `${reference(scope)} ${pick(["=", "<=", "IS DISTINCT FROM"])} ${value(scope)}`,
      () => `${reference(scope)} ${pick(["IS NULL", "IS NOT NULL", "BETWEEN 1 AND 3", "IN (0, 2)", "NOT IN (1, 4)"])}`
    )
  }

  const condition = (scope: Scope) =>
    oneOf(
      () => term(scope),
      () => term(scope),
      () => `${term(scope)} AND ${term(scope)}`,
      () => `(${term(scope)} OR ${pick(["", "NOT "])}${term(scope)})`
    )

  const equality = (scope: Scope, left, right) =>
    `${reference({ ...scope, relations: [left] }).replace(/^(?=\w+$)/, `${left.name}.`)} = ${right.name}.${pick(integers(right)).name}`

  /** One relation, under a name that is not `taken`. */
  const source = (scope: Scope, taken = []) => {
    const free = pool.filter((name) => !taken.includes(name))
    const alias = pick(free.length > 0 ? free : ["z"])
    if (scope.depth < 2 && chance(20)) {
      const { columns, sql } = query(deeper(scope, []))
      return { sql: `(${sql}) AS ${alias}`, relation: { name: alias, columns } }
    }
    if (chance(10)) {
      const columns = some(pool, 2).map((name) => ({ name }))
      const rows = some([0, 1, 2, 3, 4], 3).map((key) => `(${key}, ${constant()})`)
      return {
        sql: `(VALUES ${rows.join(", ")}) AS ${alias}(${columns.map(({ name }) => name).join()})`,
        relation: { name: alias, columns }
      }
    }
    const table = pick(scope.tables)
    return taken.includes(table.name) || chance(30)
      ? { sql: `${table.name} AS ${alias}`, relation: { ...table, name: alias } }
      : { sql: table.name, relation: table }
  }

  /** One relation or a join of two. */
  const sources = (scope: Scope, taken = []) => {
    const first = source(scope, taken)
    if (chance(65)) return { sql: first.sql, relations: [first.relation] }
    const second = source(scope, [...taken, first.relation.name])
    const relations = [first.relation, second.relation]
    const shared = integers(first.relation).filter(({ name }) =>
      integers(second.relation).some((one) => one.name === name)
    )
    const join =
      shared.length > 0 && chance(50) ? `USING (${pick(shared).name})` : `ON ${equality(scope, ...relations)}`
    return { sql: `${first.sql} ${pick(["JOIN", "JOIN", "LEFT JOIN", "FULL JOIN"])} ${second.sql} ${join}`, relations }
  }

  const query = (outer: Scope, width = 1 + below(3)) => {
    const from = sources(outer)
    const scope = { ...outer, relations: from.relations }
    const columns = some(pool, width).map((name) => ({ name }))
    const items = columns.map(({ name }) => `(${value(scope)})::INT AS ${name}`)
    const where = chance(65) ? ` WHERE ${condition(scope)}` : ""
    return { columns, sql: `SELECT ${pick(["", "DISTINCT "])}${items.join(", ")} FROM ${from.sql}${where}` }
  }

  /** A statement, at times under a common table that hides one of the tables. */
  const withCommonTable = (tables, spared, body) => {
    const scope = { tables, relations: [], depth: 0 }
    if (chance(75)) return body(scope)
    const name = pick(pool.filter((one) => one !== spared))
    const { columns, sql } = query(deeper(scope, []))
    const visible = [...tables.filter((table) => table.name !== name), { name, columns }]
    return `WITH ${name} AS (${sql}) ${body({ ...scope, tables: visible })}`
  }

  const assignments = (scope: Scope, columns) =>
    some(columns, 1 + below(2))
      .map((column) => `${column.name} = ${cell(column, () => value(scope))}`)
      .join(", ")

  const returning = (target, isMerge = false) =>
    chance(30) ? ` RETURNING ${isMerge ? "merge_action, " : ""}${pick(["*", pick(target.columns).name])}` : ""

  const targetOf = (table) => {
    const name = chance(30) ? pick(pool) : table.name
    return { sql: name === table.name ? name : `${table.name} AS ${name}`, relation: { ...table, name } }
  }

  /** The other tables of a joined change, and its condition. */
  const joined = (outer: Scope, target, keyword) => {
    const from = chance(60) ? sources(outer, [target.name]) : undefined
    const scope = { ...outer, relations: [target, ...(from?.relations ?? [])] }
    const where = from ? `${equality(scope, target, pick(from.relations))} AND ${term(scope)}` : condition(scope)
    return { scope, sql: `${from ? ` ${keyword} ${from.sql}` : ""} WHERE ${where}` }
  }

  const changes = {
    insert: (scope, table) => {
      const columns = integers(table)
      return `INSERT INTO ${table.name} (${columns.map(({ name }) => name)}) ${query(scope, columns.length).sql}${returning(table)}`
    },
    delete: (outer, table) => {
      const target = targetOf(table)
      return `DELETE FROM ${target.sql}${joined(outer, target.relation, "USING").sql}${returning(table)}`
    },
    update: (outer, table) => {
      const target = targetOf(table)
      const { scope, sql } = joined(outer, target.relation, "FROM")
      return `UPDATE ${target.sql} SET ${assignments(scope, table.columns)}${sql}${returning(table)}`
    },
    merge: (outer, table) => {
      const target = targetOf(table)
      const from = source(outer, [target.relation.name])
      const within = (...relations) => ({ ...outer, relations })
      const both = within(target.relation, from.relation)
      const shared = integers(table).filter(({ name }) => integers(from.relation).some((one) => one.name === name))
      const on = `ON ${equality(both, target.relation, from.relation)}${chance(40) ? ` AND ${term({ ...both, depth: 2 })}` : ""}`
      const change = (scope) => (chance(35) ? "DELETE" : `UPDATE SET ${assignments(scope, table.columns)}`)
      const insert = (scope) =>
        `INSERT VALUES (${table.columns.map((column) => cell(column, () => value(scope))).join(", ")})`
      const sides = [
        ["MATCHED", both, change],
        ["NOT MATCHED", within(from.relation), insert],
        ["NOT MATCHED BY SOURCE", within(target.relation), change]
      ]
      const whens = some(sides, 1 + below(3)).flatMap(([side, scope, outcome]) =>
        some([0, 1], 1 + below(2))
          .sort((a, b) => a - b)
          .map((place) => `WHEN ${side}${place === 0 ? ` AND ${term(scope)}` : ""} THEN ${outcome(scope)}`)
      )
      const join = shared.length > 0 && chance(25) ? `USING (${pick(shared).name})` : on
      return `MERGE INTO ${target.sql} USING ${from.sql} ${join} ${whens.join(" ")}${returning(table, true)}`
    },
    /** By the first column, which has to be the table's key. */
    upsert: (outer, table) => {
      const [key, ...others] = table.columns
      const rows = some([0, 1, 2, 3, 4, 5], 3).map(
        (id) => `(${[id, ...others.map((column) => cell(column, constant))].join(", ")})`
      )
      const excluded = { ...table, name: "excluded" }
      const own = { ...outer, relations: [table], depth: 2 }
      const scope = chance(50) ? own : { ...own, relations: [table, excluded] }
      const update = () => `DO UPDATE SET ${assignments(scope, others)}${chance(40) ? ` WHERE ${term(scope)}` : ""}`
      return `INSERT INTO ${table.name} VALUES ${rows.join(", ")} ON CONFLICT (${key.name}) ${chance(25) ? "DO NOTHING" : update()}${returning(table)}`
    }
  }

  return {
    below,
    chance,
    pick,
    some,
    times,
    /** Two integer columns, and then one that may be a struct. */
    table: (name): Relation => ({
      name,
      columns: some(pool, 3).map((column, index) =>
        index === 2 && chance(80) ? { name: column, fields: some(pool, 2) } : { name: column }
      )
    }),
    definition: ({ columns }: Relation) =>
      columns
        .map(
          ({ fields, name }) => `${name} ${fields ? `STRUCT(${fields.map((field) => `${field} INT`).join()})` : "INT"}`
        )
        .join(", "),
    /** The cells of a row after its first. */
    cells: ({ columns }: Relation, value = constant) => columns.slice(1).map((column) => cell(column, value)),
    view: (tables) => query({ tables, relations: [], depth: 1 }),
    query: (tables) => withCommonTable(tables, undefined, (scope) => query(scope).sql),
    change: (kind: keyof typeof changes, tables, table) =>
      withCommonTable(tables, table.name, (scope) => changes[kind](scope, table))
  }
}
