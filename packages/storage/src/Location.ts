/**
 * Where files lie. An Iceberg location looks like a URL but is plain text: nothing in it is percent-decoded, and `?`
 * and `#` are ordinary characters.
 */
import { Invalid, Unsupported } from "@effect-iceberg/format/FormatError"
import * as Either from "effect/Either"
import { LRUCache } from "lru-cache"
import * as Path from "node:path"
import { storeOfScheme } from "./internal/schemes.js"

/** A file or folder on this machine. */
export interface Local {
  readonly store: "file"
  /** Absolute, with no `.`, `..` or trailing slash. */
  readonly path: string
}

/** An object, or a folder of objects, in a cloud. */
export interface Remote {
  readonly store: "s3" | "gcs" | "adls"
  /** The bucket, or Azure's container. */
  readonly bucket: string
  /** Azure's account host, such as `account.dfs.core.windows.net`. Empty in the other clouds. */
  readonly host: string
  /** The object's name exactly as written. Empty for the whole bucket. */
  readonly key: string
}

/** A location, taken apart. */
export type Location = Local | Remote

const schemePattern = /^([a-z][a-z0-9+.-]+):(?=\/)/i
const bucketPattern = /^[a-z0-9][\w.-]*$/i
const azurePattern = /^([a-z0-9$][\w-]*)@([a-z0-9][a-z0-9.-]*)$/i
// Azure and MinIO take a backslash for a slash.
const dotSegment = /(?:^|[/\\])\.\.?(?:[/\\]|$)/
const parentSegment = /(?:^|[/\\])\.\.(?:[/\\]|$)/
const nulOrLoneSurrogate = /[\0\p{Surrogate}]/u

const invalid = (text: string, why: string): Either.Either<never, Invalid> =>
  Either.left(new Invalid({ reason: `Invalid location ${JSON.stringify(text)}: ${why}` }))

const parseLocal = (text: string, rest: string): Either.Either<Local, Invalid> => {
  const path = rest.replace(/^\/\/(?:localhost)?(?=\/)/, "")
  if (path === rest && rest.startsWith("//")) return invalid(text, "it names a host; an absolute path is file:///path")
  return Either.right({ store: "file", path: Path.resolve(path) })
}

const parseRemote = (text: string, store: Remote["store"], rest: string): Either.Either<Remote, Invalid> => {
  if (!rest.startsWith("//")) return invalid(text, "it names no bucket")
  const slash = rest.indexOf("/", 2)
  const authority = slash < 0 ? rest.slice(2) : rest.slice(2, slash)
  const key = slash < 0 ? "" : rest.slice(slash + 1)
  // Proxies and stores disagree on what such a key names, so no check of it could be trusted.
  if (dotSegment.test(key)) return invalid(text, 'an object\'s name cannot have "." or ".." as a segment')
  if (store !== "adls") {
    return bucketPattern.test(authority)
      ? Either.right({ store, bucket: authority, host: "", key })
      : invalid(text, "that is not a bucket's name")
  }
  if (key.includes("\\")) return invalid(text, "Azure would take its backslash for a slash")
  const [, bucket, host] = azurePattern.exec(authority) ?? []
  if (bucket === undefined || host === undefined)
    return invalid(text, "expected container@account.dfs.core.windows.net")
  return Either.right({ store, bucket, host: host.toLowerCase().replace(/^([^.]+)\.blob\./, "$1.dfs."), key })
}

const parseAnew = (text: string): Either.Either<Location, Invalid | Unsupported> => {
  if (text === "") return invalid(text, "it is empty")
  if (nulOrLoneSurrogate.test(text)) return invalid(text, "it holds a character that no store accepts")
  const scheme = schemePattern.exec(text)?.[1]
  if (scheme === undefined) return Either.right({ store: "file", path: Path.resolve(text.replace(/^file:/, "")) })
  const store = storeOfScheme(scheme)
  if (store === undefined) return Either.left(new Unsupported({ feature: `the storage scheme ${scheme}: in ${text}` }))
  const rest = text.slice(scheme.length + 1)
  return store === "file" ? parseLocal(text, rest) : parseRemote(text, store, rest)
}

/** Writes a location under its store's usual scheme: `file://`, `s3://`, `gs://` or `abfss://`. */
export const format = (location: Location): string => {
  switch (location.store) {
    case "file":
      return `file://${location.path}`
    case "s3":
      return `s3://${location.bucket}/${location.key}`
    case "gcs":
      return `gs://${location.bucket}/${location.key}`
    case "adls":
      return `abfss://${location.bucket}@${location.host}/${location.key}`
  }
}

const trimSlashes = (text: string): string => {
  let end = text.length
  while (text[end - 1] === "/") end--
  return text.slice(0, end)
}

/** All that is asked of a location's text. */
interface Reading {
  readonly parsed: Either.Either<Location, Invalid | Unsupported>
  readonly normal: string
  /** `normal`, ending in a slash. */
  readonly prefix: string
  readonly hasParentSegment: boolean
}

const readAnew = (text: string): Reading => {
  const parsed = parseAnew(text)
  const trimmed = Either.isLeft(parsed) ? text : trimSlashes(format(parsed.right))
  const normal = Either.isRight(parsed) && trimmed === "file:" ? "file:///" : trimmed
  return { parsed, normal, prefix: join(normal, ""), hasParentSegment: parentSegment.test(text) }
}

/** Each load of a table compares the same few locations many times. */
const known = new LRUCache<string, Reading>({ maxSize: 2 ** 22, sizeCalculation: (_, text) => 5 * text.length + 384 })

const read = (text: string): Reading => {
  const found = known.get(text)
  if (found !== undefined) return found
  const reading = readAnew(text)
  // A relative path changes with the working directory.
  if (schemePattern.test(text) || Path.isAbsolute(text)) known.set(text, reading)
  return reading
}

/** Takes a location apart. One with no scheme is a local path, and a relative one starts at the working directory. */
export const parse = (text: string): Either.Either<Location, Invalid | Unsupported> => read(text).parsed

/**
 * One spelling for each place, with no trailing slash: `/x`, `file:/x` and `file:///x/` agree, as do `s3a` and `s3`.
 * Text that does not parse is returned as it is.
 */
export const normalize = (text: string): string => read(text).normal

/** Appends names to a folder, keeping the folder's spelling. The names are not escaped. */
export const join = (folder: string, ...names: ReadonlyArray<string>): string =>
  names.reduce((path, name) => (path.endsWith("/") ? path + name : `${path}/${name}`), folder)

/**
 * Whether `location` is `folder` or lies below it. `t1` does not contain `t10`, and nothing contains a location that
 * has a `..` segment or does not parse.
 */
export const contains = (folder: string, location: string): boolean => {
  const [outer, inner] = [read(folder), read(location)]
  return (
    !inner.hasParentSegment &&
    Either.isRight(outer.parsed) &&
    Either.isRight(inner.parsed) &&
    inner.prefix.startsWith(outer.prefix)
  )
}

/** Whether two folders are the same, or one lies below the other. */
export const overlaps = (first: string, second: string): boolean => {
  const [a, b] = [read(first).prefix, read(second).prefix]
  return a.startsWith(b) || b.startsWith(a)
}
