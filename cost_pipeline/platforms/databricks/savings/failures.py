"""Jobs that pay for attempts which fail."""

import math
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import groupby

from cost_pipeline.insights.periods import WEEK
from cost_pipeline.insights.savings.facts import Facts, Workload
from cost_pipeline.insights.savings.offer import Change, Missing, Offer
from cost_pipeline.insights.savings.rates import recent_weeks
from cost_pipeline.words import count

_LEAST_FAILING_DAYS = 3
_LEAST_FAILING_SHARE = 0.1
_UNLIKELY = 0.01
_LONGEST_WAIT_TO_RETRY = 3600
"""Seconds."""


@dataclass(frozen=True)
class _Run:
    day: date
    run_id: str
    cost: float
    is_failed: bool
    was_retried: bool
    """It failed, and the next run is another attempt at the same work."""
    retried_tasks: float
    """The share of its time that went to tasks which failed and were run again."""

    @property
    def had_a_failure(self) -> bool:
        return self.is_failed or self.retried_tasks > 0

    @property
    def wasted(self) -> float:
        return self.cost * (1 if self.was_retried else self.retried_tasks)


def failing_jobs(facts: Facts) -> Iterator[Offer | Missing]:
    """Only attempts that were repeated are saved: the work must still be done once."""
    if not facts.query("from fct_databricks_job_runs limit 1"):
        if any(each.subject.startswith("job:") for each in facts.workloads):
            yield Missing("system.lakeflow.job_run_timeline", "Failing jobs")
        return
    # A scheduler outside Databricks retries by submitting the same name again, ahead of schedule.
    found = facts.query(f"""
        with runs as (
            select *, epoch(started_at - lag(ended_at) over by_time) as wait,
                lag(is_failed) over by_time as follows_a_failure
            from fct_databricks_job_runs where {facts.during("databricks")} and cost is not null
            window by_time as (partition by workload order by started_at)
            qualify count_if(is_failed or retried_share > 0) over (partition by workload)
                >= {_LEAST_FAILING_DAYS}
        ), usual as (
            select workload, median(wait) filter (not follows_a_failure) as usual_wait
            from runs group by all
        )
        select workload, day, run_id, cost::double, is_failed,
            coalesce(is_failed and lead(
                is_retry or is_one_time and wait < least(usual_wait / 2, {_LONGEST_WAIT_TO_RETRY})
            ) over (partition by workload order by started_at), false),
            coalesce(retried_share, 0)
        from runs join usual using (workload) order by workload, started_at
    """)
    for subject, rows in groupby(found, lambda row: row[0]):
        runs = [_Run(*row) for _, *row in rows]
        days = _days_like_today(facts.days("databricks"), runs)
        runs = [run for run in runs if run.day >= days[0]]
        job = facts.workload(subject)
        if job and _still_fails(runs) and (offer := _offer(facts, job, runs, days)):
            yield offer


def _days_like_today(days: Sequence[date], runs: Sequence[_Run]) -> Sequence[date]:
    """The latest weeks since it began to fail in which its work was of today's size.

    Failures come by chance, so a week with more of them is no sign that anything has changed.
    """
    week_of = {day: age // WEEK for age, day in enumerate(reversed(days))}
    work = [0.0] * (max(week_of[run.day] for run in runs if run.had_a_failure) + 1)
    for run in runs:
        if week_of[run.day] < len(work):
            work[week_of[run.day]] += run.cost - run.wasted
    return days[-recent_weeks(work) * WEEK :]


def _still_fails(runs: Sequence[_Run]) -> bool:
    """It fails often, and its latest clean runs are no more than luck would give such a job."""
    if len({run.day for run in runs if run.had_a_failure}) < _LEAST_FAILING_DAYS:
        return False
    # A run and its retries count once, as failed. Otherwise the retry would pass for a good run.
    firsts = (run for n, run in enumerate(runs) if n == 0 or not runs[n - 1].was_retried)
    outcomes = "".join("F" if run.had_a_failure else "." for run in firsts)
    spell, clean_since = outcomes.strip("."), len(outcomes) - len(outcomes.rstrip("."))
    # The chance of that many clean runs in a row, by Laplace's rule of succession.
    luck = math.prod((spell.count(".") + n + 1) / (len(spell) + n + 2) for n in range(clean_since))
    return outcomes.count("F") >= _LEAST_FAILING_SHARE * len(outcomes) and luck >= _UNLIKELY


def _offer(facts: Facts, job: Workload, runs: Sequence[_Run], days: Sequence[date]) -> Offer | None:
    failed = [run for run in runs if run.had_a_failure]
    cost = sum(run.cost for run in runs) / len(days)
    wasted = sum(run.wasted for run in runs) / len(days)
    evidence = (
        f"{len(failed):,} of its {count(len(runs), 'run')} since {days[0]} failed, timed out or "
        f"retried a task, the last on {failed[-1].day}.",
        f"It costs {facts.money(cost)}, of which {facts.money(wasted)} pays for attempts that were "
        "run again.",
    )
    # A run can end in failure and still do its work: a stream, or a job whose last task is a test.
    is_useless = (
        all(run.is_failed for run in runs if run.day >= days[-WEEK:][0])
        and facts.coverage(job.platform) is not None
        and not facts.writes(job.subject)
    )
    edits = facts.edits(job.platform)
    if is_useless and edits and (pause := edits.stop(facts, job)):
        return Offer(
            subject=job.subject,
            daily=job.direct,
            low=min(wasted, job.direct),
            high=job.direct,
            title=f"Pause `{job.name}` until it is fixed",
            evidence=(*evidence, "No run has succeeded for a week, or written a table."),
            change=pause,
            trade_off="Once it works again, it costs what a whole run does.",
        )
    if not wasted:
        return None
    return Offer(
        subject=job.subject,
        daily=wasted,
        title=f"Fix what fails in `{job.name}`",
        evidence=evidence,
        change=Change(
            action="Find the cause in its last failed run:",
            edit=shlex.join(["databricks", "jobs", "get-run", failed[-1].run_id]),
            next_steps=(
                "Until it is fixed, a lower `max_retries` on its tasks (in Terraform, on "
                "`databricks_job`) bounds what each failure costs.",
            ),
        ),
        trade_off="It takes someone's time. With fewer retries alone, some runs will not finish.",
    )
