/** One part of the soak. */
import type { QueryEngine } from "@effect-iceberg/core/QueryEngine"
import type { Session } from "@effect-iceberg/core/Session"
import * as Process from "@effect-iceberg/interop/Process"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { Scope } from "effect/Scope"
import { writeSync } from "node:fs"
import { fileURLToPath } from "node:url"
import type { Batched } from "./Batched.js"
import * as Ledger from "./Ledger.js"

export interface Settings {
  readonly seed: number
  /** Multiplies the length of the run. */
  readonly scale: number
}

export interface Result {
  readonly figures: Readonly<Record<string, string | number>>
  readonly violations: ReadonlyArray<string>
}

export type Scenario = (settings: Settings) => Effect.Effect<Result, Error, Scope>

/** The command that runs a script of `programs/` as this process was run. */
export const commandOf = (program: string): readonly [string, ...Array<string>] => [
  process.execPath,
  ...process.execArgv,
  fileURLToPath(new URL(`programs/${program}.ts`, import.meta.url))
]

/** The command that runs `effect-iceberg` from its source. */
export const cli: readonly [string, ...Array<string>] = [
  process.execPath,
  ...process.execArgv,
  fileURLToPath(new URL("../../cli/src/main.ts", import.meta.url))
]

export const start = (
  [command, ...args]: readonly [string, ...Array<string>],
  env: Readonly<Record<string, string>>
): Effect.Effect<Process.Running, never, Scope> => Process.start(command, args, { env })

const Line = Schema.parseJson(Ledger.Entry)

/** Makes a change in a program. The parent is told before it starts, and so knows of it whenever the kill comes. */
export const attempt = (change: Ledger.Change): Effect.Effect<boolean, never, QueryEngine | Batched | Session> =>
  Ledger.apply(change, (entry) => writeSync(1, `${Schema.encodeSync(Line)(entry)}\n`)).pipe(
    Effect.tapError((error) => Effect.sync(() => writeSync(2, `${error._tag}: ${error.message}\n`))),
    Effect.isSuccess,
    Effect.catchAllDefect((defect) => Effect.sync(() => (writeSync(2, `a defect: ${String(defect)}\n`), false)))
  )

/** The ledger of what these programs announced. */
export const ledgerOf = (programs: ReadonlyArray<Process.Running>): Ledger.Ledger =>
  new Map(
    programs
      .flatMap((program) => program.stdout().split("\n").slice(0, -1))
      .map((line) => Schema.decodeSync(Line)(line))
      .map((entry) => [entry.change.id, entry])
  )

/** The defects that these programs printed. */
export const defectsOf = (programs: ReadonlyArray<Process.Running>): ReadonlyArray<string> =>
  programs.flatMap((program) => program.stderr().match(/^a defect: .*$/gm) ?? [])
