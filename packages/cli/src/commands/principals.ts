import type { Value } from "@effect-iceberg/core/Batch"
import type * as Principals from "@effect-iceberg/server/Principals"
import * as Rights from "@effect-iceberg/server/Rights"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import * as Record from "effect/Record"
import * as Redacted from "effect/Redacted"
import { adminFlags, administer, dispatch } from "../administration.js"
import { type Command, flag, parse, type Parsed, required, text, texts, UsageError } from "../arguments.js"
import { durationOf } from "../duration.js"
import { formatOf, formatRows } from "../formats.js"
import { print, say } from "../streams.js"

const settingFlags = { scope: texts, catalog: texts, namespace: texts, role: texts, attribute: texts } as const
const markFlags = { impersonator: flag, engine: flag, admin: flag } as const
const commonFlags = { ...adminFlags, ...settingFlags, format: text } as const

type Flags = Parsed<typeof commonFlags>["values"]

/** Passed over, the flag in `remove ID --role NAME` would cost the whole client. */
const refuseSettings = (flags: Flags): Effect.Effect<void, UsageError> => {
  const given = Object.keys(flags).find((name) => name in settingFlags || name in markFlags)
  return given === undefined ? Effect.void : new UsageError({ message: `--${given} is for add and set` })
}

const defaultCatalog = "iceberg"

const limitsOf = ({ catalog, namespace }: Flags): Rights.Rights["limits"] => {
  if (catalog === undefined && namespace === undefined) return undefined
  const namespaces = namespace?.map((name) => name.split(".")) ?? [[]]
  return (catalog ?? [defaultCatalog]).flatMap((name) =>
    namespaces.map((levels) => ({ catalog: name, namespace: levels }))
  )
}

/** A key that is given several times has a list. */
const attributesOf = (pairs: ReadonlyArray<string>): Principals.UserSettings["attributes"] =>
  Record.map(
    Arr.groupBy(pairs, (pair) => pair.slice(0, pair.indexOf("="))),
    (group, key) => {
      const values = Arr.map(group, (pair) => pair.slice(key.length + 1))
      return values.length === 1 ? values[0] : values
    }
  )

/** With no flag at all, `set` would take everything away. */
const settingsOf = Effect.fnUntraced(function* (flags: Flags, isAdmin = false) {
  const { attribute, role, scope } = flags
  if (attribute?.some((pair) => pair.indexOf("=") < 1)) {
    return yield* new UsageError({ message: "--attribute takes KEY=VALUE" })
  }
  if (role === undefined && attribute === undefined && !isAdmin) {
    yield* required(scope?.join(" "), '--scope "SCOPES" or --role NAME')
  }
  return {
    scopes: yield* Rights.parseScopes(scope?.join(" ") ?? ""),
    limits: limitsOf(flags),
    roles: role,
    attributes: attribute && attributesOf(attribute)
  } satisfies Principals.UserSettings
})

/** `undefined` for a setting that was not given. A column that has no other value is left out. */
type Columns<A> = Readonly<Record<string, (one: A) => Value | undefined>>

const settingsColumns: Columns<Principals.UserSettings> = {
  scopes: ({ scopes = [] }) => scopes.join(" "),
  limits: ({ limits }) => limits?.map(({ catalog, namespace }) => [catalog, ...namespace].join(".")).join(" ") ?? null,
  roles: ({ roles }) => roles?.join(" "),
  attributes: ({ attributes }) => attributes && JSON.stringify(attributes)
}

const printList = <A>(flags: Flags, all: ReadonlyArray<A>, columns: Columns<A>): Effect.Effect<void, Error> => {
  const shown = Object.entries(columns).filter(
    ([, cell]) => all.length === 0 || all.some((one) => cell(one) !== undefined)
  )
  const rows = all.map((one) => shown.map(([, cell]) => cell(one) ?? null))
  const names = shown.map(([name]) => name)
  return Effect.flatMap(formatOf(flags.format), (format) => print(formatRows(format, names, rows)))
}

const printCredential = (credential: Redacted.Redacted): Effect.Effect<void, Error> =>
  print(`${Redacted.value(credential)}\n`)

export const client: Command = Effect.fnUntraced(function* (args) {
  const flags = { ...commonFlags, ...markFlags, grace: text }
  const { positionals, values } = yield* parse(args, flags)
  const { admin, engine, grace, impersonator } = values
  const id = required(positionals[1], "the client's ID")
  const entry = Effect.all([
    id,
    Effect.map(settingsOf(values, admin), (settings) => ({ ...settings, impersonator, engine, admin }))
  ])

  yield* dispatch(positionals, {
    add: Effect.flatMap(entry, (given) =>
      administer(values, ({ addClient }) => Effect.flatMap(addClient(...given), printCredential), {
        mayCreate: values.role === undefined
      })
    ),
    set: Effect.gen(function* () {
      const given = yield* entry
      yield* administer(values, ({ setClient }) => setClient(...given))
      yield* say(`set ${given[0]}`)
    }),
    rotate: Effect.gen(function* () {
      yield* refuseSettings(values)
      const [name, options] = [yield* id, { grace: yield* durationOf(grace ?? "0", "--grace") }]
      yield* administer(values, ({ rotateSecret }) => Effect.flatMap(rotateSecret(name, options), printCredential))
    }),
    list: Effect.flatMap(
      administer(values, ({ listClients }) => listClients),
      (all) =>
        printList(values, all, {
          id: (one) => one.id,
          ...settingsColumns,
          impersonator: (one) => one.impersonator,
          engine: (one) => one.engine,
          admin: (one) => one.admin
        })
    ),
    remove: Effect.gen(function* () {
      yield* refuseSettings(values)
      const name = yield* id
      yield* administer(values, ({ removeClient }) => removeClient(name))
      yield* say(`removed ${name}`)
    })
  })
})

export const principal: Command = Effect.fnUntraced(function* (args) {
  const { positionals, values } = yield* parse(args, { ...commonFlags, issuer: text })
  const user = Effect.all({
    subject: required(positionals[1], "SUBJECT"),
    issuer: required(values.issuer, "--issuer ISSUER")
  })
  const entry = Effect.all([user, settingsOf(values)])

  yield* dispatch(positionals, {
    add: Effect.gen(function* () {
      const given = yield* entry
      yield* administer(values, ({ addUser }) => addUser(...given), { mayCreate: values.role === undefined })
      yield* say(`added ${given[0].subject}`)
    }),
    set: Effect.gen(function* () {
      const given = yield* entry
      yield* administer(values, ({ setUser }) => setUser(...given))
      yield* say(`set ${given[0].subject}`)
    }),
    list: Effect.flatMap(
      administer(values, ({ listUsers }) => listUsers),
      (all) =>
        printList(values, all, { subject: (one) => one.subject, issuer: (one) => one.issuer, ...settingsColumns })
    ),
    remove: Effect.gen(function* () {
      yield* refuseSettings(values)
      const name = yield* user
      yield* administer(values, ({ removeUser }) => removeUser(name))
      yield* say(`removed ${name.subject}`)
    })
  })
})
