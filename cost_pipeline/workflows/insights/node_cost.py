"""What one node has cost lately, and what testing it has."""

from datetime import date, timedelta
from decimal import Decimal

from msgspec import Struct

from cost_pipeline.insights.nodes import UNSTORED, find_node
from cost_pipeline.settings import Settings
from cost_pipeline.store.queries.costs import Breakdown, read_costs
from cost_pipeline.store.queries.marts import open_marts
from cost_pipeline.store.queries.spend import read_last_day
from cost_pipeline.store.queries.workloads import read_every_node


class Spend(Struct, frozen=True):
    name: str | None
    cost: Decimal | None
    builds: int
    incomplete: bool


class NodeSpend(Struct, frozen=True, kw_only=True):
    node: str
    materialized: str | None
    first_day: date
    last_day: date
    currency: str
    cost: Decimal | None
    """None when the ledger saw no build of it, or could price none."""
    by_target: tuple[Spend, ...]
    tests: tuple[Spend, ...]
    """Not part of `cost`."""
    notices: tuple[str, ...]


def node_spend(settings: Settings, name: str, days: int, currency: str | None = None) -> NodeSpend:
    """Over the ledger's last `days` days."""
    with open_marts(settings.home) as marts:
        nodes = {info.node: info for info in read_every_node(marts)}
        node = nodes[find_node(nodes.values(), name)]
        last = read_last_day(marts)
        first = last - timedelta(days - 1)
        own = read_costs(marts, "target", first, last, currency, {"node": node.node})
        tests = read_costs(marts, "node", first, last, currency, {"node_type": "test"})
    notices = [notice.message for notice in own.notices]
    if not own.rows:
        notices.append("The ledger saw no build of it in these days, so its cost is unknown.")
    if node.materialized in UNSTORED:
        notices.append("It stores nothing: each reader and each test pays for its query.")
    return NodeSpend(
        node=node.node,
        materialized=node.materialized,
        first_day=first,
        last_day=last,
        currency=own.currency,
        cost=own.total,
        by_target=_spends(own),
        tests=tuple(t for t in _spends(tests) if nodes[str(t.name)].attached_node == node.node),
        notices=tuple(notices),
    )


def _spends(costs: Breakdown) -> tuple[Spend, ...]:
    return tuple(Spend(row.key, row.cost, row.builds, row.incomplete) for row in costs.rows)
