"""Ranges of billing days, and amounts per month."""

import calendar
from collections.abc import Iterator
from datetime import date, timedelta
from decimal import Decimal

from msgspec import Struct

from cost_pipeline.check.cost.usage import DAYS_A_MONTH

DEFAULT_WINDOW_DAYS = 35
WEEK = 7
_CENT = Decimal("0.01")


class Period(Struct, frozen=True):
    """Billing days, both ends included."""

    start: date
    end: date

    @classmethod
    def ending(cls, end: date, days: int) -> "Period":
        return cls(end - timedelta(days - 1), end)

    @property
    def days(self) -> int:
        return (self.end - self.start).days + 1

    def __contains__(self, day: date) -> bool:
        return self.start <= day <= self.end

    def __iter__(self) -> Iterator[date]:
        return (self.start + timedelta(offset) for offset in range(self.days))

    def overlaps(self, other: "Period") -> bool:
        return self.start <= other.end and other.start <= self.end

    def __str__(self) -> str:
        return f"{self.start} to {self.end}"


def week_of(day: date) -> Period:
    return Period.ending(day + timedelta(6 - day.weekday()), WEEK)


def month_of(day: date) -> Period:
    return Period(day.replace(day=1), day.replace(day=calendar.monthrange(day.year, day.month)[1]))


def with_the_one_before(period: Period, last_day: date) -> tuple[Period, Period]:
    """The period before, and this one. If it runs past `last_day`, the first days of each."""
    if period == month_of(period.start):
        before = month_of(period.start - timedelta(1))
    else:
        # Monday to Wednesday is compared with Monday to Wednesday, not with a weekend.
        back = timedelta(max(period.days, WEEK))
        before = Period(period.start - back, period.end - back)
    if period.end <= last_day:
        return before, period
    end = min(before.start + (last_day - period.start), before.end)
    return Period(before.start, end), Period(period.start, last_day)


def last_two(window: Period, days: int | None = None) -> tuple[Period, Period] | None:
    """The two adjacent periods that end a window: whole weeks where they fit, so weekdays match."""
    days = days or window.days // (2 * WEEK) * WEEK or window.days // 2
    if not 0 < 2 * days <= window.days:
        return None
    after = Period.ending(window.end, days)
    return Period.ending(after.start - timedelta(1), days), after


def per_month(daily: float) -> Decimal:
    """A daily rate as a monthly estimate. Digits past the cent would be false precision."""
    return to_cents(daily * DAYS_A_MONTH)


def to_cents(amount: float) -> Decimal:
    return Decimal(amount).quantize(_CENT) + 0
