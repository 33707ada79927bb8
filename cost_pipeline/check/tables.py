"""The shape of each relation on each side, worked out only when something reads it."""

import functools
from collections.abc import Iterable

from msgspec.structs import replace

from cost_pipeline.check.plans import SNAPSHOT_SETTINGS
from cost_pipeline.check.statements import INLINED, Side, Statements
from cost_pipeline.manifest.graph import Graph, reachable
from cost_pipeline.manifest.project import Column, Node, Project
from cost_pipeline.sql import types
from cost_pipeline.sql.bind import OWN_TABLE, bind
from cost_pipeline.sql.queries import Queries
from cost_pipeline.sql.shapes import (
    Bound,
    Field,
    Rest,
    Rows,
    Shape,
    cast_value,
    opaque_shape,
    seen_from_outside,
    unknown_shape,
)
from cost_pipeline.sql.type_names import read_type

_SNAPSHOT_COLUMNS = ("dbt_scd_id", "dbt_updated_at", "dbt_valid_from", "dbt_valid_to")


class Tables:
    """A node that the change leaves alone has one shape, which serves both sides."""

    def __init__(
        self,
        projects: dict[Side, Project],
        graphs: dict[Side, Graph],
        statements: Statements,
        queries: Queries,
        dialect: str,
        see_through: set[str],
    ) -> None:
        """The data of `see_through` nodes is traced to their parents, not taken as given."""
        self._projects, self._graphs = projects, graphs
        self._statements, self._queries, self._dialect = statements, queries, dialect
        self._see_through = see_through
        self._from_sql = set(see_through)
        self._changed: dict[tuple[Side, str], Shape] = {}
        self._unchanged: dict[str, Shape] = {}
        self._proven: set[int] = set()
        self._named_types: dict[str, str] = {}

    def of(self, side: Side, uid: str) -> Shape:
        """As the node's children see it."""
        if shape := self._changed.get((side, uid)):
            return shape
        if uid not in self._unchanged:
            self._settle([uid])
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
        learns: bool | None = None,
    ) -> Bound | str:
        """A string says why the SQL cannot be analysed. `this` is the node's existing table."""
        query = self._queries.get(sql)
        if isinstance(query, str):
            return query
        own = seen_from_outside(OWN_TABLE, this or unknown_shape(OWN_TABLE))
        parents = [*node.parents, *self._graphs[side].parents(node.unique_id)]
        self._settle([uid for uid in parents if (side, uid) not in self._changed])

        def table(path: tuple[str, ...]) -> Shape | None:
            uid = self._node_named(path, [node.unique_id, *parents])
            return own if uid == node.unique_id else self.of(side, uid) if uid else None

        try:
            bound = bind(
                query,
                self._dialect,
                table,
                self._proven,
                learns=side == "base" if learns is None else learns,
            )
        except RecursionError:
            return "it is nested too deeply"
        shape = self._with_named_types(bound.shape, node, side)
        if self._statements.asks_the_warehouse(node):
            shape = shape.changed(trusted=False)
        return replace(bound, shape=shape)

    def distrust_catalog(self, uids: Iterable[str]) -> bool:
        """Read these nodes' columns from their SQL from now on. False if that changes nothing."""

        def guessed(uid: str) -> bool:
            shape = self._unchanged.get(uid)
            return uid not in self._from_sql and not (shape and shape.trusted)

        def behind(uid: str) -> list[str]:
            return [parent for parent in self._graphs["base"].parents(uid) if guessed(parent)]

        start = set(filter(guessed, uids))
        doubted = {uid for uid in start | reachable(start, behind) if self._sql(uid)}
        self._from_sql |= doubted
        for uid in doubted:
            self._unchanged.pop(uid, None)
        return bool(doubted)

    def as_stored(self, node: Node, shape: Shape) -> Shape:
        """A table that is never rebuilt also has the columns that older SQL left in it."""
        if (
            node.resource_type != "snapshot"
            and node.config.on_schema_change != "append_new_columns"
        ):
            return shape
        known = list(node.catalog.columns) if node.catalog else []
        if node.resource_type == "snapshot" and not known:
            known = [Column(name) for name in _SNAPSHOT_COLUMNS]
        for setting in SNAPSHOT_SETTINGS if node.resource_type == "snapshot" else ():
            listed = {column.name.lower() for column in known}
            names = node.config.named_columns.get(setting, ())
            known += [Column(name) for name in names if name.lower() not in listed]
        extra = [column for column in known if column.name.lower() not in shape.by_key]
        is_sure = node.catalog is not None or node.resource_type != "snapshot"
        return shape.changed(
            columns=shape.columns + self._listed(node.unique_id, extra).columns,
            trusted=shape.trusted and is_sure,
        )

    def without_sql(self, node: Node) -> Shape:
        """What the catalog, a contract or a seed's file says."""
        uid, head = node.unique_id, self._projects["head"].nodes.get(node.unique_id)
        if node.seed:
            return self.seed(node, traced=False)
        if node.config.contract_enforced and node.declared_columns:
            return self._listed(uid, [c for c in node.declared_columns if "." not in c.name])
        is_same_source = head and node.resource_type == "source" and head.relation == node.relation
        catalog = (head.catalog if head and is_same_source else None) or node.catalog
        if catalog is None:
            return unknown_shape(uid)
        return self._listed(uid, catalog.columns, trusted=False)

    def seed(self, node: Node, *, traced: bool) -> Shape:
        """With `traced`, each column's fingerprint follows its values."""
        assert node.seed
        uid, old = node.unique_id, self._projects["base"].nodes.get(node.unique_id)
        stored = (
            {c.name.lower(): c.data_type for c in old.catalog.columns}
            if old and old.catalog
            else {}
        )
        stored |= {name.lower(): kind for name, kind in node.config.column_types.items()}
        shape = self._listed(uid, [Column(n, stored.get(n.lower())) for n in node.seed.columns])
        if not traced:
            return shape
        pairs = zip(shape.columns, node.seed.digests, strict=True)
        columns = tuple(replace(column, value=hash((uid, values))) for column, values in pairs)
        return Shape(columns, Rows(hash((uid, node.seed.rows))))

    def retyped(self, shape: Shape, given: dict[str, str]) -> Shape:
        """A seed's shape under new `column_types`."""
        columns = {c.key: c for c in shape.columns}
        for name, text in sorted(given.items()):
            if column := shape.find(name.lower()):
                kind = read_type(text, self._dialect)
                columns[column.key] = replace(column, type=kind, value=cast_value(column, kind))
        return shape.changed(columns=tuple(columns.values()))

    def _listed(self, uid: str, columns: Iterable[Column], *, trusted: bool = True) -> Shape:
        dialect = self._dialect
        typed = [
            (c.name, read_type(c.data_type, dialect))
            if c.data_type
            else (c.name, types.unknown(uid, c.name.lower()))
            for c in columns
        ]
        return opaque_shape(uid, typed, trusted=trusted)

    def _settle(self, uids: list[str]) -> None:
        """Work out unchanged shapes parents first, so that a long chain needs no deep stack."""

        def unsettled(among: Iterable[str]) -> list[str]:
            return [u for u in among if u not in self._unchanged]

        def needs(uid: str) -> list[str]:
            parents = self._graphs["base"].parents(uid) if self._needs_sql(uid) else ()
            return [u for u in unsettled(parents) if ("base", u) not in self._changed]

        if not (start := unsettled(uids)):
            return
        waiting = self._graphs["base"].in_build_order({*start, *reachable(start, needs)})
        self._queries.prefetch(self._sql(uid) for uid in waiting if self._needs_sql(uid))
        for uid in waiting:
            # Stands in meanwhile, should hard-coded names form a cycle.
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
            return self.without_sql(node)
        shape = bound.shape
        if uid not in self._see_through or node.resource_type == "snapshot":
            shape = _made_opaque(uid, shape)
        return self.as_stored(node, shape)

    def _outside(self, side: Side, uid: str, shape: Shape) -> Shape:
        unique = (shape.find(key) for key in self._unique_columns.get(uid, ()))
        keys = shape.keys | {frozenset([column.value]) for column in unique if column}
        return seen_from_outside(uid, shape.changed(keys=keys))

    def _with_named_types(self, shape: Shape, node: Node, side: Side) -> Shape:
        """Base's catalog and contract name the types that could not be inferred."""
        unnamed = {c.key: c.type for c in shape.columns if not types.is_known(c.type)}
        if not unnamed:
            return shape
        # An incremental table keeps its first types, whatever its SQL gives now.
        listed = node.catalog.columns if node.catalog else ()
        listed = node.declared_columns if node.config.contract_enforced else listed
        for column in listed if side == "base" else ():
            if column.data_type and (token := unnamed.get(column.name.lower())):
                self._named_types.setdefault(token, read_type(column.data_type, self._dialect))
        named = self._named_types
        columns = (replace(c, type=named[c.type]) if c.type in named else c for c in shape.columns)
        return shape.changed(columns=tuple(columns))

    def _node_named(self, path: tuple[str, ...], candidates: list[str]) -> str | None:
        for uid in candidates:
            for project in self._projects.values():
                node = project.nodes.get(uid)
                if node is None:
                    continue
                if node.relation is None:
                    if path == (INLINED + node.name.lower(),):
                        return uid
                elif node.relation.identifier.lower() == path[-1] and self._fits(node, path):
                    return uid
        return None

    def _fits(self, node: Node, path: tuple[str, ...]) -> bool:
        assert node.relation
        is_new = node.unique_id not in self._projects["base"].nodes
        # A new node's name was mapped to production's schema, so only its last part is the same.
        return node.relation.folded()[-len(path) :] == path or (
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


def _made_opaque(uid: str, shape: Shape) -> Shape:
    """The same names, types and keys, with fingerprints that do not depend on how we got them."""
    opaque = opaque_shape(uid, ((c.name, c.type) for c in shape.columns), trusted=shape.trusted)
    pairs = list(zip(shape.columns, opaque.columns, strict=True))
    values = {old.value: new.value for old, new in pairs}
    keys = {frozenset(map(values.__getitem__, key)) for key in shape.keys if key <= values.keys()}
    excluded = frozenset.intersection(*[rest.excluded for rest in shape.rests] or [frozenset()])
    rests = (
        [Rest(hash(uid), (), excluded, sum(rest.fewer for rest in shape.rests))]
        if shape.rests
        else []
    )
    columns = tuple(_with_members(new, old) for old, new in pairs)
    return opaque.changed(
        columns=columns, rests=tuple(rests), keys=frozenset(keys), left_out=shape.left_out
    )


def _with_members(opaque: Field, traced: Field) -> Field:
    if traced.members is None:
        return opaque
    members = (replace(m, value=hash((opaque.value, m.key)), members=None) for m in traced.members)
    return replace(opaque, members=tuple(members))
