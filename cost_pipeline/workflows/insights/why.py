"""What moved the bill, and which workload and merge are behind it."""

from datetime import date, timedelta
from functools import partial

from msgspec.structs import replace

from cost_pipeline.errors import InputError
from cost_pipeline.insights.explanation import Explanation, Focus
from cost_pipeline.insights.movement import Movement, split_change
from cost_pipeline.insights.periods import (
    WEEK,
    Period,
    last_two,
    month_of,
    week_of,
    with_the_one_before,
)
from cost_pipeline.insights.predictions import Outcome, compare, method_errors
from cost_pipeline.insights.steps import SMALLEST_SHARE
from cost_pipeline.settings import Settings
from cost_pipeline.store.queries.histories import read_node_days
from cost_pipeline.store.queries.ledger_scope import LedgerScope
from cost_pipeline.store.queries.spend import read_mean_day, read_spenders
from cost_pipeline.store.queries.workloads import find_focus, read_names
from cost_pipeline.workflows.insights.analysis import Analysis, Findings, open_analysis

_SMALLEST_SHARE_OF_A_WORKLOAD = 0.02


def explain(
    settings: Settings,
    name: str | None = None,
    *,
    since: date | None = None,
    until: date | None = None,
    days: int | None = None,
) -> Explanation:
    """Explain the bill, a workload or a team. `days` is the length of the two periods compared."""
    with open_analysis(settings, since, until) as analysis:
        focus = None if name is None else find_focus(analysis.scope, name)
        return analysis.shareable(explanation_of(analysis, focus, days))


def days_meant(
    settings: Settings, since: date | None, until: date | None, week: str | None, month: str | None
) -> tuple[date | None, date | None]:
    """The first and last day of `--week` or `--month`, or else `--since` and `--until`."""
    if week is None and month is None:
        return since, until
    if since or until or (week is not None and month is not None):
        raise InputError(
            "These options each choose the days.",
            "Give only --week, or --month, or --since and --until.",
        )
    text, period_of = (month or "", month_of) if week is None else (week, week_of)
    if text.lower() == "last":
        with open_analysis(settings) as analysis:
            # The period that holds the first unsettled day is not whole; the one before it is.
            unsettled = period_of(analysis.scope.settled_end + timedelta(1))
        period = period_of(unsettled.start - timedelta(1))
        return period.start, period.end
    try:
        day = date.fromisoformat(f"{text}-01" if week is None and len(text) == 7 else text.upper())
        period = period_of(day)
    except (ValueError, OverflowError):
        raise InputError(
            f"`{text}` is not a {'month' if week is None else 'week'}.",
            f"Give `last`, any day of it, or {'2026-01' if week is None else '2026-W05'}.",
        ) from None
    return period.start, period.end


def explanation_of(
    analysis: Analysis, focus: Focus | None = None, days: int | None = None
) -> Explanation:
    scope, findings = analysis.scope, analysis.findings
    if focus:
        # Someone who asks about a part cares about steps that are small beside the whole bill.
        share = SMALLEST_SHARE if focus.team else _SMALLEST_SHARE_OF_A_WORKLOAD
        floor = min(analysis.step_floor, share * read_mean_day(scope, focus))
        findings = Findings(analysis, floor, focus)
    with scope.marts.meanwhile(lambda: findings.steps):
        change, notices = _movement(scope, focus, days)
        of_the_ledger = analysis.notices
    searched = findings.floor > 0 and any(len(h.days) >= WEEK for h in findings.histories)
    if not searched:
        notices.append("Steps could not be looked for: that takes a week of known costs.")
    steps = [step for step in findings.steps if step.date in scope.window]
    spikes = [s for s in findings.spikes if s.period.overlaps(scope.window) and not s.is_monthly]
    compared = Period(change.before.start, change.after.end) if change else scope.window
    outcomes = _outcomes(analysis, focus)
    subject = focus.subjects[0] if focus and focus.subjects else None
    return Explanation(
        currency=scope.currency,
        window=scope.window,
        node=subject if subject and ":" not in subject else None,
        focus=focus,
        change=change,
        steps=tuple(step for step in steps if not step.part),
        other_steps=tuple(step for step in steps if step.part),
        spikes=tuple(spikes),
        unlisted_steps=tuple(
            s for s in findings.steps if s.date in compared and s.date not in scope.window
        ),
        unlisted_spikes=tuple(
            s for s in findings.spikes if s.period.overlaps(compared) and s not in spikes
        ),
        searched_for_steps=searched,
        predictions=outcomes,
        methods=method_errors(outcomes),
        notices=(*notices, *of_the_ledger),
    )


