"""Bounded retries for sensors. The state file says what is owed; Dagster's runs, what was tried."""

import itertools
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Literal

import dagster as dg
from filelock import FileLock, Timeout

from cost_pipeline.defs.failures import explained
from cost_pipeline.settings.repositories import RepositorySettings
from cost_pipeline.workflows.repositories.followed import Followed

_TASK_TAG = "cost-pipeline/task"
_REPOSITORY_TAG = "cost-pipeline/repository"
_LAST_TRY_TAG = "cost-pipeline/last_try"
_UNDER_WAY = [
    dg.DagsterRunStatus.NOT_STARTED,
    dg.DagsterRunStatus.STARTING,
    dg.DagsterRunStatus.STARTED,
    dg.DagsterRunStatus.CANCELING,
]

Hold = Literal["running", "waiting to retry", "given up"]


@contextmanager
def at_work(home: Path, run_id: str) -> Iterator[None]:
    """Hold a lock that the system releases if the process is killed, and explain a failure."""
    with _lock(home, run_id, timeout=-1), explained():
        yield


def fail_lost_runs(instance: dg.DagsterInstance, followed: Followed) -> None:
    """A run whose process was killed would hold its task, and its place in the queue, for ever."""
    repository = followed.repository
    ours = dg.RunsFilter(tags={_REPOSITORY_TAG: repository.name}, statuses=_UNDER_WAY)
    for record in instance.get_run_records(ours):
        run, began = record.dagster_run, record.start_time or record.update_timestamp.timestamp()
        newest = instance.get_records_for_run(run.run_id, limit=1, ascending=False).records
        heard_at = max([began, *(event.timestamp for event in newest)])
        if time.time() - began >= repository.run_timeout_minutes * 60:
            instance.report_run_failed(run, "The run did not end in time.")
        elif time.time() - heard_at >= repository.silence_seconds:
            with suppress(Timeout), _lock(followed.settings.home, run.run_id, timeout=0):
                instance.report_run_failed(run, "The process of this run was killed.")


@contextmanager
def _lock(home: Path, run_id: str, timeout: float) -> Iterator[None]:
    file = home / "repositories" / f"{run_id}.lock"
    with ExitStack() as afterwards, FileLock(file, timeout):
        afterwards.callback(file.unlink, missing_ok=True)
        yield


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
        return "running"
    failures = list(itertools.takewhile(lambda record: not record.dagster_run.is_success, runs))
    if len(failures) >= limit:
        return "given up"
    if failures:
        pause = repository.retry_seconds * 2 ** (len(failures) - 1)
        if now < (failures[0].end_time or now) + pause:
            return "waiting to retry"
    return dg.RunRequest(
        run_key=f"{task}:{len(runs)}",
        partition_key=partition,
        tags={
            _TASK_TAG: task,
            _REPOSITORY_TAG: repository.name,
            _LAST_TRY_TAG: str(len(failures) + 1 == limit),
        },
    )


def is_last_try(context: dg.AssetExecutionContext) -> bool:
    """A run that a person started has no next try."""
    return context.run.tags.get(_LAST_TRY_TAG) != str(False)


def skip_reason(holds: dict[str, str], idle: str) -> dg.SkipReason:
    listed = "; ".join(f"{key} is {hold}" for key, hold in itertools.islice(holds.items(), 10))
    return dg.SkipReason(listed or idle)
