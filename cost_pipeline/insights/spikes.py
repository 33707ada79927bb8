"""Finds the few days on which a workload cost far more than usual, and then fell back."""

import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from statistics import median

from cost_pipeline.insights.periods import WEEK, Period
from cost_pipeline.insights.steps import Day, daily_noise

_LEAST_RATIO = 1.5
_STANDARD_DEVIATIONS = 5
_NEAR_DAYS = 4 * WEEK
_LEAST_REGULAR_DAYS = 7
_A_MONTH_APART = range(28, 32)
_WEEKS_APART = range(WEEK, 5 * WEEK, WEEK)


@dataclass(frozen=True)
class Peak:
    """A spike in one series."""

    days: Period
    excess: float
    """What these days cost beyond the usual."""
    usual: float
    """What they would usually cost, together."""
    is_monthly: bool = False
    """A like peak lies a month away, so it is part of the schedule and not news."""


def find_peaks(
    days: Sequence[Day], steps: Sequence[date], floor: float, one_off_floor: float
) -> list[Peak]:
    """The peaks worth `floor`, or `one_off_floor` for a workload that hardly ever runs.

    `steps` are the days on which the level changed. A day is compared only with days at its level.
    """
    costs = sorted(day.cost for day in days)
    if len(days) < WEEK or sum(costs[-WEEK:]) - WEEK * costs[0] < min(floor, one_off_floor):
        return []
    spent = [day for day in days if day.cost > 0]
    is_regular = len(spent) >= _LEAST_REGULAR_DAYS
    if is_regular:
        high = list(_unusual_days(days, steps))
    else:
        # Its usual day is free. Spend on the first day may be the end of something that stopped.
        is_one_off = not steps and days[0].cost < costs[-1] / 3
        high = [(day, 0.0) for day in spent if is_one_off and day.cost >= costs[-1] / 3]
    peaks = [
        peak for peak in _joined(high) if peak.excess >= (floor if is_regular else one_off_floor)
    ]
    return [
        replace(peak, is_monthly=_like_peaks(peak, peaks, _A_MONTH_APART) > 0)
        for peak in peaks
        # What comes back every week or two is already in the rate of any fortnight.
        if _like_peaks(peak, peaks, _WEEKS_APART) < 2
    ]


def _unusual_days(days: Sequence[Day], steps: Sequence[date]) -> Iterator[tuple[Day, float]]:
    """Each day that stands out, with its usual cost."""
    least_ratio = None
    levels: list[list[Day]] = [[] for _ in range(len(steps) + 1)]
    for day in days:
        levels[bisect_right(steps, day.day)].append(day)
    for level in levels:
        typical = median([day.cost for day in level] or [0])
        for day in level:
            if day.cost <= max(0, _LEAST_RATIO * typical):
                continue
            near = [
                other
                for other in level
                if other is not day and abs((other.day - day.day).days) <= _NEAR_DAYS
            ]
            same_weekday = [o.cost for o in near if o.day.weekday() == day.day.weekday()]
            any_day = median([other.cost for other in near if other.cost > 0] or [typical])
            usual = median(same_weekday) if len(same_weekday) > 2 else any_day
            if not same_weekday:
                # The level is under a week old, and this may be its busy day.
                any_day *= _busyness(days, day)
            least_ratio = least_ratio or _least_ratio(days)
            if day.cost >= least_ratio * max(any_day, median(same_weekday or [0])):
                yield day, usual


def _busyness(days: Sequence[Day], day: Day) -> float:
    """How many times dearer this day of the week is than the others, if it is."""
    spent = [other for other in days if other.cost > 0 and other is not day]
    same = [other.cost for other in spent if other.day.weekday() == day.day.weekday()]
    return max(1, median(same) / median(other.cost for other in spent)) if same else 1


def _least_ratio(days: Sequence[Day]) -> float:
    """How many times its usual cost a day must be: 1.5 for a steady workload, 36 for a wild one."""
    noise = daily_noise(days)
    return max(_LEAST_RATIO, min(math.exp(_STANDARD_DEVIATIONS * noise), 3 * math.exp(2.5 * noise)))


def _joined(high: Sequence[tuple[Day, float]]) -> list[Peak]:
    """Days in a row are one peak."""
    peaks: list[Peak] = []
    for day, usual in high:
        peak = Peak(Period(day.day, day.day), day.cost - usual, usual)
        if peaks and (day.day - peaks[-1].days.end).days == 1:
            last = peaks.pop()
            span = Period(last.days.start, day.day)
            peak = Peak(span, last.excess + peak.excess, last.usual + usual)
        peaks.append(peak)
    return peaks


def _like_peaks(peak: Peak, peaks: Sequence[Peak], gaps: range) -> int:
    """How many peaks of about this size lie one of `gaps` days away."""
    return sum(
        abs((other.days.start - peak.days.start).days) in gaps
        and 0.5 <= other.excess / peak.excess <= 2
        for other in peaks
    )
