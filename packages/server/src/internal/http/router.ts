/**
 * Finds the endpoint of a path. A general router would not do: it unescapes a segment before we could tell Java's `+`
 * for a space from `%2B`.
 */
import * as Protocol from "@effect-iceberg/rest/private/Protocol"
import * as Either from "effect/Either"
import { type Failure, Refusal } from "./answer.js"

export interface Match<Name> {
  readonly name: Name
  /** By the names in the endpoint's template. */
  readonly parameters: Readonly<Record<string, string>>
}

interface Part {
  readonly isParameter: boolean
  /** The segment, or the parameter's name. */
  readonly text: string
}

const partOf = (segment: string): Part =>
  segment.startsWith("{") ? { isParameter: true, text: segment.slice(1, -1) } : { isParameter: false, text: segment }

const fits = (parts: ReadonlyArray<Part>, segments: ReadonlyArray<string>): boolean =>
  parts.length === segments.length &&
  parts.every(({ isParameter, text }, index) => (isParameter ? segments[index] !== "" : text === segments[index]))

/** Of two endpoints that fit, the earlier wins. */
export const make = <Name>(
  endpoints: ReadonlyArray<{ readonly name: Name; readonly method: string; readonly path: string }>
): ((method: string, path: string) => Either.Either<Match<Name>, Failure>) => {
  const templates = endpoints.map(({ method, name, path }) => ({ name, method, parts: path.split("/").map(partOf) }))

  return (method, path) => {
    const segments = (path.length > 1 && path.endsWith("/") ? path.slice(0, -1) : path).split("/")
    const found = templates.find((template) => template.method === method && fits(template.parts, segments))
    if (found === undefined) {
      const fitting = templates.filter(({ parts }) => fits(parts, segments))
      const message = `There is no route ${method} ${path}`
      const headers = { allow: fitting.map((template) => template.method).join(", ") }
      return Either.left(
        fitting.length === 0
          ? new Refusal({ code: 404, type: "NotFoundException", message })
          : new Refusal({ code: 405, type: "UnsupportedOperationException", message, headers })
      )
    }

    const parameters: Record<string, string> = {}
    for (const [index, part] of found.parts.entries()) {
      if (!part.isParameter) continue
      const value = Protocol.decodeSegment(segments[index] ?? "")
      if (Either.isLeft(value)) return Either.left(value.left)
      parameters[part.text] = value.right
    }
    return Either.right({ name: found.name, parameters })
  }
}
