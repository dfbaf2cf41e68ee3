/** Installs pinned programs once, each set in a folder of its own. */
import { createHash } from "node:crypto"
import { existsSync, mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs"
import { homedir } from "node:os"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import lockfile from "proper-lockfile"
import * as Process from "./Process.js"

// PostgreSQL refuses to run as root, and no other user can read root's home.
const cache = process.getuid?.() === 0 ? "/var/cache" : join(homedir(), ".cache")
const root = process.env["EFFECT_ICEBERG_TOOLS"] ?? join(cache, "effect-iceberg")

/** Waits for other processes. The lock of one that was killed lapses after a minute. */
const lock = (folder: string) =>
  Effect.acquireRelease(
    Effect.promise(() =>
      lockfile.lock(folder, { realpath: false, stale: 60_000, retries: { retries: 3600, factor: 1, minTimeout: 500 } })
    ),
    (release) => Effect.promise(() => release())
  )

/** Fills a folder named after its contents, unless this or another process has finished doing so. */
export const once = (
  kind: string,
  contents: ReadonlyArray<string>,
  fill: (folder: string) => Effect.Effect<unknown>
): Effect.Effect<string> =>
  Effect.gen(function* () {
    const folder = join(root, `${kind}-${createHash("sha256").update(contents.join(" ")).digest("hex").slice(0, 12)}`)
    const marker = `${folder}.installed`
    mkdirSync(root, { recursive: true })
    yield* lock(folder)
    if (existsSync(marker)) return folder
    rmSync(folder, { recursive: true, force: true })
    yield* fill(folder)
    writeFileSync(marker, contents.join("\n"))
    return folder
  }).pipe(Effect.scoped)

/** Packages of conda-forge. Gives the prefix, whose `bin` has the programs. */
export const conda = (...specs: ReadonlyArray<string>): Effect.Effect<string> =>
  once("conda", specs, (folder) =>
    Process.run("micromamba", ["create", "-y", "-q", "-p", folder, "-c", "conda-forge", ...specs])
  )

/** Packages of PyPI in a virtual environment. Gives its `python`. */
export const python = (...requirements: ReadonlyArray<string>): Effect.Effect<string> =>
  once("python", requirements, (folder) =>
    Effect.zipRight(
      Process.run("python3", ["-m", "venv", folder]),
      Process.run(join(folder, "bin", "pip"), [
        "install",
        "-q",
        "--no-compile",
        "--disable-pip-version-check",
        ...requirements
      ])
    )
  ).pipe(Effect.map((folder) => join(folder, "bin", "python")))

const dependency = (coordinates: string): string => {
  const [group, artifact, version, classifier] = coordinates.split(":")
  const extra = classifier === undefined ? "" : `<classifier>${classifier}</classifier>`
  return `<dependency><groupId>${group}</groupId><artifactId>${artifact}</artifactId><version>${version}</version>${extra}</dependency>`
}

/** Maven artifacts, as `group:artifact:version[:classifier]`, with their dependencies. Gives the folder of the jars. */
export const maven = (...artifacts: ReadonlyArray<string>): Effect.Effect<string> =>
  once("maven", artifacts, (folder) => {
    mkdirSync(folder)
    writeFileSync(
      join(folder, "pom.xml"),
      `<project><modelVersion>4.0.0</modelVersion><groupId>local</groupId><artifactId>jars</artifactId><version>1</version>
       <dependencies>${artifacts.map(dependency).join("")}</dependencies></project>`
    )
    return Process.run("mvn", ["-q", "-B", "dependency:copy-dependencies", "-DoutputDirectory=jars"], { cwd: folder })
  }).pipe(Effect.map((folder) => join(folder, "jars")))

/** One file of Maven, as `group:artifact:version:type[:classifier]`, without its dependencies. Gives its path. */
export const mavenFile = (artifact: string): Effect.Effect<string> =>
  once("maven", [artifact], (cwd) => {
    mkdirSync(cwd)
    return Process.run("mvn", ["-q", "-B", "dependency:copy", `-Dartifact=${artifact}`, "-DoutputDirectory=file"], {
      cwd
    })
  }).pipe(Effect.map((folder) => join(folder, "file", readdirSync(join(folder, "file")).join())))
