"""Classic clusters that stay up with nothing to do, or have more workers than they use."""

import math
from collections.abc import Iterator
from datetime import timedelta

from cost_pipeline.insights.savings.facts import Facts
from cost_pipeline.insights.savings.offer import Change, Missing, Offer, Offered
from cost_pipeline.platforms.databricks.savings import commands
from cost_pipeline.platforms.databricks.savings.spans import HOUR, hours_within, joined
from cost_pipeline.store.database import sql_string
from cost_pipeline.words import count

_TIMELINE = "system.compute.node_timeline"
SLOT = timedelta(minutes=10)
"""The timeline has a row for each."""
_STOP_AFTER_MINUTES = 30
_LEAST_DAYS = 3
MOST_IDLE_CPU = 10
_CPU_NOISE = 3
"""A machine is idle within this many points of its cluster's quietest ten minutes."""
_LEAST_IDLE_SHARE = 0.05
_MOST_LOAD = 47
"""Percent of CPU or memory. Half the workers then carry twice that, which still fits."""


def idle_clusters(facts: Facts) -> Iterator[Offer | Missing]:
    """Replays each all-purpose cluster's timeline with auto-termination after half an hour."""
    known = facts.query(
        "select workload, changed_at, stops_after_minutes from dim_databricks_compute "
        "where workload like 'cluster:%' and not is_deleted"
    )
    if not known and any(each.subject.startswith("cluster:") for each in facts.workloads):
        yield Missing("system.compute.clusters", "Idle clusters")
    for subject, changed_at, stops_after in known:
        workload = facts.workload(subject)
        if not workload or 0 < (stops_after or 0) <= _STOP_AFTER_MINUTES:
            continue
        cluster_id = subject.partition(":")[2]
        slots = facts.query(f"""
            select started_at, machine_minutes, peak_cpu_percent from fct_databricks_machines
            where {_in_window(facts)} and cluster_id = {sql_string(cluster_id)}
                and started_at >= '{changed_at}' order by started_at
        """)
        days = len({start.date() for start, *_ in slots})
        # A weekend says nothing about how people use it.
        if len({start.date() for start, *_ in slots if start.weekday() < 5}) < _LEAST_DAYS:
            yield Missing(_TIMELINE, "Idle clusters")
            continue
        quiet = min((cpu for *_, cpu in slots if cpu is not None), default=0) + _CPU_NOISE
        busy = [
            (start, start + SLOT)
            for start, _, cpu in slots
            if cpu is None or cpu > min(quiet, MOST_IDLE_CPU)
        ]
        is_ever_busy = bool(busy)
        # A job's task keeps a cluster up even on no CPU, and each start begins the wait anew.
        busy += facts.query(
            "select on_cluster_from, on_cluster_until from fct_databricks_job_runs "
            f"where {_in_window(facts)} and all_purpose_cluster = {sql_string(cluster_id)}"
        )
        busy += [(start, start) for start, _ in joined((at, at + SLOT) for at, *_ in slots)]
        needed = joined(busy, timedelta(minutes=_STOP_AFTER_MINUTES))
        kept = sum(n * hours_within(needed, at, at + SLOT) / (SLOT / HOUR) for at, n, _ in slots)
        share = 1 - kept / sum(minutes for _, minutes, _ in slots)
        if share < _LEAST_IDLE_SHARE:
            continue
        now = f"terminates after {stops_after} idle minutes" if stops_after else "never terminates"
        yield Offer(
            subject=subject,
            daily=share * workload.cost,
            # A light stream looks just as flat, and would keep it up.
            certainty="estimated" if is_ever_busy else "at_most",
            title=f"Let the cluster `{workload.name}` terminate when idle",
            evidence=(
                f"It {now}, and costs {facts.money(workload.cost)}.",
                f"On {count(days, 'day')} of its timeline, {share:.0%} of its machines' time came "
                f"over {_STOP_AFTER_MINUTES} minutes after anything had run.",
            ),
            change=Change(
                action="Run this while nobody works on it, since it may restart:",
                edit=commands.update_cluster(
                    cluster_id, "autotermination_minutes", _STOP_AFTER_MINUTES
                ),
                terraform=f"autotermination_minutes = {_STOP_AFTER_MINUTES}  # databricks_cluster",
            ),
            trade_off="After a pause, people wait some minutes for it and lose notebook state.",
        )


