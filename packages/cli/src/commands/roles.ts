import * as Json from "@effect-iceberg/format/private/Json"
import * as UniqueKeys from "@effect-iceberg/format/private/UniqueKeys"
import * as Roles from "@effect-iceberg/server/Roles"
import * as Effect from "effect/Effect"
import { createReadStream } from "node:fs"
import * as Consumers from "node:stream/consumers"
import { adminFlags, administer, dispatch } from "../administration.js"
import { type Command, parse, required, text } from "../arguments.js"
import { formatOf, formatRows } from "../formats.js"
import { print, say } from "../streams.js"

const readRole = (path: string): Effect.Effect<Roles.Role, Error> =>
  Effect.tryPromise({
    try: async () => {
      const source = await Consumers.text(path === "-" ? process.stdin : createReadStream(path))
      const json: unknown = JSON.parse(source)
      return { source, json }
    },
    catch: (error) => new Error(`Cannot read a role from ${path}: ${error instanceof Error ? error.message : ""}`)
  }).pipe(Effect.flatMap(({ json, source }) => Effect.zipRight(UniqueKeys.check(source), Roles.fromJson(json))))

export const role: Command = Effect.fnUntraced(function* (args) {
  const { positionals, values } = yield* parse(args, { ...adminFlags, catalog: text, file: text, format: text })
  const name = required(positionals[1], "the role's NAME")

  yield* dispatch(positionals, {
    set: Effect.gen(function* () {
      const [named, given] = [yield* name, yield* readRole(yield* required(values.file, "--file PATH"))]
      const mayCreate = given.grants.every(({ table }) => table === undefined)
      const { catalog } = values
      const grants = given.grants.map((grant) => ({ ...grant, catalog: grant.catalog ?? catalog }))
      yield* administer(values, ({ setRole }) => setRole(named, { ...given, grants }), { catalog, mayCreate })
      yield* say(`set ${named}`)
    }),
    list: Effect.gen(function* () {
      const format = yield* formatOf(values.format)
      const roles = yield* administer(values, ({ listRoles }) => listRoles)
      const rows = roles.map(({ grants, members = [], name }) => [
        name,
        Json.stringify(members),
        Json.stringify(grants)
      ])
      yield* print(formatRows(format, ["name", "members", "grants"], rows))
    }),
    remove: Effect.gen(function* () {
      const named = yield* name
      yield* administer(values, ({ removeRole }) => removeRole(named))
      yield* say(`removed ${named}`)
    })
  })
})
