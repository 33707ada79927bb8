"""Time-limited aggregate queries on the SQL warehouse that a dbt profile names."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from cost_pipeline.check.cost.estimator import Field
from cost_pipeline.platforms.databricks.client import connect
from cost_pipeline.platforms.workbench import DescribingWorkbench
from cost_pipeline.settings.platforms import DatabricksSettings


class DatabricksWorkbench(DescribingWorkbench):
    dialect = "databricks"

    def __init__(
        self, output: Mapping[str, Any], settings: DatabricksSettings, max_seconds: float
    ) -> None:
        # A cluster's path names no warehouse, and the Statement API runs only on warehouses.
        path = str(output.get("http_path", ""))
        is_warehouse = "/warehouses/" in path or "/endpoints/" in path
        secret = output.get("client_secret")
        settings = dataclasses.replace(
            settings,
            host=output.get("host") or settings.host,
            warehouse_id=path if is_warehouse else settings.warehouse_id,
            client_id=output.get("client_id") if secret else settings.client_id,
            query_seconds=max_seconds,
        )
        self._client = connect(settings, token=output.get("token"), client_secret=secret)

    def describe(self, sql: str) -> tuple[Field, ...]:
        rows = self._client.rows(f"DESCRIBE QUERY {sql}")
        return tuple(self.field(row["col_name"], row["data_type"]) for row in rows)

    def aggregate(self, sql: str) -> list[dict[str, Any]]:
        return self._client.rows(sql)
