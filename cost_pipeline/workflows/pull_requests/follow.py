"""A pull request's run in the pipeline: get its manifest, check it, and publish the result."""

import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

from msgspec.structs import replace

from cost_pipeline.checkout.dbt import CompileError
from cost_pipeline.errors import InputError
from cost_pipeline.forges import clone
from cost_pipeline.forges.names import manifest_artifact
from cost_pipeline.forges.protocol import PullRequest
from cost_pipeline.settings import Settings
from cost_pipeline.settings.repositories import ProjectSettings
from cost_pipeline.store.state.records import CheckRecord, PendingMerge
from cost_pipeline.workflows.pull_requests import due, judge, publish
from cost_pipeline.workflows.pull_requests.acknowledgements import read_labels
from cost_pipeline.workflows.pull_requests.judge import Head, Result
from cost_pipeline.workflows.repositories import provenance
from cost_pipeline.workflows.repositories.baseline_stores import StateBaselines
from cost_pipeline.workflows.repositories.followed import Followed
from cost_pipeline.workflows.repositories.project_scope import ProjectScope

_NAMED_MERGES = 3


def check_pull_request(
    followed: Followed, project: ProjectSettings, number: int, *, is_last_try: bool = True
) -> tuple[Result, Exception | None] | None:
    """Check and store, but do not publish; None if the pull request has closed.

    A failure becomes the result, and comes back for the log. One that may pass is raised instead,
    until the last try.
    """
    forge, state, place = followed.forge, followed.state, followed.place(project)
    started = datetime.now(UTC)
    pull = forge.pull_request(number)
    if not pull.is_open or pull.branch not in followed.repository.branches:
        return None
    folders = tuple(each.folder for each in followed.repository.projects)
    scope = ProjectScope(followed.fetch(pull), project.folder, folders)
    policy = due.policy_of(followed, scope, pull.branch)
    earlier = next((each for each in state.checks(place, number) if each.head == pull.head), None)
    # The head was pushed no later than the last update, so an old pull request does not wait.
    deadline = min(started, pull.updated_at) + timedelta(minutes=followed.repository.wait_minutes)
    record = CheckRecord(
        repository=place.repository,
        folder=place.folder,
        number=number,
        title=pull.title,
        url=pull.url,
        branch=pull.branch,
        head_branch=pull.head_branch,
        head=pull.head,
        inputs="",
        outcome="waiting",
        message="Waiting for CI's artifacts.",
        checked_at=started,
        artifact=due.newest_artifacts(followed, project, {pull.head}).get(pull.head),
        waits_until=(earlier and earlier.waits_until) or deadline,
    )
    failure: Exception | None = None
    try:
        if policy.fault:
            raise policy.fault
        result = _check(followed, project, policy.settings, scope, pull, record)
    except Exception as error:
        if not (is_last_try or isinstance(error, InputError | CompileError)):
            raise
        failure, result = error, judge.failed(record, error)
    # Read last, so that a label set during the check does not cover what nobody had seen yet.
    labels = read_labels(forge, forge.pull_request(number), policy.settings.ci.label_prefix)
    record = replace(result[0], inputs=due.inputs_of(pull, policy, labels))
    memory = publish.remembered(forge, number, place.folder)
    result = publish.with_labels(policy.settings, record, result[1], labels, memory)
    state.save_check(*result)
    return result, failure


def publish_result(followed: Followed, project: ProjectSettings, number: int) -> str | None:
    """Publish the newest stored result and give its Markdown; None if it has been overtaken."""
    state = followed.state
    scope = ProjectScope(followed.clone, project.folder)
    with followed.lock("publish"):
        for record in state.checks(followed.place(project), number):
            settings = due.policy_of(followed, scope, record.branch).settings
            report = state.report(record)
            if publish.publish(settings, followed.forge, record, report):
                state.save_check(replace(record, is_published=True), report)
                return publish.markdown(settings, record, report)
    return None


def _check(
    followed: Followed,
    project: ProjectSettings,
    settings: Settings,
    scope: ProjectScope,
    pull: PullRequest,
    record: CheckRecord,
) -> Result:
    tip = scope.git.resolve(f"refs/heads/{pull.branch}")
    if scope.git.find(pull.head) is None:
        return record, None  # A force-push has replaced it, and the next tick sees the new head.
    is_untouched = judge.is_untouched(scope, scope.git.merge_base(tip, pull.head), pull.head)
    compiles = followed.repository.compile_branches and not pull.is_fork
    if compiles and not is_untouched:
        head: Head | None = _compile(followed, project, scope, pull, tip)
    else:
        head = _download(followed, project, scope, pull, tip)
    if head is None and is_untouched:
        return judge.untouched(record)
    if head is None:
        if not record.is_overdue and followed.repository.forge != "local":
            return record, None
        raise _never_arrived(followed, project, pull)

    found = judge.find_baseline(StateBaselines(followed.state), scope, head.base)
    if found is None:
        if is_untouched:
            return judge.untouched(record)
        record = _await_baseline(followed, project, scope, record, head.base)
        if scope.name(head.base) and not record.is_overdue:
            return record, None
    others = followed.state.latest_baselines(but=scope.name(head.base) or head.project.name)
    record, report = judge.judge(settings, scope, record, head, found, others.values())
    return _with_later_merges(followed, scope, record, head.base, tip), report


