"""A merge's run in the pipeline: store its baseline, and compare it with the one before."""

from contextlib import suppress
from datetime import UTC, datetime

from msgspec.structs import replace

from cost_pipeline.errors import InputError
from cost_pipeline.settings.repositories import ProjectSettings
from cost_pipeline.store.ledger.ledger_file import Ledger
from cost_pipeline.store.state.baseline_files import Baseline
from cost_pipeline.store.state.records import Merge, Place
from cost_pipeline.workflows.merges import record, upkeep
from cost_pipeline.workflows.merges.due import REFRESH_AFTER
from cost_pipeline.workflows.merges.manifests import obtain_project
from cost_pipeline.workflows.repositories.baseline_libraries import StoreLibrary, name_taken
from cost_pipeline.workflows.repositories.followed import Followed
from cost_pipeline.workflows.repositories.project_scope import ProjectScope


def store_baseline(followed: Followed, project: ProjectSettings, commit: str) -> Baseline:
    state, repository = followed.state, followed.repository
    scope = ProjectScope(followed.fetch(), project.folder)
    owed = {each.commit: each for each in state.pending_merges(followed.place(project))}.get(commit)
    branch = owed.branch if owed else _branch_of(followed, scope, commit)
    _require_own_name(followed, project, scope.name(commit))
    stored = StoreLibrary(state).find(scope.name(commit) or "", [commit])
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
        baseline = _diff(followed, scope, merge, line)
        # The next merge's diff included this one, and the newest may close what it opened.
        for other in {m.commit: m for m in later[:1] + later[-1:] if not merge.is_aside}.values():
            _diff(followed, scope, other, line[line.index(other.commit) + 1 :])
        if merge.is_production:
            _keep_up(followed, project, scope, baseline.merge)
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


def _diff(followed: Followed, scope: ProjectScope, merge: Merge, later: list[str]) -> Baseline:
    state, library = followed.state, StoreLibrary(followed.state)
    project = state.baseline(merge.project, merge.commit)
    assert project is not None
    aside = {m.commit for m in state.merges(project=merge.project, every_branch=True) if m.is_aside}
    before = [c for c in scope.line(merge.commit, limit=record.LONGEST_GAP)[1:] if c not in aside]
    found = None if merge.is_aside else library.find(merge.project, before)
    baseline = Baseline(merge=merge, project=project)
    if found:
        baseline = _compare(followed, scope, baseline, found.baseline, later)
    # Stamped last, so that a check that could not see this result yet counts as older than it.
    baseline = replace(baseline, merge=replace(baseline.merge, stored_at=datetime.now(UTC)))
    library.save(baseline, None)
    return baseline


def _compare(
    followed: Followed, scope: ProjectScope, baseline: Baseline, earlier: Baseline, later: list[str]
) -> Baseline:
    state, merge = followed.state, baseline.merge
    between = record.commits_between(scope, earlier.merge, merge, followed.forge)
    if merge.previous not in (None, earlier.merge.commit):
        checked = state.report_for(merge.place, _pull_head(scope, merge))
        merge = replace(merge, predicted=checked.cost if checked else None)
    merge = replace(merge, earlier_commits=tuple(between))
    settings = followed.settings
    # A merge that broke the policy file must still be recorded.
    with suppress(InputError):
        settings = scope.with_policy(settings, merge.commit)
    library = StoreLibrary(state)
    return record.compare(settings, library, merge, baseline.project, earlier, later=later)


def _keep_up(
    followed: Followed, project: ProjectSettings, scope: ProjectScope, merge: Merge
) -> None:
    state, settings = followed.state, followed.settings
    with suppress(InputError):
        settings = scope.with_policy(settings, f"refs/heads/{merge.branch}")
    before = state.items(merge.project)
    items = upkeep.close_done(settings, before)
    # While an earlier merge is on its way, it is not yet known whose the items are.
    awaited = {each.commit for each in state.pending_merges(followed.place(project))}
    if settings.ci.file_issues and awaited.isdisjoint(merge.earlier_commits):
        items = upkeep.sync_issues(followed.forge, items)
    state.save_items(set(items).difference(before))
