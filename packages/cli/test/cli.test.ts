/** The built binary, as its users run it. */
import { spawn, spawnSync } from "node:child_process"
import { once } from "node:events"
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { fileURLToPath } from "node:url"
import { afterAll, beforeAll, describe, expect, it } from "vitest"

const binary = fileURLToPath(new URL("../bin/effect-iceberg.js", import.meta.url))
const cwd = mkdtempSync(join(tmpdir(), "effect-iceberg-"))
const lake = ["--warehouse", "my lake"]

const attempt = (args, env = {}, input = "") =>
  spawnSync(process.execPath, [binary, ...args], { cwd, input, encoding: "utf8", env: { ...process.env, ...env } })

const run = (args, env?) => {
  const { status, stderr, stdout } = attempt(args, env)
  expect({ status, stderr }).toMatchObject({ status: 0 })
  return stdout
}

const rows = (args, env?) => JSON.parse(run([...args, "--format", "json"], env))

afterAll(() => rmSync(cwd, { recursive: true, force: true }))

let inserted
beforeAll(() => {
  inserted = rows([
    "sql",
    ...lake,
    `-- A script may start with a comment.
     CREATE SCHEMA sales; CREATE SCHEMA hr; CREATE TABLE hr.pay (id INT);
     CREATE TABLE sales.orders (id BIGINT, total DECIMAL(20, 2), note VARCHAR);
     INSERT INTO sales.orders VALUES (1, 9.90, 'a, "b"; c'), (9007199254740993, 123456789012345678.01, ''), (3, NULL, NULL)`
  ])
})

