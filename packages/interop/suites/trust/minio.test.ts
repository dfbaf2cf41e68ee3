import { Effect, Exit, Scope } from "effect"
import { afterAll, beforeAll, describe } from "vitest"
import { freeRein } from "../../../server/test/trust/freeRein.js"
import { maintenance } from "../../../server/test/trust/maintenance.js"
import { owners } from "../../../server/test/trust/owners.js"
import { served } from "../../../server/test/trust/served.js"
import * as Minio from "../../src/Minio.js"

const scope = Effect.runSync(Scope.make())
let bucket: Minio.ObjectStore

beforeAll(async () => {
  bucket = await Effect.runPromise(Scope.extend(Minio.start, scope))
})
afterAll(() => Effect.runPromise(Scope.close(scope, Exit.void)))

describe("on MinIO", () => {
  served(() => bucket)
  owners(() => bucket)
  maintenance(() => bucket)
  freeRein(() => bucket, 12)
})
