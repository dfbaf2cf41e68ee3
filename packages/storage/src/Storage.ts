/** The `FileIO` for local files, S3, GCS and ADLS. */
import { FileIO, type Service } from "@effect-iceberg/core/FileIO"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { Scope } from "effect/Scope"
import { openFiles } from "./internal/files.js"
import { resolveOwn } from "./internal/honoured.js"
import { loadOnce } from "./internal/loadOnce.js"
import { settingsOf } from "./internal/properties.js"

/** How this process reaches storage. */
export interface Options {
  /**
   * The process's own storage properties under Iceberg's names, such as `s3.endpoint` and `s3.access-key-id`. Keys among
   * them, or else the cloud's default chain, serve only tables whose catalog allows the process's own keys. A
   * property that would have no effect fails each request to its cloud with `Unsupported`.
   */
  readonly properties?: Readonly<Record<string, string>> | undefined
  /** Loads the clouds' code now, and not during the first request for a cloud file. */
  readonly eager?: boolean | undefined
}

/** Makes the service. Its connections close with the scope. */
export const make = (options: Options = {}): Effect.Effect<Service, never, Scope> =>
  Effect.gen(function* () {
    const properties = resolveOwn(options.properties ?? {})
    const clouds = yield* loadOnce(
      () => import("./internal/cloud/stores.js"),
      ({ makeStores }) => makeStores(properties)
    )
    if (options.eager) yield* clouds
    const settings = settingsOf(properties)
    return { open: (access) => openFiles(access, settings, clouds) }
  })

/** Provides `FileIO` with the given options. */
export const layerWith = (options: Options): Layer.Layer<FileIO> => Layer.scoped(FileIO, make(options))

/** Provides `FileIO` with no properties of its own. */
export const layer: Layer.Layer<FileIO> = layerWith({})
