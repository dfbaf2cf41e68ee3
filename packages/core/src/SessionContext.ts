/** Who is asking: the identity, properties and credentials of one request. */
import { randomUUID } from "node:crypto"
import * as Record from "effect/Record"
import * as Redacted from "effect/Redacted"
import { digest } from "./internal/digest.js"

/** Secrets by name, such as `token`, `credential` or a token type URN. */
export type Credentials = Readonly<Record<string, Redacted.Redacted>>

/** An immutable description of one caller. Only {@link make} gives one, so none can change under a running request. */
class SessionContext {
  readonly #isGenuine = true
  /** Names the request in logs and spans. Callers choose it, so it grants nothing. */
  readonly sessionId: string
  readonly identity: string | undefined
  /** Whether the application vouches for the caller. A catalog that checks no credential relies on it. */
  readonly verified: boolean
  /** The engines read `timezone`, and the default `catalog` and `namespace`. */
  readonly properties: Readonly<Record<string, string>>
  /** Offered to every catalog. */
  readonly credentials: Credentials
  /** By catalog name. A catalog that is named here gets these instead of `credentials`, and no other catalog sees them. */
  readonly catalogCredentials: Readonly<Record<string, Credentials>>

  constructor(options: Options) {
    this.sessionId = text(options.sessionId ?? randomUUID(), "sessionId")
    this.identity = options.identity === undefined ? undefined : text(options.identity, "identity")
    this.properties = frozen(options.properties, text)
    this.credentials = redact(options.credentials)
    this.catalogCredentials = frozen(options.catalogCredentials, redact)
    const hasSecret = [this.credentials, ...Object.values(this.catalogCredentials)].some(
      (credentials) => !Record.isEmptyReadonlyRecord(credentials)
    )
    this.verified = options.verified ?? (Boolean(this.identity) || !hasSecret)
    Object.freeze(this)
  }

  static is(value: unknown): value is SessionContext {
    return typeof value === "object" && value !== null && #isGenuine in value && value.#isGenuine
  }
}

export type { SessionContext }

/** Whether the value came from {@link make}. A copy of one did not. */
export const isSessionContext = (value: unknown): value is SessionContext => SessionContext.is(value)

/** Credentials as an application holds them. Plain strings are redacted on the way in. */
export type CredentialsInput = Readonly<Record<string, string | Redacted.Redacted>>

/** The parts of a context, all optional. */
export interface Options {
  readonly sessionId?: string | undefined
  readonly identity?: string | undefined
  /** By default true, unless there are credentials and no identity: then only a catalog can say who is asking. */
  readonly verified?: boolean | undefined
  readonly properties?: Readonly<Record<string, string>> | undefined
  readonly credentials?: CredentialsInput | undefined
  readonly catalogCredentials?: Readonly<Record<string, CredentialsInput>> | undefined
}

const text = (value: unknown, name: string): string => {
  if (typeof value === "string") return value
  throw new TypeError(`A session's ${name} must be a string, and is of type ${value === null ? "null" : typeof value}`)
}

const frozen = <A, B>(
  record: Readonly<Record<string, A>> | undefined,
  convert: (value: A, name: string) => B
): Readonly<Record<string, B>> =>
  Object.freeze(
    Object.fromEntries(
      Object.entries(record ?? {})
        .filter(([, value]) => value !== undefined)
        .map(([name, value]) => [name, convert(value, name)])
    )
  )

const redact = (credentials: CredentialsInput | undefined): Credentials =>
  frozen(credentials, (secret, name) => (Redacted.isRedacted(secret) ? secret : Redacted.make(text(secret, name))))

/** Makes a frozen context. Its session id is a fresh UUID unless one is given. */
export const make = (options: Options = {}): SessionContext => new SessionContext(options)

/** The credentials that may be sent to the named catalog. */
export const credentialsFor = (context: SessionContext, catalogName: string): Credentials =>
  (Object.hasOwn(context.catalogCredentials, catalogName) ? context.catalogCredentials[catalogName] : undefined) ??
  context.credentials

/**
 * A cache key for what this caller may see in the named catalog: a digest of the identity, the properties and the
 * credentials. The session id is left out. It is stable only within one process.
 */
export const fingerprint = (context: SessionContext, catalogName: string): string =>
  digest(context, `catalog ${catalogName}`, () => [
    context.identity,
    context.properties,
    credentialsFor(context, catalogName)
  ])
