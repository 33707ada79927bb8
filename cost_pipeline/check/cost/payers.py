"""Who pays for a change. A view is free to build, so its bill goes to whatever reads it."""

from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from statistics import median_low

from cost_pipeline.check.comparison import Comparison
from cost_pipeline.check.cost.report import PayerKind, RunsSource
from cost_pipeline.check.cost.usage import Usage
from cost_pipeline.check.statements import Side
from cost_pipeline.manifest.graph import Graph, reachable
from cost_pipeline.manifest.project import Node
from cost_pipeline.sql.types import is_known

SIDES: tuple[Side, Side] = ("base", "head")


@dataclass(frozen=True)
class Payer:
    uid: str
    kind: PayerKind
    cause: str


def node_on(comparison: Comparison, side: Side, uid: str) -> Node | None:
    return (comparison.base if side == "base" else comparison.head).nodes.get(uid)


def graph_of(comparison: Comparison, side: Side) -> Graph:
    return comparison.base_graph if side == "base" else comparison.graph


def any_node(comparison: Comparison, uid: str) -> Node:
    return comparison.head.nodes.get(uid) or comparison.base.nodes[uid]


def is_virtual(node: Node | None) -> bool:
    """Its SQL runs as part of whatever reads it."""
    return (
        node is not None
        and node.resource_type == "model"
        and node.config.materialized in ("view", "ephemeral")
    )


def runs_sql(node: Node | None) -> bool:
    return (
        node is not None
        and node.resource_type in ("model", "snapshot", "test")
        and not is_virtual(node)
    )


def inputs(comparison: Comparison, side: Side, uid: str) -> set[str]:
    """All that a node's query reads: its parents, and the parents of those that are views."""

    def step(reader: str) -> Iterable[str]:
        passes_on = reader == uid or is_virtual(node_on(comparison, side, reader))
        return graph_of(comparison, side).parents(reader) if passes_on else ()

    return reachable([uid], step)


def readers(comparison: Comparison, side: Side, uid: str) -> set[str]:
    """The nodes whose queries read `uid`, directly or through views."""

    def step(read: str) -> Iterable[str]:
        passes_on = read == uid or is_virtual(node_on(comparison, side, read))
        return graph_of(comparison, side).children(read) if passes_on else ()

    return reachable([uid], step)


def find_payers(comparison: Comparison, edited: Iterable[str]) -> list[Payer]:
    """The edited nodes that run SQL on either side, and the readers whose scans they change."""
    payers: dict[str, Payer] = {}
    edited = sorted(edited)
    for uid in edited:
        if any(runs_sql(node_on(comparison, side, uid)) for side in SIDES):
            payers[uid] = Payer(uid, comparison.edits[uid].kind, uid)
    for uid in edited:
        if comparison.edits[uid].kind == "modified" and _changes_its_readers(comparison, uid):
            for reader in sorted(readers(comparison, "head", uid)):
                if runs_sql(comparison.head.nodes[reader]):
                    payers.setdefault(reader, Payer(reader, "reader", uid))
    return list(payers.values())


def _changes_its_readers(comparison: Comparison, uid: str) -> bool:
    base, head = comparison.base.nodes[uid], comparison.head.nodes[uid]
    if is_virtual(base) or is_virtual(head):
        return comparison.edits[uid].sql_changed or is_virtual(base) != is_virtual(head)
    if head.resource_type == "source":
        return base.relation != head.relation
    # A table's readers pay for its columns, not for the logic behind them.
    return runs_sql(head) and not keeps_its_columns(comparison, uid)


def keeps_its_columns(comparison: Comparison, uid: str) -> bool:
    """It is shown to select columns of the same names and known types on both sides."""
    before, after = (comparison.bound(side, uid) for side in SIDES)
    if before is None or after is None:
        return uid not in comparison.edits
    old, new = before.shape, after.shape
    return (
        old.by_key.keys() == new.by_key.keys()
        and [rest.excluded for rest in old.rests] == [rest.excluded for rest in new.rests]
        and (not new.is_open or new.starred.isdisjoint(comparison.edits))
        and all(
            column.type == new.by_key[key].type or not is_known(new.by_key[key].type)
            for key, column in old.by_key.items()
        )
    )


def runs_per_month(
    comparison: Comparison, uid: str, usage: Usage | None, assumed: Decimal
) -> tuple[Decimal, RunsSource]:
    """As observed; or, with no history, as often as its nearest neighbours typically do."""
    if usage is None:
        return assumed, "assumed"
    if own := usage.node(comparison.head.name, uid):
        return own.runs_per_month, "observed"
    graph = comparison.graph if uid in comparison.head.nodes else comparison.base_graph
    parents = list(graph.parents(uid))
    siblings = {each for parent in parents for each in readers(comparison, "base", parent)}
    is_test = uid.startswith("test.")
    alike = [sibling for sibling in siblings if sibling.startswith("test.") == is_test]
    # Tests often have a schedule of their own.
    for group in (alike, parents) if is_test else (parents, alike):
        seen = filter(None, (usage.node(comparison.head.name, other) for other in group))
        if rates := [node.runs_per_month for node in seen]:
            return median_low(rates), "neighbours"
    return assumed, "assumed"
