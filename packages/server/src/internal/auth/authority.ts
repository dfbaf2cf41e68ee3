/** What a token stands for. It names who must agree and sets a ceiling, but the rights are looked up at each use. */
import * as Arr from "effect/Array"
import * as Schema from "effect/Schema"
import { identityOf, type Principal } from "../../Principals.js"
import * as Rights from "../../Rights.js"

const Party = Schema.Struct({
  principal: Schema.Union(
    Schema.Struct({ kind: Schema.Literal("client"), id: Schema.String }),
    Schema.Struct({ kind: Schema.Literal("user"), issuer: Schema.String, subject: Schema.String })
  ),
  generation: Schema.optional(Schema.String),
  /** A user's, from its issuer's JWT. All are kept, since a role that is set later may read any. */
  claims: Schema.optional(Schema.Record({ key: Schema.String, value: Schema.Unknown })),
  /** Which of its secrets a client showed. */
  secretId: Schema.optional(Schema.String)
})

export type Party = typeof Party.Type

export const Authority = Schema.Struct({
  /** The subject, then the actors. The token is good only while all of them are. */
  parties: Schema.NonEmptyArray(Party),
  /** The most that it may ever give. That is every scope, unless fewer were asked for. */
  scopes: Schema.Array(Schema.Literal(...Rights.allScopes)),
  /** The families of refresh tokens that it descends from. Revoking one ends it. */
  families: Schema.Array(Schema.String),
  /** The client that the token was issued to. */
  clientId: Schema.optional(Schema.String),
  /** When the outside JWT that it descends from ends. No renewal goes beyond that. */
  endsMs: Schema.optional(Schema.Number)
})

export type Authority = typeof Authority.Type

export const subjectOf = (authority: Authority): Principal => authority.parties[0].principal

export const isClient = ({ principal }: Pick<Party, "principal">, id: string | undefined): boolean =>
  principal.kind === "client" && principal.id === id

/** The client that holds the token. A client's own token needs no `clientId` to say so. */
export const holderOf = ({ clientId, parties: [{ principal }, actor] }: Authority): string | undefined =>
  clientId ?? (actor === undefined && principal.kind === "client" ? principal.id : undefined)

/** The subject's authority, narrowed by an actor's, and now in the actor's hands. */
export const actedBy = (subject: Authority, actor: Authority): Authority => ({
  parties: Arr.dedupeWith(
    Arr.appendAll(subject.parties, actor.parties),
    (a, b) => identityOf(a.principal) === identityOf(b.principal)
  ),
  scopes: Rights.intersect(subject, actor).scopes,
  families: Arr.union(subject.families, actor.families),
  clientId: holderOf(actor),
  endsMs: subject.endsMs === undefined ? actor.endsMs : Math.min(subject.endsMs, actor.endsMs ?? Infinity)
})
