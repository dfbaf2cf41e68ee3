/** The values of `rest.auth.type`: how the service, and how each session, proves itself. */
import { type CatalogError, Unauthenticated } from "@effect-iceberg/core/CatalogError"
import type { Session } from "@effect-iceberg/core/Session"
import * as SessionContext from "@effect-iceberg/core/SessionContext"
import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import { type Proof, proofOf, type Request } from "../../Authentication.js"
import type * as AuthSession from "../../AuthSession.js"
import type { Prove } from "./api.js"
import type { Vended } from "./grants.js"
import { type Properties, reveal } from "./settings.js"

export interface Scheme {
  readonly service: Prove<never>
  readonly caller: (
    context: SessionContext.SessionContext,
    request: Request
  ) => Effect.Effect<Proof, CatalogError, Session>
  /** What a session proves itself with, where that opens its storage too. */
  readonly storageKeys?: (context: SessionContext.SessionContext) => Effect.Effect<Vended, CatalogError, Session>
}

const noProof = Effect.succeed(proofOf(undefined))

export const none: Scheme = { service: () => noProof, caller: () => noProof }

export const oauth2 = (tokens: AuthSession.Service, catalogName: string): Scheme => {
  const service = Effect.map(tokens.service, proofOf)
  const caller = Effect.map(tokens.caller(catalogName), proofOf)
  return { service: () => service, caller: () => caller }
}

const basicProof = (
  whose: string,
  values: Readonly<Record<string, string | Redacted.Redacted>>
): Effect.Effect<Proof, CatalogError> => {
  const { "rest.auth.basic.username": username, "rest.auth.basic.password": password } = values
  if (username === undefined || password === undefined) {
    return new Unauthenticated({ reason: `${whose} needs rest.auth.basic.username and rest.auth.basic.password` })
  }
  const pair = Buffer.from(`${reveal(username)}:${reveal(password)}`).toString("base64")
  return Effect.succeed({ headers: { authorization: Redacted.make(`Basic ${pair}`) } })
}

export const basic = (properties: Properties, catalogName: string): Scheme => ({
  service: () => basicProof("the service", properties),
  caller: (context) => basicProof("the session", SessionContext.credentialsFor(context, catalogName))
})
