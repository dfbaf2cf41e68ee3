/** DDL and row changes that should work through any catalog. */
import { Query, sql } from "@effect-iceberg/core"
import { expect } from "@effect/vitest"
import * as Effect from "effect/Effect"

/** Makes the namespace, and leaves the table `orders` in it with the ids 2, 3 and 4. */
export const run = Effect.fnUntraced(function* (namespace: string) {
  const orders = sql.identifier(namespace, "orders")
  const { rows } = yield* Query.execute(sql`
    CREATE SCHEMA ${sql.identifier(namespace)};
    CREATE TABLE ${orders} (id BIGINT, region VARCHAR, gone INT) PARTITIONED BY (region);
    INSERT INTO ${orders} VALUES (1, 'eu', 0), (2, 'us', 0), (3, 'eu', 0);
    ALTER TABLE ${orders} DROP COLUMN gone;
    ALTER TABLE ${orders} ADD COLUMN total INT;
    UPDATE ${orders} SET total = 20 WHERE id = 2;
    DELETE FROM ${orders} WHERE id = 1;
    MERGE INTO ${orders} o USING (VALUES (3, 30), (4, 40)) s(id, total) ON o.id = s.id
      WHEN MATCHED THEN UPDATE SET total = s.total WHEN NOT MATCHED THEN INSERT VALUES (s.id, 'eu', s.total);
    OPTIMIZE ${orders};
    SELECT * FROM ${orders} ORDER BY id`)
  expect(rows).toEqual([
    { id: 2n, region: "us", total: 20 },
    { id: 3n, region: "eu", total: 30 },
    { id: 4n, region: "eu", total: 40 }
  ])

  const copy = sql.identifier(namespace, "copy")
  const copied = yield* Query.execute(sql`
    CREATE TABLE ${copy} AS FROM ${orders} WHERE region = 'eu';
    SELECT count(*) AS n FROM ${copy}`)
  expect(copied.rows).toEqual([{ n: 2n }])
})
