"""Finds the days on which a workload's daily cost moved to a new level and stayed there.

Costs are compared as logarithms, with the weekly rhythm taken out and through medians, so that
a weekend, a full refresh or slow growth is not a step.
"""

import math
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from itertools import accumulate, pairwise
from statistics import fmean, linear_regression, median, median_low
from typing import Literal

from msgspec import Struct

from cost_pipeline.insights.periods import WEEK, Period

SMALLEST_SHARE = 0.001
"""The least share of daily spend that a step must be worth."""

_DAYS_BEFORE, _DAYS_AFTER = 14, 7
_MEASURED_BEFORE, _MEASURED_AFTER = 21, 35
_LEAST_BEFORE, _LEAST_AFTER = 4, 3
_YOUNG = 5
"""A step seen on this many days or fewer needs more care."""
_LEAST_RATIO = math.log(1.12)
_LEAST_FAINT_RATIO = math.log(1.25)
_BETTER_THAN_A_SLOPE = 8
_LEAST_NOISE = 0.04
_STANDARD_ERRORS, _EARLY_STANDARD_ERRORS = 5.5, 3.5
_MOST_DRIFT = 0.015
_AGREEMENT = 0.75
"""The share of days on each side that must lie nearer their own level than the other."""
_MOST_SKIPPED = 0.15

StepKind = Literal["new", "removed", "builds", "cost_per_build"]


class Day(Struct, frozen=True, gc=False):
    day: date
    cost: float
    builds: int


@dataclass(frozen=True)
class Shift:
    """A step in one series, with means per calendar day on each side."""

    day: date
    kind: StepKind
    cost_before: float
    cost_after: float
    builds_before: float
    builds_after: float
    days_seen: int
    before: Period
    after: Period
    """The days that were measured on each side."""
    is_early: bool = False
    """Too young to stand out by itself, and believed because an edit came just before it."""


def find_shifts(days: Sequence[Day], floor: float, deploys: Container[date] = ()) -> list[Shift]:
    """The steps worth `floor` a day. `days` has each day with history, zeros included, in order.

    `deploys` are the days on which an edit may have reached a node. A step is far likelier on
    one of those, so it is reported early, on less evidence.
    """
    spent = [day.day for day in days if day.cost > 0]
    costs = [day.cost for day in days]
    if not spent or not 0 < floor <= max(costs) - min(costs):
        return []
    alive = [day for day in days if spent[0] <= day.day <= spent[-1]]
    # Weekdays on which it never runs say nothing about its level.
    rest_days = {day.day.weekday() for day in alive} - {day.weekday() for day in spent}
    # Nor does the odd day on which its job failed upstream.
    skipped = {day.day for day in alive if not (day.builds or day.cost)}
    skipped = {day for day in skipped if day.weekday() not in rest_days}
    if len(skipped) > _MOST_SKIPPED * len(alive):
        skipped = set()
    working = [day for day in days if day.day.weekday() not in rest_days and day.day not in skipped]

    logs = {day.day: math.log(max(day.cost, 0) + floor / 4) for day in working}
    alive_logs = {day.day: logs[day.day] for day in alive if day.day in logs}
    rhythm = _weekly_rhythm(alive_logs)
    levels = {day: log - rhythm[day.weekday()] for day, log in logs.items()}
    noise = _noise([levels[day] for day in alive_logs])

    # Two runs on either side of a weekend are as long a wait as three in a row.
    waited = len(working) > 1 and (days[-1].day - working[-2].day).days >= _LEAST_AFTER
    waited = waited and bool(rest_days)
    values = list(levels.values())
    starts = list(_level_changes(values, noise, _LEAST_AFTER - waited))
    starts = sorted([*starts, *_faint_changes(values, noise, starts)])
    edited = [index for index, day in enumerate(levels) if day in deploys]
    early = _early_change(values, noise, max(starts, default=0), edited)
    starts += [early] if early else []
    share = 1 - len(rest_days) / WEEK
    # Measured without `floor`, which differs between `why`, `why NAME` and alerts.
    offset = fmean(day.cost for day in alive if day.cost > 0) / 100
    rhythm = _weekly_rhythm(
        {day.day: math.log(max(day.cost, 0) + offset) for day in alive if day.day in logs}
    )
    edges = [0, *starts, len(working)]
    shifts = (
        replace(_measure(working[low:high], start - low, rhythm, share), is_early=start == early)
        for low, start, high in zip(edges, starts, edges[2:], strict=False)
    )
    return [shift for shift in shifts if abs(shift.cost_after - shift.cost_before) >= floor]


