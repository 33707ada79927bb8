"""What to do about the bill, and what dropping or slowing a job would save."""

from datetime import date

from cost_pipeline.errors import InputError
from cost_pipeline.insights.explanation import shifts_of
from cost_pipeline.insights.periods import per_month, to_cents
from cost_pipeline.insights.replay import WhatIf, replay
from cost_pipeline.insights.savings import SavingsReport, rank_savings
from cost_pipeline.money import format_money
from cost_pipeline.settings import Settings
from cost_pipeline.store.queries.dbt_cloud import read_meter_saving
from cost_pipeline.store.queries.savings_facts import read_facts
from cost_pipeline.store.queries.timeline import (
    Job,
    drop_runs,
    read_jobs,
    read_testing,
    read_timelines,
)
from cost_pipeline.workflows.insights.analysis import Analysis, open_analysis


def find_savings(
    settings: Settings, *, since: date | None = None, until: date | None = None
) -> SavingsReport:
    with open_analysis(settings, since, until) as analysis:
        return analysis.shareable(savings_of(analysis))


def what_if(
    settings: Settings,
    job: str,
    *,
    keep_every: int | None = None,
    since: date | None = None,
    until: date | None = None,
) -> WhatIf:
    """Replay the window without a job, or with only every Nth run of it."""
    with open_analysis(settings, since, until) as analysis:
        return analysis.shareable(replay_without(analysis, _find_job(analysis, job), keep_every))


def savings_of(analysis: Analysis) -> SavingsReport:
    scope = analysis.scope
    # What a node cost before its last step says nothing about what it will cost.
    last_steps = {
        history.key: shift.day
        for history, shift in shifts_of(analysis.histories, analysis.step_floor)
        if shift.day in scope.window
    }
    facts = read_facts(scope, analysis.lineage, analysis.daily_spend, last_steps)
    savings = rank_savings(facts)
    figures = [saving.monthly for saving in savings if saving.monthly is not None]
    searched = bool(facts.rates) and not savings
    notices = list(analysis.notices)
    if not any(map(scope.observed_days, scope.days_with_queries)):
        notices.append("Savings need a whole day of query history, and these days have none.")
    if facts.rates and not analysis.lineage.nodes:
        notices.append("Savings on models and tests need a manifest: `import` or `push` one.")
    notices += [
        f"Unread models were not looked for on {scope.title(platform)}: the ledger has no "
        "record of its reads."
        for platform in sorted({rate.platform for rate in facts.rates.values()} - {*facts.coverage})
    ]
    return SavingsReport(
        currency=scope.currency,
        window=scope.window,
        monthly_spend=per_month(analysis.daily_spend) if analysis.daily_spend else None,
        monthly_total=sum(figures, to_cents(0)) if figures or searched else None,
        savings=savings,
        jobs=tuple(job.name for job in read_jobs(scope)),
        notices=tuple(notices),
    )


def replay_without(analysis: Analysis, job: Job, keep_every: int | None) -> WhatIf:
    scope = analysis.scope
    dropped = drop_runs(scope, job.job, keep_every)
    timelines = read_timelines(scope)
    saving = dropped.metered + sum(map(replay, timelines))
    testing, elsewhere = read_testing(scope, job.job)

    # The last day may be partial.
    days = max(dropped.days, (scope.settled_end - scope.window.start).days + 1, 1)
    notices = ["Other runs are taken to cost what they did, though they may find more new rows."]
    notices += [
        f"The warehouse `{timeline.name}` was never seen to stop, so less work does not shorten it."
        for timeline in timelines
        if timeline.auto_stop is None
    ]
    if dropped.in_reservations:
        reserved = format_money(to_cents(dropped.in_reservations), scope.currency)
        notices.append(f"{reserved} ran in reservations, and is saved only if their slots shrink.")
    meter = None
    if on_dbt_cloud := job.job.startswith("dbt_cloud:"):
        meter = read_meter_saving(scope, job.job, dropped.runs_dropped / max(dropped.runs, 1))
    return WhatIf(
        job=job.name,
        keep_every=keep_every,
        currency=scope.currency,
        window=scope.window,
        runs=dropped.runs,
        runs_dropped=dropped.runs_dropped,
        attributed=to_cents(dropped.attributed),
        saving=to_cents(saving),
        monthly=per_month(saving / days),
        testing_monthly=per_month(testing / days),
        testing_elsewhere_monthly=per_month(elsewhere / days),
        on_dbt_cloud=on_dbt_cloud,
        meter_monthly=None if meter is None else per_month(meter / days),
        notices=(*notices, *analysis.notices),
    )


def _find_job(analysis: Analysis, wanted: str) -> Job:
    jobs = read_jobs(analysis.scope)
    matches = [job for job in jobs if job.job == wanted] or [
        job for job in jobs if wanted.lower() in (job.name.lower(), job.job.lower())
    ]
    if len(matches) == 1:
        return matches[0]
    if matches:
        ids = ", ".join(job.job for job in matches)
        raise InputError(f"Several jobs are named `{wanted}`.", f"Give one of {ids}.")
    raise InputError(
        f"No production job `{wanted}` has a known cost in these days.",
        f"Give one of {', '.join(job.name for job in jobs)}."
        if jobs
        else "Name jobs with a `job` query tag or label, or connect dbt Cloud.",
    )
