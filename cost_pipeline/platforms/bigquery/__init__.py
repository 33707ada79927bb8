"""BigQuery, through google-cloud-bigquery."""

from typing import TYPE_CHECKING, Any

from cost_pipeline.platforms.bigquery.doctor import diagnose
from cost_pipeline.platforms.bigquery.history import BigQueryHistory, pulled_tables
from cost_pipeline.platforms.bigquery.tables import TABLES
from cost_pipeline.platforms.platform import Platform, ProfileConnection, ProfileLogin
from cost_pipeline.settings import Settings
from cost_pipeline.settings.platforms import BigQuerySettings

if TYPE_CHECKING:
    from cost_pipeline.check.cost.estimator import Estimator
    from cost_pipeline.insights.savings.offer import PlatformSavings
    from cost_pipeline.platforms.keyless_ci import KeylessCi


def _dagster_resource(section: BigQuerySettings) -> Any:
    from cost_pipeline.platforms.bigquery.dagster_resource import bigquery_resource

    return bigquery_resource(section)


def _estimator(section: BigQuerySettings, settings: Settings) -> "Estimator":
    from cost_pipeline.platforms.bigquery.estimator import configured_estimator

    return configured_estimator(section, settings)


def _savings() -> "PlatformSavings":
    from cost_pipeline.platforms.bigquery.savings import SAVINGS

    return SAVINGS


def _connect_as_profile(settings: Settings, login: ProfileLogin) -> ProfileConnection:
    from cost_pipeline.platforms.bigquery.workbench import profile_connection

    return profile_connection(settings, login)


def _keyless_ci() -> "KeylessCi":
    from cost_pipeline.platforms.bigquery.keyless_ci import KEYLESS_CI

    return KEYLESS_CI


PLATFORM = Platform[BigQuerySettings](
    name="bigquery",
    title="BigQuery",
    tables=TABLES,
    dagster_kind="bigquery",
    history=BigQueryHistory,
    diagnose=diagnose,
    pulled_tables=pulled_tables,
    dagster_resource=_dagster_resource,
    estimator=_estimator,
    savings=_savings,
    connect_as_profile=_connect_as_profile,
    keyless_ci=_keyless_ci,
)
