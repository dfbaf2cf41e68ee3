/** Schema evolution: the changes that need no data file to be rewritten. */
import type * as Either from "effect/Either"
import type { Datum } from "./Datum.js"
import type { Invalid } from "./FormatError.js"
import { attempt } from "./internal/values/refusal.js"
import { evolveSchema } from "./internal/values/schemaEvolution.js"
import type { TableMetadata } from "./TableMetadata.js"
import type { TableSchema } from "./TableSchema.js"
import type { Primitive, Type } from "./Type.js"

/** A dotted name or a path; `element`, `key` and `value` step into lists and maps. A name with a dot needs a path. */
export type Path = string | ReadonlyArray<string>

/** A place among the fields of one struct, by a sibling's own name. */
export type Position = "first" | { readonly after: string } | { readonly before: string }

/** One change. Defaults need format version 3, and `set-default` affects only rows that are written later. */
export type SchemaChange =
  /** The ids inside `type` are ignored and assigned afresh. `default` is both the initial and the write default. */
  | {
      readonly kind: "add"
      readonly column: Path
      readonly type: Type
      readonly required?: boolean | undefined
      readonly doc?: string | undefined
      readonly default?: Datum | undefined
      readonly position?: Position | undefined
    }
  | { readonly kind: "drop"; readonly column: Path }
  | { readonly kind: "rename"; readonly column: Path; readonly to: string }
  | { readonly kind: "widen"; readonly column: Path; readonly to: Primitive }
  | { readonly kind: "make-optional"; readonly column: Path }
  /** It looks at no row: the caller must have checked that none holds a null there. */
  | { readonly kind: "make-required"; readonly column: Path }
  | { readonly kind: "set-default"; readonly column: Path; readonly default: Datum | null }
  | { readonly kind: "set-doc"; readonly column: Path; readonly doc: string | undefined }
  | { readonly kind: "move"; readonly column: Path; readonly position: Position }
  | { readonly kind: "set-identifier-fields"; readonly columns: ReadonlyArray<Path> }

/**
 * The table's current schema after the changes, with the next schema id. Each change sees the names that the one before
 * left. Commit it together with `NameMapping.updatedProperties`.
 */
export const apply = (
  metadata: TableMetadata,
  changes: ReadonlyArray<SchemaChange>
): Either.Either<TableSchema, Invalid> => attempt(() => evolveSchema(metadata, changes))
