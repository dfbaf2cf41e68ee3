/** The last release of this project, built from git's history. */
import { mkdirSync, rmSync } from "node:fs"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import * as Install from "./Install.js"
import * as Process from "./Process.js"
import * as Project from "./Project.js"

const commit = "c515c06"

/** Gives the path of its `effect-iceberg` binary. */
export const binary: Effect.Effect<string> = Install.once("release", [commit], (cwd) =>
  Effect.gen(function* () {
    const archive = join(cwd, "source.tar")
    mkdirSync(cwd)
    yield* Process.run("git", ["archive", "--output", archive, commit], { cwd: Project.root })
    yield* Process.run("tar", ["-xf", archive], { cwd })
    rmSync(archive)
    yield* Process.run("npm", ["ci", "--include=dev", "--ignore-scripts", "--no-audit", "--no-fund"], { cwd })
    yield* Process.run("npm", ["run", "build"], { cwd })
  })
).pipe(Effect.map((folder) => join(folder, "packages", "cli", "bin", "effect-iceberg.js")))
