"""Describes the geometry column `shape` of a Parquet file, as Arrow's reader sees it."""

import json
import sys

import pyarrow.parquet as pq

file = pq.ParquetFile(json.load(sys.stdin)["path"])
column = file.schema.column(file.schema.names.index("shape"))
values = file.read(columns=["shape"])["shape"].to_pylist()
field_id = int(file.schema_arrow.field("shape").metadata[b"PARQUET:field_id"])
annotation = json.loads(column.logical_type.to_json())
print(json.dumps({"annotation": annotation, "fieldId": field_id, "values": [value and value.hex() for value in values]}))