def _movement(
    scope: LedgerScope, focus: Focus | None, days: int | None
) -> tuple[Movement | None, list[str]]:
    periods, notices = _periods(scope, days)
    if periods is None:
        return None, notices
    before, after = periods
    # A platform that starts or stops between them would read as new or removed workloads.
    covered = [
        name for name, days in scope.settled.items() if before.start in days and after.end in days
    ]
    notices += [
        f"The comparison leaves out {scope.title(name)}, whose settled days run from {period}."
        for name, period in scope.settled.items()
        if name not in covered and period.end >= before.start
    ]
    if not covered:
        return None, notices
    spenders, teams, handovers = read_spenders(scope, periods, covered, focus)
    if focus and any(spender.has_unknown_cost for spender in spenders):
        if focus.subjects:
            return None, [f"The cost of `{focus.name}` is unknown on some of these days."]
        notices.append(f"Some of the spend of `{focus.name}` has an unknown cost, and is left out.")
    movement = split_change(spenders, before, after, teams, partial(read_names, scope))
    return replace(movement, handovers=handovers), notices


def _periods(
    scope: LedgerScope, days: int | None
) -> tuple[tuple[Period, Period] | None, list[str]]:
    """The days that were asked for and those before them, or else the two that end the window."""
    whole, asked = scope.settled_window, scope.asked
    if days:
        if periods := last_two(whole, days):
            return periods, []
        raise InputError(
            f"Two periods of {days} days do not fit the {max(whole.days, 0)} settled days.",
            "Give fewer --days, or an earlier --since.",
        )
    if asked and asked.start <= scope.settled_end:
        before, after = with_the_one_before(asked, scope.settled_end)
        if any(before.start in each and after.end in each for each in scope.settled.values()):
            return (before, after), _unlike_periods(asked, before, after)
        # Halves of a week differ by their weekdays, and halves of a month were not asked about.
        if whole.days < 2 * WEEK or asked == month_of(asked.start):
            return None, [f"There is no comparison: the ledger does not hold all of {before}."]
    if periods := last_two(whole):
        return periods, []
    return None, ["There are too few settled days to compare two periods."]


def _unlike_periods(asked: Period, before: Period, after: Period) -> list[str]:
    if after != asked:
        return [f"Only the days to {after.end} are settled, so they are compared with {before}."]
    if before.days != after.days:
        return [f"{after.start:%B} has {after.days} days, and {before.start:%B} {before.days}."]
    return []


def _outcomes(analysis: Analysis, focus: Focus | None) -> tuple[Outcome, ...]:
    scope = analysis.scope
    predicted = [
        merge
        for merge in analysis.merges
        if merge.estimates
        and merge.merged_at.date() >= scope.window.start
        and (focus is None or merge.estimates.keys() & {*focus.subjects})
    ]
    # Predictions are in dollars.
    if not predicted or scope.currency != "USD":
        return ()
    series = read_node_days(scope, {node for merge in predicted for node in merge.estimates})
    history = Period(scope.ledger.start, scope.settled_end)
    lag = analysis.settings.report.deploy_lag_days
    return tuple(
        compare(merge, analysis.merges, analysis.findings.steps, series, history, lag)
        for merge in reversed(predicted)
    )
