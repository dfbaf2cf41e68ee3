/** The JSON of view metadata. */
import * as Either from "effect/Either"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { Malformed, type Unsupported } from "../../FormatError.js"
import * as Json from "../../private/Json.js"
import * as TableSchema from "../../TableSchema.js"
import type { Version, ViewMetadata } from "../../ViewMetadata.js"
import * as Wire from "../json/wire.js"
import { checkVersion } from "./file.js"

const what = "view metadata"

const Sql = Schema.Struct({ type: Schema.Literal("sql"), sql: Schema.String, dialect: Schema.String })

const Other = Schema.declare(
  (json): json is unknown =>
    Predicate.hasProperty(json, "type") && typeof json.type === "string" && json.type !== "sql",
  { description: "a representation" }
)

const isSql = Schema.is(Sql)

export const VersionJson: Schema.Schema<Version, unknown> = Schema.transform(
  Wire.struct({
    versionId: Schema.Int,
    schemaId: Schema.Int,
    timestampMs: Schema.Int,
    summary: Json.StringMap,
    representations: Schema.Array(Schema.Union(Sql, Other)),
    defaultCatalog: Wire.optional(Schema.String),
    defaultNamespace: Schema.Array(Schema.String)
  }),
  Schema.declare((value): value is Version => Predicate.isRecord(value)),
  {
    strict: true,
    decode: ({ representations, ...version }) => {
      const others = representations.filter((one) => !isSql(one))
      return {
        ...version,
        representations: representations.filter((one) => isSql(one)),
        ...(others.length > 0 && { otherRepresentations: others })
      }
    },
    encode: ({ otherRepresentations = [], representations, ...version }) => ({
      ...version,
      representations: [...representations, ...otherRepresentations]
    })
  }
)

const Stored = Wire.struct({
  viewUuid: Schema.String,
  formatVersion: Schema.Literal(1),
  location: Schema.String,
  properties: Wire.optional(Json.StringMap),
  schemas: Schema.Array(TableSchema.FromJson),
  currentVersionId: Schema.Int,
  versions: Schema.Array(VersionJson),
  versionLog: Schema.Array(Wire.struct({ versionId: Schema.Int, timestampMs: Schema.Int }))
})

const readStored = Json.decode(Stored, what)
const writeStored = Schema.encodeSync(Stored)

export const readView = (json: unknown): Either.Either<ViewMetadata, Malformed | Unsupported> =>
  Either.gen(function* () {
    yield* checkVersion(json, "view", 1)
    const { formatVersion: _, properties = {}, ...view } = yield* readStored(json)

    const current = view.versions.find((version) => version.versionId === view.currentVersionId)
    if (!view.schemas.some((schema) => schema.schemaId === current?.schemaId)) {
      const reason = `it lacks version ${view.currentVersionId}, the current one, or that version's schema`
      return yield* Either.left(new Malformed({ what, reason }))
    }
    return { ...view, properties }
  })

export const writeView = (view: ViewMetadata): unknown => writeStored({ ...view, formatVersion: 1 })
