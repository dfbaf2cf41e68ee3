import { Invalid } from "@effect-iceberg/format/FormatError"
import type { Namespace } from "@effect-iceberg/format/Identifier"
import * as Either from "effect/Either"

/** What fills the template of a path. */
export interface PathParts {
  /** Already fit for a URL, as a server's configuration gives it. It may hold slashes. */
  readonly prefix?: string | undefined
  readonly namespace?: Namespace | undefined
  /** The table's or the view's. */
  readonly name?: string | undefined
  readonly planId?: string | undefined
  /** The server's `namespace-separator`, which is URL-encoded. The default is `%1F`. */
  readonly separator?: string | undefined
}

const unitSeparator = "%1F"

const attempt = <A>(run: () => A): Either.Either<A, Invalid> =>
  Either.try({
    try: run,
    catch: (error) => (error instanceof Invalid ? error : new Invalid({ reason: "A name is not valid Unicode text" }))
  })

const joinLevels = (namespace: Namespace, separator = unitSeparator): string => {
  const plain = decodeURIComponent(separator)
  const ambiguous = namespace.find((level) => level.includes(plain) || level.includes("\u001f"))
  if (ambiguous !== undefined) {
    throw new Invalid({ reason: `The namespace level ${JSON.stringify(ambiguous)} holds the catalog's separator` })
  }
  return namespace.map(encodeURIComponent).join(separator)
}

// URL parsers and proxies resolve dot segments, escaped or not, so such a name would reach another route.
const segment = (text: string, what: string): string => {
  if (/^(\.|%2e){0,2}$/i.test(text)) throw new Invalid({ reason: `A ${what} cannot be named "${text}" in a URL` })
  return text
}

/** A namespace as the value of a query parameter, such as `parent`, already escaped. */
export const encodeNamespace = (namespace: Namespace, separator?: string): Either.Either<string, Invalid> =>
  attempt(() => joinLevels(namespace, separator))

/** Reads a namespace that a URL's parser has already unescaped. */
export const decodeNamespace = (text: string): Namespace => (text === "" ? [] : text.split("\u001f"))

/** The endpoint's path, with every name escaped. A name that no URL can carry is refused. */
export const pathOf = (endpoint: { readonly path: string }, parts: PathParts): Either.Either<string, Invalid> =>
  attempt(() =>
    endpoint.path.replace(/\/\{([\w-]+)\}/g, (_, key: string) => {
      if (key === "prefix") return parts.prefix ? `/${parts.prefix}` : ""
      if (key === "namespace") return `/${segment(joinLevels(parts.namespace ?? [], parts.separator), key)}`
      return `/${segment(encodeURIComponent((key === "plan-id" ? parts.planId : parts.name) ?? ""), key)}`
    })
  )

/** Unescapes one segment of a path. Java's clients write a space as `+`. */
export const decodeSegment = (text: string): Either.Either<string, Invalid> =>
  attempt(() => decodeURIComponent(text.replaceAll("+", " ")))