def terminates_soon(facts: Facts, offered: Offered) -> bool | None:
    """It may then never start again, which the bill alone would take for a deleted cluster."""
    found = facts.query(
        f"""from dim_databricks_compute where workload = {sql_string(offered.subject)}
            and not is_deleted and stops_after_minutes between 1 and {_STOP_AFTER_MINUTES}"""
    )
    return bool(found) or None


def oversized_clusters(facts: Facts) -> Iterator[Offer | Missing]:
    """Fixed-size clusters whose workers, even at their busiest, would fit on half as many."""
    if not facts.query(f"from fct_databricks_machines where {_in_window(facts)} limit 1"):
        if facts.query(
            f"from fct_activity where {facts.during('databricks')} and size > 2 limit 1"
        ):
            yield Missing(_TIMELINE, "Oversized clusters")
        return
    # Only days on which all of the workload's clusters had the size and machines that it has now.
    for subject, workers, machine, driver, days, cpu, memory in facts.query(f"""
        with today as (
            select workload, arg_max_null(size, day) as size,
                arg_max_null(size_name, day) as machine
            from fct_activity where {_in_window(facts)} and platform = 'databricks' group by all
        ), measured as (
            select *, workers + 1 = size and worker_type = machine as is_current
            from fct_databricks_machines join today using (workload) where {_in_window(facts)}
            qualify bool_and(is_current is true) over (partition by workload, day)
        )
        select workload, workers, worker_type, max(driver_type), count(distinct day) as days,
            quantile_cont(worker_cpu_percent, 0.98) filter (peak_cpu_percent > {MOST_IDLE_CPU})
                as cpu,
            max(worker_memory_percent) as memory
        from measured where workers >= 2 group by all
        having days >= {_LEAST_DAYS} and coalesce(cpu, 0) <= {_MOST_LOAD} and memory <= {_MOST_LOAD}
            and coalesce(max(worker_swap_percent), 0) < 1
    """):
        workload, fewer = facts.workload(subject), math.ceil(workers / 2)
        if not workload or not (change := _resized(subject, workers, fewer)):
            continue
        unlike = f" Its driver is a {driver}, taken to cost as a worker does." * (driver != machine)
        yield Offer(
            subject=subject,
            daily=workload.direct * (workers - fewer) / (workers + 1),
            title=f"Run `{workload.name}` on {count(fewer, 'worker')}, not {workers}",
            evidence=(
                f"Over {count(days, 'day')}, its {workers} {machine} workers used at most "
                f"{memory:.0f}% of their memory, and {cpu or MOST_IDLE_CPU:.0f}% of their CPU "
                "at busy times.",
                f"It costs {facts.money(workload.direct)}.{unlike}",
            ),
            change=change,
            trade_off="It has less room to grow. If runs get longer, they take the saving back.",
        )


def _resized(subject: str, workers: int, fewer: int) -> Change | None:
    kind, _, name = subject.partition(":")
    if kind == "cluster":
        return Change(
            action="Run this while nobody works on it, since it may restart:",
            edit=commands.update_cluster(name, "num_workers", fewer),
            terraform=f"num_workers = {fewer}  # databricks_cluster",
        )
    if kind == "job" and name.isdecimal():
        return Change(
            action="Run:",
            edit=commands.resize_job_clusters(name, workers, fewer),
            terraform=f"new_cluster {{ num_workers = {fewer} }}  # databricks_job",
        )
    if kind == "job":
        action = f"Where the run {name} is submitted, set this in its `new_cluster`:"
        return Change(action=action, edit=f'"num_workers": {fewer}')
    if kind == "pipeline":
        return Change(
            action=f"In the settings of the pipeline {name}, set this in its default cluster:",
            edit=f'"num_workers": {fewer}',
            terraform=f"cluster {{ num_workers = {fewer} }}  # databricks_pipeline",
        )
    return None


def _in_window(facts: Facts) -> str:
    """The timeline does not wait for the bill, and a week of it should have every weekday."""
    return f"day between date '{facts.window.start}' and date '{facts.last_day}'"
