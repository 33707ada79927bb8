"""Records a project's nodes, so that the ledger can turn labels and tags into unique ids."""

import re
from datetime import datetime
from typing import Any

import pyarrow as pa

from cost_pipeline.manifest.name_clash import refuse_unrelated
from cost_pipeline.manifest.project import Node, Project
from cost_pipeline.store.database import Connection
from cost_pipeline.store.ledger import node_definitions
from cost_pipeline.store.ledger.changed_days import mark_stale

DDL = """
create table raw.dbt_nodes (
    project varchar, node varchar, adapter varchar, node_type varchar, name varchar,
    job_label varchar, query_tag varchar, package varchar, path varchar, materialized varchar,
    relation varchar, parents varchar[], tags varchar[], group_name varchar, owner varchar,
    attached_node varchar, test_name varchar, column_names varchar[], has_column_mapping boolean,
    is_exposed boolean, is_current boolean
);
create table raw.dbt_projects (project varchar primary key, generated_at timestamp);
"""
_LABEL_LENGTH = 63
_TAG_LENGTH = 128


def register(connection: Connection, project: Project) -> None:
    """Add a project's nodes. Removed ones stay, because old queries still name them."""
    if not project.nodes:
        return
    exposed = {use.node for consumer in project.consumers.values() for use in consumer.uses}
    rows = [_row(project, node, node.unique_id in exposed) for node in project.nodes.values()]
    connection.register("listed", pa.Table.from_pylist(rows))
    connection.execute("""
        create or replace temp table earlier as from raw.dbt_nodes;
        create or replace temp table incoming as from raw.dbt_nodes limit 0;
        insert into incoming by name from listed
    """)
    if _is_newest(connection, project):
        node_definitions.keep(connection, project)
        connection.execute("""
            update raw.dbt_nodes set is_current = false
            where is_current and project in (select project from incoming)
                and node not in (select node from incoming);
            delete from raw.dbt_nodes where (project, node) in (select project, node from incoming)
        """)
    else:
        connection.execute("update incoming set is_current = false")
    connection.execute("""
        insert into raw.dbt_nodes from incoming anti join raw.dbt_nodes using (project, node)
    """)
    if connection.execute("from raw.dbt_nodes except from earlier limit 1").fetchall():
        mark_stale(connection)


def refuse_namesake(connection: Connection, project: Project) -> None:
    """It would retire the other project's nodes, whose tables would then look abandoned."""
    known = connection.execute("select node from raw.dbt_nodes where project = ?", [project.name])
    if_same = "import a manifest from between the two first, or `cost-pipeline push` this one"
    refuse_unrelated(project, (node for (node,) in known.fetchall()), if_same)


def _is_newest(connection: Connection, project: Project) -> bool:
    """Manifests arrive in any order; one with no date counts as the newest."""
    [(generated_at, known)] = connection.execute(
        """select try_cast(? as timestamptz)::timestamp,
            (select generated_at from raw.dbt_projects where project = ?)""",
        [project.generated_at, project.name],
    ).fetchall()
    if isinstance(generated_at, datetime) and known and generated_at < known:
        return False
    connection.execute(
        "insert or replace into raw.dbt_projects values (?, ?)", [project.name, generated_at]
    )
    return True


def _row(project: Project, node: Node, is_exposed: bool) -> dict[str, Any]:
    columns = node.catalog.columns if node.catalog else node.declared_columns
    return {
        "project": project.name,
        "node": node.unique_id,
        "adapter": project.adapter,
        "node_type": node.resource_type,
        "name": node.label,
        "job_label": re.sub(r"[^a-z0-9_-]", "_", node.unique_id.lower())[:_LABEL_LENGTH],
        "query_tag": node.name[:_TAG_LENGTH],
        "package": node.package,
        "path": node.path,
        "materialized": node.config.materialized,
        "relation": str(node.relation.folded()) if node.relation else None,
        "parents": list(node.parents),
        "tags": list(node.tags),
        "group_name": node.group,
        "owner": node.owner,
        "attached_node": node.attached_node,
        "test_name": node.test_name,
        "column_names": [column.name for column in columns],
        "has_column_mapping": node.config.column_mapping,
        "is_exposed": is_exposed,
        "is_current": True,
    }
