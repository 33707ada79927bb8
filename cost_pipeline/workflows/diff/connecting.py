"""Reach the warehouse with the credentials of the user's dbt profile."""

import functools
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from cost_pipeline.check.cost.estimator import Estimator
from cost_pipeline.check.data.options import DataOptions
from cost_pipeline.check.data.workbench import Workbench
from cost_pipeline.platforms.extras import needs_extra
from cost_pipeline.settings import Settings
from cost_pipeline.settings.platforms import BigQuerySettings, DatabricksSettings
from cost_pipeline.workflows.diff.compiling import Workspace
from cost_pipeline.workflows.diff.request import DiffRequest
from cost_pipeline.workflows.pricing.estimators import estimator_for

if TYPE_CHECKING:
    from cost_pipeline.platforms.bigquery.client import BigQuery


class Connections:
    def __init__(self, settings: Settings, workspace: Workspace, request: DiffRequest) -> None:
        self._settings = settings
        self._workspace = workspace
        self._request = request
        self._profile = workspace.profile
        self._bigquery = functools.cache(self._connect_to_bigquery)

    @property
    def describes_for_free(self) -> bool:
        """On Databricks even a DESCRIBE starts a warehouse."""
        adapter = self._profile.adapter
        return adapter == "duckdb" or (adapter == "bigquery" and self._request.dry_run)

    def estimator(self) -> Estimator | None:
        if self._profile.adapter != "bigquery" or not self._request.dry_run:
            return None
        region = self._profile.output.get("location") or "US"
        reserved = self._profile.output.get("reservation") not in (None, "", "none")
        return estimator_for(self._settings, self._bigquery, region, reserved=reserved)

    @contextmanager
    def workbench(self) -> Iterator[Workbench]:
        options = self._request.data or DataOptions()
        if self._profile.adapter == "duckdb":
            from cost_pipeline.platforms.duckdb.workbench import DuckDbWorkbench

            embedded = DuckDbWorkbench(
                self._profile, self._workspace.working_dir, options.max_seconds
            )
            with closing(embedded):
                yield embedded
        elif self._profile.adapter == "bigquery":
            with needs_extra("bigquery"):
                from cost_pipeline.platforms.bigquery.workbench import BigQueryWorkbench
            yield BigQueryWorkbench(self._bigquery(), options.max_bytes)
        else:
            with needs_extra("databricks"):
                from cost_pipeline.platforms.databricks.workbench import DatabricksWorkbench
            settings = self._settings.databricks or DatabricksSettings()
            yield DatabricksWorkbench(self._profile.output, settings, options.max_seconds)

    def _connect_to_bigquery(self) -> "BigQuery":
        with needs_extra("bigquery"):
            from cost_pipeline.platforms.bigquery.profile import connect_as_profile
        settings = self._settings.bigquery or BigQuerySettings()
        output, folder = self._profile.output, self._workspace.working_dir
        return connect_as_profile(output, folder, settings, self._request.execution_project)
