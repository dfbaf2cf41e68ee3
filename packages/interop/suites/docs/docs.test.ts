/** Compiles and runs every TypeScript example of the manual against the built packages, and follows its links. */
import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, unlinkSync, writeFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import * as Process from "../../src/Process.js"
import * as Project from "../../src/Project.js"

const pages = ["README.md", ...readdirSync(join(Project.root, "docs")).map((file) => `docs/${file}`)]
const read = (page) => readFileSync(join(Project.root, page), "utf8")

const examples = pages.flatMap((page) =>
  Array.from(read(page).matchAll(/^```ts\n([^]*?)^```/gm), ([, code], index) => ({
    name: `${page.replace(/\W/g, "-")}-${index + 1}${/vitest"|@effect-iceberg\/testing/.test(code) ? ".test" : ""}`,
    code
  }))
)

it.scopedLive("the examples compile and run", () =>
  Effect.gen(function* () {
    const folder = yield* Process.tempFolder
    symlinkSync(join(Project.root, "node_modules"), join(folder, "node_modules"))
    writeFileSync(join(folder, "package.json"), '{ "type": "module" }')
    const compilerOptions = { strict: true, module: "nodenext", target: "es2023", types: ["node"], skipLibCheck: true }
    writeFileSync(join(folder, "tsconfig.json"), JSON.stringify({ compilerOptions }))
    for (const { code, name } of examples) writeFileSync(join(folder, `${name}.ts`), code)
    yield* Process.run(Project.tsc, [], { cwd: folder })

    const programs = examples.filter(({ name }) => !name.endsWith(".test"))
    expect(programs.length).toBeGreaterThan(10)
    // One process, since loading the packages is most of the time. Each example gets a folder of its own.
    const steps = programs.map(({ name }) => {
      mkdirSync(join(folder, name))
      return `process.chdir(${JSON.stringify(join(folder, name))}); await import("./${name}.js")`
    })
    writeFileSync(join(folder, "all.js"), [...steps, 'console.log("all ran")'].join("\n"))
    const output = yield* Process.run(process.execPath, ["all.js"], { cwd: folder })
    expect(output).toMatch(/all ran\n$/)
    const promised = programs.flatMap(({ code }) => Array.from(code.matchAll(/console\.log\(.*\) \/\/ (.*)/g)))
    for (const [, line] of promised) expect(output).toContain(line)

    yield* Process.run(join(folder, "node_modules", ".bin", "vitest"), ["run", "--passWithNoTests", ".test.js"], {
      cwd: folder
    })
  })
)

it.scopedLive("a bundle made by the manual's recipe runs with only the native addons beside it", () =>
  Effect.gen(function* () {
    const [, engine, command] = /## Bundling[^]*?```ts\n([^]*?)```\s+```sh\n([^]*?)```/.exec(
      read("docs/applications.md")
    )
    const main = `${engine}
      import { Export, Session, SessionContext, sql, Write } from "@effect-iceberg/core"
      import { SqlCatalog } from "@effect-iceberg/sql-catalog"
      import { Effect, Layer, Stream } from "effect"

      // Text from outside the program runs in the child process.
      const answer = sql.unsafe("SELECT 6 * 7 AS answer")
      await Write.import("a.t", Export.parquet(answer), { format: "parquet" }).pipe(
        Effect.zipRight(Stream.runDrain(Export.arrow(answer))),
        Effect.zipRight(Stream.mkString(Stream.decodeText(Export.csv(sql.unsafe("FROM a.t"))))),
        Effect.tap((text) => process.stdout.write(text)),
        Session.withSession(SessionContext.make()),
        Effect.provide(Layer.provideMerge(Engine, SqlCatalog.layer({ warehouse: "lake" }))),
        Effect.runPromise
      )`
    const cwd = yield* Process.tempFolder
    const modules = join(cwd, "node_modules")
    mkdirSync(join(cwd, "src"))
    writeFileSync(join(cwd, "src", "main.ts"), main)
    symlinkSync(join(Project.root, "node_modules"), modules)
    yield* Process.run("sh", ["-c", command], { cwd })

    unlinkSync(modules)
    mkdirSync(join(modules, "@duckdb"), { recursive: true })
    for (const addon of ["@duckdb/node-bindings", "libsql"]) {
      symlinkSync(join(Project.root, "node_modules", addon), join(modules, addon))
    }
    const start = Process.run(process.execPath, ["dist/main.mjs"], { cwd })
    expect(yield* start).toBe("answer\n42\n")
    unlinkSync(join(cwd, "dist", "child.mjs"))
    expect(yield* Effect.exit(start)).toMatchObject({ _tag: "Failure" })
  })
)

const anchorsOf = (page) =>
  Array.from(read(page).matchAll(/^#+ (.*)/gm), ([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-")
  )

it.each(pages)("the links of %s lead somewhere", (page) => {
  const broken = Array.from(read(page).matchAll(/\]\((?!https?:)([^)#\s]*)(?:#([^)]+))?\)/g)).filter(
    ([, path, anchor]) => {
      const target = path === "" ? page : join(dirname(page), path)
      return !existsSync(join(Project.root, target)) || (anchor !== undefined && !anchorsOf(target).includes(anchor))
    }
  )
  expect(broken.map(([link]) => link)).toEqual([])
})
