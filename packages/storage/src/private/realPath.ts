import { realpathSync } from "node:fs"
import * as Path from "node:path"
import { isMissing } from "../internal/local.js"

/**
 * Where an absolute path leads once its symbolic links are followed. The part that does not exist yet stays as it is.
 * It throws where the system cannot tell, as for links that go in a circle.
 */
export const realPath = (path: string): string => {
  try {
    return realpathSync.native(path)
  } catch (error) {
    const parent = Path.dirname(path)
    if (!isMissing(error) || parent === path) throw error
    return Path.join(realPath(parent), Path.basename(path))
  }
}