def daily_noise(days: Sequence[Day]) -> float:
    """How much the days with spend vary, beyond their weekly rhythm. 0.1 is about 10%."""
    logs = {day.day: math.log(day.cost) for day in days if day.cost > 0}
    rhythm = _weekly_rhythm(logs)
    return _noise([log - rhythm[day.weekday()] for day, log in logs.items()])


def _weekly_rhythm(logs: dict[date, float]) -> dict[int, float]:
    """How far each weekday lies from its week, where most weeks agree on it."""
    first, last = min(logs), max(logs)
    whole_weeks = ((last - first).days + 1) // WEEK
    weeks: dict[int, dict[int, float]] = defaultdict(dict)
    for day, log in logs.items():
        weeks[(day - first).days // WEEK][day.weekday()] = log
    offsets = defaultdict(list)
    for number, week in weeks.items():
        if number < whole_weeks:
            middle = median(week.values())
            for weekday, log in week.items():
                offsets[weekday].append(log - middle)
    return {weekday: _agreed(offsets[weekday]) for weekday in range(WEEK)}


def _agreed(offsets: list[float]) -> float:
    """The middle offset nearest zero. A plain median of few weeks would learn their noise."""
    if len(offsets) < 2:
        return 0.0
    ordered, skip = sorted(offsets), (len(offsets) - 1) // 2
    skip -= len(offsets) == 5 or len(offsets) > 6
    return min(max(0.0, ordered[skip]), ordered[-1 - skip])


def _noise(levels: list[float]) -> float:
    """The standard deviation of a day, from day-to-day moves, which a few steps barely affect."""
    moves = sorted(abs(later - earlier) for earlier, later in pairwise(levels))
    # Four in five differences between normal values lie within 1.81 standard deviations.
    return max(_LEAST_NOISE, moves[(len(moves) - 1) * 4 // 5] / 1.81 if moves else 0)


def _level_changes(levels: list[float], noise: float, least_after: int) -> Iterator[int]:
    since, index, drift = 0, _LEAST_BEFORE, _drift(levels)
    while index <= len(levels) - least_after:
        low = max(since, index - _DAYS_BEFORE)
        before, after = levels[low:index], levels[index : index + _DAYS_AFTER]
        if _differ(before, after, noise, drift):
            both, old, new = before + after, median(before), median(after)
            split = best_split(both, old, new, range(1, len(both) - 1))
            held = [abs(level - new) < abs(level - old) for level in both[split:]]
            # A young step must be unbroken, or a few full refreshes in one week would pass.
            if len(held) >= least_after and (len(held) > _YOUNG or all(held)):
                since = low + split
                yield since
                index = max(index, since + _LEAST_BEFORE - 1)
        index += 1


def _differ(before: list[float], after: list[float], noise: float, drift: float) -> bool:
    old, new = median(before), median(after)
    jump = new - old
    grown = drift * (len(before) + len(after)) / 2
    if min(abs(jump), abs(jump - grown)) < _LEAST_RATIO:
        return False
    # Too few days for a median to shrug off a spike: they must agree with each other.
    if len(after) < _LEAST_AFTER and max(after) - min(after) > 3 * noise:
        return False
    scatter = [abs(level - old) for level in before] + [abs(level - new) for level in after]
    error = max(noise, 1.6 * median(scatter)) * math.sqrt(1 / len(before) + 1 / len(after))
    if abs(jump) < _STANDARD_ERRORS * error:
        return False
    moved = [(level - old) / jump > 0.5 for level in before + after]
    stayed = 1 - fmean(moved[: len(before)])
    # Growth also parts the two medians, but not across the few days around one date.
    sudden = (median(after[:_LEAST_AFTER]) - median(before[-_LEAST_AFTER:])) / jump > 0.6
    return sudden and min(stayed, fmean(moved[len(before) :])) >= _AGREEMENT


def _faint_changes(levels: list[float], noise: float, starts: list[int]) -> Iterator[int]:
    """Steps that one noisy week cannot show, but several can: one at most between two `starts`.

    Each possible date is tried by least squares, and the best must fit better than a slope does.
    """
    for low, high in pairwise([0, *starts, len(levels)]):
        if high - low < 3 * WEEK:
            continue
        values = _without_outliers(levels[low:high], noise)
        days, sums = len(values), list(accumulate(values, initial=0.0))
        jumps = {
            at: (sums[-1] - sums[at]) / (days - at) - sums[at] / at
            for at in range(WEEK, days - WEEK + 2)
        }
        explained, split = max(
            (jump**2 * at * (days - at) / days, at) for at, jump in jumps.items()
        )
        mean = sums[-1] / days
        total = sum((value - mean) ** 2 for value in values)
        variance = max(noise**2, (total - explained) / (days - 2))
        by_slope = linear_regression(range(days), values).slope ** 2 * (days**3 - days) / 12
        if (
            abs(jumps[split]) >= _LEAST_FAINT_RATIO
            and abs(median(values[split:]) - median(values[:split])) >= _LEAST_FAINT_RATIO
            and explained >= _STANDARD_ERRORS**2 * variance
            and explained - by_slope >= _BETTER_THAN_A_SLOPE * variance
        ):
            yield low + split


def _without_outliers(levels: list[float], noise: float) -> list[float]:
    """Replace each day that lies far from the eleven days around it with their median."""
    starts = (max(0, min(at - 5, len(levels) - 11)) for at in range(len(levels)))
    middles = (median(levels[start : start + 11]) for start in starts)
    return [
        level if abs(level - middle) < 3.5 * noise else middle
        for level, middle in zip(levels, middles, strict=True)
    ]


def _drift(levels: list[float]) -> float:
    """The usual growth in a day. It is capped, as several steps in a row would pass for it."""
    weekly = [later - earlier for earlier, later in zip(levels, levels[WEEK:], strict=False)]
    return max(-_MOST_DRIFT, min(_MOST_DRIFT, median(weekly) / WEEK)) if len(weekly) > WEEK else 0


def _early_change(levels: list[float], noise: float, since: int, edited: list[int]) -> int | None:
    """The start of a rise that has held for the last few days, if it is one of `edited`."""
    clearness = {}
    for index in edited:
        before, after = levels[max(since, index - _DAYS_BEFORE) : index], levels[index:]
        if len(before) >= _LEAST_BEFORE and 2 <= len(after) <= _YOUNG:
            # The lower median, so that one full refresh in two days counts for nothing.
            old, new = median(before), median_low(after)
            if new - old >= _LEAST_RATIO and min(after) > (old + new) / 2:
                clearness[index] = (new - old) / math.sqrt(1 / len(before) + 1 / len(after))
    best = max(clearness, key=clearness.__getitem__, default=None)
    return best if best and clearness[best] >= _EARLY_STANDARD_ERRORS * noise else None


def best_split(levels: list[float], old: float, new: float, choices: range) -> int:
    """Where a series most plausibly leaves one level for another."""

    def misfit(split: int) -> float:
        return sum(abs(level - (old if at < split else new)) for at, level in enumerate(levels))

    return min(choices, key=misfit)


def _measure(days: list[Day], start: int, rhythm: dict[int, float], share: float) -> Shift:
    before = days[max(0, start - _MEASURED_BEFORE) : start]
    after = days[start : start + _MEASURED_AFTER]
    weights = {weekday: math.exp(offset) for weekday, offset in rhythm.items()}
    usual = fmean(weights[weekday] for weekday in {day.day.weekday() for day in days})

    def daily_cost(side: list[Day]) -> float:
        costs = sorted(day.cost / weights[day.day.weekday()] for day in side)
        trim = math.ceil(len(costs) / 5)
        typical = fmean(costs[trim:-trim]) if len(costs) >= WEEK else median(costs)
        return typical * usual * share

    costs = daily_cost(before), daily_cost(after)
    builds = [fmean(day.builds for day in side) * share for side in (before, after)]
    kind = _kind(*costs, *builds)
    if kind == "cost_per_build" and all(builds):
        start = _first_day_at_new_cost(days, start, costs[0] / builds[0], costs[1] / builds[1])
    spans = Period(before[0].day, before[-1].day), Period(after[0].day, after[-1].day)
    return Shift(days[start].day, kind, *costs, builds[0], builds[1], len(days) - start, *spans)


def _kind(cost_before: float, cost_after: float, before: float, after: float) -> StepKind:
    if cost_before <= 0 and not before:
        return "new"
    if cost_after <= 0 and after <= 0.25 * before:
        return "removed"
    if not (before and after) or min(cost_before, cost_after) <= 0:
        return "cost_per_build"
    explained = math.log(after / before) / (math.log(cost_after / cost_before) or 1)
    return "builds" if explained > 0.5 else "cost_per_build"


def _first_day_at_new_cost(days: list[Day], start: int, old: float, new: float) -> int:
    """A day of skipped or extra builds can hide a change, or fake it; its cost per build cannot."""
    middle = math.sqrt(max(old * new, 0)) or (old + new) / 2

    def changed(day: Day) -> bool:
        return (day.cost / day.builds > middle) == (new > old)

    def unusual(day: Day) -> bool:
        usual = median(other.builds for other in days if other.day.weekday() == day.day.weekday())
        return day.cost > 0 and day.builds not in (0, usual)

    if unusual(days[start - 1]) and changed(days[start - 1]):
        return start - 1
    return start + (unusual(days[start]) and not changed(days[start]))
