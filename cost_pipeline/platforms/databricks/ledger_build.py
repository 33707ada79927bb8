"""Builds the ledger inside a SQL warehouse, and brings back only its marts."""

import tempfile
import uuid
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.parquet as pq

from cost_pipeline.platforms.databricks.build_schema import PROGRESS, BuildSchema, Progress
from cost_pipeline.platforms.databricks.history import configured_tables, read_fixes
from cost_pipeline.platforms.databricks.ledger_inputs import local_rows, upload
from cost_pipeline.platforms.databricks.ledger_models import Compiled, compile_marts
from cost_pipeline.platforms.errors import WarehouseError
from cost_pipeline.platforms.history import Window
from cost_pipeline.platforms.registry import TABLES
from cost_pipeline.settings import Settings
from cost_pipeline.store.database import sql_path, transaction
from cost_pipeline.store.ledger import pricing_inputs
from cost_pipeline.store.ledger.changed_days import MARGIN_DAYS
from cost_pipeline.store.ledger.ledger_file import Ledger
from cost_pipeline.store.ledger.warehouse_marts import (
    MARTS,
    MARTS_BY_DAY,
    last_build,
    note_build,
    refuse_two_copies,
    replace_marts,
)

if TYPE_CHECKING:
    from cost_pipeline.platforms.databricks.client import Databricks

_NAMES = "int_node_names"
_BEFORE_THE_PLAN = ("dim_platforms", _NAMES)
"""They read only what is uploaded, and tell which days a new manifest changes."""
_LONG_BUILDS = "int_long_builds"
_COUNT_BUILDS = ("fct_builds", "fct_costs")
_MARGIN = timedelta(MARGIN_DAYS)


def build_in_warehouse(client: "Databricks", settings: Settings, window: Window) -> int:
    """Rebuild from the first changed day to today, and count the mart rows that came back."""
    assert settings.databricks and settings.databricks.build_schema
    schema = BuildSchema(client, settings.databricks.build_schema)
    tables = schema.check()
    compiled = compile_marts(settings.home, MARTS, schema.name)
    inputs = _local_inputs(settings, compiled)
    system = [
        table for table in configured_tables(settings.databricks) if table in compiled.sources
    ]

    fingerprint = pricing_inputs.fingerprint(settings)
    progress = schema.progress() if PROGRESS in tables else Progress(window.start)
    is_fresh = progress.fingerprint != fingerprint
    schema.note(progress)
    for name, rows in inputs.items():
        if name.removeprefix("raw_") not in system:
            schema.execute(*upload(f"{schema.name}.{name}", rows))
    for model in compiled.models:
        if model.name in _BEFORE_THE_PLAN:
            schema.materialize(model, window.start, True)

    first_day, progress = plan_build(schema, window, progress, is_fresh)
    schema.note(progress)
    days = Window(first_day - 2 * _MARGIN, datetime.now(UTC).date() + _MARGIN)
    for table in system:
        schema.copy(table, days, inputs[f"raw_{table}"].schema, exists=f"raw_{table}" in tables)
    for model in compiled.models:
        is_new = is_fresh or model.name not in tables
        if is_fresh and model.materialized == "view" and model.name in tables:
            schema.drop_if_table(model.name)
        if model.name == _LONG_BUILDS and not is_new:
            # Before too, for the builds that this one shortens.
            progress = _reach_back(schema, progress, first_day)
            schema.materialize(model, first_day, is_new)
            progress = _reach_back(schema, progress, first_day)
        elif model.name not in _BEFORE_THE_PLAN:
            since = progress.redo_from if model.name in _COUNT_BUILDS else None
            schema.materialize(model, since or first_day, is_new)
    ledger, build_id = Ledger(settings.home, TABLES), uuid.uuid4().hex
    fetched = _fetch_marts(schema, ledger, _first_day_to_fetch(schema, ledger, progress), build_id)
    schema.note(replace(progress, fingerprint=fingerprint, redo_from=None, build_id=build_id))
    return fetched


