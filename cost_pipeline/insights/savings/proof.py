"""Follows each offered saving on later bills: was it made, since when, and what does it save?

A saving is made when three things hold. Its kind no longer finds the waste. The cost of its
workloads stepped down after it was offered, and has stayed down for a week. And the work still
runs, unless the advice was to stop it. So a quiet month or a deleted job is never claimed.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import accumulate
from statistics import fmean

from msgspec.structs import replace

from cost_pipeline.insights.periods import DEFAULT_WINDOW_DAYS, WEEK, per_month, to_cents
from cost_pipeline.insights.savings.facts import Facts
from cost_pipeline.insights.savings.offer import Kind, Offered
from cost_pipeline.insights.savings.ranking import Found
from cost_pipeline.insights.savings.saving import Realized

_LEAST_FALL = 1 / 3
"""The part of the predicted fall that the bill must show."""
_VISIBLE_SHARE = 0.2
"""A smaller fall is lost in a workload's own ups and downs, as one table's is in its dataset's."""
_ALL = 0.999
_DAYS_COMPARED = 4 * WEEK
_DAYS_FOLLOWED = 90
"""An offer that has neither been found again nor been made for this long is forgotten."""

Costs = Mapping[date, float]


@dataclass(frozen=True)
class Followed:
    records: dict[str, Offered]
    """By id, as they now stand."""
    realized: tuple[Realized, ...]


def follow(
    facts: Facts, kinds: Sequence[Kind], found: Sequence[Found], stored: Mapping[str, Offered]
) -> Followed:
    """Bring the stored records up to date with today's offers and the bill."""
    by_name = {kind.name: kind for kind in kinds}
    today = {each.id: _record(facts, each) for each in found if not each.kind.is_ceiling}
    records = today | dict(stored)
    doubtful = []
    for record in stored.values():
        if record.currency != facts.currency or record.kind not in by_name:
            continue
        if record.made_on or not _is_still_found(record, today.get(record.id)):
            doubtful.append(record)
        else:
            records[record.id] = _renewed(record, today[record.id])

    realized = []
    for record, costs in zip(doubtful, facts.daily_costs(doubtful), strict=True):
        kind, again = by_name[record.kind], today.get(record.id)
        updated = record if record.made_on else _if_made(facts, kind, record, costs)
        if updated.made_on and again and _is_still_found(updated, again):
            updated = _if_back(updated, again, costs)
        if updated.made_on:
            realized.append(_realized(updated, updated.made_on, costs))
        elif again:
            updated = _renewed(updated, again)
        records[record.id] = updated

    realized += [
        _entry(record, record.came_back_on, 0, record.saved_earlier)
        for record in records.values()
        if record.came_back_on and not record.made_on and record.currency == facts.currency
    ]
    kept = {key: each for key, each in records.items() if _is_kept(each, facts.window.end)}
    return Followed(kept, tuple(sorted(realized, key=lambda each: (-each.monthly, each.id))))


def _record(facts: Facts, found: Found) -> Offered:
    offer, lowered = found.offer, found.lowered
    visible = {
        workload: fall
        for workload, fall in found.falls.items()
        if fall < 0 or fall >= _VISIBLE_SHARE * workload.cost or workload.subject == offer.subject
    }
    watched = {workload.subject: fall for workload, fall in visible.items()}
    # A workload that the change will create, or one that costs nothing yet.
    watched |= {subject: fall for subject, fall in offer.falls.items() if fall < 0}
    cost = sum(workload.cost for workload in visible)
    return Offered(
        id=found.id,
        kind=found.kind.name,
        subject=offer.subject,
        project=offer.project,
        team=found.team,
        platform=next((workload.platform for workload in found.falls), None),
        title=offer.title,
        currency=facts.currency,
        offered_on=facts.window.end,
        predicted_on=facts.window.end,
        rated_since=max((workload.since for workload in lowered), default=facts.window.start),
        daily=offer.daily,
        share=sum(watched.values()) / cost if cost else 0,
        watched=watched,
        needs_history=any(each.direct < each.cost or each.basis == "idle" for each in visible),
        details=dict(offer.details),
    )


def _is_still_found(record: Offered, again: Offered | None) -> bool:
    """Goes by the waste's share of the cost, which stays the same if the workload only shrinks."""
    return again is not None and again.share >= record.share / 2


