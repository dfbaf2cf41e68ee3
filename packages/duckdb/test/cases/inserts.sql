-- case: takes each type as DuckDB does
CREATE TABLE t (b BOOLEAN, i INT, l BIGINT, f FLOAT, d DOUBLE, m DECIMAL(9, 2), dt DATE, ts TIMESTAMP, tz TIMESTAMPTZ,
  s TEXT, u UUID, x BLOB, r STRUCT(a INT, b TEXT[]), p MAP(TEXT, INT));
INSERT INTO t VALUES (true, 1, 9007199254740993, 0.5, 'nan', 1.005, '2024-02-29', '2024-02-29 01:02:03.4',
  '2024-02-29 01:02:03+01', 'é', '00000000-0000-0000-0000-000000000001', '\x00a', {a: 1, b: ['x', NULL]}, MAP {'k': 1});
INSERT INTO t DEFAULT VALUES;

-- case: takes columns by list, by name and by default
CREATE TABLE t (a BIGINT, b TEXT DEFAULT 'none', c DOUBLE);
INSERT INTO t VALUES (1, DEFAULT, 1), (2, 'x', DEFAULT);
INSERT INTO t (C, a) SELECT 3, 3;
INSERT INTO t BY NAME SELECT 'y' AS b, 4 AS a;
WITH s AS (SELECT 5 AS a) INSERT INTO t (a) FROM s;
INSERT INTO t (a) WITH s AS (SELECT 6 AS a) FROM s;
-- counts: [6, 0, 0]
INSERT INTO $schema.t FROM t;
-- error: ^InvalidStatement.*no column nope
INSERT INTO t BY NAME SELECT 1 AS nope;
