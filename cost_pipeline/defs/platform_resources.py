"""A resource for each configured platform. Each has `history()`, which the pull assets read."""

from typing import Any

import dagster as dg
from pydantic import PrivateAttr

from cost_pipeline.errors import MissingExtraError
from cost_pipeline.platforms.extras import needs_extra
from cost_pipeline.platforms.history import History
from cost_pipeline.settings import Settings
from cost_pipeline.workflows.pull import offered_tables, open_history


class HistoryResource(dg.ConfigurableResource[Any]):
    """A folder of exports, or dbt Cloud's Admin API."""

    platform: str
    settings: dg.ResourceDependency[Settings]
    _history: History | None = PrivateAttr(None)

    def setup_for_execution(self, context: dg.InitResourceContext) -> None:
        self._history = None

    def history(self) -> History:
        """One for all the tables of a run, so that a folder is surveyed once."""
        self._history = self._history or open_history(self.settings, self.platform)
        return self._history


def platform_resources(settings: Settings) -> dict[str, Any]:
    return {platform: _resource(settings, platform) for platform in offered_tables(settings)}


def _resource(settings: Settings, platform: str) -> Any:
    try:
        with needs_extra(platform):
            if platform == "bigquery" and settings.bigquery and not settings.bigquery.exports:
                from cost_pipeline.defs.bigquery_resource import bigquery_resource

                return bigquery_resource(settings.bigquery)
            if platform == "databricks" and settings.databricks and not settings.databricks.exports:
                from cost_pipeline.defs.databricks_resource import databricks_resource

                return databricks_resource(settings.databricks)
    except MissingExtraError:
        pass  # The other platforms must still load. This one's pulls name the install command.
    return HistoryResource(platform=platform, settings=settings)
