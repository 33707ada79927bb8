"""Stretches of time in which compute is busy or up."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from datetime import datetime, timedelta

Span = tuple[datetime, datetime]
HOUR = timedelta(hours=1)


def joined(spans: Iterable[Span], tail: timedelta = timedelta(0)) -> list[Span]:
    """In order, each made longer by `tail`, and those that then touch made one."""
    found: list[Span] = []
    for start, end in sorted(spans):
        if found and start <= found[-1][1]:
            found[-1] = (found[-1][0], max(found[-1][1], end + tail))
        else:
            found.append((start, end + tail))
    return found


def hours_within(spans: list[Span], start: datetime, end: datetime) -> float:
    """How much of the time from `start` to `end` is covered. `spans` come from `joined`."""
    first = bisect_right(spans, start, key=lambda span: span[1])
    last = bisect_left(spans, end, key=lambda span: span[0])
    return sum((min(end, until) - max(start, since)) / HOUR for since, until in spans[first:last])
