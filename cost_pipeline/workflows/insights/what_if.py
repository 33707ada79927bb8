"""What dropping or slowing a job would save."""

from datetime import date

from cost_pipeline.errors import InputError
from cost_pipeline.insights.nodes import is_test
from cost_pipeline.insights.periods import per_month, to_cents
from cost_pipeline.insights.replay import WhatIf
from cost_pipeline.money import format_money
from cost_pipeline.settings import Settings
from cost_pipeline.store.queries.dbt_cloud import read_meter_saving
from cost_pipeline.store.queries.timeline import (
    Job,
    mark_runs,
    read_jobs,
    read_never_stopped,
    read_testing_share,
)
from cost_pipeline.workflows.insights.analysis import Analysis, open_analysis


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
        if analysis.scope.settled_window.days < 1:
            raise InputError(
                "None of these days has its whole bill yet.",
                f"Give a --since of {analysis.scope.settled_end} or earlier.",
            )
        return analysis.shareable(replay_without(analysis, _find_job(analysis, job), keep_every))


def replay_without(analysis: Analysis, job: Job, keep_every: int | None) -> WhatIf:
    scope, facts = analysis.scope, analysis.savings_facts
    dropped = mark_runs(scope, job.job, keep_every)
    # The last day may be partial.
    days = max(dropped.days, (scope.settled_end - scope.window.start).days + 1, 1)
    by_resource = facts.replay_marked().get(0, {}).values()
    attributed = dropped.direct * days + sum(cost for cost, _ in by_resource)
    saving = dropped.direct_cash * days + sum(saved for _, saved in by_resource)
    # At today's rates, as the savings on tests are.
    testing = sum(each.cost for each in facts.workloads if is_test(each.key))

    notices = ["Other runs are taken to cost what they did, though they may find more new rows."]
    notices += [
        f"The warehouse `{name}` was never seen to stop, so less work does not shorten it."
        for name in read_never_stopped(scope)
    ]
    if (stays := to_cents(attributed - saving)) > 0:
        notices.append(
            f"{format_money(stays, scope.currency)} of its cost is a share of compute that is "
            "prepaid, or that other work keeps up."
        )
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
        attributed=to_cents(attributed),
        saving=to_cents(saving),
        monthly=per_month(saving / days),
        testing_monthly=per_month(testing),
        testing_elsewhere_monthly=per_month(testing * read_testing_share(scope, job.job)),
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
