"""Reach the warehouse with the credentials of the user's dbt profile."""

from cost_pipeline.check.data.options import DataOptions
from cost_pipeline.platforms.platform import ProfileConnection, ProfileLogin
from cost_pipeline.platforms.registry import PROFILE_CONNECTIONS
from cost_pipeline.settings import Settings
from cost_pipeline.workflows.diff.compiling import Workspace
from cost_pipeline.workflows.diff.request import DiffRequest


def connect(
    settings: Settings, workspace: Workspace, request: DiffRequest
) -> ProfileConnection | None:
    """None for an adapter that we cannot query."""
    connect_as_profile = PROFILE_CONNECTIONS.get(workspace.profile.adapter)
    login = ProfileLogin(
        workspace.profile,
        workspace.working_dir,
        request.data or DataOptions(),
        request.dry_run,
        request.execution_project,
    )
    return connect_as_profile(settings, login) if connect_as_profile else None
