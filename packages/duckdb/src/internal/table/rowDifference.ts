/** SQL that turns the rows which a commit removed and added into its inserts, deletes and updates. */
import * as TableSchema from "@effect-iceberg/format/TableSchema"
import * as Type from "@effect-iceberg/format/Type"
import { quoteName, typeSql } from "../sql/types.js"

/** SQL takes the two zeros for equal, and a variant's 1 for its 1.0. Their text tells them apart. */
const comparesLoosely = (type: Type.Type): boolean =>
  Type.isFloating(type) || Type.isVariant(type) || Type.children(type).some((child) => comparesLoosely(child.type))

export interface Sides {
  /** Queries with the schema's columns, and then `rowId`. */
  readonly removed: ReadonlyArray<string>
  readonly added: ReadonlyArray<string>
  readonly rowId: string
}

/**
 * Gives the schema's columns and then the type of the change, deletes first and each update's two rows together.
 *
 * A row that is on both sides was only carried over, and cancels out. Of the rest, two with one row id are an update, and
 * so are two that alone have their identifier.
 */
export const rowDifference = (schema: TableSchema.TableSchema, { added, removed, rowId }: Sides): string => {
  const stored = schema.fields.filter(({ type }) => type.kind !== "unknown")
  const alias = ({ id }: Type.Field): string => `field${id}`
  const compared = stored.flatMap((field) => [
    [quoteName(field.name), alias(field)],
    ...(comparesLoosely(field.type) ? [[`CAST(${quoteName(field.name)} AS VARCHAR)`, `text${field.id}`]] : [])
  ])
  const values = compared.map(([, name]) => `${name}, `).join("")
  const sideOf = (sign: number) => (rows: string) =>
    `SELECT ${compared.map(([value, name]) => `${value} AS ${name}, `).join("")}${quoteName(rowId)} AS row_id, ${sign} AS sign FROM (${rows})`

  const identifier = schema.identifierFieldIds.map((id) => {
    const [column, ...below] = TableSchema.pathTo(schema, id) ?? []
    return [column && alias(column), ...below.map(({ name }) => quoteName(name))].join(".")
  })
  const arePair = (key: ReadonlyArray<string>): string => {
    const window = `OVER (PARTITION BY ${key.join(", ")})`
    return `abs(net) = 1 AND count(*) ${window} = 2 AND sum(net) ${window} = 0`
  }
  // An update that is paired by row id may have changed its identifier, which must not reorder its two rows.
  const order = [
    "if(change.is_update, 0, change.net // abs(change.net))",
    "change.pair",
    ...identifier.map((key) => `if(change.pair IS NULL, change.${key}, NULL)`),
    "change.net"
  ]
  const outputs = schema.fields.map(
    (field) => `${stored.includes(field) ? alias(field) : `NULL::${typeSql(field.type)}`} AS ${quoteName(field.name)}`
  )

  return `WITH sides AS (${[...removed.map(sideOf(-1)), ...added.map(sideOf(1))].join(" UNION ALL ")}),
    moved AS (SELECT ${values}row_id, sum(sign) AS net FROM sides GROUP BY ALL HAVING net <> 0),
    by_row_id AS (SELECT *, CASE WHEN ${arePair(["row_id"])} THEN row_id END AS pair FROM moved),
    changed AS (SELECT ${values}pair, sum(net) AS total FROM by_row_id GROUP BY ALL HAVING total <> 0),
    paired AS (
      SELECT *, pair IS NOT NULL${identifier.length > 0 ? ` OR ${arePair(["pair", ...identifier])}` : ""} AS is_update
      FROM (SELECT *, CAST(total AS BIGINT) AS net FROM changed))
    SELECT ${outputs.map((output) => `${output}, `).join("")}
      CASE WHEN is_update THEN if(net < 0, 'UPDATE_BEFORE', 'UPDATE_AFTER') ELSE if(net < 0, 'DELETE', 'INSERT') END AS _change_type
    FROM (SELECT *, unnest(range(abs(net))) FROM paired) AS change
    ORDER BY ${order.join(", ")}`
}
