-- case: tells a table from a struct column of the same name
CREATE TABLE orders AS FROM (VALUES (1, {id: 1, status: 'active'}), (2, {id: 2, status: 'active'})) given(id, customer);
CREATE TABLE customer AS FROM (VALUES (1, 'erased'), (2, 'active')) given(id, status);
MERGE INTO orders USING customer ON customer.id = orders.customer.id AND customer.status = 'erased'
  WHEN MATCHED THEN UPDATE SET id = 10 WHEN NOT MATCHED THEN INSERT (id) VALUES (customer.id + 20);
UPDATE orders SET id = 11 FROM customer WHERE customer.id = orders.customer.id AND customer.status = 'erased';
-- counts: [0, 0, 1]
DELETE FROM orders USING customer WHERE customer.id = orders.customer.id AND customer.status = 'erased';

-- case: takes a USING column for the join's, although the target has one too
CREATE TABLE t AS SELECT 1 AS id, 9 AS k;
CREATE TABLE a AS SELECT 5 AS k, 1 AS tid;
CREATE TABLE b AS SELECT 5 AS k;
-- counts: [0, 1, 0]
UPDATE t SET id = 2 FROM a JOIN b USING (k) WHERE t.id = tid AND k = 5;
DELETE FROM t USING a JOIN b USING (k) WHERE t.id = tid + 1 AND k = 5;

-- case: takes an alias for itself, although a metadata column has its name
CREATE TABLE t AS FROM (VALUES (1, 'a'), (2, 'b'), (3, 'c'), (4, 'c')) given(id, k);
-- counts: [0, 0, 1]
DELETE FROM t WHERE id IN (SELECT id FROM (SELECT *, row_number() OVER (PARTITION BY k ORDER BY id) AS _pos FROM t) WHERE _pos > 1);

-- case: takes a word for another table's column, although the target goes by it
CREATE TABLE t AS FROM (VALUES (1, 0), (2, 0)) given(id, n);
CREATE TABLE u AS SELECT 1 AS id, 5 AS t;
UPDATE t SET n = t FROM u WHERE u.id = t.id;
UPDATE t SET n = n + (SELECT max(t) FROM u);
DELETE FROM t WHERE id = 1 AND EXISTS (SELECT t.* FROM u AS t);

-- case: names the target's columns by its namespace
CREATE TABLE t AS FROM (VALUES (1, 0), (2, 0), (3, 0)) given(id, n);
CREATE TABLE s AS SELECT 1 AS id, 5 AS n;
UPDATE $schema.t SET n = $schema.t.n + 1 WHERE $schema.t.id > 1;
DELETE FROM t WHERE $schema.t.id = 3;
MERGE INTO $schema.t USING $schema.s ON $schema.t.id = $schema.s.id WHEN MATCHED THEN UPDATE SET n = $schema.s.n + $schema.t.n;

-- case: sets several columns from a row
CREATE TABLE t (a INT, b TEXT DEFAULT 'none', s STRUCT(x INT, y TEXT));
INSERT INTO t VALUES (1, '2', NULL);
UPDATE t SET (a, b) = ROW(b, a);
UPDATE t SET (a, b) = (a + 1, b || '!'), s = ROW(a, b);
UPDATE t SET b = DEFAULT;

-- case: refuses a value that is not of one row
CREATE TABLE t AS SELECT 1 AS id, 'a' AS tag;
-- error: ^InvalidStatement.*UNNEST
UPDATE t SET tag = unnest(['x', 'y']);
-- error: ^InvalidStatement.*UNNEST
UPDATE t SET tag = regexp_split_to_table('x y', ' ');
-- error: ^InvalidStatement.*window
UPDATE t SET id = row_number() OVER ();
-- error: ^InvalidStatement.*aggregate
UPDATE t SET id = max(5);
-- error: ^InvalidStatement.*UNNEST
MERGE INTO t USING (SELECT 2 AS id) s USING (id) WHEN NOT MATCHED THEN INSERT VALUES (unnest([1, 2]), 'x');
-- error: ^InvalidStatement.*UNNEST
MERGE INTO t USING (SELECT 2 AS id) s USING (id) WHEN NOT MATCHED BY SOURCE THEN UPDATE SET id = unnest([1, 2]);
-- error: ^InvalidStatement.*UNNEST
INSERT INTO t VALUES (1, 'b') ON CONFLICT (id) DO UPDATE SET tag = unnest(['x', 'y']);
UPDATE t SET tag = (SELECT max(x) FROM (SELECT unnest(['x', 'y']) AS x));

