"""Sets each merge's predicted cost beside what the bill then did."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, timedelta
from decimal import Decimal
from statistics import fmean
from typing import Literal

from msgspec import Struct

from cost_pipeline.insights.blame import Estimate, LandedMerge
from cost_pipeline.insights.findings import CostStep
from cost_pipeline.insights.nodes import NodeKey
from cost_pipeline.insights.periods import WEEK, Period, per_month
from cost_pipeline.insights.steps import Day

Status = Literal["measured", "waiting", "no_history", "overlapped"]


class NodeOutcome(Struct, frozen=True, kw_only=True):
    node: str
    method: str
    predicted: Decimal | None
    low: Decimal | None
    high: Decimal | None
    actual: Decimal | None
    overlapped: bool = False
    """Another merge changed it, or moved its cost, between the two weeks compared."""


class Outcome(Struct, frozen=True, kw_only=True):
    commit: str
    project: str | None
    merge: str
    url: str | None
    merged_on: date
    status: Status
    predicted: Decimal | None
    low: Decimal | None
    high: Decimal | None
    actual: Decimal | None
    nodes: tuple[NodeOutcome, ...]


class MethodError(Struct, frozen=True, kw_only=True):
    method: str
    estimates: int
    mean_miss: Decimal
    """The mean distance between predicted and actual, per month."""
    error: float | None
    """The sum of those distances over the sum of actual changes; None when nothing moved."""
    bias: Decimal
    """The mean of predicted less actual."""
    within_range: int


def compare(
    merge: LandedMerge,
    merges: Sequence[LandedMerge],
    steps: Sequence[CostStep],
    series: Mapping[NodeKey, Sequence[Day]],
    history: Period,
    lag_days: int,
) -> Outcome:
    """A node's actual change is its step if it has one, so that `why` gives one figure for it.

    Any other node is compared over the week before the merge and a week after its deploy.
    """
    merged_on = merge.merged_at.date()
    before = Period.ending(merged_on - timedelta(1), WEEK)
    blamed = [step for step in steps if step.commit == merge.commit]
    deployed = [step.date for step in blamed]
    stepped: dict[str, Decimal] = defaultdict(Decimal)
    for step in blamed:
        stepped[step.node] += step.monthly
    # With no step to date the deploy, only the days after the longest lag surely include it.
    start = min(deployed) if deployed else merged_on + timedelta(lag_days)
    after = Period(start, start + timedelta(WEEK - 1))
    if after.end < history.end:
        # The day of the deploy has builds of both kinds.
        after = Period.ending(after.end + timedelta(1), WEEK)
    span = Period(before.start, after.end)

    status: Status = "measured"
    if before.start < history.start:
        status = "no_history"
    elif after.end > history.end:
        status = "waiting"
    disturbed = {step.node for step in steps if step.date in span and step.commit != merge.commit}
    for other in merges:
        if other is not merge and other.is_of(merge.project) and other.merged_at.date() in span:
            disturbed |= other.changed.keys()

    nodes = tuple(
        NodeOutcome(
            node=node,
            method=estimate.method,
            predicted=estimate.monthly,
            low=estimate.low,
            high=estimate.high,
            actual=(
                stepped.get(node)
                or _change(series.get(NodeKey(merge.project, node)), estimate, before, after)
                if status == "measured"
                else None
            ),
            overlapped=node in disturbed,
        )
        for node, estimate in merge.estimates.items()
    )
    unforeseen = [monthly for node, monthly in stepped.items() if node not in merge.estimates]
    actual = _total([*(node.actual for node in nodes), *unforeseen])
    if status == "measured" and actual is None:
        status = "no_history"
    elif status == "measured" and any(node.overlapped for node in nodes):
        status = "overlapped"
    return Outcome(
        commit=merge.commit,
        project=merge.project,
        merge=f"{merge.label} {merge.title}",
        url=merge.url,
        merged_on=merged_on,
        status=status,
        predicted=_total(node.predicted for node in nodes),
        low=_total(node.low for node in nodes),
        high=_total(node.high for node in nodes),
        actual=actual,
        nodes=nodes,
    )


def method_errors(outcomes: Iterable[Outcome]) -> tuple[MethodError, ...]:
    """The running error of each method, over the nodes that one merge alone changed."""
    scored = defaultdict(list)
    for outcome in outcomes:
        for node in outcome.nodes:
            if node.predicted is None or node.actual is None or node.overlapped:
                continue
            low = node.predicted if node.low is None else node.low
            high = node.predicted if node.high is None else node.high
            inside = round(low, 2) <= node.actual <= round(high, 2)
            scored[node.method].append((node.predicted - node.actual, abs(node.actual), inside))
    errors = []
    for method, rows in sorted(scored.items()):
        misses, sizes, insides = zip(*rows, strict=True)
        missed = sum(map(abs, misses), Decimal(0))
        errors.append(
            MethodError(
                method=method,
                estimates=len(rows),
                mean_miss=round(missed / len(rows), 2),
                error=round(float(missed / sum(sizes)), 3) if any(sizes) else None,
                bias=round(sum(misses, Decimal(0)) / len(rows), 2),
                within_range=sum(insides),
            )
        )
    return tuple(errors)


def _change(
    days: Sequence[Day] | None, estimate: Estimate, before: Period, after: Period
) -> Decimal | None:
    if days is None:
        # Expected of an ephemeral model. Any other node may have run without being recognized.
        return Decimal(0) if estimate.monthly == 0 else None
    old, new = ([day.cost for day in days if day.day in period] for period in (before, after))
    return per_month(fmean(new) - fmean(old)) if old and new else None


def _total(amounts: Iterable[Decimal | None]) -> Decimal | None:
    total = Decimal(0)
    for amount in amounts:
        if amount is None:
            return None
        total += amount
    return total
