"""Bounded retries for sensors. The state file says what is owed; Dagster's runs, what was tried."""

import itertools
import time
from dataclasses import dataclass

import dagster as dg

from cost_pipeline.defs.failures import fail_lost_runs, runs_under_way
from cost_pipeline.settings.repositories import RepositorySettings
from cost_pipeline.workflows.repositories.followed import Followed

_TASK_TAG = "cost-pipeline/task"
_REPOSITORY_TAG = "cost-pipeline/repository"
_LAST_TRY_TAG = "cost-pipeline/last_try"
_RETRY_TAG = "cost-pipeline/retry"


@dataclass(frozen=True)
class Hold:
    """Why a task that is still owed gets no run now."""

    reason: str
    is_running: bool = False


def fail_lost_tries(instance: dg.DagsterInstance, followed: Followed) -> None:
    repository = followed.repository
    fail_lost_runs(
        instance,
        followed.settings.home,
        runs_under_way(instance, {_REPOSITORY_TAG: repository.name}),
        silence=repository.silence_seconds,
        timeout=repository.run_timeout_minutes * 60,
    )


def next_attempt(
    instance: dg.DagsterInstance,
    repository: RepositorySettings,
    partition: str,
    key: str,
    limit: int,
) -> dg.RunRequest | Hold:
    """The request for a task that is still owed, or why there is none yet.

    Dagster never reuses a run key, even a failed run's, so the key counts the attempts. Until a run
    exists the count stays the same, so a tick repeated after a crash launches nothing twice.
    """
    task, now = f"{partition}:{key}", time.time()
    runs = instance.get_run_records(dg.RunsFilter(tags={_TASK_TAG: task}))
    if not all(record.dagster_run.is_finished for record in runs):
        return Hold("is running", is_running=True)
    failures = list(itertools.takewhile(lambda record: not record.dagster_run.is_success, runs))
    retry = {}
    if failures:
        last = failures[0]
        failed = (
            f"failed {len(failures)} of {limit} tries, last in run {last.dagster_run.run_id[:8]}"
        )
        if len(failures) >= limit:
            return Hold(f"{failed}; materialize it by hand to try again")
        pause = repository.retry_seconds * 2 ** (len(failures) - 1)
        if (wait := (last.end_time or now) + pause - now) > 0:
            return Hold(f"{failed}; the next is in {wait:.0f} s")
        retry[_RETRY_TAG] = failed
    return dg.RunRequest(
        run_key=f"{task}:{len(runs)}",
        partition_key=partition,
        tags={
            _TASK_TAG: task,
            _REPOSITORY_TAG: repository.name,
            _LAST_TRY_TAG: str(len(failures) + 1 == limit),
            **retry,
        },
    )


def is_last_try(context: dg.AssetExecutionContext) -> bool:
    """A run that a person started has no next try."""
    return context.run.tags.get(_LAST_TRY_TAG) != str(False)


def skip_reason(holds: dict[str, Hold], idle: str) -> dg.SkipReason:
    listed = ". ".join(f"{key} {hold.reason}" for key, hold in itertools.islice(holds.items(), 10))
    return dg.SkipReason(listed or idle)
