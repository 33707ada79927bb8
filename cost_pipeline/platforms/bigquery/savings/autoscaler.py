"""BigQuery's autoscaler, replayed: how many slot seconds it would bill for some jobs.

It adds what the baseline lacks, in steps of 50 slots, and holds each rise for a minute. So a job
that runs for 20 seconds on 990 slots is billed for 60 seconds of 1,000.
"""

import math
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from heapq import merge
from itertools import accumulate, groupby, pairwise
from operator import itemgetter

STEP = 50
_HOLD_SECONDS = 60
_ECHO_SECONDS = 2 * _HOLD_SECONDS
"""How long before and after a job the autoscaler is replayed, to see that job's whole effect."""

Job = tuple[int, int, float]
"""The seconds at which it starts and ends, and the slots that it holds between them."""
_Change = tuple[int, float]
"""A second, and the slots by which demand changes then."""


class _Layer:
    """The slots that some of the jobs need."""

    def __init__(self, changes: list[_Change]) -> None:
        self.changes = changes
        self._times = [time for time, _ in changes]
        self._levels = [0.0, *accumulate(slots for _, slots in changes)]

    def between(self, start: int, end: int) -> list[_Change]:
        """Its changes, as if there were no demand before `start` or after `end`."""
        first, last = bisect_right(self._times, start), bisect_right(self._times, end)
        return [(start, self._levels[first]), *self.changes[first:last], (end, -self._levels[last])]


class Demand:
    """The slots that a reservation's jobs need, second by second."""

    def __init__(self, jobs: Iterable[Job]) -> None:
        self._layers = [_Layer(_changes(jobs))]

    def add(self, jobs: Iterable[Job]) -> None:
        """Only layers of a like size are merged, so a few more jobs never rebuild a large one."""
        changes = _changes(jobs)
        while self._layers and len(self._layers[-1].changes) <= 2 * len(changes):
            changes = _by_second(merge(self._layers.pop().changes, changes))
        self._layers.append(_Layer(changes))

    def scaled(self, baseline: float) -> float:
        """The slot seconds that the autoscaler adds to this baseline."""
        return _billed(merge(*(layer.changes for layer in self._layers)), baseline)

    def scaled_more_with(self, jobs: Iterable[Job], baseline: float) -> float:
        """How many more it adds with these jobs too. Negative slots take a job away.

        Only the minutes around them are replayed, so this is quick for a few jobs among many.
        """
        more = 0.0
        for start, end, near in _bursts(jobs):
            around = list(merge(*(layer.between(start, end) for layer in self._layers)))
            more += _billed(merge(around, _changes(near)), baseline) - _billed(around, baseline)
        return more


def _changes(jobs: Iterable[Job]) -> list[_Change]:
    edges = (edge for start, end, slots in jobs for edge in ((start, slots), (end, -slots)))
    return _by_second(sorted(edges))


def _by_second(changes: Iterable[_Change]) -> list[_Change]:
    seconds = groupby(changes, itemgetter(0))
    return [(time, sum(slots for _, slots in same)) for time, same in seconds]


def _bursts(jobs: Iterable[Job]) -> Iterator[tuple[int, int, list[Job]]]:
    """Groups of jobs that are too far apart to affect each other, each with its stretch of time."""
    burst: list[Job] = []
    until = 0
    for job in sorted(jobs):
        if burst and job[0] - _ECHO_SECONDS > until:
            yield burst[0][0] - _ECHO_SECONDS, until, burst
            burst = []
        burst.append(job)
        until = max(until, job[1] + _ECHO_SECONDS)
    if burst:
        yield burst[0][0] - _ECHO_SECONDS, until, burst


def _billed(changes: Iterable[_Change], baseline: float) -> float:
    seconds: Sequence[tuple[float, float]] = [*_by_second(changes), (math.inf, 0)]
    billed = demand = level = held_until = 0.0
    for (now, change), (until, _) in pairwise(seconds):
        demand += change
        # The rounding drops what is left of adding and subtracting floats.
        needed = STEP * max(0, math.ceil(round((demand - baseline) / STEP, 4)))
        if needed > level:
            level, held_until = needed, now + _HOLD_SECONDS
        falls_at = min(max(held_until, now), until)
        billed += level * (falls_at - now)
        if held_until < until:
            level = needed
            billed += level * (until - falls_at) if level else 0
    return billed
