/** The catalog's own rules for storage locations. */
import * as Location from "@effect-iceberg/storage/Location"
import * as Links from "@effect-iceberg/storage/private/realPath"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import { createHash } from "node:crypto"
import * as Path from "node:path"

/** A bare path as a `file:` location that means the same in any working directory. Others keep their spelling. */
export const absolute = (location: string): string =>
  /^[a-z][a-z0-9+.-]+:\//i.test(location) ? location : Location.normalize(location)

/** The path of a location on this machine. */
export const localPath = (location: string): string | undefined => {
  const parsed = Either.getOrUndefined(Location.parse(location))
  return parsed?.store === "file" ? parsed.path : undefined
}

/** One spelling for each folder, ending in a slash, so that containment is a prefix test. Some stores merge slashes. */
export const keyOf = (location: string): string =>
  Location.join(Location.normalize(location), "").replace(/(?<!:\/?)\/{2,}/g, "/")

/** The keys of the folders above this one. */
export const keysAbove = (key: string): ReadonlyArray<string> => {
  const keys: Array<string> = []
  for (let end = key.indexOf("/") + 1; end > 0 && end < key.length; end = key.indexOf("/", end) + 1) {
    keys.push(key.slice(0, end))
  }
  return keys.slice(2)
}

/** Some readers decode escapes, so an escaped `..` is within nothing either. */
export const isWithin = (location: string, folder: string): boolean =>
  Location.contains(folder, location) && !/(\/|%2f|%5c)(\.|%2e){2}(\/|%2f|%5c|$)/i.test(location)

const resolved = Option.liftThrowable(Links.realPath)

/** A path with its links resolved. One that cannot be resolved leads nowhere, and stays as it is. */
export const realPath = (path: string): string => Option.getOrElse(resolved(path), () => path)

/** Whether a local location inside `root` is reached from there through a link, which could lead anywhere. */
export const isLinked = (location: string, root: string): boolean => {
  const [path, rootPath] = [localPath(location), localPath(root)]
  if (path === undefined || rootPath === undefined || !Location.contains(rootPath, path)) return false
  const real = Option.getOrUndefined(resolved(path))
  return real !== path && real !== Path.join(realPath(rootPath), Path.relative(rootPath, path))
}

const maxSegmentLength = 96

/** A name as a folder that is safe in every store, and differs for different names. Readers disagree on `%`. */
export const segment = (name: string): string => {
  const escaped = name.replace(/[^\w-]/gu, (character) => Buffer.from(character).toString("hex").replace(/../g, "~$&"))
  if (escaped.length <= maxSegmentLength) return escaped
  return `${escaped.slice(0, 64)}~~${createHash("sha256").update(name).digest("hex").slice(0, 32)}`
}

/** The name that a folder stands for, unless it was too long to keep. */
export const nameOf = (folder: string): string =>
  folder.replace(/(?:~[0-9a-f]{2})+/g, (escaped) => Buffer.from(escaped.replaceAll("~", ""), "hex").toString())
