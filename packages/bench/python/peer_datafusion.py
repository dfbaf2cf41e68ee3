"""DataFusion over iceberg-rust's table provider. It takes local tables straight from their metadata files."""

import pyiceberg.io.pyarrow  # noqa: F401 (loaded here, so that no request pays for it)
from datafusion import SessionContext
from pyiceberg.table import StaticTable
from worker import open_catalog, rows_of, serve


class Client:
    def __init__(self, source):
        self.context = SessionContext()
        self.catalog = open_catalog(source) if "uri" in source else None
        if self.catalog is None:
            for name, table in source["tables"].items():
                self.context.register_table(name, StaticTable.from_metadata(table["metadata"]))

    def query(self, sql, tables, scan=None, **_):
        if self.catalog is not None:
            for name in tables:
                table = self.catalog.load_table(("bench", name))
                # PyIceberg keeps its auth manager among these, and iceberg-rust takes only text.
                table.io.properties = {key: value for key, value in table.io.properties.items() if isinstance(value, str)}
                self.context.deregister_table(name)
                self.context.register_table(name, table)
        return [row for batch in self.context.sql(sql).collect() for row in rows_of(batch)]


serve(Client)
