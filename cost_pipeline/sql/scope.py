"""Name resolution inside one SELECT."""

from dataclasses import dataclass, field

from cost_pipeline.sql import tree, types
from cost_pipeline.sql.conditions import filters_in
from cost_pipeline.sql.shapes import Fault, Field, Filter, OpenUnion, Shape, origins_of

DATE_PARTS = frozenset(
    """nanosecond microsecond millisecond second minute hour day week month quarter year decade
    century epoch dayofweek dayofyear isoweek isoyear date time""".split()
)
"""These parse as columns in a function that sqlglot does not know."""
PSEUDO_COLUMNS = frozenset(
    """all default sysdate user current_user current_role current_schema current_catalog
    session_user localtime localtimestamp rowid ctid xmin _partitiontime _partitiondate
    _table_suffix _file_name _metadata _dbt_max_partition""".split()
)


Recipe = tuple[str, str, list[str]]
"""An operator, its detail and the types of its operands."""


@dataclass(slots=True)
class Entry:
    """A table in FROM. `salt` tells its values from the same columns joined in another way."""

    alias: str
    shape: Shape
    salt: int = 0
    hidden: frozenset[str] = frozenset()
    """Columns that USING merged into the left side's."""
    whole: Field | None = None
    """What the alias means on its own, for the element of an UNNEST."""
    in_star: bool = True

    def seen(self, c: Field) -> Field:
        if not self.salt:
            return c
        inner = c.members and tuple(map(self.seen, c.members))
        value, image_of = hash((c.value, self.salt)), c.image_of and hash((c.image_of, self.salt))
        return Field(value, c.type, c.origins, c.name, c.key, inner, c.plain, image_of)


@dataclass(slots=True)
class Findings:
    """What binding one statement collects on the way."""

    proven: set[int]
    """Values of unknown columns that SQL which is known to run has read."""
    learns: bool
    recipes: dict[str, Recipe]
    """How each unknown type was made, so that it can be named once its operands' types are."""
    numberings: dict[int, tuple[int, frozenset[int]]] = field(default_factory=dict)
    """For each ROW_NUMBER, the source of its rows and the values that it is partitioned by."""
    undecided: bool = False
    doubts_catalog: bool = False
    spans_rows: bool = False
    open_unions: list[OpenUnion] = field(default_factory=list)
    by_position: set[str] = field(default_factory=set)
    borrowed: set[int] = field(default_factory=set)
    """Values that have the type of a parent's column, as `max(x)` does."""
    faults: list[Fault] = field(default_factory=list)
    uses: set[tuple[str, str]] = field(default_factory=set)
    filters: set[Filter] = field(default_factory=set)


