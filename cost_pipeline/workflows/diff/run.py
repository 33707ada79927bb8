"""`diff`: compile both sides, check them, and compare their schemas and data."""

from contextlib import nullcontext
from typing import TYPE_CHECKING

from cost_pipeline.errors import InputError
from cost_pipeline.platforms.registry import PROFILE_CONNECTIONS
from cost_pipeline.settings import Settings
from cost_pipeline.workflows.diff.compiling import Workspace, compiler_for
from cost_pipeline.workflows.diff.request import DiffRequest, Stage

if TYPE_CHECKING:
    from cost_pipeline.workflows.diff.checking import DiffResult


def run_diff(settings: Settings, request: DiffRequest, stage: Stage = nullcontext) -> "DiffResult":
    workspace = Workspace.of(request)
    if request.data and workspace.profile.adapter not in PROFILE_CONNECTIONS:
        raise InputError(
            f"--execute cannot query {workspace.profile.adapter}.",
            f"It works on {', '.join(PROFILE_CONNECTIONS)}. "
            "Leave it out to check the change alone.",
        )
    with compiler_for(workspace, request, settings.home, stage) as compiler:
        compiler.start(full_refresh=False)
        if request.full_refresh:
            compiler.start(full_refresh=True)
        # The analysis is imported while dbt runs, which hides the time that it takes.
        from cost_pipeline.workflows.diff.checking import check_compiles

        return check_compiles(settings, request, workspace, compiler, stage)
