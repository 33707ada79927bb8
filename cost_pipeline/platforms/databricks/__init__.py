"""Databricks, through its SDK's Statement Execution API."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from cost_pipeline.platforms.databricks.history import (
    BUILD_TABLE,
    DatabricksHistory,
    connect_databricks,
    pulled_tables,
)
from cost_pipeline.platforms.databricks.tables import TABLES
from cost_pipeline.platforms.errors import needs_extra
from cost_pipeline.platforms.history import History, Window
from cost_pipeline.platforms.platform import Platform, ProfileConnection, ProfileLogin
from cost_pipeline.platforms.probes import Diagnosis
from cost_pipeline.settings import Settings
from cost_pipeline.settings.platforms import DatabricksSettings

if TYPE_CHECKING:
    from cost_pipeline.check.data.workbench import Workbench
    from cost_pipeline.insights.savings.offer import PlatformSavings
    from cost_pipeline.platforms.keyless_ci import KeylessCi


def _diagnose(section: DatabricksSettings) -> Iterator[Diagnosis]:
    from cost_pipeline.platforms.databricks.doctor import diagnose

    return diagnose(section)


def _build_in_warehouse(
    history: History, settings: Settings, table: str, window: Window
) -> int | None:
    builds_there = settings.databricks and settings.databricks.build_schema
    if not (builds_there and table == BUILD_TABLE and isinstance(history, DatabricksHistory)):
        return None
    from cost_pipeline.platforms.databricks.ledger_build import build_in_warehouse

    return build_in_warehouse(history.client(), settings, window)


def _dagster_resource(section: DatabricksSettings) -> Any:
    from cost_pipeline.platforms.databricks.dagster_resource import databricks_resource

    return databricks_resource(section)


def _savings() -> "PlatformSavings":
    from cost_pipeline.platforms.databricks.savings import SAVINGS

    return SAVINGS


def _connect_as_profile(settings: Settings, login: ProfileLogin) -> ProfileConnection:
    @contextmanager
    def workbench() -> Iterator["Workbench"]:
        with needs_extra("databricks"):
            from cost_pipeline.platforms.databricks.workbench import DatabricksWorkbench
        section = settings.databricks or DatabricksSettings()
        yield DatabricksWorkbench(login.profile.output, section, login.limits.max_seconds)

    # Even a DESCRIBE starts a warehouse, so nothing is free.
    return ProfileConnection(workbench)


def _keyless_ci() -> "KeylessCi":
    from cost_pipeline.platforms.databricks.keyless_ci import KEYLESS_CI

    return KEYLESS_CI


PLATFORM = Platform[DatabricksSettings](
    name="databricks",
    title="Databricks",
    tables=TABLES,
    dagster_kind="databricks",
    dbt_shares_token=True,
    history=lambda section: DatabricksHistory(lambda: connect_databricks(section)),
    diagnose=_diagnose,
    pulled_tables=pulled_tables,
    build_in_warehouse=_build_in_warehouse,
    dagster_resource=_dagster_resource,
    savings=_savings,
    connect_as_profile=_connect_as_profile,
    keyless_ci=_keyless_ci,
)
