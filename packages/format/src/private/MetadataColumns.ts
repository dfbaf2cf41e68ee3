/** The fields whose ids the specification reserves. No table's schema holds them. */
import * as Type from "../Type.js"

const reserved = (id: number, name: string, type: Type.Type, required: boolean): Type.Field => ({
  id,
  name,
  type,
  required
})

/** The location of the file that holds a row. */
export const file: Type.Field = reserved(2147483646, "_file", Type.string, true)

/** A row's place in its file, from 0. */
export const position: Type.Field = reserved(2147483645, "_pos", Type.long, true)

/** Row lineage: the id that a row keeps through updates and rewrites. */
export const rowId: Type.Field = reserved(2147483540, "_row_id", Type.long, false)

/** Row lineage: the sequence number of the commit that last changed a row. */
export const lastUpdated: Type.Field = reserved(2147483539, "_last_updated_sequence_number", Type.long, false)

/** In a position delete file, the location of a deleted row's file. */
export const deleteFilePath: Type.Field = reserved(2147483546, "file_path", Type.string, true)

/** In a position delete file, a deleted row's place in its file. */
export const deletePosition: Type.Field = reserved(2147483545, "pos", Type.long, true)

/** In a changelog: `INSERT`, `DELETE`, `UPDATE_BEFORE` or `UPDATE_AFTER`. */
export const changeType: Type.Field = reserved(2147483543, "_change_type", Type.string, true)

/** In a changelog, the order of the commits, from 0. */
export const changeOrdinal: Type.Field = reserved(2147483542, "_change_ordinal", Type.int, true)

/** In a changelog, the snapshot that made a change. */
export const commitSnapshotId: Type.Field = reserved(2147483541, "_commit_snapshot_id", Type.long, true)
