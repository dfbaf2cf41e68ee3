"""The commands of the test of files: pyarrow reads and writes them, and PyIceberg reads a table."""

import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg.catalog import load_catalog
from pyiceberg.io.pyarrow import schema_to_pyarrow
from pyiceberg.schema import Schema

import peer


class Commands:
    def read_file(self, path, format):
        table = pq.read_table(path) if format == "parquet" else pa.ipc.open_stream(path).read_all()
        table.validate(full=True)
        return {"types": {field.name: str(field.type) for field in table.schema}, "rows": peer.to_rows(table)}

    def write_file(self, path, schema, rows):
        """Without field ids."""
        fields = schema_to_pyarrow(Schema.model_validate(schema), include_field_ids=False)
        pq.write_table(peer.from_rows(rows, fields), path)

    def scan(self, folder, table, where):
        catalog = load_catalog("iceberg", uri=f"sqlite:///{folder}/catalog.db", warehouse=f"file://{folder}")
        scan = catalog.load_table(table).scan(where)
        return {"files": len(list(scan.plan_files())), "rows": peer.to_rows(scan.to_arrow().sort_by("id"))}


peer.serve(Commands)
