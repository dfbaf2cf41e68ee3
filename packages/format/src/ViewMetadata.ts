/** A view's metadata file. */
import * as Either from "effect/Either"
import type * as Schema from "effect/Schema"
import type { FormatError } from "./FormatError.js"
import type { Namespace } from "./Identifier.js"
import * as Wire from "./internal/json/wire.js"
import { applyViewUpdates } from "./internal/metadata/applyViewUpdates.js"
import { readFile, reasonOf, writeFile } from "./internal/metadata/file.js"
import * as Rules from "./internal/metadata/rules.js"
import { readView, VersionJson, writeView } from "./internal/metadata/viewJson.js"
import type { TableSchema } from "./TableSchema.js"

/** One definition of a view: its query in one or more dialects, and where that query's short names resolve. */
export interface Version {
  readonly versionId: number
  readonly schemaId: number
  readonly timestampMs: number
  readonly summary: Readonly<Record<string, string>>
  readonly representations: ReadonlyArray<{ readonly type: "sql"; readonly sql: string; readonly dialect: string }>
  /** The representations that are not SQL, as parsed JSON. They are kept for the engines that know them. */
  readonly otherRepresentations?: ReadonlyArray<unknown> | undefined
  readonly defaultCatalog?: string | undefined
  readonly defaultNamespace: Namespace
}

/** Everything that a catalog knows of a view. */
export interface ViewMetadata {
  readonly viewUuid: string
  readonly location: string
  readonly currentVersionId: number
  readonly versions: ReadonlyArray<Version>
  readonly versionLog: ReadonlyArray<{ readonly versionId: number; readonly timestampMs: number }>
  readonly schemas: ReadonlyArray<TableSchema>
  readonly properties: Readonly<Record<string, string>>
}

/** What a new view is made from. The version's `schemaId` is ignored. */
export interface Definition {
  readonly schema: TableSchema
  readonly version: Version
  readonly location?: string | undefined
  readonly properties?: Readonly<Record<string, string>> | undefined
}

/** The first metadata of a view. */
export const make = (
  definition: Definition & { readonly location: string },
  options: { readonly viewUuid: string }
): Either.Either<ViewMetadata, FormatError> =>
  Rules.attempt(() =>
    applyViewUpdates(
      undefined,
      [
        { action: "assign-uuid", uuid: options.viewUuid },
        { action: "set-location", location: definition.location },
        { action: "add-schema", schema: definition.schema },
        { action: "add-view-version", version: { ...definition.version, schemaId: Rules.lastAdded } },
        { action: "set-current-view-version", versionId: Rules.lastAdded },
        { action: "set-properties", updates: definition.properties ?? {} }
      ],
      definition.version.timestampMs
    )
  )

/** The version that queries use. */
export const currentVersion = (metadata: ViewMetadata): Version =>
  Rules.present(
    metadata.versions.find((version) => version.versionId === metadata.currentVersionId),
    "current version"
  )

/** The columns of the current version. */
export const currentSchema = (metadata: ViewMetadata): TableSchema => {
  const { schemaId } = currentVersion(metadata)
  return Rules.present(
    metadata.schemas.find((schema) => schema.schemaId === schemaId),
    "current schema"
  )
}

/** The specification's JSON form, over what `Json.parse` gives and `Json.stringify` takes. */
export const FromJson: Schema.Schema<ViewMetadata, unknown> = Wire.codec(
  (json) => Either.mapLeft(readView(json), reasonOf),
  writeView
)

/** The specification's JSON form of one version. */
export const VersionFromJson: Schema.Schema<Version, unknown> = VersionJson

/** Reads a metadata file, gzipped or not, of at most 256 MiB once decompressed. */
export const decode = (bytes: Uint8Array): Either.Either<ViewMetadata, FormatError> =>
  Either.flatMap(readFile(bytes, "view metadata"), readView)

/** The bytes of a metadata file. */
export const encode = (metadata: ViewMetadata, options?: { readonly gzip?: boolean | undefined }): Uint8Array =>
  writeFile(writeView(metadata), options?.gzip ?? false)
