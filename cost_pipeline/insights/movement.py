"""Splits the change between two periods into parts that add up to it exactly."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from decimal import Decimal
from typing import Literal

from msgspec import Struct

from cost_pipeline.insights.periods import Period

Part = Literal[
    "new_nodes",
    "removed_nodes",
    "more_builds",
    "dearer_builds",
    "prices",
    "idle",
    "other_clients",
    "ci_and_dev",
    "direct",
    "unattributed",
]
_WORDING: dict[Part, tuple[str, str]] = {
    "new_nodes": ("New nodes", "New nodes"),
    "removed_nodes": ("Removed nodes", "Removed nodes"),
    "more_builds": ("More builds", "Fewer builds"),
    "dearer_builds": ("Dearer builds", "Cheaper builds"),
    "prices": ("Prices and credits", "Prices and credits"),
    "idle": ("More idle time", "Less idle time"),
    "other_clients": ("Queries outside dbt", "Queries outside dbt"),
    "ci_and_dev": ("CI and development", "CI and development"),
    "direct": ("Workloads billed directly", "Workloads billed directly"),
    "unattributed": ("Spend with no workload", "Spend with no workload"),
}
_OF_NODES = ("new_nodes", "removed_nodes", "more_builds", "dearer_builds")
_MOST_CAUSES = 40
_PRECISION = Decimal("1e-12")


class Usage(Struct, frozen=True, gc=False):
    cost: Decimal = Decimal(0)
    steady_cost: Decimal = Decimal(0)
    """What the same usage costs at one price for both periods."""
    builds: int = 0


class Spender(Struct, frozen=True, gc=False):
    """A production node, or another workload, in both periods."""

    part: Part | None
    """Where its change belongs; None for a node, whose change is split."""
    platform: str
    project: str | None
    subject: str | None
    """None for the sum of workloads that moved too little to be named."""
    before: Usage
    after: Usage
    team: str | None = None
    has_unknown_cost: bool = False


class Cause(Struct, frozen=True, kw_only=True):
    part: Part
    label: str
    subject: str
    name: str = ""
    team: str | None = None
    project: str | None
    is_node: bool
    amount: Decimal


class PartTotal(Struct, frozen=True):
    part: Part
    label: str
    amount: Decimal


class TeamChange(Struct, frozen=True):
    team: str | None
    before: Decimal
    after: Decimal
    change: Decimal


class Handover(Struct, frozen=True, kw_only=True):
    """A workload that changed hands, which moves two teams' spend and not the bill."""

    subject: str
    name: str
    old_team: str | None
    new_team: str | None
    amount: Decimal
    """How much of the old team's fall, and of the new team's rise, this is."""


class Movement(Struct, frozen=True, kw_only=True):
    before: Period
    after: Period
    cost_before: Decimal
    cost_after: Decimal
    change: Decimal
    parts: tuple[PartTotal, ...]
    causes: tuple[Cause, ...]
    """The largest single contributions, either way."""
    teams: tuple[TeamChange, ...] = ()
    """Dearest first."""
    handovers: tuple[Handover, ...] = ()


def split_change(
    spenders: Iterable[Spender],
    before: Period,
    after: Period,
    teams: Iterable[TeamChange],
    names_of: Callable[[set[str]], Mapping[str, str]],
) -> Movement:
    cost_before = cost_after = Decimal(0)
    parts = dict.fromkeys(_WORDING, Decimal(0))
    amounts: dict[tuple[Part, str, str | None, str | None], Decimal] = defaultdict(Decimal)
    for spender in spenders:
        cost_before += spender.before.cost
        cost_after += spender.after.cost
        usage = spender.after.steady_cost - spender.before.steady_cost
        price = spender.after.cost - spender.before.cost - usage
        parts["prices"] += price
        amounts["prices", f"prices:{spender.platform}", None, None] += price
        for part, amount in _usage_parts(spender, usage):
            parts[part] += amount
            if spender.subject:
                amounts[part, spender.subject, spender.project, spender.team] += amount

    largest = heapq.nsmallest(
        _MOST_CAUSES, amounts.items(), key=lambda item: (-abs(item[1]), item[0][:2])
    )
    names = names_of({subject for (_, subject, _, _), _ in largest})
    return Movement(
        before=before,
        after=after,
        cost_before=cost_before,
        cost_after=cost_after,
        change=cost_after - cost_before,
        parts=tuple(
            PartTotal(part, label_of(part, amount), amount) for part, amount in parts.items()
        ),
        causes=tuple(
            Cause(
                part=part,
                label=label_of(part, amount),
                subject=subject,
                project=project,
                name=names[subject],
                team=team,
                is_node=part in _OF_NODES,
                amount=amount,
            )
            for (part, subject, project, team), amount in largest
            if round(amount, 2)
        ),
        teams=tuple(teams),
    )


def _usage_parts(spender: Spender, change: Decimal) -> Iterator[tuple[Part, Decimal]]:
    before, after = spender.before, spender.after
    if spender.part:
        yield spender.part, change
    elif not (before.builds or before.cost):
        yield "new_nodes", change
    elif not (after.builds or after.cost):
        yield "removed_nodes", change
    elif before.builds:
        # Extra builds are valued at the old cost of one; the rest is what each now costs more.
        more = before.steady_cost * (after.builds - before.builds) / before.builds
        more = more.quantize(_PRECISION)
        yield "more_builds", more
        yield "dearer_builds", change - more
    else:
        yield "dearer_builds", change


def label_of(part: Part, amount: Decimal) -> str:
    return _WORDING[part][amount < 0]
