"""A saving, and the account that keeps two savings from claiming the same dollar."""

from decimal import Decimal
from typing import Literal

from msgspec import Struct

from cost_pipeline.check.edits.cause_names import short_name
from cost_pipeline.insights.nodes import NodeInfo, NodeKey
from cost_pipeline.insights.periods import per_month
from cost_pipeline.insights.savings.facts import Facts
from cost_pipeline.money import format_money

Certainty = Literal["measured", "estimated", "at_most", "unknown"]

LEAST_MONTHLY = Decimal(1)
_SHARED_COMPUTE = (
    "These are shares of shared compute: the bill falls only as far as that compute stops sooner."
)


class Saving(Struct, frozen=True, kw_only=True):
    kind: str
    node: str | None
    monthly: Decimal | None
    certainty: Certainty
    title: str
    evidence: tuple[str, ...]
    action: str
    edit: str
    """Lines to paste or run."""
    project: str | None = None
    related: tuple[str, ...] = ()
    """The nodes whose cost this saving claims."""


class Unclaimed:
    """Production cost by node. The first saving to take a node has all of it."""

    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._taken: set[NodeKey] = set()

    def __contains__(self, key: NodeKey) -> bool:
        return key in self._facts.rates and key not in self._taken

    def take(self, keys: list[NodeKey]) -> tuple[str, ...]:
        self._taken.update(keys)
        return tuple(key.node for key in keys)


def worthwhile(daily: float) -> bool:
    return per_month(daily) >= LEAST_MONTHLY


def a_month(facts: Facts, daily: float) -> str:
    return f"{format_money(per_month(daily), facts.currency)} a month"


def source_of(info: NodeInfo) -> str:
    return f"`{info.path}`" if info.path else f"the SQL of `{short_name(info.node)}`"


def times_a_day(rate: float) -> str:
    if rate < 0.75:
        return f"{rate * 7:.1f} times a week"
    times = round(rate, 1)
    return {1.0: "once a day", 2.0: "twice a day"}.get(times) or f"{times:g} times a day"


def sharing_caveat(facts: Facts, keys: list[NodeKey]) -> tuple[str, ...]:
    return (_SHARED_COMPUTE,) if any(facts.rates[key].shared for key in keys) else ()
