"""Walks over a project's dependency graph."""

from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar

from cost_pipeline.manifest.project import Node

T = TypeVar("T")


class Graph:
    def __init__(self, nodes: Mapping[str, Node]) -> None:
        self._parents = {uid: node.parents for uid, node in nodes.items()}
        self._children: dict[str, list[str]] = {}
        for uid, parents in self._parents.items():
            for parent in parents:
                self._children.setdefault(parent, []).append(uid)

    def add_edge(self, parent: str, child: str) -> None:
        self._parents[child] = (*self._parents[child], parent)
        self._children.setdefault(parent, []).append(child)

    def parents(self, uid: str) -> Iterable[str]:
        return self._parents.get(uid, ())

    def children(self, uid: str) -> Iterable[str]:
        return self._children.get(uid, ())

    def descendants(self, start: Iterable[str], depth: int | None = None) -> set[str]:
        return reachable(start, self.children, depth)

    def ancestors(self, start: Iterable[str], depth: int | None = None) -> set[str]:
        return reachable(start, self.parents, depth)

    def in_build_order(self, uids: Iterable[str]) -> list[str]:
        """Parents first. Ties, and the nodes of a cycle, come by name."""
        wanted = set(uids)
        waiting = {uid: len(wanted.intersection(self.parents(uid))) for uid in sorted(wanted)}
        ordered = [uid for uid, count in waiting.items() if not count]
        for uid in ordered:
            for child in sorted(wanted.intersection(self.children(uid))):
                waiting[child] -= 1
                if not waiting[child]:
                    ordered.append(child)
        return ordered + [uid for uid, count in waiting.items() if count]


def reachable(
    start: Iterable[T], step: Callable[[T], Iterable[T]], depth: int | None = None
) -> set[T]:
    """Everything reached from `start` by applying `step` at least once and at most `depth`
    times."""
    reached: set[T] = set()
    frontier = set(start)
    while frontier and depth != 0:
        frontier = {after for uid in frontier for after in step(uid)} - reached
        reached |= frontier
        depth = depth and depth - 1
    return reached
