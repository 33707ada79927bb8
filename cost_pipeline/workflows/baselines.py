"""A pushed baseline, for `check`. Its imports are kept light."""

from contextlib import suppress
from pathlib import Path

from cost_pipeline.checkout.git import Git
from cost_pipeline.errors import InputError
from cost_pipeline.manifest.project import Project
from cost_pipeline.settings import Settings
from cost_pipeline.store.state.state_file import State

_SHORTEST_PREFIX = 4


def load_baseline(settings: Settings, commit: str, project: str | None = None) -> Project:
    """A pushed baseline, by its commit, the start of that, or a git ref."""
    state = State(settings.home)
    merges = state.merges(project=project, every_branch=True)
    found = [merge for merge in merges if merge.commit == commit]
    if not found and len(commit) >= _SHORTEST_PREFIX:
        found = [merge for merge in merges if merge.commit.startswith(commit)]
    if not found:
        with suppress(InputError):
            resolved = Git.containing(Path()).find(commit)
            found = [merge for merge in merges if merge.commit == resolved]
    if len(found) > 1:
        listed = ", ".join(f"{merge.project} at {merge.commit[:12]}" for merge in found)
        raise InputError(f"`{commit}` fits several baselines: {listed}.", "Give the full commit.")
    if not found or (baseline := state.baseline(found[0].project, found[0].commit)) is None:
        owner = f" of project {project}" if project else ""
        raise InputError(
            f"`{commit}` is neither a path nor a commit with a baseline{owner} in {settings.home}.",
            "Give a target folder, or store that commit first with `cost-pipeline push`.",
        )
    return baseline
