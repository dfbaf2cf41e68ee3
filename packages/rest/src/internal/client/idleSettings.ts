/** Refuses a setting of the application's that would have no effect. A server's own may be meant for other clients. */
import { Unsupported } from "@effect-iceberg/format/FormatError"
import type { Options } from "../../RestCatalog.js"
import { propertiesOf, type Settings } from "./settings.js"

const known = new Set(
  [
    ["auth.type", "auth.basic.username", "auth.basic.password", "auth.sigv4.delegate-auth-type"],
    ["sigv4-enabled", "signing-name", "signing-region", "access-key-id", "secret-access-key", "session-token"],
    ["client.max-retries", "client.socket-timeout-ms"]
  ].flatMap((names) => names.map((name) => `rest.${name}`))
)

/** `schemes` are those in use: the type, and under SigV4 also its delegate. */
export const refuseIdle = (options: Options, schemes: ReadonlyArray<Settings["authType"]>): Unsupported | undefined => {
  const properties = propertiesOf(options)
  const needs = (scheme: Settings["authType"]): string | undefined =>
    schemes.includes(scheme) ? undefined : ` without rest.auth.type=${scheme}`

  /** What follows the name in the refusal, if there is one. */
  const faultOf = (name: string, value: string): string | undefined => {
    if (name.startsWith("rest.") && !known.has(name)) return ""
    if (/^rest\.(?:signing-|auth\.sigv4\.)/.test(name)) return needs("sigv4")
    if (name.startsWith("rest.auth.basic.")) return needs("basic")
    switch (name) {
      case "rest.sigv4-enabled":
      case "view-endpoints-supported":
        return /^(?:true|false)$/i.test(value) ? undefined : " with another value than true or false"
      case "signer.form":
        return /^(?:headers|presigned)$/.test(value) ? undefined : " with another value than headers or presigned"
      case "rest.secret-access-key":
      case "rest.session-token":
        return "rest.access-key-id" in properties ? undefined : " without rest.access-key-id"
      // Java's client would act in that role, where this one would use the keys that were meant only to assume it.
      case "client.assume-role.arn":
        return " on a client, which takes its roles from the option assumeRole"
      default:
        return undefined
    }
  }

  const faults = Object.entries(properties).map(([name, value]) => [name, value ? faultOf(name, value) : undefined])
  if (options.assumeRole !== undefined) faults.push(["assumeRole", needs("sigv4")])
  const refused = faults.filter(([, fault]) => fault !== undefined).map((parts) => parts.join(""))
  return refused.length === 0 ? undefined : new Unsupported({ feature: `the setting ${refused.join("; ")}` })
}
