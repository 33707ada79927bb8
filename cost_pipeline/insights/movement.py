"""Splits the change between two periods into parts that add up to it exactly."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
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
    "unattributed",
]
_WORDING: dict[Part, tuple[str, str]] = {
    "new_nodes": ("New nodes", "New nodes"),
    "removed_nodes": ("Removed nodes", "Removed nodes"),
    "more_builds": ("More builds", "Fewer builds"),
    "dearer_builds": ("Dearer builds", "Cheaper builds"),
    "prices": ("Prices and credits", "Prices and credits"),
    "idle": ("More idle time", "Less idle time"),
    "other_clients": ("Other clients", "Other clients"),
    "ci_and_dev": ("CI and development", "CI and development"),
    "unattributed": ("Spend with no query", "Spend with no query"),
}
_MOST_CAUSES = 40
_PRECISION = Decimal("1e-12")


class Usage(Struct, frozen=True, gc=False):
    cost: Decimal = Decimal(0)
    steady_cost: Decimal = Decimal(0)
    """What the same usage costs at one price for both periods."""
    builds: int = 0


class Spender(Struct, frozen=True, gc=False):
    """A production node, or a line of the bill that is not one, in both periods."""

    part: Part | None
    """Where its change belongs; None for a node, whose change is split."""
    platform: str
    project: str | None
    name: str
    before: Usage
    after: Usage
    has_unknown_cost: bool = False


class Cause(Struct, frozen=True, kw_only=True):
    part: Part
    label: str
    subject: str
    """A node's unique id, or a client, warehouse, target, product or platform."""
    project: str | None
    is_node: bool
    amount: Decimal


class PartTotal(Struct, frozen=True):
    part: Part
    label: str
    amount: Decimal


class Movement(Struct, frozen=True, kw_only=True):
    before: Period
    after: Period
    cost_before: Decimal
    cost_after: Decimal
    change: Decimal
    parts: tuple[PartTotal, ...]
    causes: tuple[Cause, ...]
    """The largest single contributions, either way."""


def split_change(spenders: Iterable[Spender], before: Period, after: Period) -> Movement:
    cost_before = cost_after = Decimal(0)
    parts = dict.fromkeys(_WORDING, Decimal(0))
    amounts: dict[tuple[Part, str, str | None, bool], Decimal] = defaultdict(Decimal)
    for spender in spenders:
        cost_before += spender.before.cost
        cost_after += spender.after.cost
        usage = spender.after.steady_cost - spender.before.steady_cost
        price = spender.after.cost - spender.before.cost - usage
        parts["prices"] += price
        amounts["prices", spender.platform, None, False] += price
        for part, amount in _usage_parts(spender, usage):
            parts[part] += amount
            amounts[part, spender.name, spender.project, spender.part is None] += amount

    largest = sorted(amounts.items(), key=lambda item: (-abs(item[1]), item[0][:2]))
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
                is_node=is_node,
                amount=amount,
            )
            for (part, subject, project, is_node), amount in largest[:_MOST_CAUSES]
            if round(amount, 2)
        ),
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
