"""What moved the bill, and which merge is behind it."""

from datetime import date

from cost_pipeline.check.edits.cause_names import short_name
from cost_pipeline.errors import InputError
from cost_pipeline.insights.explanation import Explanation, by_node
from cost_pipeline.insights.movement import Movement, split_change
from cost_pipeline.insights.nodes import find_node
from cost_pipeline.insights.periods import WEEK, Period, last_two
from cost_pipeline.insights.predictions import Outcome, compare, method_errors
from cost_pipeline.settings import Settings
from cost_pipeline.store.queries.spend import read_histories, read_spenders
from cost_pipeline.workflows.insights.analysis import Analysis, open_analysis

_SMALLEST_SHARE_OF_NODE = 0.02


def explain(
    settings: Settings,
    node: str | None = None,
    *,
    since: date | None = None,
    until: date | None = None,
    days: int | None = None,
) -> Explanation:
    """Explain the whole bill, or one node. `days` is the length of the two periods compared."""
    with open_analysis(settings, since, until) as analysis:
        return analysis.shareable(explanation_of(analysis, node, days))


def explanation_of(
    analysis: Analysis, node: str | None = None, days: int | None = None
) -> Explanation:
    scope = analysis.scope
    if node is None:
        histories, steps = analysis.histories, analysis.steps
    else:
        node = find_node(analysis.all_nodes(), node)
        # Someone who asks about one node cares about steps that are small beside the whole bill.
        histories = read_histories(scope, nodes=[node])
        dearest = max((day.cost for history in histories for day in history.days), default=0)
        steps = analysis.steps_in(
            histories, min(analysis.step_floor, _SMALLEST_SHARE_OF_NODE * dearest)
        )
    change, notices = _movement(analysis, node, days)
    searched = any(len(history.days) >= WEEK for history in histories)
    if not searched:
        notices.append("Steps could not be looked for: that takes a week of a node's known costs.")
    outcomes = _outcomes(analysis, node)
    return Explanation(
        currency=scope.currency,
        window=scope.window,
        node=node,
        change=change,
        steps=tuple(step for step in steps if step.date in scope.window),
        other_steps=()
        if node
        else tuple(s for s in analysis.other_steps if s.date in scope.window),
        searched_for_steps=searched,
        predictions=outcomes,
        methods=method_errors(outcomes),
        notices=(*notices, *analysis.notices),
    )


def _movement(
    analysis: Analysis, node: str | None, days: int | None
) -> tuple[Movement | None, list[str]]:
    scope = analysis.scope
    whole, end = scope.settled_window, scope.settled_end
    periods = last_two(whole, days)
    if periods is None:
        if days:
            raise InputError(
                f"Two periods of {days} days do not fit the {max(whole.days, 0)} settled days.",
                "Give fewer --days, or an earlier --since.",
            )
        return None, ["There are too few settled days to compare two periods."]
    before, after = periods
    # A platform that starts or stops between them would read as new or removed nodes.
    covered = [name for name, days in scope.settled.items() if before.start in days and end in days]
    notices = [
        f"The comparison leaves out {scope.title(name)}, whose settled days run from {period}."
        for name, period in scope.settled.items()
        if name not in covered and period.end >= before.start
    ]
    if not covered:
        return None, notices
    spenders = list(read_spenders(scope, before, after, covered, node))
    if node and any(spender.has_unknown_cost for spender in spenders):
        return None, [f"The cost of `{short_name(node)}` is unknown on some of these days."]
    return split_change(spenders, before, after), notices


def _outcomes(analysis: Analysis, node: str | None) -> tuple[Outcome, ...]:
    scope = analysis.scope
    predicted = [
        merge
        for merge in analysis.merges
        if merge.estimates
        and merge.merged_at.date() >= scope.window.start
        and (node is None or node in merge.estimates)
    ]
    # Predictions are in dollars.
    if not predicted or scope.currency != "USD":
        return ()
    series = by_node(
        read_histories(scope, nodes={n for merge in predicted for n in merge.estimates})
    )
    history = Period(scope.ledger.start, scope.settled_end)
    lag = analysis.settings.report.deploy_lag_days
    return tuple(
        compare(merge, analysis.merges, analysis.steps, series, history, lag)
        for merge in reversed(predicted)
    )
