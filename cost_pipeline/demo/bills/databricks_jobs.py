"""What Databricks would record and charge for scheduled jobs and the clusters that they run on."""

import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta

from cost_pipeline.demo.bills.databricks_billing import (
    LONG_AGO,
    Row,
    Span,
    SystemRows,
    cut_at_hours,
    id_of,
    uptime,
    usage,
)
from cost_pipeline.demo.bills.workload import HOUR, midnight

_NODE_TYPE = "i3.xlarge"
"""One DBU an hour for each machine."""
_AUTO_TERMINATION_MINUTES = 30
_NOISE = 0.04


@dataclass(frozen=True)
class Job:
    id: int
    name: str
    team: str
    hours: Sequence[int]
    minutes: float
    workers: int
    all_purpose_cluster: str | None = None
    """With none, each run has a job cluster of its own."""
    slow_days: Mapping[date, float] = field(default_factory=dict)
    """How many times as long its runs took on that day."""


def job_rows(job: Job, first: date, now: datetime) -> SystemRows:
    tags, runs = {"team": job.team}, dict(_runs(job, first, now))
    schedule = {"quartz_cron_expression": f"0 0 {','.join(map(str, job.hours))} * * ?"}
    definition = {"job_id": str(job.id), "name": job.name, "tags": tags, "change_time": LONG_AGO}
    yield "lakeflow.jobs", definition | {"trigger": {"schedule": schedule}, "delete_time": None}
    if shared := job.all_purpose_cluster:
        yield "compute.clusters", _cluster(job, shared, "UI", LONG_AGO)
        spans = uptime(runs.values(), _AUTO_TERMINATION_MINUTES)
        yield from usage("ALL_PURPOSE", spans, job.workers + 1, now, _spender(shared, tags))
    for run, span in runs.items():
        cluster, ids = shared or f"job-{job.id}-run-{run}", {"job_id": str(job.id)}
        if not shared:
            yield "compute.clusters", _cluster(job, cluster, "JOB", span[0])
            spender = _spender(cluster, tags, **ids, job_run_id=run)
            yield from usage("JOBS", [span], job.workers + 1, now, spender)
        for start, end in cut_at_hours(span):
            state = "SUCCEEDED" if end == span[1] else None
            part = ids | {"period_start_time": start, "period_end_time": end, "result_state": state}
            of_run = {"run_id": run, "run_type": "JOB_RUN", "trigger_type": "CRON"}
            of_task = {"run_id": f"{run}1", "job_run_id": run, "task_key": "main"}
            yield "lakeflow.job_run_timeline", part | of_run
            yield (
                "lakeflow.job_task_run_timeline",
                part | of_task | {"compute_ids": [id_of(cluster)]},
            )


def _runs(job: Job, first: date, now: datetime) -> Iterator[tuple[str, Span]]:
    for day in (first + timedelta(n) for n in range((now.date() - first).days + 1)):
        rng = random.Random(f"{job.name} {day}")
        for hour in job.hours:
            start = midnight(day) + HOUR * hour + timedelta(seconds=rng.randrange(1, 30))
            minutes = job.minutes * rng.gauss(1, _NOISE) * job.slow_days.get(day, 1)
            if (end := start + timedelta(seconds=round(minutes * 60))) <= now:
                yield f"{job.id}{start:%y%m%d%H}", (start, end)


def _spender(cluster: str, tags: dict[str, str], **ids: str) -> Row:
    metadata = {"warehouse_id": None, "cluster_id": id_of(cluster), "node_type": _NODE_TYPE}
    return {
        "usage_metadata": metadata | ids,
        "identity_metadata": {"run_as": "scheduler@example.com"},
        "custom_tags": tags,
    }


def _cluster(job: Job, name: str, source: str, since: datetime) -> Row:
    return {
        "cluster_id": id_of(name),
        "cluster_name": name,
        "cluster_source": source,
        "driver_node_type": _NODE_TYPE,
        "worker_node_type": _NODE_TYPE,
        "worker_count": job.workers,
        "auto_termination_minutes": _AUTO_TERMINATION_MINUTES if source == "UI" else None,
        "tags": {"team": job.team},
        "change_time": since,
        "delete_time": None,
    }
