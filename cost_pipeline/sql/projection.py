"""A select list, with each `*` expanded."""

import contextlib
import itertools
import re
from dataclasses import dataclass, field

from cost_pipeline.sql import tree, types
from cost_pipeline.sql.conditions import scalar_inputs
from cost_pipeline.sql.evaluate import Evaluator
from cost_pipeline.sql.scope import Entry, Scope
from cost_pipeline.sql.shapes import (
    Field,
    Rest,
    Rows,
    Shape,
    members_of,
    origins_of,
    values_of,
)

# No group is repeated, so Python reads it as the warehouse does, and quickly.
_PLAIN_REGEX = re.compile(r"(?!.*\)[*+{])(?:[^*+]*[*+]){0,3}[^*+]*")


@dataclass(slots=True)
class Projection:
    """Collects output columns, item by item."""

    scope: Scope
    evaluator: Evaluator
    dialect: str
    columns: list[Field] = field(default_factory=list)
    grouped: list[Field] = field(default_factory=list)
    """The columns that aggregate nothing, which is what GROUP BY ALL groups by."""
    from_stars: list[Field] = field(default_factory=list)
    rests: list[Rest] = field(default_factory=list)
    ghosts: dict[str, Field] = field(default_factory=dict)
    starred: set[str] = field(default_factory=set)
    left_out: set[str] = field(default_factory=set)
    trusted: bool = True

    def add_item(self, item: tree.Item) -> None:
        scope, aggregated = self.scope, self.scope.aggregates
        scope.aggregates = False
        is_unnest = type(item.value) is tree.Call and item.value.op == "Explode"
        if is_unnest and self.dialect == "duckdb" and self._unnests_struct(item):
            return
        column = self.evaluator.evaluate(item.value, scope)
        # DuckDB names a bare column as its table does, whatever case the query typed.
        if item.aliased or self.dialect != "duckdb" or column.key != item.name.lower():
            column = column.named(item.name)
        self.columns.append(column)
        if item.aliased:
            scope.aliases[column.key] = column
        if not scope.aggregates and column.origins:
            self.grouped.append(column)
        scope.aggregates |= aggregated

    def add_star(self, star: tree.Star) -> None:
        entries = self._entries(star.of)
        if star.pattern is not None:
            self._add_pattern(star, entries)
            return
        replaced = {
            item.name.lower(): self.evaluator.evaluate(item.value, self.scope).named(item.name)
            for item in star.replace
        }
        renamed = {
            item.value.path[-1]: item.name for item in star.rename if type(item.value) is tree.Ref
        }
        if renamed and self.dialect == "duckdb":
            renamed = self._without_absent(renamed, entries)
        edited = {key: self._edited(key, entries) for key in (*star.exclude, *replaced, *renamed)}
        start = len(self.columns)
        unlisted = frozenset(k for k in edited if not any(k in e.shape.by_key for e in entries))
        for entry in entries:
            self._take(entry, star, frozenset(edited), unlisted)
        if edited:
            taken = self.columns[start:]
            present = {column.key for column in taken}
            taken += [column for key, column in edited.items() if key not in present]
            self.columns[start:] = [
                replaced.get(c.key, c).named(renamed.get(c.key) or replaced.get(c.key, c).name)
                for c in taken
                if c.key not in star.exclude
            ]
        self.grouped += self.columns[start:]
        # A struct may be an aggregate, as in `array_agg(t limit 1)[offset(0)].*`, or a group.
        is_of_tables = all(any(e is table for table in self.scope.entries) for e in entries)
        self.from_stars += self.columns[start:] if is_of_tables and not replaced else ()

    def shape(self, rows: Rows, keys: frozenset[frozenset[int]]) -> Shape:
        if self.dialect == "duckdb":
            self._number_twins()
        ghosts = self.ghosts
        if ghosts:
            present = {column.key for column in self.columns}
            ghosts = {key: ghost for key, ghost in ghosts.items() if key not in present}
        columns, rests = tuple(self.columns), tuple(self.rests)
        starred, left_out = frozenset(self.starred), frozenset(self.left_out)
        return Shape(columns, rows, rests, ghosts, keys, self.trusted, starred, left_out)

    def has_one_of(self, keys: frozenset[frozenset[int]]) -> bool:
        """The columns hold a key, so that no two rows are alike."""
        values = {column.value for column in self.columns}
        return any(key <= values for key in keys)

    def distinct_key(self, items: tuple[tree.Item | tree.Star, ...]) -> frozenset[int]:
        """The values that tell rows apart. One that follows from the others does not."""
        values = {column.value for column in self.columns}
        computed = [
            (self.evaluator.evaluate(item.value, self.scope).value, refs)
            for item in items
            if isinstance(item, tree.Item) and not isinstance(item.value, tree.Ref)
            if (refs := scalar_inputs(item.value)) is not None
        ]
        given = values - {value for value, _ in computed}
        for value, refs in computed:
            if all(self.evaluator.evaluate(ref, self.scope).value in given for ref in refs):
                values.discard(value)
        values = {column.identity for column in self.columns if column.value in values}
        for rest in self.rests:
            # A column that is left out of `*` and listed again, say under a new name, is still in.
            left_out = {rest.column(key).value for key in rest.excluded}
            values = values - left_out | {hash((rest.value, frozenset(left_out - values)))}
        return frozenset(values)

    def _unnests_struct(self, item: tree.Item) -> bool:
        """DuckDB's UNNEST makes a column of each field of a struct."""
        assert isinstance(item.value, tree.Call)
        operand = self.evaluator.evaluate(item.value.args[0], self.scope)
        is_struct = operand.type.startswith("STRUCT<")
        if is_struct and len(item.value.args) == 1:
            self.add_star(tree.Star(of=item.value.args[0]))
        elif is_struct or not item.aliased:
            self.add_star(tree.Star(pattern=repr(item.value)))
        return is_struct or not item.aliased

    def _add_pattern(self, star: tree.Star, entries: list[Entry]) -> None:
        shapes = [entry.shape for entry in entries]
        if star.regex and _PLAIN_REGEX.fullmatch(star.regex) and not any(s.rests for s in shapes):
            with contextlib.suppress(re.error):
                fits = re.compile(star.regex).search
                seen = (
                    e.seen(c) for e in entries for c in e.shape.columns if c.key not in e.hidden
                )
                self.columns += [column for column in seen if fits(column.name)]
                self.ghosts |= {k: g for s in shapes for k, g in s.ghosts.items() if fits(g.name)}
                self.trusted &= all(shape.trusted for shape in shapes)
                return
        values = [value for shape in shapes for value in values_of(shape.columns, shape.rests)]
        columns = [column for shape in shapes for column in shape.columns]
        nodes = tuple(sorted({node for node, _ in origins_of(columns)}))
        among = frozenset((column.key, column.type) for column in columns)
        self.rests.append(Rest(hash((star.pattern, *values)), nodes, picked_from=among))

    def _number_twins(self) -> None:
        """DuckDB takes a repeated name, and calls the second `name_1`."""
        seen: set[str] = set()
        for position, column in enumerate(self.columns):
            names = (f"{column.name}_{number}" for number in itertools.count(1))
            if column.key and column.key in seen:
                self.columns[position] = column.named(
                    next(n for n in names if n.lower() not in seen)
                )
            seen.add(self.columns[position].key)

    def _without_absent(self, renamed: dict[str, str], entries: list[Entry]) -> dict[str, str]:
        """DuckDB ignores a RENAME of a column that is not there, so the new name is not either."""
        present = {k: name for k, name in renamed.items() if any(e.shape.find(k) for e in entries)}
        if len(present) < len(renamed) and not all(entry.shape.trusted for entry in entries):
            self.scope.found.doubts_catalog = True
        for entry in entries:
            for key in renamed.keys() - present.keys() & entry.shape.ghosts.keys():
                name = renamed[key]
                self.ghosts[name.lower()] = entry.seen(entry.shape.ghosts[key]).named(name)
        return present

    def _edited(self, key: str, entries: list[Entry]) -> Field:
        """A column that a modifier names. Databricks can leave out a struct's field as well."""
        if self.dialect == "databricks":
            for column in (c for entry in entries for c in entry.shape.columns):
                if any(member.key == key for member in members_of(column) or ()):
                    return column.named(key)
        return self.scope.in_entries(key, entries)

    def _take(
        self, entry: Entry, star: tree.Star, edited: frozenset[str], unlisted: frozenset[str]
    ) -> None:
        shape = entry.shape
        hidden = entry.hidden if star.of is None else frozenset()
        columns = [c for c in shape.columns if c.key not in hidden] if hidden else shape.columns
        self.columns += map(entry.seen, columns) if entry.salt else columns
        for rest in shape.rests:
            value = hash((rest.value, entry.salt)) if entry.salt else rest.value
            taken_out = rest.taken_out | ((unlisted | hidden) - rest.excluded - shape.by_key.keys())
            excluded = rest.excluded | edited | hidden
            self.rests.append(Rest(value, rest.nodes, excluded, taken_out, rest.picked_from))
        for key, ghost in shape.ghosts.items():
            if key not in edited:
                self.ghosts[key] = entry.seen(ghost)
        self.starred |= shape.starred
        self.left_out |= shape.left_out | edited
        self.trusted &= shape.trusted

    def _entries(self, of: tree.Expr | None) -> list[Entry]:
        if of is None:
            return [entry for entry in self.scope.entries if entry.in_star]
        if type(of) is tree.Ref and (entry := self.scope.entry(of.path[-1])):
            return [entry]
        return [Entry("", struct_shape(self.evaluator.evaluate(of, self.scope)))]


def struct_shape(struct: Field) -> Shape:
    """A struct's fields as columns."""
    members = members_of(struct)
    rows = Rows(struct.value, origins=struct.origins)
    if members is not None:
        nodes = frozenset(node for node, _ in struct.origins)
        return Shape(members, rows, trusted=struct.members is not None, starred=nodes)
    is_scalar = types.is_known(struct.type) and struct.type not in ("JSON", "VARIANT", "SUPER")
    return Shape((), rows, () if is_scalar else (Rest(struct.value),))
