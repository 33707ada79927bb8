"""Decides what is worth telling someone. Sending, and remembering it, happen elsewhere."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from datetime import date, timedelta
from decimal import Decimal
from typing import Literal

from msgspec import Struct

from cost_pipeline.insights.blame import CostStep
from cost_pipeline.insights.budgets import BudgetStatus
from cost_pipeline.insights.freshness import Source
from cost_pipeline.money import format_money
from cost_pipeline.words import count

RECENT_DAYS = 14
"""Older events are history, not news, so a backfill is silent."""

_SAME_STEP_DAYS = 3
_MOST_NODES_LISTED = 8

Kind = Literal["step", "budget", "stale", "digest"]


class Alert(Struct, frozen=True, kw_only=True):
    kind: Kind
    title: str
    lines: tuple[str, ...]
    keys: tuple[str, ...]
    """One for each fact it tells. No fact is told twice."""
    subjects: tuple[str, ...] = ()
    """The names by which it can be snoozed, besides its kind."""
    owner: str | None = None
    url: str | None = None


class Delivery(Struct, frozen=True):
    sent: tuple[Alert, ...]
    held: tuple[Alert, ...]
    """Due, but snoozed, or kept back by a dry run."""
    snoozed: dict[str, date]


def step_alerts(
    steps: Iterable[CostStep],
    *,
    today: date,
    floor: Decimal,
    currency: str,
    owner_of: Callable[[CostStep], str | None],
    told: Callable[[str | None], Collection[str]],
    snoozed: Collection[str],
) -> Iterator[Alert]:
    """One alert for each cause and owner. `told` gives the keys that an owner has had."""
    causes = defaultdict(list)
    for step in steps:
        if (today - step.date).days <= RECENT_DAYS and not step.is_early:
            causes[step.commit or (step.date, step.kind, step.part and step.node)].append(step)
    for related in causes.values():
        # A merge that moves cost from one node to another is judged by what it adds.
        if sum(step.monthly for step in related) < floor:
            continue
        news = defaultdict(list)
        for step in related:
            owner = owner_of(step)
            # More data can move a step's date a little; it is still the same step.
            nearby = range(-_SAME_STEP_DAYS, _SAME_STEP_DAYS + 1)
            known = any(_step_key(step, days) in told(owner) for days in nearby)
            if not known and not {step.node.lower(), step.name.lower()} & {*snoozed}:
                news[owner].append(step)
        if sum(step.monthly for group in news.values() for step in group) < floor:
            continue
        for owner, group in news.items():
            if sum(step.monthly for step in group) > 0:
                yield _step_alert(group, owner, currency)


def _step_key(step: CostStep, days_off: int = 0) -> str:
    direction = "up" if step.monthly > 0 else "down"
    return f"step:{step.project}:{step.node}:{direction}:{step.date + timedelta(days_off)}"


def _step_alert(steps: list[CostStep], owner: str | None, currency: str) -> Alert:
    def money(amount: Decimal) -> str:
        return f"{format_money(amount, currency, signed=True)} a month"

    first = max(steps, key=lambda step: step.monthly)
    what = f"`{first.name}`" if len(steps) == 1 else f"{len(steps)} nodes"
    cause = f", after {first.merge}" if first.merge else ""
    total = sum((step.monthly for step in steps), Decimal(0))
    listed = [f"`{step.name}`: {money(step.monthly)}" for step in steps]
    if len(steps) == 1:
        lines = list(first.evidence)
    else:
        lines = listed[:_MOST_NODES_LISTED]
        if len(steps) > _MOST_NODES_LISTED:
            lines.append(count(len(steps) - _MOST_NODES_LISTED, "more node"))
        lines.append(f"On `{first.name}`: {' '.join(first.evidence)}")
    return Alert(
        kind="step",
        title=f"{money(total)} on {what} since {min(step.date for step in steps)}{cause}",
        lines=tuple(lines),
        keys=tuple(map(_step_key, steps)),
        owner=owner,
        url=first.url,
    )


def budget_alerts(budgets: Iterable[BudgetStatus], today: date, currency: str) -> Iterator[Alert]:
    """Each budget alerts at most twice a month: when it heads over, and when it is."""
    for budget in budgets:
        if budget.month != f"{today:%Y-%m}" or budget.state not in ("over", "heading_over"):
            continue
        key = f"budget:{budget.name}:{budget.month}:{budget.monthly}"
        state = "is spent" if budget.state == "over" else "is heading over"
        yield Alert(
            kind="budget",
            title=f"The budget `{budget.name}` {state}",
            lines=(budget_line(budget, currency),),
            keys=(f"{key}:heading_over", f"{key}:over")[: 1 + (budget.state == "over")],
            subjects=(budget.name,),
            owner=budget.team,
        )


def budget_line(budget: BudgetStatus, currency: str) -> str:
    spent, limit, month_end = (
        format_money(amount, currency)
        for amount in (budget.spent, budget.monthly, budget.month_end)
    )
    return f"{spent} of {limit} is spent in {budget.month}; the month-end forecast is {month_end}."


def stale_alerts(sources: Iterable[Source], pulled: Collection[str]) -> Iterator[Alert]:
    """One alert for each platform that is pulled, since its tables usually fail together."""
    by_platform: Mapping[str, list[Source]] = defaultdict(list)
    for source in sources:
        if source.stalled and source.platform in pulled:
            by_platform[source.platform].append(source)
    for platform, stale in by_platform.items():
        yield Alert(
            kind="stale",
            title=f"Data from {platform} has stopped arriving",
            lines=(
                *(f"`{source.name}`: {source.problem}" for source in stale),
                "Costs are understated until it does. Run `cost-pipeline doctor`.",
            ),
            keys=tuple(f"stale:{source.name}:{source.covered_until}" for source in stale),
            subjects=(platform,),
        )
