/** The JSON forms of roles and of principals' settings. A misspelt key could lift a restriction, so it is refused. */
import * as Json from "@effect-iceberg/format/private/Json"
import { isMask, type Mask } from "@effect-iceberg/format/ReadRestrictions"
import * as Schema from "effect/Schema"
import { allScopes } from "../../Rights.js"

export const strict = <Fields extends Schema.Struct.Fields>(fields: Fields): Schema.Struct<Fields> =>
  Schema.Struct(fields).annotations({ parseOptions: { onExcessProperty: "error" } })

const Name = Schema.NonEmptyString
const Namespace = Schema.Array(Name)
export const Scopes = Schema.Array(Schema.Literal(...allScopes))
const Scalar = Schema.Union(Schema.String, Schema.JsonNumber, Schema.Boolean)

const Masks = Json.StringMap.pipe(
  Schema.filter((masks) => {
    const unknown = Object.values(masks).find((name) => !isMask(name))
    return (
      unknown === undefined || `${JSON.stringify(unknown)} is not a mask, as mask-alphanum and replace-with-null are`
    )
  }),
  Schema.filter((masks): masks is Readonly<Record<string, Mask>> => Object.values(masks).every(isMask)),
  Schema.typeSchema
)

export const Role = strict({
  members: Schema.optional(Schema.Array(strict({ issuer: Name, claim: Name, value: Scalar }))),
  grants: Schema.Array(
    strict({
      catalog: Schema.optional(Name),
      namespace: Schema.optional(Namespace),
      table: Schema.optional(Name),
      scopes: Scopes,
      only: Schema.optional(Schema.Tuple(Schema.Literal("append"))),
      where: Schema.optional(Schema.String),
      masks: Schema.optional(Masks)
    })
  )
})

const settings = {
  scopes: Schema.optional(Scopes),
  limits: Schema.optional(Schema.Array(strict({ catalog: Name, namespace: Namespace }))),
  roles: Schema.optional(Schema.Array(Name)),
  attributes: Schema.optional(Schema.Record({ key: Schema.String, value: Schema.Union(Scalar, Schema.Array(Scalar)) }))
}

export const UserSettings = strict(settings)

export const ClientSettings = strict({
  ...settings,
  impersonator: Schema.optional(Schema.Boolean),
  engine: Schema.optional(Schema.Boolean),
  admin: Schema.optional(Schema.Boolean)
})
