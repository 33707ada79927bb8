"""What one node has cost lately, and what testing it has."""

from datetime import date, timedelta
from decimal import Decimal

from msgspec import Struct

from cost_pipeline.insights.nodes import UNSTORED, NodeInfo, find_node
from cost_pipeline.settings import Settings
from cost_pipeline.store.costs import Breakdown, read_costs
from cost_pipeline.store.marts import open_marts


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
        known = marts.rows("""
            select node, any_value(materialized) as materialized,
                any_value(attached_node) as attached_node
            from (select node, materialized, attached_node from dim_nodes
                union all by name select distinct node from fct_costs where node is not null)
            group by node
        """)
        nodes = {row["node"]: NodeInfo(project=None, **row) for row in known}
        node = nodes[find_node(nodes.values(), name)]
        [ledger] = marts.rows("select coalesce(max(day), today()) as last_day from fct_costs")
        last = ledger["last_day"]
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
