"""DuckDB's Iceberg extension. It reads local tables straight from their metadata files, with no catalog."""

import duckdb
from wheels import wheel_file
from worker import serve

EXTENSIONS = ["avro", "httpfs", "iceberg"]


class Client:
    def __init__(self, source):
        self.db = duckdb.connect(config={"autoinstall_known_extensions": False})
        for extension in EXTENSIONS:
            self.db.load_extension(wheel_file(extension))

        if "uri" in source:
            id, secret = source["credential"].split(":")
            self.db.execute(
                f"""CREATE SECRET (TYPE iceberg, CLIENT_ID '{id}', CLIENT_SECRET '{secret}', OAUTH2_SCOPE 'catalog',
                                   OAUTH2_SERVER_URI '{source["uri"]}/v1/oauth/tokens');
                    ATTACH 'iceberg' AS lake (TYPE iceberg, ENDPOINT '{source["uri"]}');
                    USE lake.bench"""
            )
        else:
            for name, table in source["tables"].items():
                self.db.execute(f"CREATE VIEW {name} AS FROM iceberg_scan('{table['metadata']}')")

    def query(self, sql, tables, scan=None, **_):
        return self.db.execute(sql).fetchall()


serve(Client)