-- case: reads the clock, or a column named as it, beside another table
CREATE TABLE g AS SELECT 1 AS a, TIMESTAMPTZ '1960-01-01' AS ts, 30 AS age FROM range(2);
CREATE TABLE o AS SELECT 1 AS a;
UPDATE g SET age = age + 1 FROM o WHERE g.a = o.a AND age > 20;
DELETE FROM g USING o WHERE g.a = o.a AND g.ts < now();

-- case: has one time throughout a transaction
-- judge: none
CREATE TABLE t (id INT, ts TIMESTAMPTZ);
BEGIN; INSERT INTO t VALUES (1, now()), (2, NULL); UPDATE t SET ts = now() WHERE id = 2; INSERT INTO t SELECT 3, now(); COMMIT;
-- rows: [[3, 1]]
SELECT count(ts), count(DISTINCT ts) FROM t;

-- case: evaluates a random common table once in a change
-- judge: none
CREATE TABLE t AS SELECT 1 AS id, 0::DOUBLE AS a, 1::DOUBLE AS b;
WITH r AS MATERIALIZED (SELECT random() AS x), first AS (FROM r), second(y) AS (FROM r)
MERGE INTO t USING first ON true WHEN MATCHED THEN UPDATE SET a = x, b = (FROM second);
-- rows: [[true]]
SELECT a = b FROM t;
WITH r AS (SELECT random() AS x) INSERT INTO t SELECT 1, x, 0 FROM r ON CONFLICT (id) DO UPDATE SET a = excluded.a, b = (FROM r);
-- rows: [[true]]
SELECT a = b FROM t;
WITH r AS MATERIALIZED (SELECT random() AS x) UPDATE t SET a = x, b = (FROM r) FROM r;
-- rows: [[true]]
SELECT a = b FROM t;
INSERT OVERWRITE t SELECT range, 0, 0 FROM range(100);
WITH RECURSIVE few AS (SELECT id FROM t WHERE random() < 0.5) INSERT INTO t REPLACE WHERE id IN (FROM few) SELECT id, 1, 1 FROM few;
-- rows: [[100, 100]]
SELECT count(*), count(DISTINCT id) FROM t;

-- case: evaluates a random join once
-- judge: none
CREATE TABLE t AS SELECT range AS id, 'old' AS kind FROM range(200);
MERGE INTO t USING range(200) s(id) ON t.id = s.id AND random() < 0.5
  WHEN MATCHED THEN UPDATE SET kind = 'matched' WHEN NOT MATCHED THEN INSERT VALUES (s.id, 'new') WHEN NOT MATCHED BY SOURCE THEN DELETE;
-- rows: [[200, 200, 2]]
SELECT count(*), count(DISTINCT id), count(DISTINCT kind) FROM t;

-- case: computes a clause's values only for the rows that reach it
-- judge: none
CREATE TABLE t AS SELECT 1 AS id, 0 AS n;
-- counts: [1, 0, 0]
MERGE INTO t USING (VALUES (1, 'not a number'), (2, '5')) s(id, x) ON t.id = s.id WHEN NOT MATCHED THEN INSERT VALUES (id, x::INT);

-- case: merges on USING, whose columns need no table
CREATE TABLE t AS FROM (VALUES (1, 10), (2, 20)) given(id, n);
MERGE INTO t USING (VALUES (1, 1), (3, 3)) s(id, m) USING (id)
  WHEN MATCHED AND id = 1 THEN UPDATE SET n = n + m + id WHEN NOT MATCHED THEN INSERT VALUES (id, m)
  WHEN NOT MATCHED BY SOURCE THEN UPDATE SET n = id;
