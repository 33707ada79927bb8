"""The steps from an empty file to today's state file. A released step is never edited."""

import functools
import zlib
from typing import Any

import msgspec

from cost_pipeline.store.database import Connection
from cost_pipeline.store.state import baseline_rows

_FIRST_TABLES = """
    create table objects (digest varchar, content blob);
    create table merges (
        project varchar, commit varchar, merged_at timestamptz, is_production boolean,
        baseline varchar, record varchar
    );
    create table branches (place varchar, branch varchar, tip varchar);
    create table pending_merges (place varchar, commit varchar, record varchar);
    create table checks (
        place varchar, number bigint, head varchar, checked_at timestamptz, is_open boolean,
        record varchar, report varchar
    );
    create table items (id varchar, project varchar, record varchar);
    create table alerts_sent (
        key varchar, destination varchar, sent_at timestamp, primary key (key, destination)
    );
    create table alert_snoozes (subject varchar primary key, until date);
"""


def _objects_to_json(connection: Connection) -> None:
    """Format 1 kept a project as a tree of MessagePack objects: a root, its pages, their nodes."""
    objects = dict(connection.execute("select digest, content from objects").fetchall())

    def read(digest: str) -> Any:
        return msgspec.msgpack.decode(zlib.decompress(objects[digest]))

    read_node = functools.cache(read)
    connection.execute(baseline_rows.TABLE)
    roots = "select project, baseline from merges group by all order by min(merged_at)"
    for name, digest in connection.execute(roots).fetchall():
        root, nodes = read(digest), {}
        sizes = read(root["sizes"])
        for node in (read_node(each) for page in root["pages"] for each in read(page)):
            if node["unique_id"] in sizes:
                rows, size = sizes[node["unique_id"]]
                node = node | {"catalog": node["catalog"] | {"rows": rows, "bytes": size}}
            nodes[node["unique_id"]] = node
        project = read(root["rest"]) | root["compile"] | {"nodes": nodes}
        row_id = baseline_rows.write(connection, name, msgspec.json.encode(project))
        connection.execute(f"update merges set baseline = '{row_id}' where baseline = '{digest}'")
    connection.execute("drop table objects")


_SAVINGS = "create table savings (id varchar primary key, record varchar)"

MIGRATIONS = (_FIRST_TABLES, _objects_to_json, _SAVINGS)
