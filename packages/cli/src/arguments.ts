import { parseArgs, type ParseArgsConfig } from "node:util"
import * as Data from "effect/Data"
import * as Effect from "effect/Effect"

export type Command = (args: ReadonlyArray<string>) => Effect.Effect<void, Error>

/** The command line itself is wrong. The message quotes no value that might be a secret. */
export class UsageError extends Data.TaggedError("UsageError")<{ readonly message: string }> {}

type Flags = NonNullable<ParseArgsConfig["options"]>

export type Parsed<F extends Flags> = ReturnType<typeof parseArgs<{ options: F; allowPositionals: true }>>

export const text = { type: "string" } as const
export const flag = { type: "boolean" } as const
export const texts = { type: "string", multiple: true } as const

// SQL may start with a comment, which would read as a flag. No flag's name holds white space.
const startsWithComment = (arg: string): boolean => /^--[^=]*\s/.test(arg)

export const parse = <F extends Flags>(args: ReadonlyArray<string>, options: F): Effect.Effect<Parsed<F>, UsageError> =>
  Effect.try({
    try: () =>
      parseArgs({
        args: args.map((arg) => (startsWithComment(arg) ? ` ${arg}` : arg)),
        options,
        allowPositionals: true
      }),
    catch: (error) => new UsageError({ message: error instanceof Error ? (error.message.split(". To ")[0] ?? "") : "" })
  })

export const required = (value: string | undefined, name: string): Effect.Effect<string, UsageError> =>
  value === undefined || value === "" ? new UsageError({ message: `Missing ${name}` }) : Effect.succeed(value)

export const atMost = (count: number, positionals: ReadonlyArray<string>): Effect.Effect<void, UsageError> =>
  positionals.length > count
    ? new UsageError({ message: `Expected ${count} arguments beside the flags, but got ${positionals.length}` })
    : Effect.void

export const wholeNumber = (value: string, name: string, max: number): Effect.Effect<number, UsageError> =>
  /^\d+$/.test(value) && Number(value) <= max
    ? Effect.succeed(Number(value))
    : new UsageError({ message: `${name} must be a whole number up to ${max}, not "${value}"` })

export const fromEnvironment = (name: string): string | undefined => process.env[name] || undefined

const confPrefix = "ICEBERG_CONF_"

/** The `--conf` flags, over the `ICEBERG_CONF_*` variables. */
export const propertiesOf = (
  conf: ReadonlyArray<string> = []
): Effect.Effect<Readonly<Record<string, string>>, UsageError> => {
  if (conf.some((pair) => pair.indexOf("=") < 1)) return new UsageError({ message: "--conf takes KEY=VALUE" })
  const inherited = Object.entries(process.env)
    .filter(([name]) => name.startsWith(confPrefix))
    .map(([name, value]) => [
      name.slice(confPrefix.length).toLowerCase().replaceAll("__", "-").replaceAll("_", "."),
      value
    ])
  const given = conf.map((pair) => [pair.slice(0, pair.indexOf("=")), pair.slice(pair.indexOf("=") + 1)])
  return Effect.succeed(Object.fromEntries([...inherited, ...given]))
}

export const warehouseFlags = { warehouse: text, database: text } as const

export const warehouseOf = (
  flags: Parsed<typeof warehouseFlags>["values"]
): Effect.Effect<{ readonly warehouse: string; readonly database: string | undefined }, UsageError> =>
  Effect.map(required(flags.warehouse ?? fromEnvironment("ICEBERG_WAREHOUSE"), "--warehouse DIR"), (warehouse) => ({
    warehouse,
    database: flags.database ?? fromEnvironment("ICEBERG_DATABASE_URL")
  }))