MERGE INTO t USING (SELECT 7 AS n, 1 AS id UNION ALL SELECT 8, 4) s USING (id) WHEN MATCHED THEN UPDATE BY NAME WHEN NOT MATCHED THEN INSERT BY NAME;
-- duckdb: UPDATE t SET n = 9 WHERE id = 1; INSERT INTO t VALUES (9, 8)
MERGE INTO t USING (VALUES (9, 1), (8, 9)) s(n, id) USING (id) WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *;
MERGE INTO t USING (VALUES (1, 0), (5, 0)) s(id, n) USING (id) WHEN MATCHED THEN UPDATE WHEN NOT MATCHED THEN INSERT;
MERGE INTO t USING (VALUES (1, 0), (6, 0), (7, 0)) s(id, rowid) USING (id) WHEN MATCHED THEN DO NOTHING WHEN NOT MATCHED THEN INSERT;
-- error: ^ExecutionFailure.*taken: 1
MERGE INTO t USING (SELECT 1 AS id) s USING (id) WHEN MATCHED THEN ERROR 'taken: ' || id;

-- case: merges by keys that sort in another order than the target's
CREATE TABLE words AS SELECT 'k' || range AS k, 0 AS n FROM range(100, 130);
MERGE INTO words USING (SELECT k::ENUM('k129', 'k5', 'k100') AS k FROM (VALUES ('k129'), ('k5'), ('k100')) v(k)) s ON words.k = s.k
  WHEN MATCHED THEN UPDATE SET n = 1 WHEN NOT MATCHED THEN INSERT VALUES (s.k, 2);
CREATE TABLE numbers AS SELECT 995 AS k, 0 AS n;
MERGE INTO numbers USING (SELECT range::TEXT AS k FROM range(900, 1200)) s ON numbers.k = s.k::INT
  WHEN MATCHED THEN UPDATE SET n = 1 WHEN NOT MATCHED THEN INSERT VALUES (s.k, 2);
CREATE TABLE texts AS SELECT '1100' AS k, 0 AS n;
MERGE INTO texts USING range(900, 1200) s(k) ON texts.k = s.k::TEXT
  WHEN MATCHED THEN UPDATE SET n = 1 WHEN NOT MATCHED THEN INSERT VALUES (s.k, 2);
MERGE INTO words USING (SELECT ('K' || range) COLLATE NOCASE AS k FROM range(400)) s ON words.k = s.k WHEN MATCHED THEN DELETE;

-- case: merges by keys that are equal without being the same
CREATE TABLE t AS FROM (VALUES ('nan'::DOUBLE, 0), (-0.0::DOUBLE, 0)) given(k, n);
MERGE INTO t USING (VALUES ('nan'::DOUBLE), (0::DOUBLE)) s(k) ON t.k = s.k WHEN MATCHED THEN UPDATE SET n = 1 WHEN NOT MATCHED THEN INSERT VALUES (k, 2);
CREATE TABLE u AS FROM (VALUES (NULL::INT, 0), (1, 0)) given(k, n);
MERGE INTO u USING (SELECT NULL::INT AS k) s ON u.k IS NOT DISTINCT FROM s.k WHEN MATCHED THEN UPDATE SET n = 1 WHEN NOT MATCHED THEN INSERT VALUES (k, 2);
MERGE INTO u USING (VALUES (1.0), (1.4), (1e10)) s(k) ON u.k = s.k WHEN MATCHED THEN UPDATE SET n = 5;