def _compile(
    followed: Followed, project: ProjectSettings, scope: ProjectScope, pull: PullRequest, tip: str
) -> Head:
    fork_point = scope.git.merge_base(tip, pull.head)
    merged = None if fork_point == tip else clone.trial_merge(scope.git, tip, pull.head)
    commit, base = (merged, tip) if merged else (pull.head, fork_point)
    return Head(followed.compile(scope.git, project, commit, catalog=False), commit, base)


def _download(
    followed: Followed, project: ProjectSettings, scope: ProjectScope, pull: PullRequest, tip: str
) -> Head | None:
    forge = followed.forge
    with tempfile.TemporaryDirectory() as scratch:
        target = Path(scratch)
        if project.dbt_cloud_ci_job:
            if followed.cloud_run(project.dbt_cloud_ci_job, pull.head, target) is None:
                return None
            stamp = provenance.Stamp(pull.head)
        else:
            artifact = forge.pull_artifact(manifest_artifact(project.folder), pull)
            if not provenance.fetch_artifact(forge, artifact, provenance.MANIFEST_FILES, target):
                return None
            stamp = provenance.read_stamp(target)
        base = provenance.base_of(scope, stamp, pull.head, tip)
        # The forge's trial merge is gone by now, but the same parents give the same files.
        merged = stamp.commit != pull.head and clone.trial_merge(scope.git, base, pull.head)
        commit = merged or pull.head
        provenance.refuse_planted(scope, target, commit)
        return Head(scope.load(target, commit), commit, base)


def _never_arrived(followed: Followed, project: ProjectSettings, pull: PullRequest) -> InputError:
    if followed.repository.forge == "local":
        return InputError(
            "A local repository has no CI, and its branches are not compiled by default.",
            "Set `compile_branches: true` if you trust everyone who can commit to it.",
        )
    job = project.dbt_cloud_ci_job
    source = f"dbt Cloud job {job}" if job else f"`{manifest_artifact(project.folder)}`"
    return InputError(
        f"The artifacts for commit `{pull.head[:12]}` ({source}) never arrived, or have expired.",
        "CI gives forks no credentials to compile with; push the branch to this repository."
        if pull.is_fork
        else "Fix or re-run the CI job that compiles the project.",
    )


def _await_baseline(
    followed: Followed,
    project: ProjectSettings,
    scope: ProjectScope,
    record: CheckRecord,
    base: str,
) -> CheckRecord:
    """See that the merge sensor stores the missing baseline, and start the wait for it."""
    state, place = followed.state, followed.place(project)
    missing = tuple(scope.equivalents(base))
    seen = state.tips(place).get(record.branch)
    is_owed = any(each.commit in missing for each in state.pending_merges(place))
    if not is_owed and seen and scope.holds(seen, missing[-1]) and scope.name(base):
        [entry] = scope.git.first_parent_log(missing[-1], limit=1)
        state.owe(place, PendingMerge(record.branch, entry.sha, entry.committed_at, is_aside=True))
    until = record.checked_at + timedelta(minutes=followed.repository.wait_minutes)
    earlier = (e for e in state.checks(place, record.number) if e.missing_baselines == missing)
    return replace(
        record,
        message=f"Waiting for the baseline of {base[:12]}.",
        missing_baselines=missing,
        waits_until=next((each.waits_until for each in earlier), until),
    )


def _with_later_merges(
    followed: Followed, scope: ProjectScope, record: CheckRecord, base: str, tip: str
) -> CheckRecord:
    """Say so if the base branch has since changed nodes that the result depends on."""
    since = set(scope.line(tip, after=base))
    merges = followed.state.merges(every_branch=True) if since else []
    overtaking = [
        merge
        for merge in merges
        if merge.commit in since and merge.folder == scope.folder and record.is_overtaken_by(merge)
    ]
    if not overtaking:
        return record
    commits = ", ".join(f"`{merge.commit[:12]}`" for merge in overtaking[-_NAMED_MERGES:])
    note = (
        f"Out of date: since this was compiled, `{record.branch}` has changed models that it "
        f"touches ({commits}). Update the branch to have it checked again."
    )
    return replace(record, out_of_date=True, notes=(note, *record.notes))
