-- The forms of docs/sql.md that are not about rows.

-- case: sets and resets a schema's properties
-- judge: none
CREATE SCHEMA IF NOT EXISTS $schema;
CREATE SCHEMA "$schema.inner" WITH ('owner' = 'ann');
ALTER SCHEMA "$schema.inner" SET ('owner' = 'bo', 'team' = 'x');
ALTER SCHEMA "$schema.inner" RESET ('team');
-- error: ^NoSuchNamespace
ALTER SCHEMA $schema_none SET ('a' = 'b');
CREATE SCHEMA other.$schema;
-- rows: [["$schema"]]
SHOW SCHEMAS FROM other;
DROP SCHEMA other.$schema;

-- case: spells every type
-- judge: none
CREATE TABLE t (a SMALLINT, b TINYINT, c LONG, d REAL, e TIME, f TIMESTAMP_NS, g TIMESTAMPTZ_NS, h STRING, i VARCHAR(3), j BINARY,
  k UNKNOWN, l LIST(INT NOT NULL), m MAP(TEXT, UUID NOT NULL)) WITH ('format-version' = 3);
INSERT INTO t (a, b, i, f) VALUES (100000, 1000, 'longer', '2024-01-01 00:00:00.000000001');
-- rows: [[100000, 1000, "longer", "2024-01-01T00:00:00.000000001", "BIGINT", "FLOAT", "BLOB", null]]
SELECT a, b, i, f, typeof(c), typeof(d), typeof(j), k FROM t;

-- case: creates a table with a key, terms, a comment and a location, or with no data
-- judge: none
CREATE TABLE t (a INT, b TEXT, y DATE, m DATE, h TIMESTAMP, PRIMARY KEY (a, b))
  PARTITIONED BY (year(y) AS era, month(m), hour(h), truncate(1, b)) SORTED BY (a DESC NULLS FIRST, b ASC NULLS LAST)
  COMMENT 'about' LOCATION 's3://lakehouse/$schema-elsewhere';
INSERT OR REPLACE INTO t VALUES (1, 'xy', '1971-01-01', '1970-03-01', '1970-01-01 05:00:00'), (2, 'xz', '1971-01-01', '1970-03-01', '1970-01-01 05:00:00');
-- rows: [[1, true]]
SELECT partition.era, file_path LIKE 's3://lakehouse/$schema-elsewhere/%' FROM "t$files";
-- order: exact
-- rows: [[2], [1]]
SELECT a FROM t ORDER BY _pos;
CREATE TABLE u AS SELECT a, b FROM t WITH NO DATA;
-- rows: [[0]]
SELECT count(b) FROM u;

-- case: moves columns, and changes their defaults, comments and keys
-- judge: none
CREATE TABLE t (a INT NOT NULL, b INT DEFAULT 1) WITH ('format-version' = 3);
ALTER TABLE t ADD COLUMN c INT COMMENT 'third' FIRST, ADD d INT BEFORE b, ALTER b DROP DEFAULT, ALTER COLUMN a COMMENT 'first',
  ALTER a AFTER b, ADD PRIMARY KEY (a);
COMMENT ON COLUMN t.c IS NULL;
-- order: exact
-- rows: [["c", "int", true, false, null, null, null], ["d", "int", true, false, null, null, null], ["b", "int", true, false, null, null, null], ["a", "int", false, true, null, null, "first"]]
DESCRIBE t;
INSERT OR REPLACE INTO t (a) VALUES (1);
-- error: NULL
ALTER TABLE t ALTER b SET NOT NULL;
ALTER TABLE t DROP PRIMARY KEY;
-- error: needs key columns
INSERT OR REPLACE INTO t (a) VALUES (1);

-- case: renames and resets partitioning, order and properties
-- judge: none
CREATE TABLE t (a INT, b INT) PARTITIONED BY (a) SORTED BY (b DESC);
ALTER TABLE t ADD PARTITION FIELD bucket(1, b), RENAME PARTITION FIELD bucket(1, b) TO one, SET ('write.target-file-size-bytes' = 1000);
INSERT INTO t VALUES (1, 1), (2, 2);
-- rows: [[1, 0], [2, 0]]
SELECT partition.a, partition.one FROM "t$files";
ALTER TABLE t RESET PARTITIONED BY, RESET SORTED BY, RESET ('write.target-file-size-bytes');
INSERT OVERWRITE t VALUES (1, 1), (2, 2);
-- rows: [[1, 1], [2, 1]]
SELECT b, count(DISTINCT _file) OVER () FROM t WHERE _pos = b - 1;

-- case: comments on a table
-- judge: none
CREATE TABLE t (a INT);
COMMENT ON TABLE t IS 'about';
COMMENT ON TABLE t IS NULL;
-- error: ^NoSuchTable
COMMENT ON TABLE missing IS 'about';

