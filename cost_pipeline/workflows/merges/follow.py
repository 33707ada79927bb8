"""A merge's run in the pipeline: store its baseline, and compare it with the one before."""

import dataclasses
from collections.abc import Container
from contextlib import suppress
from datetime import UTC, datetime
from itertools import takewhile

from msgspec.structs import replace

from cost_pipeline.errors import InputError
from cost_pipeline.settings import Settings
from cost_pipeline.settings.repositories import ProjectSettings
from cost_pipeline.store.ledger.ledger_file import Ledger
from cost_pipeline.store.state.baseline_files import Baseline
from cost_pipeline.store.state.records import Merge, Place
from cost_pipeline.workflows.merges import record
from cost_pipeline.workflows.merges.due import REFRESH_AFTER
from cost_pipeline.workflows.merges.manifests import obtain_project
from cost_pipeline.workflows.repositories.baseline_stores import StateBaselines, name_taken
from cost_pipeline.workflows.repositories.followed import Followed
from cost_pipeline.workflows.repositories.project_scope import ProjectScope


def store_baseline(followed: Followed, project: ProjectSettings, commit: str) -> Baseline:
    state, repository = followed.state, followed.repository
    scope = ProjectScope(followed.fetch(), project.folder)
    owed = {each.commit: each for each in state.pending_merges(followed.place(project))}.get(commit)
    branch = owed.branch if owed else _branch_of(followed, scope, commit)
    _require_own_name(followed, project, scope.name(commit))
    stored = StateBaselines(state).find(scope.name(commit) or "", [commit])
    known = stored.baseline.merge if stored else None
    if stored and owed and datetime.now(UTC) - stored.baseline.merge.stored_at < REFRESH_AFTER:
        loaded = stored.baseline.project
    else:
        loaded = obtain_project(followed, project, scope, branch, commit)
    merge = record.describe(scope, commit, loaded.name, branch, followed.forge)
    is_aside = known.is_aside if known else bool(owed and owed.is_aside)
    checked = state.report_for(followed.place(project), _pull_head(scope, merge))
    merge = replace(
        known or merge,
        stored_at=merge.stored_at,
        repository=repository.name,
        folder=project.folder,
        branch=branch,
        pull=(known and known.pull) or merge.pull,
        is_aside=is_aside,
        is_production=branch == repository.branches[0] and not is_aside,
        predicted=checked.cost if checked else known and known.predicted,
    )
    state.save_merge(merge, loaded)
    return Baseline(merge=merge, project=loaded)


def diff_merge(followed: Followed, project: ProjectSettings, commit: str) -> Baseline:
    """Compare a stored baseline with the one before it. Merges may arrive in any order."""
    state, place = followed.state, followed.place(project)
    scope = ProjectScope(followed.fetch(), project.folder)
    with followed.lock("diff"):
        merges = state.merges(every_branch=True)
        stored = {m.commit: m for m in merges if m.place == place}
        if commit not in stored:
            raise InputError(f"Commit {commit[:12]} has no baseline.", "Store its manifest first.")
        merge = stored[commit]
        line = scope.line(f"refs/heads/{merge.branch}", after=commit)[::-1]
        later = [stored[each] for each in line if each in stored and not stored[each].is_aside]
        # The next merge's diff included this one, and the newest may close what this one opened.
        affected = [] if merge.is_aside else later[:1] + later[-1:]
        in_order = list({each.commit: each for each in (merge, *affected)}.values())
        may_file = not _awaits_earlier(followed, scope, merge, stored.keys())
        recorded = [
            _record(followed, scope, each, may_file=may_file and each is in_order[-1])
            for each in in_order
        ]
        if error := recorded[-1].filing_error:
            raise error
        baseline = recorded[0].baseline
        state.settle_merge(place, commit)
    if merge.is_production and not later:
        Ledger(followed.settings.home).register_project(baseline.project)
    return replace(baseline, items=tuple(state.items(merge.project)))


def _require_own_name(followed: Followed, project: ProjectSettings, name: str | None) -> None:
    """A project that has moved keeps its history; one that is followed beside it may not."""
    repositories = followed.settings.repositories
    others = {Place(each.name, p.folder) for each in repositories for p in each.projects}
    if others := others - {followed.place(project)}:
        for merge in followed.state.merges(project=name or "", every_branch=True):
            if merge.place in others:
                raise name_taken(merge)


def _branch_of(followed: Followed, scope: ProjectScope, commit: str) -> str:
    for branch in followed.repository.branches:
        if scope.holds(f"refs/heads/{branch}", commit):
            return branch
    raise InputError(
        f"Commit {commit[:12]} is on none of the followed branches.",
        "Only their commits are trusted enough to be baselines.",
    )


def _pull_head(scope: ProjectScope, merge: Merge) -> str:
    if merge.pull and merge.pull.head:
        return merge.pull.head
    return scope.git.find(f"{merge.commit}^2") or merge.commit


def _awaits_earlier(
    followed: Followed, scope: ProjectScope, merge: Merge, stored: Container[str]
) -> bool:
    """A merge between this one and the baseline before it is still on its way."""
    before = scope.line(merge.commit, limit=record.LONGEST_GAP)[1:]
    gap = set(takewhile(lambda commit: commit not in stored, before))
    return any(each.commit in gap for each in followed.state.pending_merges(merge.place))


def _record(
    followed: Followed, scope: ProjectScope, merge: Merge, *, may_file: bool
) -> record.Recorded:
    state, tip = followed.state, f"refs/heads/{merge.branch}"
    baselines = StateBaselines(state)
    project = state.baseline(merge.project, merge.commit)
    assert project is not None
    aside = {m.commit for m in state.merges(project=merge.project, every_branch=True) if m.is_aside}
    before = [c for c in scope.line(merge.commit, limit=record.LONGEST_GAP)[1:] if c not in aside]
    checked = state.report_for(merge.place, _pull_head(scope, merge))
    arrival = record.Arrival(
        merge,
        project,
        before=[] if merge.is_aside else before,
        later=scope.line(tip, after=merge.commit),
        scope=scope,
        forge=followed.forge,
        checked_cost=checked.cost if checked else None,
    )
    # The merge is judged by the policy of its own time. Items are filed and closed by today's.
    then, today = (_policy(followed, scope, commit) for commit in (merge.commit, tip))
    settings = dataclasses.replace(then, ci=today.ci)
    return record.record_merge(settings, baselines, arrival, may_file=may_file)


def _policy(followed: Followed, scope: ProjectScope, commit: str) -> Settings:
    """A merge that broke the policy file must still be recorded."""
    with suppress(InputError):
        return scope.with_policy(followed.settings, commit)
    return followed.settings
