"""The merge sensor's side: which commits are owed a baseline."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from cost_pipeline.settings.repositories import ProjectSettings
from cost_pipeline.store.state.records import PendingMerge
from cost_pipeline.workflows.merges.manifests import always_compiles, find_artifact
from cost_pipeline.workflows.repositories.followed import Followed
from cost_pipeline.workflows.repositories.project_scope import ProjectScope

REFRESH_AFTER = timedelta(days=7)
_MERGES_PER_TICK = 40


def owed_baselines(followed: Followed) -> Iterator[tuple[ProjectSettings, PendingMerge]]:
    """Note the merges since the last look, then give all that still lack a baseline."""
    git = followed.fetch()
    for project in followed.repository.projects:
        place = followed.place(project)
        scope, tips = ProjectScope(git, project.folder), followed.state.tips(place)
        for branch in followed.repository.branches:
            _notice(followed, project, scope, branch, tips.get(branch))
        pending = followed.state.pending_merges(place)
        for owed in pending + _refresh(followed, project, scope, pending):
            if scope.holds(f"refs/heads/{owed.branch}", owed.commit):
                yield project, owed
            else:  # A force-push has taken it off the branch.
                followed.state.settle_merge(place, owed.commit)


def is_ready(followed: Followed, project: ProjectSettings, owed: PendingMerge) -> bool:
    """CI has delivered the manifest, or it is time to compile instead."""
    waited = datetime.now(UTC) - owed.seen_at
    if always_compiles(followed) or waited >= timedelta(minutes=followed.repository.wait_minutes):
        return True
    scope = ProjectScope(followed.clone, project.folder)
    return find_artifact(followed, project, scope, owed.branch, owed.commit) is not None


def _notice(
    followed: Followed, project: ProjectSettings, scope: ProjectScope, branch: str, seen: str | None
) -> None:
    tip, now = scope.git.resolve(f"refs/heads/{branch}"), datetime.now(UTC)
    if tip == seen:
        return
    if seen and scope.git.find(seen):
        commits = scope.merges(tip, after=seen)[::-1]
        if len(commits) > _MERGES_PER_TICK:
            commits = commits[:_MERGES_PER_TICK]
            tip = commits[-1]
        times = dict.fromkeys(commits, now)
    else:
        commits = scope.merges(tip, limit=followed.repository.history)[::-1]
        # Their CI ran long ago, so there is nothing to wait for.
        times = {c: scope.git.first_parent_log(c, limit=1)[0].committed_at for c in commits}
    owed = {}
    for commit in filter(scope.name, commits):
        # A rebase lands several commits, and CI compiles only the last.
        pull = followed.forge.merged_by(commit, branch)
        landed = pull.landed if pull and pull.landed and scope.git.find(pull.landed) else commit
        owed[landed] = PendingMerge(branch, landed, times[commit])
    production = f"refs/heads/{followed.repository.branches[0]}"
    if branch != followed.repository.branches[0]:
        owed = {
            commit: each for commit, each in owed.items() if not scope.holds(production, commit)
        }
    followed.state.follow(followed.place(project), branch, tip, owed.values())


def _refresh(
    followed: Followed, project: ProjectSettings, scope: ProjectScope, pending: list[PendingMerge]
) -> list[PendingMerge]:
    """In a quiet week production's baseline is taken again, for its catalog."""
    place, now = followed.place(project), datetime.now(UTC)
    newest = followed.state.newest_merge(place)
    if newest is None or now - newest.stored_at < REFRESH_AFTER:
        return []
    is_busy = any(now - each.seen_at < REFRESH_AFTER for each in pending)
    if is_busy or not scope.holds(f"refs/heads/{newest.branch}", newest.commit):
        return []
    owed = PendingMerge(newest.branch, newest.commit, now)
    followed.state.owe(place, owed)
    return [owed]
