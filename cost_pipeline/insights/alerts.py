"""Decides what is worth telling someone. Sending, and remembering it, happen elsewhere."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Literal, TypeVar

from msgspec import Struct

from cost_pipeline.insights.budgets import BudgetStatus
from cost_pipeline.insights.findings import CostStep, Spike
from cost_pipeline.money import format_money

RECENT_DAYS = 14
"""Older events are history, not news, so a backfill is silent."""

_SAME_EVENT_DAYS: dict[type, int] = {CostStep: 3, Spike: 1}
_MOST_LISTED = 8
_CENT = Decimal("0.01")
_Found = TypeVar("_Found", CostStep, Spike)

Kind = Literal["step", "spike", "budget", "stale", "digest"]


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


class Source(Struct, frozen=True, kw_only=True):
    """How current one source table is."""

    name: str
    platform: str
    origin: str
    covered_until: datetime | None
    last_success_at: datetime | None
    problem: str | None
    """Why it is stale; None when it is fresh."""
    stalled: bool
    """Its pulls fail or have stopped. Old days arriving now are a backfill, not a stall."""


@dataclass(frozen=True)
class News:
    """Decides which steps and spikes each team has yet to hear of."""

    today: date
    floor: Decimal
    currency: str
    told: Callable[[str | None], Collection[str]]
    """The keys of the alerts that a team has had."""
    snoozed: Collection[str]

    def step_alerts(self, steps: Iterable[CostStep]) -> Iterator[Alert]:
        """One alert for each team and merge, and for each team and day of rises with no merge."""
        causes = defaultdict(list)
        for step in steps:
            is_news = self._is_recent(step.date) and not (step.is_early or step.replaces)
            if is_news and (step.commit or step.monthly > 0):
                causes[step.commit or step.date].append(step)
        for related in causes.values():
            untold = [step for step in related if self._is_untold(step, _step_key(step))]
            # A merge that moves cost from one node to another is judged by what it adds.
            if min(_monthly(related), _monthly(untold)) >= self.floor:
                for team, group in _by_team(untold).items():
                    if _monthly(group) >= (_CENT if group[0].commit else self.floor):
                        yield self._step_alert(group, team)

    def spike_alerts(self, spikes: Iterable[Spike]) -> Iterator[Alert]:
        """One alert for each team and day."""
        days = defaultdict(list)
        for spike in spikes:
            is_news = self._is_recent(spike.date) and not spike.is_monthly
            if is_news and spike.amount >= self.floor and self._is_untold(spike, _spike_key(spike)):
                days[spike.date].append(spike)
        for day, related in sorted(days.items()):
            for team, group in _by_team(related).items():
                amounts = [(spike, self._signed(spike.amount)) for spike in group]
                total = self._signed(sum((spike.amount for spike in group), Decimal(0)))
                what = f"`{group[0].name}`" if len(group) == 1 else f"{len(group)} workloads"
                yield Alert(
                    kind="spike",
                    title=f"{total} above the usual on {what} on {day}",
                    lines=_lines(amounts, max(group, key=lambda spike: spike.amount)),
                    keys=tuple(f"{_spike_key(spike)}:{day}" for spike in group),
                    owner=team,
                )

    def _is_recent(self, day: date) -> bool:
        return (self.today - day).days <= RECENT_DAYS

    def _is_untold(self, found: CostStep | Spike, key: str) -> bool:
        # More data can move a date a little; it is still the same event.
        days = _SAME_EVENT_DAYS[type(found)]
        keys = (f"{key}:{found.date + timedelta(off)}" for off in range(-days, days + 1))
        is_snoozed = any(name.lower() in self.snoozed for name in (found.subject, found.name))
        return not is_snoozed and not any(each in self.told(found.team) for each in keys)

    def _signed(self, amount: Decimal) -> str:
        return format_money(amount, self.currency, signed=True)

    def _step_alert(self, steps: list[CostStep], team: str | None) -> Alert:
        first = max(steps, key=lambda step: step.monthly)
        noun = "workloads" if any(step.part for step in steps) else "nodes"
        what = f"`{first.name}`" if len(steps) == 1 else f"{len(steps)} {noun}"
        since = min(step.date for step in steps)
        cause = f", after {first.merge}" if first.merge else ""
        return Alert(
            kind="step",
            title=f"{self._signed(_monthly(steps))} a month on {what} since {since}{cause}",
            lines=_lines(
                [(step, f"{self._signed(step.monthly)} a month") for step in steps], first
            ),
            keys=tuple(f"{_step_key(step)}:{step.date}" for step in steps),
            owner=team,
            url=first.url,
        )


def _step_key(step: CostStep) -> str:
    return f"step:{step.project}:{step.subject}:{'up' if step.monthly > 0 else 'down'}"


def _spike_key(spike: Spike) -> str:
    return f"spike:{spike.project}:{spike.subject}"


def _monthly(steps: Iterable[CostStep]) -> Decimal:
    return sum((step.monthly for step in steps), Decimal(0))


def _by_team(found: Iterable[_Found]) -> dict[str | None, list[_Found]]:
    teams = defaultdict(list)
    for each in found:
        teams[each.team].append(each)
    return teams


def _lines(amounts: Sequence[tuple[_Found, str]], largest: _Found) -> tuple[str, ...]:
    if len(amounts) == 1:
        known_as: list[str] = (
            [f"The ledger knows it as `{largest.subject}`."] if ":" in largest.subject else []
        )
        return (*largest.evidence, *known_as)
    lines: list[str] = [f"`{found.name}`: {amount}" for found, amount in amounts[:_MOST_LISTED]]
    if len(amounts) > _MOST_LISTED:
        lines.append(f"and {len(amounts) - _MOST_LISTED:,} more")
    return (*lines, f"On `{largest.name}`: {' '.join(largest.evidence)}")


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
    line = f"{spent} of {limit} is spent in {budget.month}; the month-end forecast is {month_end}."
    return f"{line} {budget_doubt(budget, currency)}".strip()


def budget_doubt(budget: BudgetStatus, currency: str) -> str:
    """Why a budget is not known to be within its limit; empty if its state is known."""
    if budget.state != "unknown":
        return ""
    if budget.spent is None:
        return "No spend matches it: check its team and platform."
    if budget.month_end is None:
        return "The ledger lacks some days of this month."
    if budget.has_unknown_cost:
        return "Some of this month's usage has no known cost."
    amount = format_money(budget.without_team, currency)
    return f"Another {amount} by the month's end has no team, and may be this team's."


def stale_alerts(sources: Iterable[Source], pulled: Mapping[str, str]) -> Iterator[Alert]:
    """One alert for each platform that is pulled, since its tables usually fail together.

    `pulled` has their titles by name.
    """
    by_platform: Mapping[str, list[Source]] = defaultdict(list)
    for source in sources:
        if source.stalled and source.platform in pulled:
            by_platform[source.platform].append(source)
    for platform, stale in by_platform.items():
        yield Alert(
            kind="stale",
            title=f"Data from {pulled[platform]} has stopped arriving",
            lines=(
                *(f"`{source.name}`: {source.problem}" for source in stale),
                "Costs are understated until it does. Run `cost-pipeline doctor`.",
            ),
            keys=tuple(f"stale:{source.name}:{source.covered_until}" for source in stale),
            subjects=(platform,),
        )
