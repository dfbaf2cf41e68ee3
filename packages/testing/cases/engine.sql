-- The cases of EngineSuite, in the SQL that DuckDB and Trino share.

-- case: gives each type in its one form
CREATE TABLE t (b BOOLEAN, i INTEGER, l BIGINT, f REAL, d DOUBLE, m DECIMAL(20, 2), s VARCHAR, u UUID, dt DATE,
  tm TIME, ts TIMESTAMP, tz TIMESTAMP WITH TIME ZONE);
-- counts: [2, 0, 0]
INSERT INTO t VALUES
  (true, -1, 9007199254740993, 0.5, 1e-3, 123456789012345678.90, 'é''😀', CAST('f79c3e09-677c-4bbd-a479-3f349cb785e7' AS UUID),
    DATE '1969-12-31', TIME '23:59:59.999', TIMESTAMP '2024-02-29 01:02:03.456789',
    CAST('2024-02-29 01:02:03+01:00' AS TIMESTAMP WITH TIME ZONE)),
  (NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
-- rows: [[true, -1, "9007199254740993", 0.5, 0.001, "123456789012345678.90", "é'😀", "f79c3e09-677c-4bbd-a479-3f349cb785e7"], [null, null, null, null, null, null, null, null]]
SELECT b, i, l, f, d, m, s, u FROM t;
-- rows: [["1969-12-31", "23:59:59.999000", "2024-02-29T01:02:03.456789", "2024-02-29T00:02:03.000000Z"]]
SELECT dt, tm, ts, tz FROM t WHERE b;

-- case: keeps lists and maps
CREATE TABLE t AS SELECT ARRAY[1, NULL] AS l, MAP(ARRAY['a'], ARRAY[2]) AS m;
-- rows: [[[1, null], [["a", 2]]]]
SELECT * FROM t;

-- case: filters, joins, groups and sorts
CREATE TABLE orders AS SELECT * FROM (VALUES (1, 1, 10), (2, 1, 20), (3, 2, 5), (4, NULL, 7)) AS given(id, customer, total);
CREATE TABLE customers AS SELECT * FROM (VALUES (1, 'ann'), (2, 'bo'), (3, 'cy')) AS given(id, name);
-- order: exact
-- rows: [["cy", null], ["bo", 5], ["ann", 30]]
SELECT name, sum(total) FROM customers c LEFT JOIN $schema.orders o ON o.customer = c.id GROUP BY name ORDER BY name DESC;
-- rows: [[3]]
SELECT id FROM orders WHERE customer <> 1;
-- rows: []
SELECT id FROM customers WHERE id NOT IN (SELECT customer FROM orders);
-- rows: [[2], [3], [4]]
WITH customers AS (SELECT id, rank() OVER (PARTITION BY customer ORDER BY total DESC) AS place FROM orders)
SELECT id FROM customers WHERE place = 1;

-- case: updates and deletes the rows that a condition picks
CREATE TABLE t AS SELECT * FROM (VALUES (1, 10), (2, 20), (3, NULL), (4, 40)) AS given(id, n);
-- counts: [0, 2, 0]
UPDATE t SET n = id, id = n WHERE n < 30;
-- counts: [0, 0, 1]
DELETE FROM t WHERE n = (SELECT max(n) FROM t);
-- counts: [0, 0, 0]
DELETE FROM t WHERE n > 100;
-- rows: [[10, 1], [20, 2], [3, null]]
SELECT * FROM t;

-- case: merges by the first clause that fits
CREATE TABLE t AS SELECT * FROM (VALUES (1, 10), (2, 20), (3, 30)) AS given(id, n);
MERGE INTO t USING (VALUES (1, 0), (2, 5), (4, 40)) AS s(id, n) ON t.id = s.id
  WHEN MATCHED AND s.n = 0 THEN DELETE
  WHEN MATCHED THEN UPDATE SET n = t.n + s.n
  WHEN NOT MATCHED THEN INSERT (id, n) VALUES (s.id, s.n);
-- rows: [[2, 25], [3, 30], [4, 40]]
SELECT * FROM t;
-- error: more than one
MERGE INTO t USING (VALUES (2), (2)) AS s(id) ON t.id = s.id WHEN MATCHED THEN UPDATE SET n = 0;
-- rows: [[25]]
SELECT n FROM t WHERE id = 2;

-- case: counts each kind of change of a merge, also of rows that the source lacks
-- needs: mergeCounts, mergeBySource
CREATE TABLE t AS SELECT * FROM (VALUES (1), (2), (3)) AS given(id);
-- counts: [1, 1, 2]
MERGE INTO t USING (VALUES (1), (4)) AS s(id) ON t.id = s.id
  WHEN MATCHED THEN UPDATE SET id = 10 WHEN NOT MATCHED THEN INSERT VALUES (s.id) WHEN NOT MATCHED BY SOURCE THEN DELETE;

-- case: reads old rows by field id after the columns change
CREATE TABLE t AS SELECT 1 AS a, 2 AS b;
ALTER TABLE t RENAME COLUMN a TO c;
ALTER TABLE t DROP COLUMN b;
ALTER TABLE t ADD COLUMN b INTEGER;
INSERT INTO t (b, c) VALUES (4, 3);
-- rows: [[1, null], [3, 4]]
SELECT c, b FROM t;

-- case: leaves a table as it was when a write fails
CREATE TABLE t (id INTEGER NOT NULL);
INSERT INTO t VALUES (1);
-- error: ^ExecutionFailure
INSERT INTO t VALUES (2), (NULL);
-- error: ^ExecutionFailure
UPDATE t SET id = CAST('x' || CAST(id AS VARCHAR) AS INTEGER);
-- rows: [[1]]
SELECT * FROM t;

-- case: tags its failures
CREATE TABLE t (id INTEGER);
-- error: ^InvalidStatement
SELECT FROM WHERE;
-- error: ^InvalidStatement.*nope
SELECT nope FROM t;
-- error: ^NoSuchTable
SELECT * FROM missing;
-- error: ^AlreadyExists
CREATE TABLE t (id INTEGER);
DROP TABLE t;
-- error: ^NoSuchTable
SELECT * FROM t;

-- case: runs a script in order, and gives its last result
-- rows: [["a;b"]]
CREATE TABLE t (s VARCHAR); INSERT INTO t VALUES ('a;b'); /* ; */ SELECT s FROM t;

-- case: reads a view over the table as it is now
-- needs: views
CREATE TABLE t AS SELECT 1 AS id;
CREATE VIEW v AS SELECT id + 1 AS n FROM t;
INSERT INTO t VALUES (2);
-- rows: [[2], [3]]
SELECT * FROM v;
DROP VIEW v;
-- error: ^NoSuchTable
SELECT * FROM v;

-- case: commits a transaction whole, or not at all
-- needs: transactions
CREATE TABLE a AS SELECT 1 AS n;
CREATE TABLE b (n INTEGER NOT NULL);
-- error: ^ExecutionFailure
BEGIN; UPDATE a SET n = 2; INSERT INTO b VALUES (NULL); COMMIT;
BEGIN; UPDATE a SET n = n + 10; INSERT INTO b SELECT n FROM a; COMMIT;
-- rows: [[11, 11]]
SELECT a.n, b.n FROM a, b;
