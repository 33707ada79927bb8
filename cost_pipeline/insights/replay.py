"""Replays a warehouse's timeline without some of its work.

A job's share of the bill is not what dropping it saves. Nothing is saved while other work keeps
the warehouse up, and the idle wait after the job goes with it. Times are seconds.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from typing import NamedTuple

from msgspec import Struct

from cost_pipeline.insights.periods import Period

Interval = tuple[float, float]


class Span(NamedTuple):
    """Billed time at one number of clusters."""

    start: float
    end: float
    clusters: int
    cost: float


class Timeline(Struct, frozen=True):
    name: str
    auto_stop: float | None
    """None for a warehouse that never stops."""
    spans: Sequence[Span]
    work: Sequence[Interval]
    kept_work: Sequence[Interval]
    spare: Sequence[Interval] = ()
    """When the highest cluster was there only for the dropped work."""


class WhatIf(Struct, frozen=True, kw_only=True):
    schema_version: int = 1
    job: str
    keep_every: int | None
    """Every Nth run is kept; None when the job is dropped."""
    currency: str
    window: Period
    runs: int
    runs_dropped: int
    attributed: Decimal
    """The dropped runs' share of the bill, over the window."""
    saving: Decimal
    """How far the bill would have fallen, over the window."""
    monthly: Decimal
    testing_monthly: Decimal
    """What all data tests cost, for comparison."""
    testing_elsewhere_monthly: Decimal
    """The part of that which runs outside this job."""
    on_dbt_cloud: bool = False
    meter_monthly: Decimal | None = None
    """How far dbt Cloud's own bill for models built falls besides, in dollars."""
    notices: tuple[str, ...] = ()


def replay(timeline: Timeline) -> float:
    """The cost of the billed time that only the dropped work needed."""
    freed: list[Interval] = []
    if timeline.auto_stop is not None:
        # Uptime that no visible statement explains stays: it may be somebody else's.
        needed, still_needed = (
            union((start, end + timeline.auto_stop) for start, end in work)
            for work in (timeline.work, timeline.kept_work)
        )
        freed = list(_without(needed, still_needed))
    spare = list(_without(union(timeline.spare), freed))
    saved = 0.0
    for span in timeline.spans:
        if span.end > span.start and span.clusters:
            seconds = _overlap(span, freed)
            if span.clusters > 1:
                seconds += _overlap(span, spare) / span.clusters
            saved += span.cost * seconds / (span.end - span.start)
    return saved


def union(intervals: Iterable[Interval]) -> list[Interval]:
    merged: list[Interval] = []
    for start, end in sorted(intervals):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged


def _without(intervals: list[Interval], holes: list[Interval]) -> Iterator[Interval]:
    for start, end in intervals:
        for hole_start, hole_end in _touching(holes, start, end):
            if hole_start > start:
                yield start, hole_start
            start = max(start, hole_end)
        if start < end:
            yield start, end


def _overlap(span: Span, intervals: list[Interval]) -> float:
    touching = _touching(intervals, span.start, span.end)
    return sum(min(end, span.end) - max(start, span.start) for start, end in touching)


def _touching(intervals: list[Interval], start: float, end: float) -> Iterator[Interval]:
    """Those of the sorted, disjoint `intervals` that overlap a range."""
    index = bisect_right(intervals, start, key=lambda interval: interval[1])
    while index < len(intervals) and intervals[index][0] < end:
        yield intervals[index]
        index += 1
