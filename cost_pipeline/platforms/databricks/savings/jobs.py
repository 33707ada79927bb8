"""Jobs that pay the all-purpose price."""

import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import groupby
from statistics import median

from cost_pipeline.insights.savings.facts import Facts, Workload
from cost_pipeline.insights.savings.offer import Change, Missing, Offer
from cost_pipeline.insights.savings.rates import activity_on, has_ended
from cost_pipeline.platforms.databricks.savings import commands
from cost_pipeline.platforms.databricks.savings.clusters import MOST_IDLE_CPU, SLOT
from cost_pipeline.platforms.databricks.savings.spans import HOUR, Span, hours_within, joined
from cost_pipeline.store.database import sql_string
from cost_pipeline.words import some

_START_AND_STOP = timedelta(minutes=10)
"""What a cluster may be billed for beyond its tasks and its auto-termination."""
_LEAST_SHARE = 0.1


@dataclass(frozen=True)
class _Stretch:
    """Billed hours of a cluster, with none missing between them."""

    cost: float
    cost_as_job: float | None
    dearest_hour: float
    hours_for_jobs: float
    """How long its jobs alone would have kept it up."""
    has_other_hours: bool


def jobs_on_all_purpose(facts: Facts) -> Iterator[Offer | Missing]:
    """Moves a cluster's jobs to job clusters. Uptime that anyone else causes stays."""
    if not facts.query("from fct_databricks_job_runs where retried_share is not null limit 1"):
        if any(each.subject.startswith("cluster:") for each in facts.workloads):
            yield Missing("system.lakeflow.job_task_run_timeline", "Jobs on all-purpose clusters")
        return
    # A cluster that never terminates would stay up without its jobs: that is `idle_cluster`.
    for subject, stops_after in facts.query(
        "select workload, stops_after_minutes from dim_databricks_compute "
        "where stops_after_minutes > 0 and not is_deleted"
    ):
        if not (cluster := facts.workload(subject)):
            continue
        cluster_id, spans = subject.partition(":")[2], defaultdict(list)
        # From the day before, for a run that crosses midnight.
        for job, start, end in facts.query(f"""
            select workload, on_cluster_from, on_cluster_until from fct_databricks_job_runs
            where day between date '{cluster.since}' - 1 and date '{facts.window.end}'
                and all_purpose_cluster = {sql_string(cluster_id)}
        """):
            spans[job].append((start, end))
        if not spans or _have_left(facts, cluster):
            continue
        runs = joined(span for each in spans.values() for span in each)
        up = joined(runs, timedelta(minutes=stops_after))
        alone = _for_jobs_alone(_stretches(facts, cluster, up, _other_use(facts, cluster, runs)))
        if not alone:
            continue
        if any(stretch.cost_as_job is None for stretch in alone):
            yield Missing("system.billing.list_prices", "Jobs on all-purpose clusters")
            continue
        saved = sum(stretch.cost for stretch in alone) / cluster.days
        rate = sum(each.cost_as_job or 0 for each in alone) / sum(s.hours_for_jobs for s in alone)
        first = datetime.combine(cluster.since, datetime.min.time())
        last = first + timedelta(cluster.days)
        added = {
            job: rate * hours_within(joined(its_runs), first, last) / cluster.days
            for job, its_runs in spans.items()
        }
        daily = saved - sum(added.values())
        if daily < _LEAST_SHARE * saved:
            continue
        names = some([f"`{_name(facts, job)}`" for job in sorted(added)], 3)
        yield Offer(
            subject=subject,
            daily=daily,
            falls={subject: saved} | {job: -cost for job, cost in added.items()},
            title=f"Move {names} from the all-purpose cluster `{cluster.name}` to jobs compute",
            evidence=(
                f"The cluster costs {facts.money(cluster.cost)}, and its jobs alone cause "
                f"{min(saved / cluster.cost, 1):.0%} of that.",
                "The same machines at the jobs price, with no wait for auto-termination, would "
                f"cost {facts.money(sum(added.values()))}.",
            ),
            change=_moved(sorted(added), cluster_id),
            trade_off="Each run waits some minutes for its cluster. Libraries that were installed "
            "on the all-purpose cluster must be added to the tasks.",
        )


