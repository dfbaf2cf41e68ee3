/** The JSON bodies of the protocol, under the names that they have on the wire. */
import * as Json from "@effect-iceberg/format/private/Json"
import * as PartitionSpec from "@effect-iceberg/format/PartitionSpec"
import * as SortOrder from "@effect-iceberg/format/SortOrder"
import * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import * as TableRequirement from "@effect-iceberg/format/TableRequirement"
import * as TableSchema from "@effect-iceberg/format/TableSchema"
import * as TableUpdate from "@effect-iceberg/format/TableUpdate"
import * as ViewMetadata from "@effect-iceberg/format/ViewMetadata"
import * as ViewUpdate from "@effect-iceberg/format/ViewUpdate"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import * as Schema from "effect/Schema"
import { withLastColumnIds } from "./lastColumnId.js"

/** Writers leave an absent field out, or write `null`. */
const optional = <A, I>(schema: Schema.Schema<A, I>): Schema.optionalWith<typeof schema, { nullable: true }> =>
  Schema.optionalWith(schema, { nullable: true })

/** Servers written in Go send `null` for an empty list. */
const list = <A, I>(item: Schema.Schema<A, I>) =>
  Schema.optionalWith(Schema.Array(item), { nullable: true, default: () => [] })

const properties = Schema.optionalWith(Json.StringMap, { nullable: true, default: () => ({}) })

/** Some servers write an unset property as `null`, and a flag or a number bare. */
const Config = Schema.transform(
  Schema.Record({
    key: Schema.String,
    value: Schema.NullOr(Schema.Union(Schema.String, Schema.Number, Schema.Boolean))
  }),
  Json.StringMap,
  {
    strict: true,
    decode: (given) => Record.map(Record.filter(given, Predicate.isNotNull), String),
    encode: (map) => map
  }
)

const config = Schema.optionalWith(Config, { nullable: true, default: () => ({}) })

const Strings = Schema.Array(Schema.String)
const Identifier = Schema.Struct({ namespace: Strings, name: Schema.String })
const Headers = Schema.Record({ key: Schema.String, value: Strings })
const page = { "next-page-token": optional(Schema.String) }

export const ErrorModel = Schema.Struct({ message: Schema.String, type: Schema.String, code: Schema.Int })

export const ErrorReply = Schema.Struct({ error: ErrorModel })

export const ConfigReply = Schema.Struct({
  defaults: config,
  overrides: config,
  endpoints: optional(Strings),
  "idempotency-key-lifetime": optional(Schema.String)
})

export const TokenRequest = Schema.Struct({
  grant_type: Schema.String,
  scope: optional(Schema.String),
  client_id: optional(Schema.String),
  client_secret: optional(Schema.String),
  refresh_token: optional(Schema.String),
  subject_token: optional(Schema.String),
  subject_token_type: optional(Schema.String),
  actor_token: optional(Schema.String),
  actor_token_type: optional(Schema.String),
  requested_token_type: optional(Schema.String),
  audience: optional(Schema.String),
  resource: optional(Schema.String)
})

export const TokenReply = Schema.Struct({
  access_token: Schema.String,
  token_type: Schema.String,
  // Microsoft's older endpoint sends it as a string.
  expires_in: optional(Schema.Union(Schema.Number, Schema.NumberFromString)),
  issued_token_type: optional(Schema.String),
  refresh_token: optional(Schema.String),
  scope: optional(Schema.String)
})

export const TokenError = Schema.Struct({ error: Schema.String, error_description: optional(Schema.String) })

export const NewCatalog = Schema.Struct({ name: Schema.String, properties })
export const Catalog = Schema.Struct({ name: Schema.String, location: Schema.String, properties })
export const CatalogList = Schema.Struct({ catalogs: list(Catalog) })

export const NamespaceInfo = Schema.Struct({ namespace: Strings, properties })
export const NamespacePage = Schema.Struct({ namespaces: list(Strings), ...page })
export const PropertyChange = Schema.Struct({ updates: optional(Json.StringMap), removals: optional(Strings) })
export const PropertyChanges = Schema.Struct({
  updated: list(Schema.String),
  removed: list(Schema.String),
  missing: list(Schema.String)
})

export const IdentifierPage = Schema.Struct({ identifiers: list(Identifier), ...page })
export const Rename = Schema.Struct({ source: Identifier, destination: Identifier })
export const Register = Schema.Struct({
  name: Schema.String,
  "metadata-location": Schema.String,
  overwrite: optional(Schema.Boolean)
})

export const NewTable = Schema.Struct({
  name: Schema.String,
  schema: TableSchema.FromJson,
  location: optional(Schema.String),
  "partition-spec": optional(PartitionSpec.FromJson),
  "write-order": optional(SortOrder.FromJson),
  "stage-create": optional(Schema.Boolean),
  properties: optional(Json.StringMap)
})

