"""Pulls dbt Cloud's jobs, its runs, and what each run built."""

import functools
import itertools
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pyarrow as pa

from cost_pipeline.platforms.dbt_cloud.builds import builds_of
from cost_pipeline.platforms.dbt_cloud.client import DbtCloud
from cost_pipeline.platforms.dbt_cloud.records import Run
from cost_pipeline.platforms.dbt_cloud.tables import TABLES
from cost_pipeline.platforms.history import Window
from cost_pipeline.settings.platforms import DbtCloudSettings
from cost_pipeline.store.ingest.source_table import Kind

_Row = dict[str, Any]
_THREADS = 4  # well under the account's 5,000 requests a minute
_BATCH_ROWS = 50_000
_TYPES = {
    Kind.INTEGER: pa.int64(),
    Kind.BOOLEAN: pa.bool_(),
    Kind.TIMESTAMP: pa.timestamp("us", "UTC"),
    Kind.TEXT_LIST: pa.list_(pa.string()),
}


class DbtCloudHistory:
    def __init__(self, settings: DbtCloudSettings) -> None:
        self._connect = functools.cache(lambda: DbtCloud(settings))

    def scopes(self, table: str) -> tuple[str, ...]:
        return ("",)

    def read(self, table: str, scope: str, window: Window) -> Iterator[pa.RecordBatch]:
        readers = {"dbt_cloud_jobs": _jobs, "dbt_cloud_runs": _runs, "dbt_cloud_builds": _builds}
        rows = readers[table](self._connect(), window)
        schema = pa.schema((c.name, _TYPES.get(c.kind, pa.string())) for c in TABLES[table].columns)
        while batch := list(itertools.islice(rows, _BATCH_ROWS)):
            yield pa.RecordBatch.from_pylist(batch, schema)


def _jobs(cloud: DbtCloud, window: Window) -> Iterator[_Row]:
    for job in cloud.jobs():
        yield {
            "job_id": str(job.id),
            "name": job.name,
            "job_type": job.job_type,
            "target_name": job.settings.target_name if job.settings else None,
            "cron": job.cron,
            "execute_steps": job.execute_steps,
            "is_active": job.is_active,
            "updated_at": job.updated_at,
        }


def _runs(cloud: DbtCloud, window: Window) -> Iterator[_Row]:
    for run in cloud.finished_runs(*window.times):
        yield {
            "run_id": str(run.id),
            "job_id": str(run.job_definition_id),
            "status": run.outcome,
            "created_at": run.created_at,
            "started_at": run.started_at,
            "finished_at": run.finished_at,
            "git_sha": run.git_sha,
            "pull_request": run.trigger.pull_request if run.trigger else None,
        }


def _builds(cloud: DbtCloud, window: Window) -> Iterator[_Row]:
    def rows_of(run: Run) -> list[_Row]:
        return [
            vars(build)
            | {"run_id": str(run.id), "finished_at": build.finished_at or run.finished_at}
            for build in builds_of(cloud, run)
        ]

    runs = cloud.finished_runs(*window.times)
    with ThreadPoolExecutor(_THREADS) as pool:
        # A page at a time: `map` would otherwise queue a year of runs, and keep their results.
        while page := list(itertools.islice(runs, 100)):
            yield from itertools.chain.from_iterable(pool.map(rows_of, page))
