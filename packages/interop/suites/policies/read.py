"""Reads a shared table as one of its tenants, with no storage key."""

import json
import sys

from pyiceberg.catalog.rest import RestCatalog

options = json.load(sys.stdin)
table = RestCatalog("lake", uri=options["uri"], credential=options["credential"]).load_table("app.events")


def rows(**scan):
    return table.scan(**scan).to_arrow().sort_by("id").to_pylist()


result = {
    "all": rows(),
    "by_raw_value": rows(row_filter="email = 'ann@a.io'"),
    "before_the_delete": [row["id"] for row in rows(snapshot_id=table.snapshots()[0].snapshot_id)],
}
print(json.dumps(result))
