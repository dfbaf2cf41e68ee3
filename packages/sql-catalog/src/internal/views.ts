/** Creating views and committing to them. */
import type { View, ViewCommit } from "@effect-iceberg/core/CatalogBackend"
import { type CatalogError, CommitConflict } from "@effect-iceberg/core/CatalogError"
import type { Identifier } from "@effect-iceberg/format/Identifier"
import * as ViewMetadata from "@effect-iceberg/format/ViewMetadata"
import * as ViewUpdate from "@effect-iceberg/format/ViewUpdate"
import type { SqlError } from "@effect/sql/SqlError"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import { randomUUID } from "node:crypto"
import { commitOne, planFrom, planNew } from "./commit.js"
import * as Entries from "./entries.js"
import type { CatalogEnvironment } from "./environment.js"
import * as Kinds from "./kinds.js"
import * as Locations from "./locations.js"

type Result<A> = Effect.Effect<A, CatalogError | SqlError>

export const create = (
  env: CatalogEnvironment,
  identifier: Identifier,
  definition: ViewMetadata.Definition
): Result<View> =>
  commitOne(env, Kinds.view, {
    identifier,
    plan: Effect.gen(function* () {
      yield* Entries.checkVacant(env, identifier)
      const viewUuid = randomUUID()
      const location = Locations.absolute(
        definition.location || (yield* Entries.defaultLocation(env, identifier, viewUuid))
      )
      return yield* planNew(env, identifier, yield* ViewMetadata.make({ ...definition, location }, { viewUuid }))
    })
  })

export const update = (env: CatalogEnvironment, { identifier, viewUuid, updates }: ViewCommit): Result<View> =>
  commitOne(env, Kinds.view, {
    identifier,
    plan: Effect.gen(function* () {
      const base = yield* Entries.load(env, Kinds.view, identifier)
      const actual = base.metadata.viewUuid
      if (viewUuid !== undefined && viewUuid.toLowerCase() !== actual.toLowerCase()) {
        return yield* new CommitConflict({
          reason: `Requirement failed: view UUID does not match: expected ${viewUuid} != ${actual}`
        })
      }
      return yield* planFrom(
        env,
        identifier,
        base,
        yield* ViewUpdate.applyAll(base.metadata, updates, { nowMs: yield* Clock.currentTimeMillis })
      )
    })
  })
