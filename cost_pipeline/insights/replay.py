"""Replays a warehouse's timeline without some of its work.

Work's share of the bill is not what dropping it saves. Nothing is saved while other work keeps
the warehouse up, and the idle wait after the work goes with it. Times are seconds.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from operator import itemgetter
from typing import Any

from msgspec import Struct

from cost_pipeline.insights.periods import Period

SECONDS_BETWEEN_RUNS = 60
_Stretch = tuple[float, float, Counter[Any], Any]


class Span(Struct, frozen=True, gc=False):
    """Billed time at one number of clusters."""

    start: float
    end: float
    clusters: int
    cost: float


class Work(Struct, frozen=True, gc=False):
    start: float
    end: float
    cut: int | None
    """Which of the alternatives leaves it out; None if it always stays."""
    sender: str
    """The job or principal, whose later statements wait for its earlier ones."""


@dataclass(frozen=True)
class Timeline:
    auto_stop: float | None
    """None for a warehouse that never stops."""
    spans: Sequence[Span]
    work: Sequence[Work]
    spare: Sequence[tuple[float, float, int]] = ()
    """When the highest cluster was there only for a cut's work, and that cut."""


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


def replay(timeline: Timeline) -> dict[int, float]:
    """For each cut alone, the cost of the billed time that only its work needed.

    A moment is freed if only the cut's work has run within the auto-stop time. Besides, a dbt run
    that loses ten minutes from its middle ends ten minutes sooner, which frees the end of its wait
    unless other work keeps the warehouse up then. Uptime that no statement explains stays.
    """
    billed: Counter[Span] = Counter()
    holding: Counter[int | None] = Counter()
    runs: Counter[int] = Counter()
    sooner: Counter[int] = Counter()
    spare: Counter[int] = Counter()
    stretches: list[_Stretch] = [
        *((span.start, span.end, billed, span) for span in timeline.spans),
        *((start, end, spare, cut) for start, end, cut in timeline.spare),
    ]
    if (wait := timeline.auto_stop) is not None:
        for number, run in enumerate(_runs(timeline.work)):
            stretches += [(work.start, work.end + wait, holding, work.cut) for work in run]
            stretches.append((run[0].start, max(work.end for work in run) + wait, runs, number))
            if moved := list(_ends_sooner(run)):
                stretches += [(a + wait, b + wait, sooner, cut) for a, b, cut in moved]
                # The rest of the run moves up, so no gap opens within it.
                stretches.append((run[0].start, min(b for _, b, _ in moved), holding, None))

    saved: dict[int, float] = defaultdict(float)
    for seconds in _sweep(stretches):
        freed = {*(holding if len(holding) == 1 else ()), *(sooner if len(runs) == 1 else ())}
        for span in billed:
            cost = span.cost * seconds / (span.end - span.start)
            for cut in freed:
                if cut is not None:
                    saved[cut] += cost
            for cut in spare.keys() - freed if span.clusters > 1 else ():
                saved[cut] += cost / span.clusters
    return dict(saved)


def _runs(work: Sequence[Work]) -> Iterator[list[Work]]:
    """Each sender's work, split wherever it pauses."""
    run: list[Work] = []
    end = 0.0
    for each in sorted(work, key=lambda each: (each.sender, each.start)):
        if run and (each.sender != run[0].sender or each.start > end + SECONDS_BETWEEN_RUNS):
            yield run
            run = []
        end = max(end, each.end) if run else each.end
        run.append(each)
    if run:
        yield run


def _ends_sooner(run: Sequence[Work]) -> Iterator[tuple[float, float, int]]:
    """For each cut in a run: when the rest of the run would end without it, and when it did."""
    ends = {work.cut: work.end for work in sorted(run, key=lambda work: work.end)}
    if len(ends) < 2:
        return
    running: Counter[int | None] = Counter()
    alone: dict[int | None, float] = defaultdict(float)
    for seconds in _sweep([(work.start, work.end, running, work.cut) for work in run]):
        if len(running) == 1:
            alone[next(iter(running))] += seconds
    *_, next_to_last, last = sorted(ends, key=ends.__getitem__)
    for cut, seconds in alone.items():
        if cut is not None:
            yield ends[last] - seconds, ends[next_to_last if cut == last else last], cut


def _sweep(stretches: Sequence[_Stretch]) -> Iterator[float]:
    """Walk through time, keeping each stretch's key in its counter for as long as it lasts.

    Gives the seconds for which the counters stand as they are.
    """
    events = [
        (moment, step, counter, key)
        for start, end, counter, key in stretches
        if end > start
        for moment, step in ((start, 1), (end, -1))
    ]
    events.sort(key=itemgetter(0))
    last = events[0][0] if events else 0
    for moment, step, counter, key in events:
        if moment > last:
            yield moment - last
        last = moment
        counter[key] += step
        if not counter[key]:
            counter.pop(key)
