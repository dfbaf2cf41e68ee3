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

-- case: casts each value of VALUES on its own, however the list is written
CREATE TABLE t (x BIGINT DEFAULT 7);
INSERT INTO t VALUES (9007199254740993), (1e0);
INSERT INTO t (VALUES (9007199254740993), (1e0));
INSERT INTO t (x) ((VALUES (9007199254740993), (1e0), (DEFAULT)));
INSERT INTO t VALUES (1e0), (9007199254740993) ORDER BY 1 DESC LIMIT 1;
INSERT INTO t (VALUES (1), (2)) UNION ALL (VALUES (3));
INSERT INTO t VALUES (1), (2) EXCEPT VALUES (2);

-- case: evaluates a random value once, also within a struct
-- judge: none
CREATE TABLE t (s STRUCT(a DOUBLE, b DOUBLE), l STRUCT(a DOUBLE, b DOUBLE)[]);
INSERT INTO t (s) VALUES (list_transform([random()], lambda x: {a: x, b: x})[1]), (list_transform([random()], lambda x: {b: x, a: x})[1]);
INSERT INTO t (s) SELECT list_transform([random()], lambda x: {b: x, a: x})[1] FROM range(5);
INSERT INTO t (l) VALUES (list_transform([random()], lambda x: {b: x, a: x}));
UPDATE t SET s = list_transform([random()], lambda x: {b: x, a: x})[1] WHERE s IS NULL;
-- rows: [[8, 8, 1]]
SELECT count(*) FILTER (s.a = s.b), count(DISTINCT s.a), count(*) FILTER (l[1].a = l[1].b) FROM t;

-- case: overwrites all rows, or those that match
-- judge: none
CREATE TABLE t AS FROM (VALUES (1, 'a'), (2, 'b'), (3, NULL)) given(id, part);
-- counts: [1, 0, 1]
INSERT INTO t BY NAME REPLACE WHERE $schema.t.part <> 'a' SELECT 'b' AS part, 4 AS id;
-- rows: [[1, "a"], [3, null], [4, "b"]]
FROM t;
-- counts: [1, 0, 3]
INSERT OVERWRITE t (id) SELECT max(id) FROM t;
-- rows: [[4, null]]
FROM t;
TRUNCATE TABLE t;
-- rows: []
FROM t;

-- case: upserts, where a bare column is the stored row's
CREATE TABLE t (id INT PRIMARY KEY, n INT, s STRUCT(n INT, id INT), note TEXT DEFAULT 'none');
INSERT INTO t VALUES (1, 10, {n: 100, id: 0}, 'one'), (2, 20, NULL, 'two');
INSERT INTO t (id, n) VALUES (1, 1), (3, 3) ON CONFLICT DO UPDATE SET n = n + excluded.n + t.s.n;
INSERT INTO t AS x (id, n) VALUES (1, 1), (2, 2) ON CONFLICT (id) DO UPDATE SET n = x.n * 2, note = excluded.note WHERE n < 50;
INSERT INTO t (id, s) VALUES (2, {n: 5, id: 6}) ON CONFLICT DO UPDATE SET (n, s) = (excluded.s.id, excluded.s);
INSERT OR REPLACE INTO t (id, n) VALUES (1, 0), (4, 4);
INSERT OR IGNORE INTO t (id, n) VALUES (1, 9), (5, 1), (5, 2);
INSERT INTO t (id) VALUES (5), (6) ON CONFLICT DO NOTHING;
-- error: same key
INSERT OR REPLACE INTO t (id) VALUES (7), (7);

-- case: upserts into columns named as the upsert's own parts
CREATE TABLE t (id INT PRIMARY KEY, rowid INT, excluded INT);
INSERT INTO t VALUES (1, 0, 0), (2, 0, 0);
INSERT OR REPLACE INTO t VALUES (1, 5, 5), (3, 5, 5);
INSERT OR IGNORE INTO t VALUES (4, 5, 5), (4, 5, 5), (5, 5, 5);
INSERT INTO t VALUES (2, 7, 7), (6, 7, 7) ON CONFLICT DO UPDATE SET excluded = t.excluded + excluded.rowid;

-- case: a new value loses its collation, and so is compared and sorted as its column is
-- judge: none
CREATE TABLE t (k TEXT PRIMARY KEY, n INT) SORTED BY (k);
INSERT INTO t SELECT unnest(['b', 'a', 'C']) COLLATE NOCASE, 1;
-- order: exact
-- rows: [["C"], ["a"], ["b"]]
SELECT k FROM t ORDER BY _pos;
-- counts: [2, 0, 0]
INSERT INTO t VALUES ('d' COLLATE NOCASE, 2), ('D', 2) ON CONFLICT DO NOTHING;
-- counts: [3, 1, 0]
INSERT OR REPLACE INTO t SELECT unnest(['A', 'b', 'e', 'E']) COLLATE NOCASE, 3;
CREATE TABLE u (s STRUCT(k TEXT NOT NULL) NOT NULL);
ALTER TABLE u ADD PRIMARY KEY (s.k);
-- counts: [2, 0, 0]
INSERT OR IGNORE INTO u SELECT {k: unnest(['a', 'A']) COLLATE NOCASE};