describe("sql", () => {
  const orders = ["sql", ...lake, "--namespace", "sales", "FROM orders ORDER BY id"]

  it("prints what a write did", () => {
    expect(inserted).toEqual([{ snapshot_id: expect.anything(), rows_inserted: 3, rows_updated: 0, rows_deleted: 0 }])
  })

  it("prints exact JSON, CSV and a table", () => {
    expect(rows(orders)).toEqual([
      { id: 1, total: "9.90", note: 'a, "b"; c' },
      { id: 3, total: null, note: null },
      { id: "9007199254740993", total: "123456789012345678.01", note: "" }
    ])
    expect(run([...orders, "--format", "csv"])).toBe(
      'id,total,note\n1,9.90,"a, ""b""; c"\n3,,\n9007199254740993,123456789012345678.01,""\n'
    )
    expect(
      run(["sql", ...lake, "SELECT 'a' || chr(27) AS text, NULL AS nothing, {'b': '\\x01'::BLOB} AS nested"])
    ).toBe('text   nothing  nested\n-----  -------  ----------\na\\x1b  NULL     {"b":"01"}\n')
  })

  it("lets no stored text steer a terminal, in a result or an error", () => {
    const text = "'a' || chr(27) || chr(155) || chr(8238)"
    expect(run(["sql", ...lake, `SELECT ${text} AS "t\u202e"`])).toMatch(/^t\\u202e\n-+\na\\x1b\\x9b\\u202e\n$/)
    expect(run(["sql", ...lake, "--format", "ndjson", `SELECT ${text} AS t`])).toBe('{"t":"a\\u001b\\u009b\\u202e"}\n')
    expect(attempt(["sql", ...lake, `SELECT error(${text})`]).stderr).toMatch(/^error: .*a\\x1b\\x9b\\u202e\n$/m)
  })

  it("keeps text from running as a spreadsheet's formula, unless asked for exact CSV", () => {
    const query = `SELECT '=1+1' AS "@a", ' +A1' AS b, '-2+3' AS c, -1.50 AS d, -1 AS e, 'x;=1' AS f, 0.1::FLOAT AS g`
    const csv = ["sql", "--format", "csv", query]
    const env = { ICEBERG_WAREHOUSE: "my lake" }
    expect(run(csv, env)).toBe(`'@a,b,c,d,e,f,g\n'=1+1,' +A1,'-2+3,-1.50,-1,"x;=1",0.1\n`)
    expect(run([...csv, "--exact"], env)).toBe(`@a,b,c,d,e,f,g\n=1+1, +A1,-2+3,-1.50,-1,"x;=1",0.1\n`)
  })

  it("aligns a table whose rows come in several batches", () => {
    expect(run(["sql", ...lake, "SELECT 'a' AS t, 1 AS n UNION ALL SELECT 'longer', 2"])).toMatch(/^a {7}1$/m)
  })

  it("reports on long work, and leaves no file when it is interrupted", async ({ onTestFinished }) => {
    const TMPDIR = mkdtempSync(join(cwd, "temporary-"))
    const args = [binary, "sql", ...lake, "SELECT sum(range) FROM range(1000000000000000)"]
    const query = spawn(process.execPath, args, { cwd, env: { ...process.env, TMPDIR } })
    onTestFinished(() => void query.kill("SIGKILL"))
    const engineFolders = () => readdirSync(TMPDIR).filter((name) => name.startsWith("effect-iceberg"))

    expect(String(await once(query.stderr, "data"))).toMatch(/^running for \d+ s\n/)
    expect(engineFolders()).toHaveLength(1)
    query.kill("SIGINT")
    expect(await once(query, "exit")).toEqual([130, null])
    expect(engineFolders()).toEqual([])
  })

  it("reads a script as Windows saves it", () => {
    writeFileSync(join(cwd, "script.sql"), "\uFEFF-- counts\r\nSELECT count(*) AS n\r\nFROM sales.orders;\r\n\r\n")
    expect(rows(["sql", ...lake, "--file", "script.sql"])).toEqual([{ n: 3 }])
  })

  it("refuses a script that is not UTF-8, instead of changing its text", () => {
    writeFileSync(join(cwd, "latin.sql"), "SELECT 'café'", "latin1")
    expect(attempt(["sql", ...lake, "--file", "latin.sql"])).toMatchObject({
      status: 1,
      stderr: expect.stringMatching(/^error: Could not read latin.sql: .*utf-8/)
    })
  })

  it("fails with the cause and no stack trace", () => {
    expect(attempt(["sql", ...lake, "FROM sales.absent"])).toMatchObject({
      status: 1,
      stdout: "",
      stderr: expect.stringMatching(/error: Table does not exist: sales.absent\n$/)
    })
    expect(attempt(["sql", "SELECT 1"])).toMatchObject({ status: 2, stderr: expect.stringContaining("--warehouse") })
  })
})

it("import loads a file by its flags, and what sql saves", () => {
  const env = { ICEBERG_WAREHOUSE: "imports" }
  const load = ["import", "shop.items", "-", "--format", "csv", "--mode", "upsert", "--key", "id"]
  const csv = "id;day;price\n1;01/02/2026;1,50\n2;n/a;2\n"
  const settled = ["--null", "n/a", "--type", "price=DECIMAL(9, 2)"]
  expect(attempt([...load, ...settled], env, csv)).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/Column day .*--date-format/)
  })
  expect(attempt([...load, ...settled, "--date-format", "DD/MM/YYYY"], env, csv)).toMatchObject({ status: 0 })

  run(["sql", "--output", "items.parquet", "FROM shop.items"], env)
  run(["import", "shop.copy", "items.parquet", "--in-place"], env)
  run(["sql", "--output", "items.ndjson", "FROM shop.copy ORDER BY id"], env)
  const saved = '{"id":1,"day":"2026-02-01","price":"1.50"}\n{"id":2,"day":null,"price":"2.00"}\n'
  expect(readFileSync(join(cwd, "items.ndjson"), "utf8")).toBe(saved)

  expect(attempt(["sql", "--output", "items.ndjson", "SELECT error('no')"], env).status).toBe(1)
  expect(readFileSync(join(cwd, "items.ndjson"), "utf8")).toBe(saved)
  expect(attempt(["sql", "--output", "items.tsv", "SELECT 1"], env).status).toBe(2)
  expect(readdirSync(cwd).filter((name) => name.endsWith(".partial"))).toEqual([])
})

