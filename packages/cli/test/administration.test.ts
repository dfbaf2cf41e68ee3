/** The commands that administer a server, through the built binary. */
import { spawn, spawnSync } from "node:child_process"
import { once } from "node:events"
import { mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { fileURLToPath } from "node:url"
import { afterAll, expect, it } from "vitest"

const binary = fileURLToPath(new URL("../bin/effect-iceberg.js", import.meta.url))
const cwd = mkdtempSync(join(tmpdir(), "effect-iceberg-"))
afterAll(() => rmSync(cwd, { recursive: true, force: true }))

const attempt = (line) => spawnSync(process.execPath, [binary, ...line.split(" ")], { cwd, encoding: "utf8" })

const run = (line) => {
  const { status, stderr, stdout } = attempt(line)
  expect({ status, stderr }).toMatchObject({ status: 0 })
  return stdout.trim()
}

it("creates no warehouse at a mistyped path", () => {
  for (const line of ["client list", "client rotate a", "client add a --role r"]) {
    expect(attempt(`${line} --warehouse lkae`)).toMatchObject({
      status: 1,
      stderr: expect.stringMatching(/There is no warehouse in .*lkae/)
    })
  }
  expect(readdirSync(cwd)).toEqual([])
})

it("refuses a flag that its action would pass over", () => {
  for (const line of [
    "client remove a --role r",
    "client rotate a --engine",
    "principal remove a --issuer b --scope x"
  ]) {
    expect(attempt(`${line} --warehouse unused`)).toMatchObject({
      status: 2,
      stderr: expect.stringContaining("is for add and set")
    })
  }
})

it("refuses a role file that gives a key twice", () => {
  writeFileSync(
    join(cwd, "twice.json"),
    '{ "grants": [{ "scopes": ["table:read"], "namespace": ["a"], "namespace": [] }] }'
  )
  expect(attempt("role set r --file twice.json --warehouse unused").stderr).toContain('"namespace" twice')
})

it("administers a running server, by its URL or by its folder", async ({ onTestFinished }) => {
  const { stderr, stdout } = attempt("client add root --admin --warehouse lake")
  expect(stderr).toContain("creating a new warehouse")
  const server = spawn(process.execPath, [binary, "serve", "--warehouse", "lake", "--port", "0"], { cwd })
  onTestFinished(() => void server.kill())
  const url = String(await once(server.stdout, "data"))
    .replace("listening on ", "")
    .trim()
  const remote = `--uri ${url} --credential ${stdout.trim()}`
  const scopeOf = async (credential) => {
    const init = { method: "POST", body: "grant_type=client_credentials" }
    const reply = await fetch(`${url}/v1/oauth/tokens`, {
      ...init,
      headers: { authorization: `Basic ${btoa(credential)}` }
    })
    return (await reply.json()).scope
  }

  // As an editor on Windows saves it.
  writeFileSync(join(cwd, "role.json"), '\ufeff{ "grants":\r\n [{ "scopes": ["table:read"] }] }\r\n')
  run(`role set reader --file role.json ${remote}`)
  const first = run(`client add app --scope catalog:read ${remote}`)
  run("client set app --role reader --engine --attribute t=a=b --attribute g=1 --attribute g=2 --warehouse lake")
  const second = run(`client rotate app --grace 1h ${remote}`)

  expect([await scopeOf(first), await scopeOf(second), first === second]).toEqual(["table:read", "table:read", false])
  expect(JSON.parse(run(`client list --format json ${remote}`))).toMatchObject([
    { id: "app", scopes: "", roles: "reader", attributes: '{"t":"a=b","g":["1","2"]}', engine: true },
    { id: "root", admin: true }
  ])
  expect(attempt(`keys rotate --uri ${url} --credential ${second}`).stderr).toContain("not a client marked as an admin")
  run("backup --warehouse lake copy.db")
  expect(readdirSync(cwd)).toContain("copy.db")
})
