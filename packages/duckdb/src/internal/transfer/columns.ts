/** A file as rows and columns, whatever its format. */
import type { DuckDBType } from "@duckdb/node-api"
import type { Options } from "@effect-iceberg/core/Importer"
import type { QueryError } from "@effect-iceberg/core/QueryError"
import type * as Type from "@effect-iceberg/format/Type"
import * as Effect from "effect/Effect"
import { createReadStream } from "node:fs"
import { createInterface } from "node:readline"
import type { Sandbox } from "../driver/Sandbox.js"
import { quoteText } from "../sql/types.js"
import type { LocalFile } from "./sources.js"

interface Named {
  readonly name: string
  /** The SQL for its value, over the file's rows. */
  readonly sql: string
}

/** Values that have yet to be read as a type. */
export interface TextColumn extends Named {
  readonly kind: "text"
  /** The same values with their spaces, and with the texts that stand for NULL. */
  readonly raw: string
  /** The same values in JSON, which tells `"1"` from `1`. */
  readonly json?: string
  /** What the format itself says of its type: all of it, or that it is some number, or a string that may be a date. */
  readonly declared?: Type.Type | "number" | "string"
  /** Some rows lack it, which is not the same as NULL. Known only for an upsert. */
  readonly isSparse?: boolean
  /** It has no name of its own, so it counts only if it holds values. */
  readonly isUnnamed?: boolean
}

export interface TypedColumn extends Named {
  readonly kind: "typed"
  readonly type: DuckDBType
}

export type Column = TextColumn | TypedColumn

export interface FileRows {
  readonly file: LocalFile
  readonly columns: ReadonlyArray<Column>
  /** Where the values leave it open, and there is a usual one. */
  readonly usualSeparator: "." | undefined
  /** Why the columns' names may be the wrong ones. Those of a table settle that. */
  readonly doubtOfNames?: string | undefined
  /** A query for the rows of the file, which the sandbox has under this path. */
  readonly rows: (path: string) => string
  /** The same rows, with the `ordinal` that {@link FileRows.placeOf} takes. It may be slower. */
  readonly numbered: (path: string) => string
  /** As in "line 7". */
  readonly placeOf: (sandbox: Sandbox, path: string, ordinal: number) => Effect.Effect<string, QueryError>
  /** Says a failure of DuckDB's reader without the file's contents. */
  readonly explain: (error: QueryError) => QueryError
}

/** A file in a sandbox. */
export interface Examination {
  readonly sandbox: Sandbox
  readonly file: LocalFile
  readonly path: string
  readonly options: Options
  /** Whether all of the file is looked at, or only its beginning. */
  readonly isCareful: boolean
}

/** As `fold`. */
export const foldSql = (name: string): string =>
  `translate(${name}, 'ABCDEFGHIJKLMNOPQRSTUVWXYZ', 'abcdefghijklmnopqrstuvwxyz')`

export const withoutNulls = (text: string, nulls: ReadonlyArray<string> = []): string =>
  nulls.reduce((value, marker) => `nullif(${value}, ${quoteText(marker)})`, text)

/** The number of the line that is the `count`th to pass, both counting from 1, if that many do. */
export const lineNumber = (
  file: LocalFile,
  count: number,
  passes: (line: string, number: number) => boolean
): Effect.Effect<number | undefined> =>
  Effect.promise(async (signal) => {
    const input = createReadStream(file.path, { signal })
    let [number, passed] = [0, 0]
    for await (const line of createInterface({ input, crlfDelay: Infinity })) {
      if (passes(line, ++number) && ++passed === count) break
    }
    input.destroy()
    return passed === count ? number : undefined
  })
