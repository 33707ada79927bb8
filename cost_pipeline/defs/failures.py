"""How runs fail: with a cause that Dagster can show, or because their process was killed.

Dagster would keep a killed run's place in the queue for ever, so we find those and fail them.
"""

import math
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import dagster as dg
from filelock import FileLock, Timeout

from cost_pipeline.errors import CostPipelineError

_UNDER_WAY = [
    dg.DagsterRunStatus.NOT_STARTED,
    dg.DagsterRunStatus.STARTING,
    dg.DagsterRunStatus.STARTED,
    dg.DagsterRunStatus.CANCELING,
]
_POOL_SILENCE_SECONDS = 900


@contextmanager
def explained() -> Iterator[None]:
    """Fail the step with the cause and the fix as its description."""
    try:
        yield
    except CostPipelineError as error:
        raise dg.Failure(description=str(error)) from None


@contextmanager
def at_work(home: Path, run_id: str) -> Iterator[None]:
    """Hold a lock that the system releases if the process is killed, and explain a failure."""
    with _lock(home, run_id, timeout=-1), explained():
        yield


def runs_under_way(
    instance: dg.DagsterInstance, tags: Mapping[str, str] | None = None
) -> Sequence[dg.RunRecord]:
    return instance.get_run_records(dg.RunsFilter(tags=tags, statuses=_UNDER_WAY))


def free_pool(instance: dg.DagsterInstance, home: Path, pool: str) -> None:
    """A lost run would keep the ledger's pool, and every later pull would wait behind it."""
    holders = (
        record
        for record in runs_under_way(instance)
        if (needs := record.dagster_run.run_op_concurrency) and pool in (needs.all_pools or ())
    )
    fail_lost_runs(instance, home, holders, silence=_POOL_SILENCE_SECONDS)


def fail_lost_runs(
    instance: dg.DagsterInstance,
    home: Path,
    records: Iterable[dg.RunRecord],
    *,
    silence: float,
    timeout: float = math.inf,
) -> None:
    """A run is lost when it has logged nothing for `silence` seconds and is not `at_work`."""
    for record in records:
        run, began = record.dagster_run, record.start_time or record.update_timestamp.timestamp()
        newest = instance.get_records_for_run(run.run_id, limit=1, ascending=False).records
        heard_at = max([began, *(event.timestamp for event in newest)])
        if time.time() - began >= timeout:
            instance.report_run_failed(run, "The run did not end in time.")
        elif time.time() - heard_at >= silence:
            with suppress(Timeout), _lock(home, run.run_id, timeout=0):
                instance.report_run_failed(run, "The process of this run was killed.")


@contextmanager
def _lock(home: Path, run_id: str, timeout: float) -> Iterator[None]:
    file = home / "runs" / f"{run_id}.lock"
    with ExitStack() as afterwards, FileLock(file, timeout):
        afterwards.callback(file.unlink, missing_ok=True)
        yield