-- case: makes, replaces, rolls back and drops branches and tags at a version
-- judge: none
CREATE TABLE t AS SELECT 1 AS a;
ALTER TABLE t CREATE TAG one RETAIN 5 HOURS;
INSERT INTO t VALUES (2);
ALTER TABLE t CREATE BRANCH work AT (VERSION => 'one') RETAIN 90 MINUTES, CREATE TAG IF NOT EXISTS one;
DELETE FROM t AT (BRANCH => 'work') AS x WHERE x.a = 1;
MERGE INTO t AT (BRANCH => 'work') USING (SELECT 2 AS a) s USING (a) WHEN NOT MATCHED THEN INSERT VALUES (3);
-- rows: [[3]]
FROM t AT (VERSION => 'work');
ALTER TABLE t ROLLBACK BRANCH work TO (VERSION => 'one');
-- rows: [[1]]
FROM t AT (VERSION => 'work');
ALTER TABLE t CREATE OR REPLACE TAG one AT (TIMESTAMP => now() + INTERVAL 1 HOUR), CREATE OR REPLACE BRANCH work;
-- rows: [[3, 3]]
SELECT (SELECT sum(a) FROM t AT (VERSION => 'one')), (SELECT sum(a) FROM t AT (VERSION => 'work'));
ALTER TABLE t DROP TAG one, DROP TAG IF EXISTS one, DROP BRANCH IF EXISTS work;
-- rows: [["main"]]
SELECT name FROM "t$refs";

-- case: changes a branch that does not exist yet, starting from main
-- judge: none
CREATE TABLE t AS FROM range(3) r(a);
-- counts: [0, 0, 1]
DELETE FROM t AT (BRANCH => 'new') WHERE a = 1;
-- rows: [[3, 2]]
SELECT (SELECT count(*) FROM t), (SELECT count(*) FROM t AT (VERSION => 'new'));

-- case: keeps a branch's values when a replacement widens their columns
-- judge: none
CREATE TABLE t AS SELECT 1::INT AS a, 0.5::FLOAT AS f, {m: 1.5::DECIMAL(4, 1)} AS s;
ALTER TABLE t CREATE BRANCH work;
CREATE OR REPLACE TABLE t AS SELECT 5000000000 AS a, 2::DOUBLE AS f, {m: 2.5::DECIMAL(20, 1)} AS s;
-- rows: [[1, 0.5, "1.5"]]
SELECT a, f, s.m FROM t AT (VERSION => 'work') WHERE a = 1;
-- rows: [[5000000000, 2, "2.5"]]
SELECT a, f, s.m FROM t;
CREATE TABLE u PARTITIONED BY (day(d), e) AS SELECT DATE '2024-01-01' AS d, d AS e, MAP {1: 2} AS m;
ALTER TABLE u CREATE BRANCH work;
CREATE OR REPLACE TABLE u (d TIMESTAMP, e TIMESTAMP, m MAP(BIGINT, BIGINT)) WITH ('format-version' = 3);
-- rows: [["2024-01-01T00:00:00.000000", null, 2]]
SELECT d, e, m[1] FROM u AT (VERSION => 'work') WHERE d = '2024-01-01';

-- case: rewrites manifests, and compacts within a transaction
-- judge: none
CREATE TABLE t AS SELECT 1 AS a;
INSERT INTO t VALUES (2);
ALTER TABLE t REWRITE MANIFESTS;
-- rows: [[1]]
SELECT count(*) FROM "t$manifests";
BEGIN; INSERT INTO t VALUES (3); OPTIMIZE t AS x FULL WHERE x.a > 0; COMMIT;
-- rows: [[1, 3]]
SELECT count(*), sum(record_count) FROM "t$files";
-- rows: []
REMOVE ORPHAN FILES FROM t DRY RUN;
EXPIRE SNAPSHOTS FROM t OLDER THAN now() + INTERVAL 1 DAY RETAIN LAST 2 FORCE;
-- rows: [[2]]
SELECT count(*) FROM "t$snapshots";

-- case: compacts all the rows of the files that a condition picks
-- judge: none
CREATE TABLE t WITH ('write.parquet.row-group-limit' = 2048) AS FROM range(5000) r(a);
OPTIMIZE t FULL WHERE a = 1;
-- rows: [[5000, 2]]
SELECT count(a), (SELECT count(*) FROM "t$snapshots") FROM t;

-- case: keeps a view with a comment and properties
-- judge: none
CREATE VIEW v (n) COMMENT 'about' WITH ('k' = 'v') AS SELECT 1;
ALTER VIEW IF EXISTS missing RENAME TO other;
DROP VIEW IF EXISTS missing;
-- rows: [["$schema", "v"]]
SHOW VIEWS FROM $schema;
-- rows: [[1]]
SELECT n FROM v;

-- case: names what it refuses
-- judge: none
-- error: ^Unsupported.*CHECK
CREATE TABLE t (a INT CHECK (a > 0));
-- error: ^Unsupported.*REFERENCES
CREATE TABLE t (a INT REFERENCES u);
-- error: ^Unsupported.*GENERATED
CREATE TABLE t (a INT, b INT GENERATED ALWAYS AS (a));
-- error: ^Unsupported.*whole list
CREATE TABLE t (a INT[] DEFAULT [1]);
-- error: ^Unsupported.*CASCADE
DROP SCHEMA $schema CASCADE;
-- error: ^Unsupported.*TEMP
CREATE TEMP TABLE t (a INT);
-- error: ^Unsupported.*MACRO
CREATE MACRO m() AS 1;
-- error: ^Unsupported.*ATTACH
ATTACH 'x';
-- error: ^Unsupported.*SEQUENCE
CREATE SEQUENCE s;
-- error: ^Unsupported.*PRAGMA
PRAGMA version;
-- error: ^Unsupported.*USE
USE $schema;
-- error: ^Unsupported.*CALL
CALL range(1);
-- error: ^Unsupported.*LOAD
LOAD json;
