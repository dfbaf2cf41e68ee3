-- case: an alias is not taken for the metadata column of the same name
CREATE TABLE t (id INT, k INT);
INSERT INTO t VALUES (1, 1), (2, 2), (3, 3), (4, 3);
SELECT id FROM (SELECT *, row_number() OVER (PARTITION BY k ORDER BY id) AS _pos FROM t) WHERE _pos > 1;
SELECT * FROM (SELECT *, 'mine' AS _file, 7 AS _ROW_ID FROM t) WHERE _file = 'mine' AND _row_id = 7;
SELECT id AS _pos FROM t WHERE _pos > 2;
SELECT _pos FROM t, (VALUES (9)) AS given(_pos);
SELECT * FROM t, (SELECT unnest({_pos: 9})) WHERE _pos = 9;
CREATE TABLE u AS SELECT 5 AS _pos;
SELECT * FROM t, u WHERE _pos = 5;
DELETE FROM t WHERE id IN (
  SELECT id FROM (SELECT *, row_number() OVER (PARTITION BY k ORDER BY id) AS _pos FROM t) WHERE _pos > 1);

-- case: a metadata column stays beside an alias of the same name
-- judge: none
CREATE TABLE t (id INT, k INT);
INSERT INTO t VALUES (1, 1), (2, 2), (3, 3), (4, 3);
-- rows: [[3]]
SELECT _pos::INT FROM t WHERE id IN (
  SELECT id FROM (SELECT *, row_number() OVER (PARTITION BY k ORDER BY id) AS _pos FROM t) WHERE _pos > 1);
-- rows: [[3]]
SELECT max(_pos)::INT AS _pos FROM (FROM t);
-- rows: [[4, true]]
SELECT id, _file LIKE '%.parquet' FROM (SELECT *, id AS _pos FROM t) WHERE _pos = 4;

-- case: a view does not take its reader's column for one that its table has lost
-- judge: none
CREATE TABLE t (id INT, tenant INT);
INSERT INTO t VALUES (1, 1), (2, 2);
CREATE VIEW v AS SELECT id FROM t WHERE tenant = 1;
CREATE VIEW w AS FROM v;
-- rows: [[1]]
SELECT id FROM (SELECT 1 AS tenant) u, v;
ALTER TABLE t RENAME tenant TO owner;
-- error: ^InvalidStatement.*view .*\.v does not fit.*tenant
SELECT id FROM (SELECT 1 AS tenant) u, v;
-- error: ^InvalidStatement.*view .*\.v does not fit
SELECT (SELECT count(*) FROM w) FROM (SELECT 1 AS tenant);
CREATE VIEW everything AS FROM t;
ALTER TABLE t DROP owner;
-- error: ^InvalidStatement.*no longer gives the column owner
SELECT e.* FROM (SELECT 1 AS owner) u, everything e;

-- case: a view keeps its columns wherever its table gains one
-- judge: none
CREATE TABLE b (id INT, name TEXT);
INSERT INTO b VALUES (1, 'one');
CREATE VIEW renamed(k, s) AS FROM b;
CREATE VIEW partly(k) AS FROM b;
CREATE VIEW swapped(name, id) AS FROM b;
CREATE VIEW counted AS SELECT *, (SELECT count(*)::INT FROM b) FROM b;
CREATE VIEW listed(k, n) AS SELECT id, (SELECT count(*)::INT FROM b) FROM b;
-- error: ^InvalidStatement.*needs an alias
CREATE VIEW unclear(k) AS SELECT *, (SELECT 1) FROM b;
ALTER TABLE b ADD z INT FIRST, ALTER name AFTER z;
-- rows: [[1, "one", 1, "one", 1, "one"]]
SELECT r.k, r.s, p.k, p.name, s.name, s.id FROM renamed r, partly p, swapped s;
-- rows: [[1, "one", 1, 1, 1]]
FROM counted, listed;

-- case: a subquery in a view's AT clause means the view's tables
-- judge: none
CREATE TABLE t (a INT);
INSERT INTO t VALUES (1);
ALTER TABLE t CREATE TAG first;
INSERT INTO t VALUES (2);
CREATE TABLE pin AS SELECT 'first' AS tag;
CREATE VIEW v AS FROM t AT (VERSION => (SELECT tag FROM pin));
-- rows: [[1]]
FROM v;
CREATE VIEW circle AS FROM t;
CREATE OR REPLACE VIEW circle AS FROM t AT (VERSION => (SELECT 'first' FROM circle LIMIT 1));
-- error: ^InvalidStatement.*cycle
FROM circle;

