"""Check the pull request, or the merge queue entry, that a CI job is running for."""

import traceback
from dataclasses import dataclass, field
from datetime import UTC, datetime

from cost_pipeline.check.report import Report
from cost_pipeline.errors import CostPipelineError, InputError
from cost_pipeline.forges.messages import pull_in_message
from cost_pipeline.forges.protocol import Forge, Label, PullRequest
from cost_pipeline.store.state.records import CheckRecord
from cost_pipeline.workflows.ci.job import Job
from cost_pipeline.workflows.pull_requests import judge, publish
from cost_pipeline.workflows.pull_requests.acknowledgements import Memory, read_labels
from cost_pipeline.workflows.pull_requests.judge import Head, Result
from cost_pipeline.workflows.repositories import provenance


@dataclass(frozen=True)
class Checked:
    record: CheckRecord
    report: Report | None
    warnings: list[str] = field(default_factory=list)
    """For the log only."""


def check_in_ci(job: Job) -> Checked:
    run, warnings = job.run, []
    record = CheckRecord(
        repository=run.repository,
        folder=job.scope.folder,
        number=run.number,
        title=run.title,
        branch=run.branch,
        head=run.head,
        inputs="",
        outcome="error",
        message="",
        checked_at=datetime.now(UTC),
    )
    try:
        result = _check(job, record)
    except Exception as error:  # Even a crash must replace the last commit's verdict.
        result = judge.failed(record, error)
        is_expected = isinstance(error, CostPipelineError)
        warnings.append(str(error) if is_expected else traceback.format_exc())

    # The exit code carries the verdict, so a forge that refuses or is down does not change it.
    record, report = publish.with_labels(job.settings, *result, [], Memory())
    try:
        if (forge := run.forge) is None:
            raise InputError(f"{run.system.upper()}_TOKEN is not set.")
        labels, memory = _acknowledgements(job, forge)
        just_set = [run.label] if run.label else []
        record, report = publish.with_labels(job.settings, *result, labels, memory, just_set)
        _publish(job, forge, record, report)
    except CostPipelineError as error:
        warnings.append(f"The result is in this job's output only. {error}")
    return Checked(record, report, warnings)


def _check(job: Job, record: CheckRecord) -> Result:
    run, scope, settings = job.run, job.scope, job.trusted_settings()
    if run.kind == "queue":
        # Entries ahead in the queue have no baseline, so they are checked together with this one.
        fork_point, tested = scope.git.merge_base(job.tip, job.commit), job.commit
    else:
        fork_point, tested = scope.git.merge_base(job.tip, run.head), run.head
    is_untouched = judge.is_untouched(scope, fork_point, tested)
    if not (job.target.is_file() or any(job.target.glob("manifest.json*"))):
        if not is_untouched:
            raise _not_compiled(job)
        return judge.untouched(record)

    stamp = job.stamp()
    base = (
        fork_point if run.kind == "queue" else provenance.base_of(scope, stamp, run.head, job.tip)
    )
    found = job.await_baseline(base)
    if found is None and is_untouched:
        return judge.untouched(record)
    head = Head(scope.load(job.target, job.commit), job.commit, base)
    return judge.judge(settings, scope, record, head, found)


def _not_compiled(job: Job) -> InputError:
    if not job.run.is_outsider:
        return InputError(
            "There is no manifest to check.", "See why the step that compiles the project failed."
        )
    return InputError(
        "Not checked: CI gives forks and Dependabot no credentials to compile with.",
        "Read the change, then push it to a branch of this repository to have it checked.",
    )


def _acknowledgements(job: Job, forge: Forge) -> tuple[list[Label], Memory]:
    """Labels come from the API, because a re-run replays its old event."""
    labels, memories = [], []
    for number in _numbers(job):
        labels += read_labels(forge, forge.pull_request(number), job.settings.ci.label_prefix)
        memories.append(publish.remembered(forge, number, job.scope.folder))
    if job.run.kind == "pull_request":
        return labels, memories[0]
    # In a queue, only what was acknowledged on the way in counts.
    return labels, Memory(covered={k: v for each in memories for k, v in each.covered.items()})


def _numbers(job: Job) -> set[int]:
    numbers = {job.run.number}
    if job.run.kind == "queue":
        queued = job.scope.git.first_parent_log(job.commit, after=job.tip)
        numbers |= {pull.number or 0 for pull in map(pull_in_message, queued) if pull}
    return numbers - {0}


def _publish(job: Job, forge: Forge, record: CheckRecord, report: Report | None) -> None:
    run = job.run
    if run.kind == "pull_request":
        publish.publish(job.settings, forge, record, report)
    elif run.system == "github":
        entry = PullRequest(
            number=0, title="", head=run.head, branch=run.branch, updated_at=record.checked_at
        )
        forge.set_status(entry, publish.status_of(job.settings, record))
