/** Checks what a client or a user is to be given. */
import type { CatalogError } from "@effect-iceberg/core/CatalogError"
import { Invalid } from "@effect-iceberg/format/FormatError"
import * as Json from "@effect-iceberg/format/private/Json"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Struct from "effect/Struct"
import type { ClientSettings, Principal } from "../../Principals.js"
import * as Rights from "../../Rights.js"
import * as Definition from "./definition.js"
import type { RoleStore } from "./store.js"

const decoders = {
  client: Json.decode(Definition.ClientSettings, "client"),
  user: Json.decode(Definition.UserSettings, "user")
}

export const checkSettings = (
  store: RoleStore,
  { kind }: Principal,
  given: ClientSettings & { readonly id?: string; readonly issuer?: string; readonly subject?: string }
): Effect.Effect<ClientSettings & Rights.Rights, CatalogError> =>
  Effect.gen(function* () {
    const scopes = yield* Rights.parseScopes(given.scopes?.join(" ") ?? "")
    // An entry of a listing can be set again as it is, with its name in it.
    const settings = yield* Either.mapLeft(
      decoders[kind]({ ...Struct.omit(given, "id", "issuer", "subject"), scopes }),
      ({ message }) => new Invalid({ reason: message })
    )
    const { limits, roles = [] } = settings
    if (roles.length > 0 && limits !== undefined && scopes.length === 0) {
      return yield* new Invalid({ reason: "Limits narrow a principal's own scopes, and not its roles" })
    }
    const known = yield* store.all
    const unknown = roles.find((name) => !known.has(name))
    if (unknown !== undefined) return yield* new Invalid({ reason: `The role ${unknown} does not exist` })
    return { ...settings, scopes }
  })