def _have_left(facts: Facts, cluster: Workload) -> bool:
    """Its jobs no longer run on it, though people may."""
    days = facts.query(f"""
        select distinct day from fct_databricks_job_runs where {facts.during("databricks")}
            and 'cluster:' || all_purpose_cluster = {sql_string(cluster.subject)}
    """)
    return has_ended(activity_on({day for (day,) in days}, facts.days("databricks")))


def _other_use(facts: Facts, cluster: Workload, runs: list[Span]) -> list[Span]:
    """When its machines were busy with no job near. Those users need it up without the jobs too."""
    busy = facts.query(f"""
        select started_at from fct_databricks_machines where {facts.during("databricks")}
            and workload = {sql_string(cluster.subject)} and peak_cpu_percent > {MOST_IDLE_CPU}
    """)
    return joined(
        (at, at + SLOT)
        for (at,) in busy
        if not hours_within(runs, at - _START_AND_STOP, at + SLOT + _START_AND_STOP)
    )


def _stretches(
    facts: Facts, cluster: Workload, up: list[Span], other_use: list[Span]
) -> list[_Stretch]:
    billed = facts.query(f"""
        select started_at - interval 1 hour * row_number() over (order by started_at) as stretch,
            started_at, cost::double, cost_as_job
        from fct_databricks_hours
        where {facts.during("databricks")} and day >= date '{cluster.since}' and cost > 0
            and workload = {sql_string(cluster.subject)}
        order by started_at
    """)
    stretches = []
    for _, rows in groupby(billed, lambda row: row[0]):
        _, starts, costs, as_job = zip(*rows, strict=True)
        near = (
            hours_within(up, at - _START_AND_STOP, at + HOUR + _START_AND_STOP) for at in starts
        )
        stretches.append(
            _Stretch(
                cost=sum(costs),
                cost_as_job=None if None in as_job else sum(as_job),
                dearest_hour=max(costs),
                hours_for_jobs=hours_within(up, starts[0], starts[-1] + HOUR),
                has_other_hours=not all(near)
                or hours_within(other_use, starts[0], starts[-1] + HOUR) > 0,
            )
        )
    return stretches


def _for_jobs_alone(stretches: Sequence[_Stretch]) -> list[_Stretch]:
    """Those with a job in every hour, and no more cost than the jobs' own uptime explains."""
    touched = [each for each in stretches if each.hours_for_jobs and not each.has_other_hours]
    if not touched:
        return []
    usual = median(each.cost / each.hours_for_jobs for each in touched)
    # The price of an hour up is that of the dearest hour billed, unless no hour was whole.
    is_brief = all(each.hours_for_jobs < 2 for each in stretches)
    hourly = max(usual * is_brief, *(each.dearest_hour for each in stretches))
    slack = _START_AND_STOP / HOUR
    return [each for each in touched if each.cost <= hourly * (each.hours_for_jobs + slack)]


def _moved(jobs: Sequence[str], cluster_id: str) -> Change:
    names = [job.partition(":")[2] for job in jobs]
    saved = [commands.move_to_job_cluster(name, cluster_id) for name in names if name.isdecimal()]
    submitted = tuple(
        f"Where the run {name} is submitted, replace `existing_cluster_id` with a `new_cluster` "
        f"like the `spec` of {cluster_id}."
        for name in names
        if not name.isdecimal()
    )
    return Change(
        action="Run:" if saved else "Print the cluster's settings:",
        edit="\n".join(saved) or shlex.join(["databricks", "clusters", "get", cluster_id]),
        terraform=f'task {{ job_cluster_key = "from_{cluster_id}" }}  # databricks_job'
        if saved
        else None,
        next_steps=submitted,
    )


def _name(facts: Facts, subject: str) -> str:
    """A job with no cost of its own is no workload, but may be a saved job."""
    name = subject.partition(":")[2]
    saved = facts.query(f"select name from dim_jobs where ends_with(job, {sql_string(f'/{name}')})")
    return str(saved[0][0]) if saved and saved[0][0] else name