def _renewed(record: Offered, again: Offered) -> Offered:
    """Take today's figure, unless it is lower: that may only mean that the fix was just made."""
    is_old = (again.predicted_on - record.predicted_on).days > DEFAULT_WINDOW_DAYS
    is_lower = (again.daily or 0) < 0.9 * (record.daily or 0)
    if again.predicted_on < record.predicted_on or (is_lower and not is_old):
        return record
    return replace(
        again,
        offered_on=record.offered_on,
        dismissed=record.dismissed,
        came_back_on=record.came_back_on,
        saved_earlier=record.saved_earlier,
    )


def _if_made(facts: Facts, kind: Kind, record: Offered, costs: Costs) -> Offered:
    expected = sum(record.watched.values())
    days = [day for day in sorted(costs) if day >= record.rated_since]
    since = _step(days, costs, record.offered_on, down=True)
    if since is None or expected <= 0 or len(_from(costs, since)) < WEEK:
        return record
    earlier = [costs[day] for day in days if day < since]
    before = _mean(earlier[:-1] or earlier)  # It may have been made during the last of them.
    after = _mean(_from(costs, since))
    is_made = kind.is_made(facts, record) if kind.is_made else None
    if is_made is None:
        # Work that was deleted costs nothing, where the fix would have left some of its cost.
        should_remain = before * (1 - record.share)
        still_runs = kind.stops or record.share >= _ALL or after > should_remain / 4
        is_made = still_runs and before - after >= _LEAST_FALL * expected
    return replace(record, made_on=since, cost_before=before) if is_made else record


def _if_back(record: Offered, again: Offered, costs: Costs) -> Offered:
    assert record.made_on
    days = [day for day in sorted(costs) if day >= record.made_on]
    since = _step(days, costs, record.made_on, down=False)
    expected = sum(record.watched.values())
    if since is None or record.cost_before - _mean(_from(costs, since)) >= _LEAST_FALL * expected:
        return record
    saved = sum(record.cost_before - costs[day] for day in days if day < since) * _scale(record)
    return replace(
        again,
        dismissed=record.dismissed,
        came_back_on=since,
        saved_earlier=record.saved_earlier + max(saved, 0),
    )


def _realized(record: Offered, since: date, costs: Costs) -> Realized:
    falls = [(record.cost_before - cost) * _scale(record) for cost in _from(costs, since)]
    return _entry(record, since, _mean(falls), record.saved_earlier + sum(falls))


def _entry(record: Offered, since: date, daily: float, so_far: float) -> Realized:
    return Realized(
        id=record.id,
        kind=record.kind,
        subject=record.subject,
        team=record.team,
        title=record.title,
        state="made" if record.made_on else "come_back",
        since=since,
        monthly=per_month(daily),
        predicted=None if record.daily is None else per_month(record.daily),
        saved_so_far=to_cents(so_far),
    )


def _scale(record: Offered) -> float:
    """How far the bill falls for each dollar by which the watched workloads' cost does.

    It is below 1 on compute that others keep up, and above 1 where storage goes too.
    """
    expected = sum(record.watched.values())
    return record.daily / expected if record.daily and expected > 0 else 1


def _step(days: Sequence[date], costs: Costs, after: date, *, down: bool) -> date | None:
    """The day that best splits the costs into two levels, unless that is not later than `after`."""
    sums = list(accumulate(costs[day] for day in days))
    best, best_score = None, 0.0
    for count, day in enumerate(days[1:], 1):
        rest = len(days) - count
        fall = sums[count - 1] / count - (sums[-1] - sums[count - 1]) / rest
        score = fall * fall * count * rest
        if (fall > 0) == down and score > best_score:
            best, best_score = day, score
    if best is None or best > after:
        return best
    # A job that skips weekends, and was stopped on Monday, seems to have stopped on Saturday.
    level = _mean([costs[day] for day in days if day < best]) / 2
    skipped = (day - timedelta(WEEK) for day in days if best <= day <= after)
    is_usual = down and all(costs.get(day, level) < level for day in skipped)
    return next((day for day in days if day > after), None) if is_usual else None


def _from(costs: Costs, since: date) -> list[float]:
    return [costs[day] for day in sorted(costs) if day >= since]


def _mean(amounts: Sequence[float]) -> float:
    """Of the last four weeks at most, in whole weeks so that every weekday counts alike."""
    count = min(len(amounts) // WEEK * WEEK, _DAYS_COMPARED) or len(amounts)
    return fmean(amounts[-count:]) if amounts else 0.0


def _is_kept(record: Offered, today: date) -> bool:
    has_a_past = record.made_on or record.came_back_on or record.dismissed
    return bool(has_a_past) or today - record.predicted_on <= timedelta(_DAYS_FOLLOWED)
