/** What the commands that administer a server share. */
import * as Admin from "@effect-iceberg/server/Admin"
import * as Effect from "effect/Effect"
import * as Record from "effect/Record"
import { existsSync } from "node:fs"
import { join, resolve } from "node:path"
import {
  atMost,
  fromEnvironment,
  type Parsed,
  propertiesOf,
  text,
  texts,
  UsageError,
  warehouseFlags,
  warehouseOf
} from "./arguments.js"
import { placeOf } from "./connection.js"
import { say } from "./streams.js"

export const adminFlags = { ...warehouseFlags, uri: text, credential: text, token: text, conf: texts } as const

type Flags = Parsed<typeof adminFlags>["values"]

export interface Target {
  /** Whether this may be the first command on a new warehouse. Any other has been given a wrong path. */
  readonly mayCreate?: boolean | undefined
  /** The warehouse's default catalog. */
  readonly catalog?: string | undefined
}

/** Only a SQLite warehouse comes into being by being opened. */
export const existingWarehouse = Effect.fnUntraced(function* (flags: Flags, mayCreate = false) {
  const options = yield* warehouseOf(flags)
  const { database, warehouse } = options
  if (database !== undefined || warehouse.includes("://") || existsSync(join(warehouse, "catalog.db"))) return options
  if (!mayCreate) return yield* Effect.fail(new Error(`There is no warehouse in ${resolve(warehouse)}`))
  yield* say(`creating a new warehouse in ${resolve(warehouse)}`)
  return options
})

const layerOf = Effect.fnUntraced(function* (flags: Flags, { catalog, mayCreate }: Target) {
  const place = yield* placeOf(flags)
  if (!("uri" in place)) {
    const properties = yield* propertiesOf(flags.conf)
    return Admin.layerWarehouse({ ...(yield* existingWarehouse(flags, mayCreate)), name: catalog, properties })
  }
  const { uri } = place
  const { credential, token } = flags
  return Admin.layerRemote(
    credential !== undefined || token !== undefined
      ? { uri, credential, token }
      : { uri, credential: fromEnvironment("ICEBERG_CREDENTIAL"), token: fromEnvironment("ICEBERG_TOKEN") }
  )
})

export const administer = <A>(
  flags: Flags,
  use: (admin: Admin.Service) => Effect.Effect<A, Error>,
  target: Target = {}
): Effect.Effect<A, Error> =>
  Effect.flatMap(layerOf(flags, target), (layer) => Effect.provide(Effect.flatMap(Admin.Admin, use), layer))

/** Runs the action that the first argument names. Each but `list` may have one more. */
export const dispatch = (
  positionals: ReadonlyArray<string>,
  actions: Readonly<Record<string, Effect.Effect<void, Error>>>
): Effect.Effect<void, Error> => {
  const [verb = ""] = positionals
  return Effect.flatMap(
    Effect.mapError(
      Record.get(actions, verb),
      () => new UsageError({ message: `Expected ${Object.keys(actions).join(" or ")}` })
    ),
    (action) => Effect.zipRight(atMost(verb === "list" ? 1 : 2, positionals), action)
  )
}