const StorageCredential = Schema.Struct({ prefix: Schema.String, config: Config })
export const Credentials = Schema.Struct({ "storage-credentials": list(StorageCredential) })

export const LoadedTable = Schema.Struct({
  "metadata-location": optional(Schema.String),
  metadata: TableMetadata.FromJson,
  config,
  "storage-credentials": optional(Schema.Array(StorageCredential)),
  "remote-signing-config": optional(
    Schema.Struct({ properties: optional(Json.StringMap), headers: optional(Headers) })
  ),
  /** For `ReadRestrictions.fromJson`, which needs the metadata. */
  "read-restrictions": optional(Schema.Unknown)
})

const changes = { requirements: list(TableRequirement.FromJson), updates: Schema.Array(TableUpdate.FromJson) }

export const TableCommit = withLastColumnIds(Schema.Struct({ identifier: optional(Identifier), ...changes }))
export const CommittedTable = Schema.Struct({ "metadata-location": Schema.String, metadata: TableMetadata.FromJson })
export const Transaction = Schema.Struct({
  "table-changes": Schema.Array(withLastColumnIds(Schema.Struct({ identifier: Identifier, ...changes })))
})

/** The filter is for `ExpressionJson`, which needs the schema. */
export const PlanRequest = Schema.Struct({
  "snapshot-id": optional(Json.Long),
  select: optional(Strings),
  filter: optional(Schema.Unknown),
  "min-rows-requested": optional(Json.Long),
  "case-sensitive": optional(Schema.Boolean),
  "use-snapshot-schema": optional(Schema.Boolean),
  "start-snapshot-id": optional(Json.Long),
  "end-snapshot-id": optional(Json.Long),
  "stats-fields": optional(Strings)
})

const tasks = {
  "delete-files": optional(Schema.Array(Schema.Unknown)),
  "file-scan-tasks": optional(
    Schema.Array(
      Schema.Struct({
        "data-file": Schema.Unknown,
        "delete-file-references": optional(Schema.Array(Schema.Int)),
        "residual-filter": optional(Schema.Unknown)
      })
    )
  ),
  "plan-tasks": optional(Strings)
}

export const Plan = Schema.Struct({
  status: Schema.Literal("completed", "submitted", "cancelled", "failed"),
  "plan-id": optional(Schema.String),
  ...tasks,
  "storage-credentials": optional(Schema.Array(StorageCredential)),
  error: optional(ErrorModel)
})
export const PlanTask = Schema.Struct({ "plan-task": Schema.String })
export const ScanTasks = Schema.Struct(tasks)

export const MetricsReport = Schema.Struct(
  { "report-type": Schema.String, "table-name": optional(Schema.String), "snapshot-id": optional(Json.Long) },
  Schema.Record({ key: Schema.String, value: Schema.Unknown })
)

export const CredentialsBatch = Schema.Struct({ identifiers: Schema.Array(Identifier) })
export const CredentialsResults = Schema.Struct({
  results: Schema.Array(
    Schema.Struct({
      identifier: Identifier,
      "storage-credentials": optional(Schema.Array(StorageCredential)),
      error: optional(ErrorModel)
    })
  )
})

export const SignRequest = Schema.Struct({
  method: Schema.String,
  uri: Schema.String,
  region: Schema.String,
  headers: Headers,
  body: optional(Schema.String),
  properties: optional(Json.StringMap),
  provider: optional(Schema.String)
})
export const SignReply = Schema.Struct({ uri: Schema.String, headers: Headers })

const target = { method: Schema.String, location: Schema.String }

export const PresignRequest = Schema.Struct({ requests: Schema.Array(Schema.Struct(target)) })
export const PresignReply = Schema.Struct({
  urls: Schema.Array(
    Schema.Struct({ ...target, url: Schema.String, "expires-at-ms": Schema.Number, headers: optional(Json.StringMap) })
  )
})

export const NewView = Schema.Struct({
  name: Schema.String,
  schema: TableSchema.FromJson,
  "view-version": ViewMetadata.VersionFromJson,
  location: optional(Schema.String),
  properties
})

export const LoadedView = Schema.Struct({
  "metadata-location": Schema.String,
  metadata: ViewMetadata.FromJson,
  config
})

export const ViewCommit = withLastColumnIds(
  Schema.Struct({
    identifier: optional(Identifier),
    requirements: list(Schema.Struct({ type: Schema.Literal("assert-view-uuid"), uuid: Schema.String })),
    updates: Schema.Array(ViewUpdate.FromJson)
  })
)

export const Health = Schema.Struct({ status: Schema.String })

export const KeySet = Schema.Struct({ keys: Schema.Array(Json.StringMap) })
