/** `JSON.parse` keeps only the last value of a key. In JSON that people write, the one that it drops was meant too. */
import * as Either from "effect/Either"
import { Malformed } from "../FormatError.js"

const tokens = /("[^"\\]*(?:\\.[^"\\]*)*")\s*(:)?|[{}]/g

/** Refuses an object that has a key twice. The text must be JSON. */
export const check = (text: string): Either.Either<void, Malformed> => {
  const objects: Array<Set<unknown>> = []
  for (const [token, quoted = "", colon] of text.matchAll(tokens)) {
    if (token === "{") objects.push(new Set())
    else if (token === "}") objects.pop()
    else if (colon !== undefined) {
      const key: unknown = JSON.parse(quoted)
      if (objects.at(-1)?.has(key)) {
        return Either.left(
          new Malformed({ what: "JSON", reason: `an object has the key ${JSON.stringify(key)} twice` })
        )
      }
      objects.at(-1)?.add(key)
    }
  }
  return Either.void
}