-- case: names that differ in the case of other letters than ASCII's are different names
CREATE TABLE t (k INT, p STRUCT("Ä" INT, "ä" INT), "Ö" INT, "ö" INT);
INSERT INTO t VALUES (1, {"Ä": 1, "ä": 2}, 1, 2);
INSERT INTO t VALUES (2, {"Ä": 2, "ä": 1}, 2, 1);
SELECT k FROM t WHERE p."ä" = 2 OR k = 7;
SELECT k FROM t WHERE P.Ä = 2 OR k = 7;
SELECT k FROM t WHERE ö = 2 OR k = 7;

-- case: a statement that reads the clock, or only seems to, runs to its end
CREATE TABLE g (a INT, ts TIMESTAMPTZ, age INT, today INT);
INSERT INTO g VALUES (1, '2001-01-01', 30, 1), (2, '2999-01-01', 40, 1), (3, '2001-01-01', 50, 1);
CREATE TABLE o AS FROM (VALUES (1), (2), (3)) AS given(a);
SELECT a FROM g WHERE age > 30 AND today = 1 AND ts < current_date AND age(ts) > INTERVAL 1 YEAR;
DELETE FROM g USING o WHERE g.a = o.a AND g.age = 50;
DELETE FROM g USING o WHERE g.a = o.a AND g.ts < now();
-- duckdb: skip
-- error: ^InvalidStatement.*without a schema
SELECT a FROM g WHERE ts > system.main.now();

-- case: PIVOT takes any expression
CREATE TABLE t AS FROM (VALUES ('a', 'x', 1), ('a', 'y', 2), ('b', 'x', 3)) AS given(a, b, n);
PIVOT t ON a || b;
PIVOT t ON a || '-' || b USING sum(n)::INT;
PIVOT t ON n + 1, upper(a) USING count(*) GROUP BY b;
PIVOT t ON n > 1, b IN ('x') USING max(n);
PIVOT t ON CASE WHEN n IN (1, 2) THEN 'low' ELSE 'high' END USING max(n);

-- case: table_changes takes its table and its bounds from any expression
-- judge: none
CREATE TABLE t (a INT);
INSERT INTO t VALUES (1);
ALTER TABLE t CREATE TAG one;
INSERT INTO t VALUES (2);
ALTER TABLE t CREATE TAG "2001-01-01";
DELETE FROM t WHERE a = 1;
-- rows: [[2, "INSERT", 0], [1, "DELETE", 1]]
SELECT * EXCLUDE (_commit_snapshot_id) FROM table_changes('t', 'one');
-- rows: [[2]]
SELECT table_changes.a FROM TABLE_CHANGES('$schema' || '.T', (SELECT snapshot_id FROM "t$refs" WHERE name = 'one'), '2001-01-01');
-- rows: [[1], [2]]
SELECT c.n FROM table_changes('iceberg.$schema."t"', NULL, now() + INTERVAL 1 DAY) AS c(n) WHERE _change_type = 'INSERT';
-- rows: [[2]]
SELECT a FROM c: table_changes('t', 'one', '2999-01-01') JOIN t USING (a);
CREATE VIEW v AS SELECT a FROM table_changes('t', 'one') WHERE _change_type = 'DELETE';
-- rows: [[1]]
FROM v;
-- counts: [1, 0, 0]
INSERT INTO t FROM v;
-- error: ^InvalidStatement.*is no table
FROM table_changes('v', NULL);
-- error: ^InvalidStatement.*Write table_changes
FROM table_changes('t');
-- error: ^InvalidStatement.*as a string
FROM table_changes(1, 1);
-- error: ^InvalidStatement.*end of the table's name
FROM table_changes('t; DROP TABLE t', 1);
-- error: ^InvalidStatement.*a tag or a time
FROM table_changes('t', 1.5::DOUBLE);
-- error: nowhere
FROM table_changes('t', 'nowhere');
-- error: cannot call read_text
FROM table_changes('t', (SELECT content FROM read_text('x')));