def _local_inputs(settings: Settings, compiled: Compiled) -> dict[str, pa.Table]:
    with Ledger(settings.home, TABLES).connect() as connection:
        refuse_two_copies(connection, about_to_build=True)
        connection.begin()  # The local build keeps track of when these tables change.
        pricing_inputs.write(connection, settings)
        sources = {f"raw_{name}": local_rows(connection, name) for name in sorted(compiled.sources)}
        connection.rollback()
        return sources | {
            name: connection.sql(f"from read_csv({sql_path(file)})").to_arrow_table()
            for name, file in compiled.seeds.items()
        }


def plan_build(
    schema: BuildSchema, window: Window, progress: Progress, is_fresh: bool
) -> tuple[date, Progress]:
    """The first day that late billing, a newly known node, new prices or a dead build affects."""
    try:
        [usage] = schema.client.rows(
            "SELECT greatest(min(usage_date), min(ingestion_date)) AS oldest, "
            f"min(usage_date) FILTER (WHERE ingestion_date >= DATE '{window.start}') AS corrected "
            "FROM system.billing.usage"
        )
    except WarehouseError as error:
        raise error.advised(read_fixes("databricks_usage")) from None
    built_from = min(progress.built_from, window.start)
    renamed = built_from if is_fresh else _first_day_with_new_names(schema)
    changed = (window.start, usage["corrected"], renamed, progress.redo_from)
    first_day: date = max(built_from, min(day for day in changed if day) - _MARGIN)
    oldest = progress.oldest_usage or usage["oldest"]
    if usage["oldest"] and usage["oldest"] > oldest:
        # Days that the system tables have begun to forget must keep their figures.
        first_day = max(first_day, usage["oldest"] + timedelta(1))
    fingerprint = None if is_fresh else progress.fingerprint
    return first_day, Progress(built_from, fingerprint, first_day, oldest, progress.build_id)


def _first_day_with_new_names(schema: BuildSchema) -> date | None:
    day: date | None = schema.row(
        f"SELECT min(day) AS day FROM {schema.name}.fct_statement_costs WHERE project IS NULL "
        f"AND node_hint IN (SELECT node_hint FROM {schema.name}.{_NAMES} "
        "WHERE platform = 'databricks' AND project IS NOT NULL)"
    )["day"]
    return day


def _reach_back(schema: BuildSchema, progress: Progress, first_day: date) -> Progress:
    """A dbt build counts on the day it began. Noted at once, so that a retry knows it."""
    began = schema.row(
        f"SELECT min(first_day) AS day FROM {schema.name}.{_LONG_BUILDS} "
        f"WHERE last_day >= DATE '{first_day}'"
    )["day"]
    if began and began < progress.redo_from:
        progress = replace(progress, redo_from=began)
        schema.note(progress)
    return progress


def _first_day_to_fetch(schema: BuildSchema, ledger: Ledger, progress: Progress) -> date:
    """A restored backup, or a killed run's bucket, has missed builds that the warehouse kept."""
    assert progress.redo_from
    with ledger.connect() as connection:
        if last_build(connection) == progress.build_id:
            return progress.redo_from
    oldest: date | None = schema.row(f"SELECT min(day) AS day FROM {schema.name}.dim_days")["day"]
    return min(progress.redo_from, oldest or date.max)


def _fetch_marts(schema: BuildSchema, ledger: Ledger, first_day: date, build_id: str) -> int:
    """A mart at a time goes to disk, so that the ledger is locked only for the swap."""
    rows, files = 0, {}
    with tempfile.TemporaryDirectory(dir=ledger.home) as scratch:
        for mart in MARTS:
            recent = f" WHERE day >= DATE '{first_day}'" if mart in MARTS_BY_DAY else ""
            if batches := list(schema.client.run(f"SELECT * FROM {schema.name}.{mart}{recent}")):
                table = pa.Table.from_batches(batches)
                files[mart] = Path(scratch, f"{mart}.parquet")
                pq.write_table(table.cast(pa.schema(map(_without_zone, table.schema))), files[mart])
                rows += len(table)
        with ledger.connect() as connection, transaction(connection):
            replace_marts(connection, files, first_day)
            note_build(connection, build_id)
    return rows


def _without_zone(field: pa.Field) -> pa.Field:
    """The local marts hold UTC times with no zone, in lists too."""
    if pa.types.is_list(field.type):
        return field.with_type(pa.list_(_without_zone(field.type.value_field)))
    return field.with_type(pa.timestamp("us")) if pa.types.is_timestamp(field.type) else field