@dataclass(slots=True)
class Scope:
    found: Findings
    outer: "Scope | None" = None
    entries: list[Entry] = field(default_factory=list)
    aliases: dict[str, Field] = field(default_factory=dict)
    sees_aliases: bool = False
    prefers_aliases: bool = False
    rows: int = 0
    source: int = 0
    aggregates: bool = False
    has_window: bool = False
    expands: list[int] = field(default_factory=list)
    """Set-returning calls in the select list."""

    def resolve(self, path: tuple[str, ...]) -> tuple[Field, tuple[str, ...]]:
        """The column that a dotted name starts with, and the struct fields that follow it."""
        if len(path) < 3 and (column := self._plainly(path)):
            return column, ()
        for start in range(min(len(path) - 1, 3)):
            entry = self.entry(path[start])
            if entry and (start == 0 or not self._lookup(path[0])):
                if column := self._in_entry(entry, path[start + 1]):
                    return column, path[start + 2 :]
                if column := self._lookup(path[0]):
                    return column, path[1:]
                return self.missing(path[start + 1], [entry]), ()
        column = self._lookup(path[0]) or self._whole_row(path[0]) or self._guess(path[0])
        return (column, path[1:]) if column else (self.missing(path[0], self._all_entries()), ())

    def note_filters(self, condition: tree.Expr) -> None:
        self.found.filters.update(filters_in(condition, lambda ref: self.resolve(ref.path)[0]))

    def entry(self, alias: str) -> Entry | None:
        for entry in self.entries:
            if entry.alias == alias:
                return entry
        return self.outer.entry(alias) if self.outer else None

    def has_heard_of(self, key: str) -> bool:
        """It is, was or could be a column or an alias."""
        shapes = (entry.shape for entry in self._all_entries())
        return key in self.aliases or any(s.find(key) or key in s.ghosts for s in shapes)

    def in_entries(self, key: str, entries: list[Entry]) -> Field:
        """A column that has to be in one of `entries`."""
        known = (
            entry.seen(entry.shape.by_key[key]) for entry in entries if key in entry.shape.by_key
        )
        column = next(known, None) or self._guess(key, entries) or self.missing(key, entries)
        self.found.uses.update(column.origins)
        return column

    def missing(self, key: str, entries: list[Entry]) -> Field:
        """Record the fault, and carry on with the column as it was, so that one fault stays one."""
        for entry in entries:
            if ghost := entry.shape.ghosts.get(key):
                self.found.faults.append(Fault("missing_column", key, ghost.origins))
                return entry.seen(ghost)
        if key not in PSEUDO_COLUMNS and not key.startswith(("metadata$", "$")):
            shapes = [entry.shape for entry in entries]
            origins = frozenset((node, key) for shape in shapes for node in shape.starred)
            certain = all(shape.trusted or key in shape.left_out for shape in shapes)
            self.found.faults.append(Fault("missing_column", key, origins, certain))
        value = hash(key)
        if len(entries) == 1 and not entries[0].shape.trusted:
            value = hash((entries[0].shape.rows.source, key))
        return Field(value, types.unknown(value), name=key, key=key)

    def _plainly(self, path: tuple[str, ...]) -> Field | None:
        """The quick way for most names: `table.column`, or a column of the only table."""
        key = path[-1]
        if len(path) == 2:
            entry = self.entry(path[0])
        else:
            entry = self.entries[0] if len(self.entries) == 1 and key not in self.aliases else None
        if entry is None or len(columns := entry.shape.by_key) < len(entry.shape.columns):
            return None
        column = columns.get(key)
        return entry.seen(column) if column and entry.salt else column

    def _all_entries(self) -> list[Entry]:
        return self.entries + (self.outer._all_entries() if self.outer else [])

    def _in_entry(self, entry: Entry, key: str) -> Field | None:
        column = entry.shape.by_key.get(key)
        if twins := entry.shape.twins(key):
            self.found.faults.append(Fault("ambiguous_column", key, origins_of(twins)))
        return entry.seen(column) if column else self._guess(key, [entry])

    def _lookup(self, key: str) -> Field | None:
        """A column that is known to exist, or an alias."""
        if self.prefers_aliases and key in self.aliases:
            return self.aliases[key]
        matches: list[Field] = []
        for entry in self.entries:
            shape = entry.shape
            column = shape.by_key.get(key)
            if column is None and shape.rests and len(self.entries) > 1:
                column = shape.find(key)
                column = column if column and column.value in self.found.proven else None
            if column is not None and key not in entry.hidden:
                matches += map(entry.seen, shape.twins(key) or [column])
        alias = self.aliases.get(key) if self.sees_aliases else None
        if len(matches) > 1 and alias is None:
            self.found.faults.append(Fault("ambiguous_column", key, origins_of(matches)))
        if matches:
            return matches[0]
        # In `lower(x) as x, x as raw`, the second `x` is the table's, known or not.
        if alias and not any(name == key for _, name in alias.origins):
            return alias
        if self.outer and not any(entry.shape.find(key) for entry in self.entries):
            return self.outer._lookup(key) or alias
        return alias and (self._guess(key) or alias)

    def _whole_row(self, alias: str) -> Field | None:
        entry = self.entry(alias)
        if entry is None:
            return None
        if entry.whole:
            return entry.seen(entry.whole)
        shape = entry.shape
        if shape.rests:
            return None
        value = hash((*((c.key, c.value) for c in shape.columns), entry.salt))
        kind = f"STRUCT<{','.join(f'{c.key}:{c.type}' for c in shape.columns)}>"
        columns = tuple(map(entry.seen, shape.columns))
        origins = origins_of((*columns, *shape.ghosts.values()))
        return Field(value, kind, origins, alias, alias, columns if shape.trusted else None)

    def _guess(self, key: str, entries: list[Entry] | None = None) -> Field | None:
        """A column of a relation whose columns are unknown."""
        among = self.entries if entries is None else entries
        if any(key in entry.shape.ghosts for entry in among):
            return None
        candidates = [
            (entry, rest.column(key))
            for entry in among
            for rest in entry.shape.rests
            if key not in rest.excluded
        ]
        if not candidates:
            return self.outer._guess(key) if self.outer and entries is None else None
        if self.outer and entries is None:
            # It may have been the outer query's column all along.
            ghosts = [
                e.shape.ghosts[key] for e in self.outer._all_entries() if key in e.shape.ghosts
            ]
            self.found.faults += [Fault("missing_column", key, g.origins, False) for g in ghosts]
        proven = [pair for pair in candidates if pair[1].value in self.found.proven]
        if len(candidates) == 1 or len(proven) == 1:
            entry, column = (proven or candidates)[0]
            if self.found.learns and (
                entries or not (self.outer or (self.sees_aliases and key in self.aliases))
            ):
                self.found.proven.add(column.value)
            return entry.seen(column)
        self.found.undecided = True
        columns = [entry.seen(column) for entry, column in candidates]
        value = hash(tuple(column.value for column in columns))
        return Field(value, types.unknown(value), origins_of(columns), key, key)
