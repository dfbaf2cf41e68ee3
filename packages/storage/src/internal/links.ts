/** Keeps a local file inside the folder that was granted, wherever the symbolic links in that folder lead. */
import { AccessDenied, type StorageError } from "@effect-iceberg/core/StorageError"
import * as Either from "effect/Either"
import * as Path from "node:path"
import * as Location from "../Location.js"
import { realPath } from "../private/realPath.js"
import { storageError } from "./local.js"
import type { Named } from "./Store.js"

/** The file's real path. A write or a deletion replaces a link in the last place, and so does not follow it. */
export const confine = (
  file: Named<Location.Local>,
  folder: string,
  mode: "read" | "write"
): Either.Either<string, StorageError> =>
  Either.try({
    try: () => {
      const { path } = file
      const real = mode === "read" ? realPath(path) : Path.join(realPath(Path.dirname(path)), Path.basename(path))
      return real === path || Location.contains(realPath(folder), real) ? real : undefined
    },
    catch: (error) => storageError(mode, file.text, error)
  }).pipe(
    Either.flatMap((real) =>
      Either.fromNullable(
        real,
        () => new AccessDenied({ location: file.text, reason: `a symbolic link leads out of ${folder}` })
      )
    )
  )
