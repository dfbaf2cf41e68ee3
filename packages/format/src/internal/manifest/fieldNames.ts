/** The ids of the standard fields by name, for the writers that leave ids out of their Avro schemas. Java reads those. */
import type { FieldNames } from "../avro/AvroType.js"

const pairs = (id: number, keyId: number): readonly [number, FieldNames] => [id, { key: [keyId], value: [keyId + 1] }]

const dataFile: FieldNames = {
  content: [134],
  file_path: [100],
  file_format: [101],
  partition: [102],
  record_count: [103],
  file_size_in_bytes: [104],
  column_sizes: pairs(108, 117),
  value_counts: pairs(109, 119),
  null_value_counts: pairs(110, 121),
  nan_value_counts: pairs(137, 138),
  lower_bounds: pairs(125, 126),
  upper_bounds: pairs(128, 129),
  key_metadata: [131],
  split_offsets: [132],
  equality_ids: [135],
  sort_order_id: [140],
  first_row_id: [142],
  referenced_data_file: [143],
  content_offset: [144],
  content_size_in_bytes: [145]
}

export const entryNames: FieldNames = {
  status: [0],
  snapshot_id: [1],
  data_file: [2, dataFile],
  sequence_number: [3],
  file_sequence_number: [4]
}

export const listNames: FieldNames = {
  manifest_path: [500],
  manifest_length: [501],
  partition_spec_id: [502],
  added_snapshot_id: [503],
  added_files_count: [504],
  added_data_files_count: [504],
  existing_files_count: [505],
  existing_data_files_count: [505],
  deleted_files_count: [506],
  deleted_data_files_count: [506],
  partitions: [507, { contains_null: [509], lower_bound: [510], upper_bound: [511], contains_nan: [518] }],
  added_rows_count: [512],
  existing_rows_count: [513],
  deleted_rows_count: [514],
  sequence_number: [515],
  min_sequence_number: [516],
  content: [517],
  key_metadata: [519],
  first_row_id: [520]
}
