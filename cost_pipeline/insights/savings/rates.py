"""Which days give a workload's rate today.

A mean over the whole window would still offer a waste that ended last week, and would halve one
that began two weeks ago. So rates come from the latest weeks that cost alike.
"""

from collections.abc import Sequence

_ALIKE = 1.33
_SPIKE = 3
_LEAST_DAYS_TO_SEE_A_SPIKE = 7


def recent_weeks(costs: Sequence[float]) -> int:
    """How many weeks cost about what the latest did. `[70, 75, 140, 72]`, latest first, gives 2."""
    latest = costs[0]
    unlike = (n for n, cost in enumerate(costs) if not latest / _ALIKE <= cost <= latest * _ALIKE)
    return max(next(unlike, len(costs)), 1)


def spike(dearest: Sequence[float], active_days: int) -> float:
    """How much of the dearest day is a one-off, such as a backfill. Takes the two dearest days."""
    is_spike = active_days >= _LEAST_DAYS_TO_SEE_A_SPIKE and dearest[0] > _SPIKE * dearest[1]
    return dearest[0] - dearest[1] if is_spike else 0.0


def has_ended(activity: int) -> bool:
    """It has been silent for two days longer than ever before.

    Bit N of `activity` says that it ran N days before the end. A job that skips weekends has not
    ended on a Monday, and a daily one has after two days.
    """
    *pauses, silence = f"{activity:b}".split("1")
    return len(silence) > max(map(len, pauses), default=0) + 1
