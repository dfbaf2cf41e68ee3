/** Runs for every test file, since those of one worker share their modules. */
import { afterAll, it, makeMethods, vi } from "@effect/vitest"
import "../../server/test/keyRing.js"
import { closeLakes } from "./harness.js"

// `layer` of @effect/vitest leaves its own `it.effect` on Vitest's `it`.
makeMethods(it)

afterAll(async () => {
  vi.restoreAllMocks()
  await closeLakes()
})
