"""Shapes that come from a list of columns, not from SQL: a catalog, a contract or a seed."""

from collections.abc import Iterable

from msgspec.structs import replace

from cost_pipeline.check.adapters.adapter import SNAPSHOT_COLUMNS, SNAPSHOT_SETTINGS, Adapter
from cost_pipeline.manifest.project import Column, Node, Project
from cost_pipeline.sql import types
from cost_pipeline.sql.shapes import Rows, Shape, cast_value, opaque_shape, unknown_shape
from cost_pipeline.sql.type_names import read_type

_SOME_DECIMAL = "DECIMAL(?)"


class ListedColumns:
    def __init__(self, base: Project, head: Project, dialect: str, adapter: Adapter) -> None:
        self._base, self._head, self.dialect, self._adapter = base, head, dialect, adapter
        self._is_current = head.has_current_catalog

    def as_stored(self, node: Node, shape: Shape) -> Shape:
        """The table of a node whose SQL gives `shape`. A snapshot also has dbt's own columns, and
        `append_new_columns` keeps those that older SQL left behind."""
        if (
            node.resource_type != "snapshot"
            and node.config.on_schema_change != "append_new_columns"
        ):
            return shape
        known = self._in_catalog(node)
        if node.resource_type == "snapshot" and not known:
            known = [Column(name) for name in SNAPSHOT_COLUMNS]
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
        uid, head = node.unique_id, self._head.nodes.get(node.unique_id)
        if node.seed:
            return self._seed_header(node)
        if node.config.contract_enforced and node.declared_columns:
            return self._listed(uid, [c for c in node.declared_columns if "." not in c.name])
        is_same_source = head and node.resource_type == "source" and head.relation == node.relation
        if head and head.catalog and is_same_source:
            return self._listed(uid, self._in_catalog(head), trusted=self._is_current)
        if node.catalog is None:
            return unknown_shape(uid)
        return self._listed(uid, self._in_catalog(node), trusted=False)

    def seed(self, node: Node) -> Shape:
        """A seed's shape. Each column's fingerprint is a hash of its values, so an edit to one
        column shows only in the columns downstream that are computed from it."""
        assert node.seed
        uid, pairs = (
            node.unique_id,
            zip(self._seed_header(node).columns, node.seed.digests, strict=True),
        )
        columns = tuple(replace(column, value=hash((uid, values))) for column, values in pairs)
        return Shape(columns, Rows(hash((uid, node.seed.rows))))

    def _seed_header(self, node: Node) -> Shape:
        assert node.seed
        uid, old = node.unique_id, self._base.nodes.get(node.unique_id)
        columns = self._in_catalog(old) if old else ()
        stored = {column.name.lower(): column.data_type for column in columns}
        stored |= {name.lower(): kind for name, kind in node.config.column_types.items()}
        return self._listed(uid, [Column(n, stored.get(n.lower())) for n in node.seed.columns])

    def retyped(self, shape: Shape, given: dict[str, str]) -> Shape:
        """A seed's shape under new `column_types`."""
        columns = {c.key: c for c in shape.columns}
        for name, text in sorted(given.items()):
            if column := shape.find(name.lower()):
                kind = read_type(text, self.dialect)
                columns[column.key] = replace(column, type=kind, value=cast_value(column, kind))
        return shape.changed(columns=tuple(columns.values()))

    def types_of(self, node: Node) -> dict[str, str]:
        """Those that its contract, or else the catalog, gives its columns."""
        columns = node.declared_columns if node.config.contract_enforced else self._in_catalog(node)
        return {column.key: column.type for column in self._listed(node.unique_id, columns).columns}

    def _in_catalog(self, node: Node) -> list[Column]:
        columns = node.catalog.columns if node.catalog else ()
        if not self._adapter.catalog_omits_digits:
            return list(columns)
        return [Column(c.name, _SOME_DECIMAL) if c.data_type == "NUMBER" else c for c in columns]

    def _listed(self, uid: str, columns: Iterable[Column], *, trusted: bool = True) -> Shape:
        def type_of(column: Column) -> str:
            if column.data_type and column.data_type != _SOME_DECIMAL:
                return read_type(column.data_type, self.dialect)
            unknown = types.unknown(uid, column.name.lower())
            return f"DECIMAL({unknown})" if column.data_type else unknown

        typed = [(column.name, type_of(column)) for column in columns]
        return opaque_shape(uid, typed, trusted=trusted)
