import * as NodeRuntime from "@effect/platform-node/NodeRuntime"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Logger from "effect/Logger"
import { type Command, UsageError } from "./arguments.js"
import { harmless, say } from "./streams.js"
import { usage, version } from "./usage.js"

// Each command loads only the packages that it uses, since loading is most of a short run.
const commands = new Map<string, () => Promise<Command>>([
  ["sql", async () => (await import("./commands/sql.js")).sql],
  ["import", async () => (await import("./commands/import.js")).importFiles],
  ["register", async () => (await import("./commands/register.js")).register],
  ["maintain", async () => (await import("./commands/maintain.js")).maintain],
  ["serve", async () => (await import("./commands/serve.js")).serve],
  ["client", async () => (await import("./commands/principals.js")).client],
  ["principal", async () => (await import("./commands/principals.js")).principal],
  ["role", async () => (await import("./commands/roles.js")).role],
  ["keys", async () => (await import("./commands/keys.js")).keys],
  ["backup", async () => (await import("./commands/backup.js")).backup]
])

const run = ([name, ...args]: ReadonlyArray<string>): Effect.Effect<void, Error> => {
  if (name === "--version") return Effect.sync(() => console.log(version))
  if (name === "help" || [name, ...args].some((arg) => arg === "--help" || arg === "-h")) {
    return Effect.sync(() => console.log(usage))
  }
  const load = commands.get(name ?? "")
  return load === undefined
    ? new UsageError({ message: name === undefined ? "Name a command" : `Unknown command "${name}"` })
    : Effect.flatMap(Effect.promise(load), (command) => command(args))
}

const report = (cause: Cause.Cause<Error>): Effect.Effect<void> => {
  if (Cause.isInterruptedOnly(cause)) return Effect.void
  const error = Cause.squash(cause)
  const hint = error instanceof UsageError ? "\nRun effect-iceberg --help for the commands and their flags." : ""
  return say(`error: ${error instanceof Error ? error.message : String(error)}${hint}`)
}

const commandLine = process.argv.slice(2)

const [commandName] = commandLine
const runsUntilStopped =
  commandName === "serve" || (commandName === "maintain" && commandLine.some((arg) => /^--every(?:=|$)/.test(arg)))

const exitCodeOf = (cause: Cause.Cause<unknown>): number => {
  // A signal is how a server ends, and supervisors take any other code for a crash.
  if (Cause.isInterruptedOnly(cause)) return runsUntilStopped ? 0 : 130
  return Cause.squash(cause) instanceof UsageError ? 2 : 1
}

// Other users of the machine can list a process's arguments, which its title replaces.
if (commandLine.some((arg) => /^--(?:credential|token|database|conf)(?:=|$)/.test(arg))) {
  process.title = `effect-iceberg ${commandName}`
}

const logger = Logger.withConsoleError(Logger.map(Logger.logfmtLogger, harmless))

run(commandLine).pipe(
  Effect.tapErrorCause(report),
  Effect.provide(Logger.replace(Logger.defaultLogger, logger)),
  NodeRuntime.runMain({
    disableErrorReporting: true,
    disablePrettyLogger: true,
    teardown: (exit, onExit) => onExit(exit._tag === "Success" ? 0 : exitCodeOf(exit.cause))
  })
)
