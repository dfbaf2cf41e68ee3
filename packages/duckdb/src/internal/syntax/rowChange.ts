/** The statements that change rows, as parsed. */
import type { Fragment, Path, Target } from "./syntax.js"

/** With no `value`, the column's default. */
export interface Assignment {
  readonly path: Path
  readonly value: Fragment | undefined
}

/** Which of a table's columns each value goes to. */
export type Columns = ReadonlyArray<string> | "by-name" | "by-position"

export type Rows =
  | { readonly kind: "query"; readonly query: Fragment }
  | { readonly kind: "values"; readonly rows: ReadonlyArray<ReadonlyArray<Fragment | undefined>> }

export type Outcome =
  | { readonly kind: "delete" | "nothing" }
  | { readonly kind: "error"; readonly message: Fragment | undefined }
  | { readonly kind: "update"; readonly assignments: ReadonlyArray<Assignment> }
  | { readonly kind: "insert"; readonly columns: Columns; readonly values: ReadonlyArray<Fragment | undefined> }
  /** `UPDATE` or `INSERT` of all the source's columns. */
  | { readonly kind: "copy"; readonly columns: "by-name" | "by-position" }

export interface When {
  /** Which sides of the join the row is on. */
  readonly side: "both" | "source" | "target"
  readonly condition: Fragment | undefined
  readonly outcome: Outcome
}

/** What becomes of an inserted row whose key is taken. With no `keys`, the identifier fields are the key. */
export interface OnConflict {
  readonly keys: ReadonlyArray<string> | undefined
  readonly condition?: Fragment | undefined
  readonly outcome: Outcome | "replace"
}

interface Change {
  readonly target: Target
  /** A leading `WITH` clause, or nothing. */
  readonly prefix: Fragment
}

export interface Insert extends Change {
  readonly kind: "insert"
  readonly columns: Columns
  readonly rows: Rows
  /** The rows to delete in the same snapshot. */
  readonly replace: { readonly where: Fragment | undefined } | undefined
  readonly onConflict: OnConflict | undefined
}

/** `DELETE`, `TRUNCATE` and `UPDATE`. */
export interface Modify extends Change {
  readonly kind: "modify"
  readonly outcome: Outcome
  readonly from: Fragment | undefined
  readonly where: Fragment | undefined
}

export interface Merge extends Change {
  readonly kind: "merge"
  readonly source: { readonly relation: Fragment; readonly alias: string }
  readonly on: Fragment
  readonly whens: ReadonlyArray<When>
}

export type RowChange = Insert | Modify | Merge
