"""The list of platforms. Everything above this package loops over it and names none."""

from typing import Any

from cost_pipeline.errors import InputError
from cost_pipeline.platforms import bigquery, databricks, dbt_cloud, duckdb
from cost_pipeline.platforms.platform import Platform
from cost_pipeline.settings import Settings
from cost_pipeline.settings.platforms import BILLED_PLATFORMS

_ALL: tuple[Platform[Any], ...] = (bigquery.PLATFORM, databricks.PLATFORM, dbt_cloud.PLATFORM)

PLATFORMS = {platform.name: platform for platform in _ALL}
TABLES = {name: table for platform in _ALL for name, table in platform.tables.items()}
PROFILE_CONNECTIONS = {
    **{each.name: each.connect_as_profile for each in _ALL if each.connect_as_profile},
    "duckdb": duckdb.connect_as_profile,
}
"""By dbt adapter. DuckDB has no bill and no history, so it is not a platform."""


def platform_named(name: str) -> Platform[Any]:
    if name not in PLATFORMS:
        raise InputError(f"`{name}` is not a platform.", f"Use one of {', '.join(PLATFORMS)}.")
    return PLATFORMS[name]


def configured(settings: Settings) -> list[Platform[Any]]:
    return [platform for platform in _ALL if platform.section(settings)]


def warehouse_sections() -> str:
    """For messages: "`bigquery` or `databricks`"."""
    return " or ".join(f"`{name}`" for name in BILLED_PLATFORMS)
