"""Write the query that gives a model's rows on base or on head, without building anything.

A parent that the change affects, or that the warehouse lacks, is replaced by its own SQL. Other
parents are read from their tables.
"""

import functools
from collections.abc import Callable, Iterable

from cost_pipeline.check.data.workbench import Workbench
from cost_pipeline.errors import InputError
from cost_pipeline.manifest.graph import Graph, reachable
from cost_pipeline.manifest.project import Node, Project
from cost_pipeline.sql.inlining import StandIn, single_query
from cost_pipeline.sql.parse import SqlError


def differing_nodes(base: Project, head: Project) -> set[str]:
    """The nodes whose SQL or seed data differs. Both sides must be compiled for the same target."""

    def recipe(node: Node | None) -> object:
        return node and (node.compiled_code, node.checksum, node.seed, node.config.column_types)

    def is_data(uid: str) -> bool:
        return uid.startswith(("model.", "seed.", "snapshot."))

    uids = filter(is_data, base.nodes.keys() | head.nodes.keys())
    return {uid for uid in uids if recipe(base.nodes.get(uid)) != recipe(head.nodes.get(uid))}


class SideQueries:
    def __init__(
        self,
        project: Project,
        differing: Iterable[str],
        workbench: Workbench,
        seed_query: Callable[[Node], str],
    ) -> None:
        self.nodes = project.nodes
        self._graph = Graph(project.nodes)
        self._affected = {*differing} | self._graph.descendants(differing)
        self._dialect = workbench.dialect
        self._has = functools.cache(workbench.has)
        self._seed_query = seed_query
        self._query = functools.cache(self._own_query)

    def stand_ins(self, uid: str, name: str) -> list[StandIn]:
        """The node's query under `name`, after those of its changed and unbuilt ancestors."""
        inlined = reachable(
            [uid], lambda child: filter(self._must_inline, self._graph.parents(child))
        )
        ancestors = (self.nodes[each] for each in self._graph.in_build_order(inlined))
        return [
            *(
                StandIn(n.relation_name, self._query(n.unique_id))
                for n in ancestors
                if n.relation_name
            ),
            StandIn(name, self._query(uid)),
        ]

    def _must_inline(self, uid: str) -> bool:
        node = self.nodes.get(uid)
        # A snapshot's rows are its history, which only its table holds.
        if node is None or node.resource_type not in ("model", "seed"):
            return False
        return uid in self._affected or not (node.relation_name and self._has(node.relation_name))

    def _own_query(self, uid: str) -> str:
        node = self.nodes[uid]
        if node.resource_type == "seed":
            return self._seed_query(node)
        if node.language != "sql":
            raise InputError(f"`{node.label}` is not a SQL model, so only a build gives its rows.")
        if node.compiled_code is None and not node.is_incremental:
            raise InputError(f"dbt could not compile `{node.label}`.", "Build its parents first.")
        if node.compiled_code is None:
            raise InputError(
                f"dbt gives no full-refresh SQL for `{node.label}`.",
                "Pass --increment to compare what its next run would select.",
            )
        try:
            return single_query(node.compiled_code, self._dialect)
        except SqlError as error:
            raise InputError(f"`{node.label}` was not run: {error}.") from None
