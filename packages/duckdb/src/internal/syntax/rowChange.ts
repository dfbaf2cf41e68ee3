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
  | {
      readonly kind: "values"
      /** A value is absent where the statement says `DEFAULT`. */
      readonly rows: ReadonlyArray<ReadonlyArray<Fragment | undefined>>
      /** `ORDER BY`, `LIMIT` and `OFFSET`, or nothing. */
      readonly modifiers: Fragment
    }

export type Outcome =
  | { readonly kind: "delete" | "nothing" }
  | { readonly kind: "error"; readonly message: Fragment | undefined }
  | { readonly kind: "update"; readonly assignments: ReadonlyArray<Assignment> }
  | { readonly kind: "insert"; readonly columns: Columns; readonly values: ReadonlyArray<Fragment | undefined> }
  /** `UPDATE` or `INSERT` of the source's columns: all of them, or `only` some. */
  | { readonly kind: "copy"; readonly columns: "by-name" | "by-position"; readonly only?: ReadonlyArray<string> }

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

/** One query of a `WITH` clause. */
export interface CommonTable {
  readonly name: string
  /** All of it, from the name on. */
  readonly definition: Fragment
  readonly query: Fragment
}

/** A leading `WITH` clause. A statement without one has no tables here. */
export interface With {
  readonly isRecursive: boolean
  readonly tables: ReadonlyArray<CommonTable>
}

/** An item of `RETURNING`: one of a select list, or the `merge_action` of a `MERGE` under some name. */
export type Returned = { readonly item: Fragment } | { readonly actionAs: string }

interface Change {
  readonly with: With
  readonly target: Target
  readonly returning: ReadonlyArray<Returned> | undefined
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
  readonly source: {
    readonly relation: Fragment
    readonly alias: string
    /** The dotted name of a table that has no other alias, with which its columns may begin. */
    readonly name: Fragment | undefined
  }
  /** `ON condition` or `USING (columns)`. */
  readonly join: Fragment
  readonly whens: ReadonlyArray<When>
}

export type RowChange = Insert | Modify | Merge
