"""The statements that fill the models' sources inside the warehouse."""

import base64
import json
from collections.abc import Iterator, Sequence

import pyarrow as pa

from cost_pipeline.platforms.databricks.history import pull_query
from cost_pipeline.platforms.history import Window
from cost_pipeline.platforms.registry import TABLES
from cost_pipeline.store.database import Connection
from cost_pipeline.store.ingest.source_table import Column

_ROWS_PER_STATEMENT = 5000  # a statement holds at most 16 MiB
_NEEDED = {
    "dbt_nodes": "select project, node, adapter, node_type, job_label, query_tag, is_current, "
    "name, path, materialized, relation, parents, tags, group_name, owner, attached_node "
    "from raw.dbt_nodes",
    # They only link an invocation to its job, so one row of each is enough.
    "dbt_cloud_builds": "select distinct on (invocation_id) * from raw.dbt_cloud_builds",
}


def local_rows(connection: Connection, source: str) -> pa.Table:
    """What the warehouse needs of a source. The platforms' own history is never sent."""
    is_history = source in TABLES and TABLES[source].platform != "dbt_cloud"
    sql = _NEEDED.get(source, f"from raw.{source}" + (" limit 0" if is_history else ""))
    return connection.sql(sql).to_arrow_table()


def upload(relation: str, rows: pa.Table) -> Iterator[str]:
    """Values travel as base64 JSON, so none can be read as SQL."""
    shape = ", ".join(f"`{field.name}`: {_spark_type(field.type)}" for field in rows.schema)
    for start in range(0, max(1, len(rows)), _ROWS_PER_STATEMENT):
        text = json.dumps(rows.slice(start, _ROWS_PER_STATEMENT).to_pylist(), default=str)
        encoded = base64.b64encode(text.encode()).decode()
        parsed = f"from_json(CAST(unbase64('{encoded}') AS STRING), 'array<struct<{shape}>>')"
        verb = f"INSERT INTO {relation}" if start else f"CREATE OR REPLACE TABLE {relation} AS"
        yield f"{verb} SELECT inline({parsed})"


def copy_system_table(
    relation: str, table: str, window: Window, known: Sequence[Column], schema: pa.Schema
) -> str:
    """The pull's own query, typed as the local table is. A column that is not `known` is null."""
    outputs = ", ".join(
        f"CAST({column.name if column in known else 'NULL'} AS "
        f"{_spark_type(schema.field(column.name).type)}) AS {column.name}"
        for column in TABLES[table].columns
    )
    rows = pull_query(table, window, known)
    return f"CREATE OR REPLACE TABLE {relation} AS SELECT {outputs} FROM ({rows})"


def _spark_type(kind: pa.DataType) -> str:
    if pa.types.is_map(kind):
        return f"map<{_spark_type(kind.key_type)}, {_spark_type(kind.item_type)}>"
    if pa.types.is_list(kind):
        return f"array<{_spark_type(kind.value_type)}>"
    if pa.types.is_decimal(kind):
        return f"decimal({kind.precision}, {kind.scale})"
    spellings = {
        "bigint": pa.types.is_integer,
        "double": pa.types.is_floating,
        "boolean": pa.types.is_boolean,
        "timestamp": pa.types.is_timestamp,
        "date": pa.types.is_date,
    }
    return next((name for name, fits in spellings.items() if fits(kind)), "string")
