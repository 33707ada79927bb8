"""dbt Cloud, through its Admin API v2."""

from collections.abc import Iterator

from cost_pipeline.platforms.dbt_cloud.tables import TABLES
from cost_pipeline.platforms.history import History
from cost_pipeline.platforms.platform import Platform
from cost_pipeline.platforms.probes import Diagnosis, attempt, recent
from cost_pipeline.settings.platforms import DbtCloudSettings


def _history(section: DbtCloudSettings) -> History:
    from cost_pipeline.platforms.dbt_cloud.history import DbtCloudHistory

    return DbtCloudHistory(section)


def _diagnose(section: DbtCloudSettings) -> Iterator[Diagnosis]:
    history = _history(section)

    def count(table: str) -> int:
        return sum(batch.num_rows for batch in history.read(table, "", recent()))

    yield attempt(
        "dbt Cloud",
        lambda: f"jobs: {count('dbt_cloud_jobs'):,}; recent runs: {count('dbt_cloud_runs'):,}",
    )


PLATFORM = Platform[DbtCloudSettings](
    name="dbt_cloud",
    title="dbt Cloud",
    tables=TABLES,
    dagster_kind="dbt",
    history=_history,
    diagnose=_diagnose,
)
