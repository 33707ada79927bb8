"""The columns of each relation on each side, worked out only when something reads them.

The walk records the relations that the change alters. Any other has one shape for both sides,
taken from the catalog or a contract if there is one, because that saves parsing its SQL and that
of all its ancestors.
"""

import functools
from collections.abc import Container, Iterable

from msgspec.structs import replace

from cost_pipeline.check.edits.statements import ComparableSql, Side
from cost_pipeline.check.next_run.listed_columns import ListedColumns
from cost_pipeline.manifest.compiled_sql import INLINED
from cost_pipeline.manifest.graph import Graph, reachable
from cost_pipeline.manifest.project import Node, Project
from cost_pipeline.sql import types
from cost_pipeline.sql.bind import bind
from cost_pipeline.sql.queries import Queries
from cost_pipeline.sql.result_types import LearntTypes
from cost_pipeline.sql.shapes import (
    OWN_TABLE,
    Bound,
    Shape,
    as_read_by_children,
    unknown_shape,
    without_lineage,
)


class RelationShapes:
    def __init__(
        self,
        projects: dict[Side, Project],
        graphs: dict[Side, Graph],
        statements: ComparableSql,
        queries: Queries,
        listed: ListedColumns,
        traced: set[str],
    ) -> None:
        """The columns of `traced` nodes are followed through their SQL to their parents' columns.
        Any other unchanged node is treated as a source of raw data."""
        self._projects, self._graphs = projects, graphs
        self._statements, self._queries, self._dialect = statements, queries, listed.dialect
        self.listed = listed
        self._traced = traced
        self._from_sql = set(traced)
        self._changed: dict[tuple[Side, str], Shape] = {}
        self._unchanged: dict[str, Shape] = {}
        self._expected: set[str] = set()
        self._proven: set[int] = set()
        """Unknown columns that must exist, because SQL that runs in production reads them."""
        self._types = LearntTypes(listed.dialect)

    def of(self, side: Side, uid: str) -> Shape:
        """The node's shape as its children read it."""
        if shape := self._changed.get((side, uid)):
            return shape
        if uid not in self._unchanged:
            self._work_out([uid])
        return self._unchanged[uid]

    def record(self, uid: str, before: Shape | None, after: Shape) -> None:
        if before:
            self._changed["base", uid] = self._outside("base", uid, before)
        self._changed["head", uid] = self._outside("head", uid, after)

    def bind(
        self,
        side: Side,
        node: Node,
        sql: str,
        this: Shape | None = None,
        *,
        is_deployed: bool | None = None,
        is_complete: bool = False,
    ) -> Bound | str:
        """Resolve `sql` against the node's parents. A string result says why that cannot be done.

        `this` is the node's existing table. `is_deployed` says that the SQL runs in production, so
        every column that it reads must exist; it defaults to true for base. `is_complete` says that
        the SQL has all its columns, even though a macro wrote them.
        """
        query = self._queries.get(sql)
        if isinstance(query, str):
            return query
        own = as_read_by_children(OWN_TABLE, this or unknown_shape(OWN_TABLE))
        parents = [*node.parents, *self._graphs[side].parents(node.unique_id)]
        if node.inlined is None and INLINED in sql:
            # The statement may hold its ephemeral parents' SQL, which names their parents.
            nodes = self._projects[side].nodes
            parents += reachable(
                parents, lambda u: nodes[u].parents if u in nodes and nodes[u].is_ephemeral else ()
            )
        self._work_out([uid for uid in parents if (side, uid) not in self._changed])

        def table(path: tuple[str, ...]) -> Shape | None:
            uid = self._node_named(path, [node.unique_id, *parents])
            return own if uid == node.unique_id else self.of(side, uid) if uid else None

        bound = bind(
            query,
            self._dialect,
            table,
            self._proven,
            recipes=self._types.recipes,
            variables=node.sql_variables,
            is_deployed=side == "base" if is_deployed is None else is_deployed,
        )
        if isinstance(bound, str):
            return bound
        shape = self._with_named_types(bound.shape, node, side)
        if not is_complete and self._statements.asks_the_warehouse(node):
            shape = shape.changed(trusted=False)
        return replace(bound, shape=shape)

    def prefer_sql(self, uids: Iterable[str]) -> bool:
        """Read these nodes' columns from their SQL from now on. False if that changes nothing."""

        def is_from_catalog(uid: str) -> bool:
            shape = self._unchanged.get(uid)
            return uid not in self._from_sql and not (shape and shape.trusted)

        def listed_parents(uid: str) -> list[str]:
            return [
                parent for parent in self._graphs["base"].parents(uid) if is_from_catalog(parent)
            ]

        start = set(filter(is_from_catalog, uids))
        doubted = {uid for uid in start | reachable(start, listed_parents) if self._sql(uid)}
        self._from_sql |= doubted
        for uid in doubted:
            self._unchanged.pop(uid, None)
        return bool(doubted)

    def expect(self, uids: Iterable[str]) -> None:
        """Say that these nodes' shapes will be asked for, so that their SQL is parsed ahead."""
        for uid in self._not_worked_out(uids, self._expected):
            self._expected.add(uid)
            self._queries.expect([self._sql(uid)] if self._needs_sql(uid) else [])

    def _not_worked_out(self, uids: Iterable[str], done: Container[str]) -> list[str]:
        """Those of `uids` that are not `done`, and the ancestors that they need, parents first."""

        def needs(uid: str) -> list[str]:
            parents = self._graphs["base"].parents(uid) if self._needs_sql(uid) else ()
            return [u for u in parents if u not in done and ("base", u) not in self._changed]

        start = [uid for uid in uids if uid not in done]
        return start and self._graphs["base"].in_build_order({*start, *reachable(start, needs)})

    def _work_out(self, uids: list[str]) -> None:
        """Work out unchanged shapes parents first, so that a long chain needs no deep stack."""
        waiting = self._not_worked_out(uids, self._unchanged)
        for uid in waiting:
            # A placeholder, in case hard-coded table names form a cycle.
            self._unchanged[uid] = unknown_shape(uid, (uid,))
        for uid in waiting:
            self._unchanged[uid] = self._outside("base", uid, self._unchanged_shape(uid))

    def _needs_sql(self, uid: str) -> bool:
        node = self._node(uid)
        is_listed = node is None or node.catalog or node.config.contract_enforced
        return (uid in self._from_sql or not is_listed) and self._sql(uid) is not None

    def _unchanged_shape(self, uid: str) -> Shape:
        node, sql = self._node(uid), self._sql(uid) if self._needs_sql(uid) else None
        if node is None:
            return unknown_shape(uid)
        bound = self.bind("base", node, sql) if sql else None
        if not isinstance(bound, Bound):
            return self.listed.without_sql(node)
        shape = bound.shape
        if uid not in self._traced or node.resource_type == "snapshot":
            shape = without_lineage(uid, shape)
        return self.listed.as_stored(node, shape)

    def _outside(self, side: Side, uid: str, shape: Shape) -> Shape:
        unique = (shape.find(key) for key in self._unique_columns.get(uid, ()))
        keys = shape.keys | {frozenset([column.value]) for column in unique if column}
        return as_read_by_children(uid, shape.changed(keys=keys))

    def _with_named_types(self, shape: Shape, node: Node, side: Side) -> Shape:
        """Fill in the types that could not be inferred from SQL, from base's catalog or
        contract."""
        unnamed = {c.key: c.type for c in shape.columns if not types.is_known(c.type)}
        if not unnamed:
            return shape
        for key, kind in self.listed.types_of(node).items() if side == "base" else ():
            if key in unnamed and types.is_known(kind):
                self._types.named.setdefault(unnamed[key], kind)
        if not self._types.named:
            return shape
        type_of = self._types.type_of
        columns = (
            replace(c, type=type_of(c.type)) if c.key in unnamed else c for c in shape.columns
        )
        return shape.changed(columns=tuple(columns))

    def _node_named(self, path: tuple[str, ...], candidates: list[str]) -> str | None:
        for uid in candidates:
            for project in self._projects.values():
                node = project.nodes.get(uid)
                if node is None:
                    continue
                if node.relation is None:
                    if path[0] in (f"{INLINED}{name}".lower() for name in (node.name, node.alias)):
                        return uid
                elif node.relation.identifier.lower() == path[-1] and self._fits(node, path):
                    return uid
        return None

    def _fits(self, node: Node, path: tuple[str, ...]) -> bool:
        assert node.relation
        old = self._projects["base"].nodes.get(node.unique_id)
        is_new = old is None or old.relation is None
        # A new node's name was mapped to production's schema, so only its last part is the same.
        return node.relation.folded().parts[-len(path) :] == path or (
            is_new and node.resource_type != "source"
        )

    def _node(self, uid: str) -> Node | None:
        return self._projects["base"].nodes.get(uid) or self._projects["head"].nodes.get(uid)

    def _sql(self, uid: str) -> str | None:
        node = self._projects["base"].nodes.get(uid)
        if node is None or node.language != "sql":
            return None
        forms = self._statements.own("base", uid)
        return forms.full or forms.incremental

    @functools.cached_property
    def _unique_columns(self) -> dict[str, list[str]]:
        """A column with a `unique` test is taken to be a key."""
        found: dict[str, list[str]] = {}
        for test in self._projects["head"].nodes.values():
            if test.test_name == "unique" and test.tested_column and len(test.parents) == 1:
                if "where" not in test.config.other:
                    found.setdefault(test.parents[0], []).append(test.tested_column.lower())
        return found