-- case: returns the rows that it changed
CREATE TABLE t (id INT PRIMARY KEY, n INT DEFAULT 7, s STRUCT(a INT));
INSERT INTO t (id) VALUES (1), (2), (3) RETURNING *;
INSERT INTO t SELECT 4, 4, {a: 4} RETURNING t.id + n AS total, s.a;
UPDATE t SET n = n + id WHERE id > 2 RETURNING t.*, $schema.t.id AS again;
UPDATE t SET n = 0 WHERE false RETURNING id;
INSERT INTO t (id, n) VALUES (1, 1), (5, 5) ON CONFLICT DO UPDATE SET n = n + excluded.n RETURNING id, n;
INSERT OR IGNORE INTO t (id) VALUES (1), (6) RETURNING id;
INSERT INTO t (id) SELECT conflict FROM range(9) JOIN (VALUES (1), (8)) v(conflict) ON conflict = range ON CONFLICT DO NOTHING RETURNING id;
MERGE INTO t USING (VALUES (1), (2), (7)) s(id) USING (id)
  WHEN MATCHED AND id = 1 THEN DELETE WHEN MATCHED THEN UPDATE SET n = -1 WHEN NOT MATCHED THEN INSERT (id) VALUES (id)
  RETURNING merge_action, *;
DELETE FROM t USING (VALUES (2), (2)) s(k) WHERE k = id RETURNING t;
-- error: aggregate
DELETE FROM t RETURNING count(*);
-- error: cannot read a table
DELETE FROM t RETURNING (SELECT max(id) FROM t);
-- error: ^ExecutionFailure
DELETE FROM t RETURNING ('x' || id)::INT;
DELETE FROM t RETURNING * EXCLUDE (s);

-- case: sets a nested column to NULL, and from text
CREATE TABLE t AS SELECT range AS id, {a: 1} AS s, [{a: 1}] AS l, MAP {'k': {a: 1}} AS m FROM range(3);
UPDATE t SET s = NULL, l = NULL, m = NULL WHERE id = 0;
UPDATE t SET s = '{a: 2}', l = [], m = MAP {} WHERE id = 1;
MERGE INTO t USING range(2, 4) r(id) USING (id) WHEN MATCHED THEN UPDATE SET l = [NULL] WHEN NOT MATCHED THEN INSERT VALUES (id, NULL, NULL, NULL);

-- case: carries variants and geometries through every change
-- judge: none
CREATE TABLE t WITH ('format-version' = 3, 'write.merge.mode' = 'merge-on-read') AS
  SELECT range AS id, {n: range}::VARIANT AS v, ('POINT (' || range || ' 0)')::GEOMETRY AS g FROM range(4);
UPDATE t SET v = [id]::VARIANT WHERE id = 0;
DELETE FROM t WHERE v.n = 1;
MERGE INTO t USING (SELECT range AS id, 'x'::VARIANT AS v FROM range(3, 5)) s USING (id)
  WHEN MATCHED THEN UPDATE SET g = 'POINT (9 9)' WHEN NOT MATCHED THEN INSERT BY NAME;
-- rows: [[2, true]]
INSERT INTO t (id, v) VALUES (2, true) ON CONFLICT (id) DO UPDATE SET v = excluded.v RETURNING id, v;
-- rows: [[0, [0], "POINT (0 0)"], [2, true, "POINT (2 0)"], [3, {"n": 3}, "POINT (9 9)"], [4, "x", null]]
SELECT id, v, g::TEXT FROM t;

-- case: reads a PIVOT whose columns depend on the data
CREATE TABLE t (id INT, n INT);
INSERT INTO t VALUES (1, 0), (2, 0), (3, 0);
CREATE TABLE facts AS FROM (VALUES (1, 'x', 5), (2, 'y', 6), (4, 'x', 7)) v(id, k, v);
UPDATE t SET n = x FROM (PIVOT facts ON k USING max(v)) p WHERE p.id = t.id;
-- error: ^InvalidStatement.*UNNEST
UPDATE t SET n = unnest([1, 2]) WHERE id IN (SELECT id FROM (PIVOT facts ON k USING max(v)));
-- duckdb: UPDATE t SET n = 6 WHERE id = 2; UPDATE t SET n = NULL WHERE id = 1; INSERT INTO t VALUES (4, 7)
WITH p AS (PIVOT facts ON k USING max(v)) MERGE INTO t USING p USING (id)
  WHEN MATCHED THEN UPDATE SET n = y WHEN NOT MATCHED THEN INSERT VALUES (id, x);
DELETE FROM t WHERE id IN (SELECT id FROM (PIVOT facts ON k USING max(v)) WHERE y > 0);
