"""Find what a node's query reads, and who reads a node, looking through views.

A view's SQL runs as part of the query that reads it. So with table -> view -> model, the model
reads the table, and pays for that.
"""

from collections.abc import Iterable

from cost_pipeline.check.edits.statements import Side
from cost_pipeline.check.next_run.comparison import Comparison
from cost_pipeline.manifest.graph import Graph, reachable
from cost_pipeline.manifest.project import Node


def node_on(comparison: Comparison, side: Side, uid: str) -> Node | None:
    return (comparison.base if side == "base" else comparison.head).nodes.get(uid)


def graph_of(comparison: Comparison, side: Side) -> Graph:
    return comparison.base_graph if side == "base" else comparison.graph


def any_node(comparison: Comparison, uid: str) -> Node:
    """The node in head, or in base if the change removes it."""
    return comparison.head.nodes.get(uid) or comparison.base.nodes[uid]


def is_virtual(node: Node | None) -> bool:
    """It is a view or an ephemeral model, whose SQL runs as part of whatever reads it."""
    return (
        node is not None
        and node.resource_type == "model"
        and node.config.materialized in ("view", "ephemeral")
    )


def runs_sql(node: Node | None) -> bool:
    """Building it runs a query: it is a table-like model, a snapshot or a test."""
    return (
        node is not None
        and node.resource_type in ("model", "snapshot", "test")
        and not is_virtual(node)
    )


def only_counts(node: Node | None) -> bool:
    """dbt wraps the test in `select count(*)`, so the columns that it only selects are not read."""
    return (
        node is not None
        and node.resource_type == "test"
        and {"store_failures", "fail_calc"}.isdisjoint(node.config.other)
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
