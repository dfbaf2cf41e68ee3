/** The figures of a snapshot, which tell a restricted caller of rows that it may not see. */
import type { Snapshot } from "@effect-iceberg/format/Snapshot"

/** Version 3 requires its counts, so they cannot be left out. */
export const zero = (count: bigint | undefined): bigint | undefined => (count === undefined ? undefined : 0n)

/** Any writer may put counts or partition values under any key of the summary. */
export const omit = ({ summary: { operation }, ...snapshot }: Snapshot): Snapshot => ({
  ...snapshot,
  summary: operation === undefined ? {} : { operation },
  firstRowId: zero(snapshot.firstRowId),
  addedRows: zero(snapshot.addedRows)
})