it("the shell runs each statement as it ends, outlives an error, and keeps its history", () => {
  const onTerminal = "data:text/javascript,process.stdin.isTTY=process.stdout.isTTY=true"
  const type = (keys) =>
    attempt(["sql", ...lake], { XDG_STATE_HOME: cwd, NODE_OPTIONS: `--import=${onTerminal}` }, keys)
  expect(type("FROM sales.absent;\rSELECT ';\r' AS a, 6 * 7 AS b;\rSELECT 11 * 11 AS c;\r")).toMatchObject({
    status: 0,
    stdout: expect.stringMatching(/;\\n +42\n[^]*121\n/),
    stderr: expect.stringContaining("error: Table does not exist")
  })
  const arrowUp = "\x1b[A"
  expect(type(`${arrowUp}\r`).stdout).toContain("121\n")
})

it("every command that runs the engine takes its limits from the environment", () => {
  for (const command of [["sql", "SELECT 1"], ["maintain"], ["serve", "--port", "0"]]) {
    expect(attempt([...command, ...lake], { ICEBERG_ENGINE_THREADS: "0" })).toMatchObject({
      status: 2,
      stderr: expect.stringContaining("ICEBERG_ENGINE_THREADS")
    })
  }
})

it("register takes a table that lies elsewhere, by a relative path", () => {
  const metadata = readdirSync(join(cwd, "my lake"), { recursive: true })
    .filter((file) => /orders.*\.metadata\.json$/.test(file))
    .sort((a, b) => a.localeCompare(b))
    .at(-1)
  const other = ["--warehouse", "other"]
  run(["sql", ...other, "CREATE SCHEMA copy"])
  expect(attempt(["register", ...other, "copy.orders", "my lake"]).stderr).toMatch(/^error: my lake is a folder/)
  run(["register", ...other, "copy.orders", join("my lake", metadata)])
  expect(rows(["sql", ...other, "SELECT count(*) AS n FROM copy.orders"])).toEqual([{ n: 3 }])
})

it("serve gives a client its namespace and nothing else, until it is removed", async ({ onTestFinished }) => {
  const scope = ["--scope", "catalog:read table:read table:data"]
  const env = {
    ICEBERG_CREDENTIAL: run(["client", "add", "analyst", ...lake, ...scope, "--namespace", "sales"]).trim()
  }
  expect(rows(["client", "list", ...lake])).toEqual([
    { id: "analyst", scopes: scope[1], limits: "iceberg.sales", impersonator: false }
  ])

  const server = spawn(process.execPath, [binary, "serve", ...lake, "--port", "0"], { cwd })
  onTestFinished(() => void server.kill())
  const [, uri] = /^listening on (http:\/\/127\.0\.0\.1:\d+)\n$/.exec(String(await once(server.stdout, "data")))
  const count = (table) => ["sql", "--uri", uri, `SELECT count(note) AS n FROM ${table}`]

  expect(rows(count("sales.orders"), env)).toEqual([{ n: 2 }])
  expect(attempt(count("hr.pay"), env).stderr).toMatch(/^error: Forbidden/m)
  run(["client", "remove", "analyst", ...lake])
  const { stderr } = attempt(count("sales.orders"), env)
  expect(stderr).toMatch(/^error: Not authenticated/m)
  expect(stderr).not.toContain(env.ICEBERG_CREDENTIAL.split(":")[1])

  server.kill("SIGTERM")
  expect(await once(server, "exit")).toEqual([0, null])
})

it("principal adds, lists and removes a user", () => {
  const user = ["alice", "--issuer", "https://login.example.com", ...lake]
  run(["principal", "add", ...user, "--scope", "table:read", "--catalog", "eu"])
  expect(rows(["principal", "list", ...lake])).toEqual([
    { subject: "alice", issuer: "https://login.example.com", scopes: "table:read", limits: "eu" }
  ])
  run(["principal", "remove", ...user])
  expect(rows(["principal", "list", ...lake])).toEqual([])
})
