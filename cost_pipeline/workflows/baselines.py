"""A pushed baseline, for `check`. Its imports are kept light."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from cost_pipeline.checkout.git import Git
from cost_pipeline.errors import InputError
from cost_pipeline.manifest.project import Project
from cost_pipeline.settings import Settings
from cost_pipeline.store.records import Merge
from cost_pipeline.store.state import State

_SHORTEST_PREFIX = 4


def load_baseline(settings: Settings, commit: str, head: Callable[[], Project]) -> Project:
    """The pushed baseline of head's project, by its commit, the start of that, or a git ref."""
    state = State(settings.home)
    found = _named(commit, state.merges(every_branch=True))
    # Nearly always one fits, and it can be read without waiting for head.
    only = state.baseline(found[0].project, found[0].commit) if len(found) == 1 else None
    project = head().name
    found = [merge for merge in found if merge.project == project]
    if len(found) > 1:
        listed = ", ".join(f"{merge.project} at {merge.commit[:12]}" for merge in found)
        raise InputError(f"`{commit}` fits several baselines: {listed}.", "Give the full commit.")
    if not found or (baseline := only or state.baseline(project, found[0].commit)) is None:
        raise InputError(
            f"`{commit}` is neither a path nor a commit with a baseline of project {project} "
            f"in {settings.home}.",
            "Give a target folder, or store that commit first with `cost-pipeline push`.",
        )
    return baseline


def _named(commit: str, merges: list[Merge]) -> list[Merge]:
    found = [merge for merge in merges if merge.commit == commit]
    if not found and len(commit) >= _SHORTEST_PREFIX:
        found = [merge for merge in merges if merge.commit.startswith(commit)]
    if not found:
        with suppress(InputError):
            resolved = Git.containing(Path()).find(commit)
            found = [merge for merge in merges if merge.commit == resolved]
    return found
