"""Keeps the marts that were built inside a warehouse, to publish beside those built here."""

from collections.abc import Mapping
from datetime import date
from pathlib import Path

from cost_pipeline.errors import StoreError
from cost_pipeline.store.database import Connection, sql_path
from cost_pipeline.store.ledger.changed_days import mark_days, mark_stale
from cost_pipeline.store.ledger.dbt_project import marts, platform_facts

_BUILT_THERE = (None, *(name for name, f in platform_facts().items() if "stays_in_warehouse" in f))
_BY_DAY = (mart.name for mart in marts() if mart.is_by_day and mart.platform in _BUILT_THERE)
MARTS_BY_DAY = (*(name for name in _BY_DAY if name != "fct_statement_costs"), "dim_days")
"""A row for each statement is what must stay in the warehouse."""
MARTS = (*MARTS_BY_DAY, "fct_read_coverage", "fct_unpriced_usage", "dim_workloads")
_OF_OLDER_ROWS = {
    "workload": "node",
    "invoice_month": "strftime(day, '%Y-%m')",
    "is_incomplete": "false",
}
"""What stands in for the columns that an earlier release did not bring back."""


def replace_marts(connection: Connection, files: Mapping[str, Path], first_day: date) -> None:
    """Replace everything from `first_day` on. A mart with no file has no such rows."""
    connection.execute("create schema if not exists warehouse")
    stored = _stored(connection)
    for mart in MARTS:
        table, parts = f"warehouse.{mart}", []
        replaced = f"{table} where day >= '{first_day}'"
        if mart in stored and mart in MARTS_BY_DAY:
            _mark_changed(connection, replaced)
            parts.append(f"from {table} where day < '{first_day}'")
        if mart in files:
            parts.append(f"from read_parquet({sql_path(files[mart])})")
        if not parts:
            connection.execute(f"drop table if exists {table}")
            continue
        # By name, so that a release can add a column.
        connection.execute(
            f"create or replace table {table} as {' union all by name '.join(parts)}"
        )
        if mart in MARTS_BY_DAY:
            _mark_changed(connection, replaced)
    mark_stale(connection)


def note_build(connection: Connection, build_id: str) -> None:
    connection.execute("create or replace table warehouse.last_build as select ? as id", [build_id])


def last_build(connection: Connection) -> str | None:
    """The build in the warehouse that these marts came from."""
    if "last_build" not in _stored(connection):
        return None
    return str(connection.execute("from warehouse.last_build").fetchall()[0][0])


def delete_days(connection: Connection, before: date) -> int:
    deleted = 0
    for mart in _stored(connection).intersection(MARTS_BY_DAY):
        old = f"warehouse.{mart} where day < '{before}'"
        _mark_changed(connection, old)
        deleted += connection.execute(f"delete from {old}").fetchall()[0][0]
    return deleted


def all_rows(connection: Connection, mart: str) -> str:
    """A table expression for a mart, wherever its rows were built."""
    if mart not in _stored(connection):
        return mart
    rows = f"(from main.{mart} union all by name from warehouse.{mart})"
    columns = {name for name, *_ in connection.execute(f"describe {rows}").fetchall()}
    filled = [f"coalesce({c}, {sql}) as {c}" for c, sql in _OF_OLDER_ROWS.items() if c in columns]
    return (
        f"(select * replace ({', '.join(filled)}) from {rows})"
        if "node" in columns and filled
        else rows
    )


def refuse_two_copies(connection: Connection, *, about_to_build: bool = False) -> None:
    if not about_to_build and not _stored(connection):
        return
    for facts in platform_facts().values():
        for table in facts.get("stays_in_warehouse", ()):
            if connection.execute(f"select 1 from raw.{table} limit 1").fetchall():
                raise StoreError(
                    f"One home cannot hold both rows from {facts['title']} and a ledger built in "
                    "its warehouse: the bill would count twice.",
                    "Keep each way in a COST_PIPELINE_HOME of its own.",
                )


def _mark_changed(connection: Connection, rows: str) -> None:
    spans = "select distinct day as first_day, day as last_day, 0 as added"
    mark_days(connection, f"({spans} from {rows})")


def _stored(connection: Connection) -> set[str]:
    tables = "select table_name from duckdb_tables() where schema_name = 'warehouse'"
    return {name for (name,) in connection.execute(tables).fetchall()}
