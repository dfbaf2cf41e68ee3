"""PyIceberg, which loads the table for each request, as we do."""

import pyarrow as pa
import pyiceberg.io.pyarrow  # noqa: F401 (loaded here, so that no request pays for it)
from worker import open_catalog, rows_of, serve


class Client:
    def __init__(self, source):
        self.catalog = open_catalog(source)

    def plan(self, table, **ids):
        scan = self.catalog.load_table(("bench", table)).scan(f"id >= {ids['from']} and id < {ids['to']}")
        return [[task.file.file_path] for task in scan.plan_files()]

    def query(self, sql, tables, scan=None, **_):
        if scan is None:
            raise NotImplementedError("it has no SQL")
        table = self.catalog.load_table(("bench", tables[0]))
        return rows_of(table.scan(scan.get("where", "true"), tuple(scan["columns"]), limit=scan.get("limit")).to_arrow())

    def append(self, table, firstId, count):
        target = self.catalog.load_table(("bench", table))
        rows = [{"id": id, "name": f"name {id}", "amount": id / 4} for id in range(firstId, firstId + count)]
        target.append(pa.Table.from_pylist(rows, target.schema().as_arrow()))
        return []


serve(Client)
