"""A FROM clause: what each join does to the rows, and to the keys that tell them apart."""

from collections.abc import Iterable
from dataclasses import dataclass

from msgspec.structs import replace

from cost_pipeline.sql import tree
from cost_pipeline.sql.conditions import equated_refs, ties_rows
from cost_pipeline.sql.evaluate import Evaluator
from cost_pipeline.sql.scope import Entry, Scope
from cost_pipeline.sql.shapes import Field, Join, Outline, Rows, origins_of
from cost_pipeline.sql.synonyms import conjuncts

NO_KEYS: frozenset[frozenset[int]] = frozenset()
_NO_TABLE = Rows(0)
_INNER = ("inner", "cross")
_MOST_KEPT = 32
_TOO_MANY = frozenset([1])
"""Stands for more tables than are kept, so for any table."""


@dataclass(slots=True)
class From:
    """The clause so far. With no table yet it has one row."""

    scope: Scope
    evaluator: Evaluator
    where: tree.Expr | None
    rows: Rows = _NO_TABLE
    keys: frozenset[frozenset[int]] = frozenset([frozenset()])

    def add(self, source: tree.Source, entry: Entry) -> Join | None:
        """Bring the entry into scope. The result describes its join, if it is a joined table."""
        scope, right = self.scope, entry.shape
        before = list(scope.entries)
        scope.entries.append(entry)
        if not before:
            self.rows, self.keys = right.rows, right.keys
            return None

        # Values need a salt only to tell them from the same table's on the other side.
        salt = hash((right.rows.value, sum(e.shape.rows == right.rows for e in before)))
        tables = all_tables((self.rows, right.rows))
        is_apart = tables != _TOO_MANY and self.rows.tables.isdisjoint(right.rows.tables)
        entry.salt = 0 if is_apart else salt
        shared = source.using
        if source.natural:
            shared = tuple(k for k in right.by_key if any(k in e.shape.by_key for e in before))
        pairs = [(scope.in_entries(key, before), scope.in_entries(key, [entry])) for key in shared]
        conditions = [self.evaluator.evaluate(part, scope) for part in conjuncts(source.on)]
        tests = {hash(("EQ", "", 0, *sorted((a.value, b.value)))) for a, b in pairs}
        how = frozenset(tests | {condition.value for condition in conditions})
        origins = origins_of([*conditions, *(column for pair in pairs for column in pair)])
        origins |= right.rows.origins
        if source.on is not None:
            scope.note_filters(source.on)
        is_single = _matches_one_row(source, shared, entry)

        salt = hash((salt, how))
        is_product = is_apart and source.join in _INNER
        entry.salt, entry.hidden = 0 if is_product else salt, frozenset(shared)
        entry.in_star = source.join not in ("semi", "anti")
        if not entry.in_star:
            scope.entries.pop()
        if source.join in (*_INNER, "left"):
            product = (right.rows.source, right.rows.filters | how) if is_product else None
            rows = _extended(self.rows, salt, product, is_single, source.join != "left")
        else:
            rows = self.rows.then(source.join, salt)
        self.rows = replace(rows, origins=rows.origins | origins, joined=tables)
        self.keys = self.keys if is_single and source.join in ("left", "inner") else NO_KEYS
        if isinstance(source.origin, tree.Call):
            return None
        nodes = frozenset(node for node, _ in origins_of(right.columns)) | right.starred
        return Join(source.join, bool(pairs) or is_single or ties_rows(source, self.where), nodes)


def all_tables(sides: Iterable[Rows]) -> frozenset[int]:
    found = frozenset[int]().union(*(rows.tables for rows in sides))
    return _TOO_MANY if len(found) > _MOST_KEPT or found >= _TOO_MANY else found


def _extended(
    left: Rows, salt: int, product: Outline | None, is_single: bool, must_match: bool
) -> Rows:
    """Sources add up and conditions pool, so the order of joins and filters does not count.

    An inner join is the `product` of its sides, or else a left join that must find a match.
    """
    added, matched = 0 if is_single else salt, frozenset([salt] * must_match)
    source, conditions = left.outline
    loosely = source + added, conditions | matched
    more, filters = product or (added, matched)
    rows = Rows(left.source + more, left.filters | filters, left.origins, loosely)
    # Down a long chain of models, these sets would outgrow their use.
    return rows.then() if len(rows.filters) + len(conditions) > 4 * _MOST_KEPT else rows


def _matches_one_row(source: tree.Source, shared: tuple[str, ...], entry: Entry) -> bool:
    """The join cannot repeat a row of its left side."""
    shape = entry.shape
    if not shape.keys:
        return False

    def own(ref: tree.Ref) -> Field | None:
        is_qualified = len(ref.path) == 2 and ref.path[0] == entry.alias
        return shape.find(ref.path[1]) if is_qualified else shape.by_key.get(".".join(ref.path))

    columns = [shape.find(key) for key in shared]
    columns += [own(ref) for ref, others in equated_refs(source.on) if not any(map(own, others))]
    equated = {column.value for column in columns if column}
    return any(key <= equated for key in shape.keys)
