"""A FROM clause: what each join does to the rows, and to the keys that tell them apart."""

from dataclasses import dataclass

from msgspec.structs import replace

from cost_pipeline.sql import tree
from cost_pipeline.sql.conditions import equated_refs, ties_rows
from cost_pipeline.sql.evaluate import Evaluator
from cost_pipeline.sql.scope import Entry, Scope
from cost_pipeline.sql.shapes import Field, Join, Rows, origins_of

NO_KEYS: frozenset[frozenset[int]] = frozenset()
_NO_TABLE = Rows(0)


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

        entry.salt = hash((right.rows.value, sum(e.shape.rows == right.rows for e in before)))
        shared = source.using
        if source.natural:
            shared = tuple(k for k in right.by_key if any(k in e.shape.by_key for e in before))
        pairs = [(scope.in_entries(key, before), scope.in_entries(key, [entry])) for key in shared]
        conditions = [self.evaluator.evaluate(part, scope) for part in tree.conjuncts(source.on)]
        tests = {hash(("EQ", "", 0, *sorted((a.value, b.value)))) for a, b in pairs}
        how = frozenset(tests | {condition.value for condition in conditions})
        origins = origins_of([*conditions, *(column for pair in pairs for column in pair)])
        origins |= right.rows.origins
        if source.on is not None:
            scope.note_filters(source.on)
        is_single = _matches_one_row(source, shared, entry)

        entry.salt = hash((entry.salt, how))
        entry.hidden = frozenset(shared)
        entry.in_star = source.join not in ("semi", "anti")
        if not entry.in_star:
            scope.entries.pop()
        if is_single and source.join == "left":
            self.rows = replace(self.rows, origins=self.rows.origins | origins)
        else:
            loosely = None
            if source.join in ("left", "inner"):
                # An inner join is a left join with one more condition: that there is a match.
                left, met = self.rows.outline
                left = left if is_single else hash((left, entry.salt))
                loosely = left, met | {entry.salt} if source.join == "inner" else met
            self.rows = self.rows.then(source.join, entry.salt, origins=origins, loosely=loosely)
            self.keys = self.keys if is_single and source.join == "inner" else NO_KEYS
        if isinstance(source.origin, tree.Call):
            return None
        nodes = frozenset(node for node, _ in origins_of(right.columns)) | right.starred
        return Join(source.join, bool(pairs) or is_single or ties_rows(source, self.where), nodes)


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
