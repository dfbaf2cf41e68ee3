/** Which names clients, users and roles can have. */
import { Invalid } from "@effect-iceberg/format/FormatError"
import * as Either from "effect/Either"
import type { Principal } from "../Principals.js"

const demand = (holds: boolean, reason: string): Either.Either<void, Invalid> =>
  holds ? Either.void : Either.left(new Invalid({ reason }))

export const checkName = (what: string, name: string): Either.Either<void, Invalid> =>
  demand(
    /^\w[\w.@-]{0,127}$/.test(name),
    `${what} has 1 to 128 letters, digits and the signs _ . @ -, and starts with a letter or a digit`
  )

export const checkPrincipal = (principal: Principal): Either.Either<void, Invalid> => {
  if (principal.kind === "client") return checkName("A client's id", principal.id)
  return /^[^\s#\p{Cc}\p{Cs}]{1,512}$/u.test(principal.issuer)
    ? demand(
        /^[^\p{Cc}\p{Cs}]{1,255}$/u.test(principal.subject),
        "A subject has 1 to 255 characters, and no control character"
      )
    : demand(false, "An issuer is a URL or a client's id")
}
