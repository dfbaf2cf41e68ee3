import { execFile } from "node:child_process"
import { fileURLToPath } from "node:url"
import { promisify } from "node:util"
import { expect, it } from "vitest"

it("the tour gives two tenants their own rows of one table, and shows who made each call", async () => {
  const tour = fileURLToPath(new URL("../src/tour.ts", import.meta.url))
  const { stdout } = await promisify(execFile)(process.execPath, ["--import", "tsx", tour])

  expect(stdout).toContain('acme: [{"tenant":"acme","card":"nnnnnnnnnnnn1111","total":"9.99"}]')
  expect(stdout).toContain('globex: [{"tenant":"globex","card":"nnnnnnnnnnnn0004","total":"120.50"}]')
  expect(stdout).toMatch(/operator: .*4111111111111111.*5500000000000004/)
  expect(stdout).toMatch(/globex: inserted 1\n {2}globex: Forbidden/)
  expect(stdout).toMatch(/globex\W+updateTable\W+sales.orders\W+ok/)
  expect(stdout).toMatch(/acme\W+loadTable\W+hr.salaries\W+failed/)
})
