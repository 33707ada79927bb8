"""How one shape differs from another."""

from dataclasses import dataclass, field

from cost_pipeline.sql.shapes import Field, Shape
from cost_pipeline.sql.types import same_type

UNKNOWN_COLUMNS = "*"


@dataclass(slots=True)
class ColumnDiff:
    """Columns by their lower-case names."""

    added: dict[str, Field] = field(default_factory=dict)
    removed: dict[str, Field] = field(default_factory=dict)
    retyped: dict[str, tuple[Field, Field]] = field(default_factory=dict)
    maybe_retyped: dict[str, tuple[Field, Field]] = field(default_factory=dict)
    revalued: dict[str, tuple[Field, Field]] = field(default_factory=dict)
    recased: dict[str, tuple[Field, Field]] = field(default_factory=dict)
    reordered: bool = False
    unknown: bool = False
    """A `*` over unknown columns came or went, so more may be added or removed."""
    repicked: bool = False
    """Those unknown columns are picked by a pattern, from columns that changed."""
    rows_changed: bool = False
    rows_only_grow: bool = False

    @property
    def reshaped(self) -> bool:
        """A reader could fail or get another type. Otherwise at most the data differs."""
        named = self.added or self.removed or self.retyped or self.maybe_retyped or self.recased
        return bool(named) or self.reordered or self.unknown

    @property
    def shifted(self) -> bool:
        """Columns that stay may have another position."""
        return self.reordered or bool(self.removed)

    @property
    def keys(self) -> set[str]:
        groups = self.added, self.removed, self.retyped, self.maybe_retyped, self.revalued
        return set(self.recased).union(*groups)

    def __bool__(self) -> bool:
        return self.reshaped or bool(self.revalued) or self.rows_changed

    def likely_new_name(self, key: str) -> str | None:
        """An added column that is computed the same way, or the only one, if of the same type."""
        old = self.removed.get(key)
        if old is None:
            return None
        for new in self.added.values():
            if new.value == old.value:
                return new.name
        if len(self.added) == len(self.removed) == 1:
            (new,) = self.added.values()
            if same_type(old.type, new.type) is not False and old.origins & new.origins:
                return new.name
        return None


def compare_shapes(before: Shape, after: Shape) -> ColumnDiff:
    diff = ColumnDiff()
    olds, news = before.by_key, after.by_key
    keys = dict.fromkeys(column.key for column in (*before.columns, *after.columns))
    for rest in (*before.rests, *after.rests):
        keys.update(dict.fromkeys(sorted(rest.taken_out)))
    left_out, let_in = _newly_excluded(before, after), _newly_excluded(after, before)
    for key in keys:
        old, new = olds.get(key) or left_out.get(key), news.get(key) or let_in.get(key)
        if old is new is not None:
            continue
        if old is None or new is None:
            old_guess, new_guess = _among_unknown(before, key), _among_unknown(after, key)
            # A name cannot be both listed and under `*`, so then `*` does not hold it.
            if not (old_guess and new_guess) and key not in left_out and key not in let_in:
                old, new = old or old_guess, new or new_guess
        if old and new:
            _compare_column(diff, key, old, new, both_known=key in olds and key in news)
        elif old:
            diff.removed[key] = old
        elif new:
            diff.added[key] = new
    shared = [
        [c.key for c in s.columns if c.key in olds and c.key in news] for s in (before, after)
    ]
    diff.reordered = shared[0] != shared[1]
    _compare_rests(diff, before, after)
    diff.rows_changed = before.rows.value != after.rows.value
    diff.rows_only_grow = not diff.rows_changed or before.rows.is_within(after.rows)
    return diff


def _compare_column(diff: ColumnDiff, key: str, old: Field, new: Field, both_known: bool) -> None:
    if old.value != new.value:
        diff.revalued[key] = (old, new)
    if old.type != new.type:
        is_certain = same_type(old.type, new.type) is False
        (diff.retyped if is_certain else diff.maybe_retyped)[key] = (old, new)
    if old.name != new.name and both_known:
        diff.recased[key] = (old, new)


def _compare_rests(diff: ColumnDiff, before: Shape, after: Shape) -> None:
    olds, news = before.rests, after.rests
    diff.repicked = [r.picked_from for r in olds if r.picked_from] != [
        r.picked_from for r in news if r.picked_from
    ]
    diff.unknown = diff.repicked
    if [rest.value for rest in olds] == [rest.value for rest in news]:
        return
    if diff.repicked or [rest.nodes for rest in olds] != [rest.nodes for rest in news]:
        diff.unknown = True
    else:
        old, new = (side.rests[0].column(UNKNOWN_COLUMNS) for side in (before, after))
        diff.revalued[UNKNOWN_COLUMNS] = (old, new)


def _newly_excluded(before: Shape, after: Shape) -> dict[str, Field]:
    """`EXCEPT` proves that a `*` held the column, and so that no other `*` beside it does."""
    pairs = ((old, new) for old in before.rests for new in after.rests if old.value == new.value)
    return {key: old.column(key) for old, new in pairs for key in new.taken_out - old.excluded}


def _among_unknown(shape: Shape, key: str) -> Field | None:
    if key in shape.ghosts:
        return None
    return next((rest.column(key) for rest in shape.rests if key not in rest.excluded), None)
