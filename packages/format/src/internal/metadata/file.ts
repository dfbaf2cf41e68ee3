/** The bytes of a table's or view's metadata file. */
import * as Either from "effect/Either"
import { gunzipSync, gzipSync } from "node:zlib"
import { Malformed, Unsupported } from "../../FormatError.js"
import * as Json from "../../private/Json.js"
import { isObject } from "../json/parse.js"

/** Room for about 300,000 snapshots. */
const maxBytes = 256 * 1024 * 1024

const isGzip = (bytes: Uint8Array): boolean => bytes[0] === 0x1f && bytes[1] === 0x8b

export const readFile = (bytes: Uint8Array, what: string): Either.Either<unknown, Malformed | Unsupported> => {
  const tooLarge = (): Unsupported => new Unsupported({ feature: `${what} of more than ${maxBytes / 2 ** 20} MiB` })
  const malformed = (reason: string): Malformed => new Malformed({ what, reason })
  if (bytes.length > maxBytes) return Either.left(tooLarge())

  return Either.gen(function* () {
    const plain = yield* Either.try({
      try: () => (isGzip(bytes) ? gunzipSync(bytes, { maxOutputLength: maxBytes }) : bytes),
      catch: (error) => (error instanceof RangeError ? tooLarge() : malformed("its gzip stream is cut or damaged"))
    })
    const text = yield* Either.try({
      try: () => new TextDecoder("utf-8", { fatal: true }).decode(plain),
      catch: () => malformed("it is not UTF-8")
    })
    return yield* Either.mapLeft(Json.parse(text), (error) => malformed(error.reason))
  })
}

export const writeFile = (json: unknown, gzip: boolean): Uint8Array => {
  const bytes = Buffer.from(Json.stringify(json))
  return gzip ? gzipSync(bytes) : bytes
}

/** A later version may differ in any way, so this check comes before every other. */
export const checkVersion = (json: unknown, kind: string, latest: number): Either.Either<void, Unsupported> => {
  const version = isObject(json) ? json["format-version"] : undefined
  return typeof version === "number" && version > latest
    ? Either.left(new Unsupported({ feature: `${kind} format version ${version}` }))
    : Either.void
}

/** Why metadata inside a larger document could not be read. */
export const reasonOf = (error: Malformed | Unsupported): string =>
  error._tag === "Malformed" ? error.reason : error.message
