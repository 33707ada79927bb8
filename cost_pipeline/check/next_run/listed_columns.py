"""Shapes that come from a list of columns, not from SQL: a catalog, a contract or a seed."""

from collections.abc import Iterable

from msgspec.structs import replace

from cost_pipeline.check.next_run.catalog_trust import is_current
from cost_pipeline.check.next_run.plans import SNAPSHOT_SETTINGS
from cost_pipeline.manifest.project import Column, Node, Project
from cost_pipeline.sql import types
from cost_pipeline.sql.shapes import Rows, Shape, cast_value, opaque_shape, unknown_shape
from cost_pipeline.sql.type_names import read_type

_SNAPSHOT_COLUMNS = ("dbt_scd_id", "dbt_updated_at", "dbt_valid_from", "dbt_valid_to")


class ListedColumns:
    def __init__(self, base: Project, head: Project, dialect: str) -> None:
        self._base, self._head, self._dialect = base, head, dialect
        self._is_current = is_current(head)

    def as_stored(self, node: Node, shape: Shape) -> Shape:
        """The table of a node whose SQL gives `shape`. A snapshot also has dbt's own columns, and
        `append_new_columns` keeps those that older SQL left behind."""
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
        uid, head = node.unique_id, self._head.nodes.get(node.unique_id)
        if node.seed:
            return self._seed_header(node)
        if node.config.contract_enforced and node.declared_columns:
            return self._listed(uid, [c for c in node.declared_columns if "." not in c.name])
        is_same_source = head and node.resource_type == "source" and head.relation == node.relation
        if head and head.catalog and is_same_source:
            return self._listed(uid, head.catalog.columns, trusted=self._is_current)
        if node.catalog is None:
            return unknown_shape(uid)
        return self._listed(uid, node.catalog.columns, trusted=False)

    def seed(self, node: Node) -> Shape:
        """A column's fingerprint follows its values, so that an edit shows in what it feeds."""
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
        columns = old.catalog.columns if old and old.catalog else ()
        stored = {column.name.lower(): column.data_type for column in columns}
        stored |= {name.lower(): kind for name, kind in node.config.column_types.items()}
        return self._listed(uid, [Column(n, stored.get(n.lower())) for n in node.seed.columns])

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
