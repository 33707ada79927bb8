"""A dbt-duckdb project's own database, for `diff`."""

from contextlib import closing

from cost_pipeline.platforms.platform import ProfileConnection, ProfileLogin
from cost_pipeline.settings import Settings


def connect_as_profile(settings: Settings, login: ProfileLogin) -> ProfileConnection:
    from cost_pipeline.platforms.duckdb.workbench import DuckDbWorkbench

    return ProfileConnection(
        lambda: closing(
            DuckDbWorkbench(login.profile, login.working_dir, login.limits.max_seconds)
        ),
        describes_for_free=True,
    )
