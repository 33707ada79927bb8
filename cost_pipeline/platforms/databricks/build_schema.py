"""The schema in which the ledger is built, and the statements that change it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from cost_pipeline.errors import InputError, ServiceError
from cost_pipeline.platforms.databricks.history import read_fixes
from cost_pipeline.platforms.databricks.ledger_inputs import copy_system_table, upload
from cost_pipeline.platforms.databricks.ledger_models import Model
from cost_pipeline.platforms.databricks.tables import TABLES
from cost_pipeline.platforms.errors import WarehouseError
from cost_pipeline.platforms.history import Window
from cost_pipeline.platforms.pull_sql import read_known_columns
from cost_pipeline.store.ingest.source_table import Column

if TYPE_CHECKING:
    from cost_pipeline.platforms.databricks.client import Databricks

PROGRESS = "cost_pipeline_progress"
"""The table that marks a schema as ours."""
_UTC = ("UTC", "Etc/UTC", "GMT", "Z", "+00:00")


@dataclass(frozen=True)
class Progress:
    built_from: date
    fingerprint: str | None = None
    """Of the models and prices. With any other, every day is built again."""
    redo_from: date | None = None
    """Where a build began that has not finished."""
    oldest_usage: date | None = None
    """How far back the system tables once reached."""
    build_id: str | None = None
    """The last build that finished. A home that has another's marts fetches every day."""


class BuildSchema:
    def __init__(self, client: "Databricks", name: str) -> None:
        self.client = client
        self.name = ".".join(f"`{part}`" for part in name.split("."))

    def check(self) -> set[str]:
        """The schema's tables. It refuses a schema that is not ours: the build replaces tables."""
        if self.row("SELECT current_timezone() AS zone")["zone"] not in _UTC:
            raise InputError(
                "The warehouse's time zone is not UTC, so its days would not be the bill's.",
                "Set TIMEZONE to UTC in the workspace's SQL configuration, or remove "
                "`databricks.build_schema`.",
            )
        tables = {row["tableName"] for row in self.execute(f"SHOW TABLES IN {self.name}")}
        if tables and PROGRESS not in tables:
            raise InputError(
                f"{self.name} holds tables that cost-pipeline did not make.",
                "Name an empty schema in `databricks.build_schema`.",
            )
        return tables

    def execute(self, *statements: str) -> list[dict[str, Any]]:
        try:
            return [row for statement in statements for row in self.client.rows(statement)]
        except WarehouseError as error:
            catalog = self.name.partition(".")[0]
            fix = (
                f"Have an admin run: CREATE SCHEMA IF NOT EXISTS {self.name}; "
                f"GRANT USE CATALOG ON CATALOG {catalog} TO `PRINCIPAL`; "
                f"GRANT USE SCHEMA, CREATE TABLE ON SCHEMA {self.name} TO `PRINCIPAL`;"
            )
            raise error.advised({"denied": fix, "not_found": fix}) from None

    def row(self, query: str) -> dict[str, Any]:
        return self.execute(query)[0]

    def progress(self) -> Progress:
        return Progress(**self.row(f"SELECT * FROM {self.name}.{PROGRESS}"))

    def note(self, progress: Progress) -> None:
        """One statement, so that the table is never seen empty."""
        texts = ("fingerprint", "build_id")
        kinds = pa.schema(
            (name, pa.string() if name in texts else pa.date32()) for name in vars(progress)
        )
        self.execute(
            *upload(f"{self.name}.{PROGRESS}", pa.Table.from_pylist([vars(progress)], kinds))
        )

    def copy(self, table: str, days: Window, types: pa.Schema, *, exists: bool) -> None:
        """An optional table that we may not read is left empty, unless it had rows before."""
        relation = f"{self.name}.raw_{table}"

        def run(known: Sequence[Column]) -> Iterator[pa.RecordBatch]:
            return self.client.run(copy_system_table(relation, table, days, known, types))

        try:
            list(read_known_columns(TABLES[table].columns, run))
        except WarehouseError as error:
            is_withheld = TABLES[table].is_optional and error.reason in ("denied", "not_found")
            if not is_withheld or (exists and self.execute(f"SELECT 1 FROM {relation} LIMIT 1")):
                raise error.advised(read_fixes(table)) from None
            self.execute(*upload(relation, types.empty_table()))

    def drop_if_table(self, name: str) -> None:
        """For a view that an older release made as a table. On a view, the statement fails."""
        with suppress(WarehouseError):
            self.execute(f"DROP TABLE IF EXISTS {self.name}.{name}")

    def materialize(self, model: Model, first_day: date, is_new: bool) -> None:
        relation, sql = f"{self.name}.{model.name}", model.since(first_day)
        if model.materialized == "test":
            if self.execute(f"SELECT * FROM (\n{sql}\n) LIMIT 1"):
                raise ServiceError(
                    f"The test {model.name} failed in {self.name}, so nothing was brought back.",
                    "Please report it.",
                )
        elif model.materialized == "by_day" and not is_new:
            self.execute(
                f"DELETE FROM {relation} WHERE day >= DATE '{first_day}'",
                f"INSERT INTO {relation} SELECT * FROM (\n{sql}\n)",
            )
        else:
            kind = "VIEW" if model.materialized == "view" else "TABLE"
            self.execute(f"CREATE OR REPLACE {kind} {relation} AS\n{sql}")
