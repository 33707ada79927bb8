"""Keeps each node's config and compiled SQL, from which savings tell whether an edit is safe.

They are published beside the marts but are not one: `export` leaves them out, as they hold SQL.
"""

import msgspec
import pyarrow as pa

from cost_pipeline.manifest.macros import InputFinder
from cost_pipeline.manifest.project import Project
from cost_pipeline.store.database import Connection
from cost_pipeline.store.ledger.changed_days import mark_stale

DDL = """
create table raw.node_definitions (
    project varchar, node varchar, adapter varchar, definition varchar, traits varchar[]
);
"""


def keep(connection: Connection, project: Project) -> None:
    """Replace a project's definitions with those of its newest manifest."""
    inputs, nodes = InputFinder(project.macros), project.nodes.values()
    columns = {
        "node": list(project.nodes),
        "definition": [msgspec.json.encode(node).decode() for node in nodes],
        "traits": pa.array(
            [sorted(inputs.of(node).traits) for node in nodes], pa.list_(pa.string())
        ),
    }
    connection.register("defined", pa.table(columns))
    new = "select $project as project, node, $adapter as adapter, definition, traits from defined"
    given = {"project": project.name, "adapter": project.adapter}
    if connection.execute(f"{new} except from raw.node_definitions limit 1", given).fetchall():
        mark_stale(connection)
    connection.execute("delete from raw.node_definitions where project = ?", [project.name])
    connection.execute(f"insert into raw.node_definitions {new}", given)
