"""A resource for each configured platform. Each has `history()`, which the pull assets read."""

from typing import Any

import dagster as dg

from cost_pipeline.errors import MissingExtraError
from cost_pipeline.settings import Settings
from cost_pipeline.warehouses.extras import needs_extra
from cost_pipeline.warehouses.history import History
from cost_pipeline.workflows.pull import offered_tables, open_history


class HistoryResource(dg.ConfigurableResource[Any]):
    """A folder of exports, or dbt Cloud's Admin API."""

    platform: str
    settings: dg.ResourceDependency[Settings]

    def history(self) -> History:
        return open_history(self.settings, self.platform)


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
