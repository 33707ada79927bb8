"""A diff's schema and data comparisons, as text for a terminal."""

import math
from collections.abc import Iterator, Sequence
from decimal import Decimal

from cost_pipeline.check.data.report import (
    ColumnProfile,
    DataDiff,
    RowChanges,
    SchemaDiff,
    ValueCounts,
)
from cost_pipeline.render.formats.terminal import printable, text_table
from cost_pipeline.words import count

_LONGEST_VALUE = 60
_Figure = int | Decimal | None


def render_diff_text(
    schemas: Sequence[SchemaDiff], data: Sequence[DataDiff] | None, *, verbose: bool = False
) -> str:
    """Columns and models whose figures are equal are only counted, unless `verbose`."""
    same = [] if verbose else [diff.name for diff in data or () if _is_same(diff)]
    blocks = ["\n".join(_data(diff, verbose)) for diff in data or () if diff.name not in same]
    blocks += [_schema(schema) for schema in schemas if schema.changes]
    if same:
        blocks.append(printable(f"Same figures on both sides: {', '.join(same)}."))
    if data is not None and not data:
        blocks.append("No model's data can have changed, so no query was run.")
    return "\n\n".join(blocks)


def data_headline(data: Sequence[DataDiff] | None) -> str:
    """What the comparison found, for the report's headline. Empty if data was not compared."""
    compared = [diff for diff in data or () if not diff.problems]
    changed = [diff for diff in compared if not _is_same(diff)]
    if not changed:
        return f"the same figures in {count(len(compared), 'model')}" if compared else ""
    first = max(changed, key=_has_other_row_count)
    what = f"`{first.name}`"
    if _has_other_row_count(first):
        what += f" {_moved(first.base.rows, first.head.rows, percent=False)} rows"
    elif first.row_changes and first.row_changes.changed:
        what += f" in {count(first.row_changes.changed, 'row')}"
    return f"data differs in {len(changed):,} of {count(len(compared), 'model')} ({what})"


def _has_other_row_count(diff: DataDiff) -> bool:
    return None not in (diff.base.rows, diff.head.rows) and diff.base.rows != diff.head.rows


def _schema(schema: SchemaDiff) -> str:
    rows = [[each.path, each.base or "-", each.head or "-"] for each in schema.changes]
    table = _table([["Column", "Base", "Working tree"], *rows])
    return f"Schema of {printable(schema.name)}\n{table}"


def _data(diff: DataDiff, verbose: bool) -> Iterator[str]:
    yield f"Data of {printable(diff.name)}"
    yield from (f"  Not compared. {printable(' '.join(text.split()))}" for text in diff.problems)
    if diff.base.rows is not None or diff.head.rows is not None:
        yield f"  Rows: {_moved(diff.base.rows, diff.head.rows, percent=True)}"
    if diff.row_changes:
        yield _row_changes(diff.row_changes)
    changed = diff.row_changes.changed_by_column if diff.row_changes else {}
    rows = []
    for name in diff.head.columns | diff.base.columns:
        base, head = diff.base.columns.get(name), diff.head.columns.get(name)
        if verbose or changed.get(name) or not _alike(base, head):
            by_key = [f"{changed[name]:,}" if name in changed else ""] * bool(changed)
            rows.append([name, *_measures(base, head), *by_key])
    if rows:
        header = ["Column", "Null", "Distinct", "Sum", *["Rows changed"] * bool(changed)]
        yield _table([header, *rows], numbers=range(1, 5))
    if alike := len(diff.head.columns | diff.base.columns) - len(rows):
        yield f"  Columns with the same figures: {alike}"
    yield from map(_value_counts, diff.value_counts)


def _row_changes(changes: RowChanges) -> str:
    line = (
        f"  By {printable(', '.join(changes.key))}: {changes.added:,} added, "
        f"{changes.removed:,} removed, {changes.changed:,} changed"
    )
    if changes.repeated_keys:
        line += f"; {changes.repeated_keys:,} keys repeat, so their rows could not be matched"
    return line


def _measures(base: ColumnProfile | None, head: ColumnProfile | None) -> list[str]:
    rates = [
        "-" if side is None or side.null_rate is None else _rate(side) for side in (base, head)
    ]
    sums = tuple(side.sum if side else None for side in (base, head))
    return [
        " → ".join(dict.fromkeys(rates)),
        _moved(*(side.distinct if side else None for side in (base, head))),
        "" if sums == (None, None) else _moved(*sums, percent=True),
    ]


def _rate(column: ColumnProfile) -> str:
    shown = f"{column.null_rate:.1%}"
    return "<0.1%" if column.nulls and shown == "0.0%" else shown


def _value_counts(counts: ValueCounts) -> str:
    rows = [
        [
            "NULL" if each.value is None else repr(each.value[:_LONGEST_VALUE]),
            f"{each.base:,}",
            f"{each.head:,}",
            ""
            if each.base == each.head
            else _percent(each.base, each.head)
            if each.base
            else "new",
        ]
        for each in counts.values
    ]
    table = _table([[counts.column, "Base", "Working tree", "Change"], *rows], numbers=range(1, 4))
    return f"\n{table}" + f"\n  and {counts.left_out:,} more values" * bool(counts.left_out)


def _moved(base: _Figure, head: _Figure, *, percent: bool = False) -> str:
    if _number(base) == _number(head):
        return _number(base)
    change = f" ({_percent(base, head)})" if percent and base and head is not None else ""
    return f"{_number(base)} → {_number(head)}{change}"


def _percent(base: int | Decimal, head: int | Decimal) -> str:
    return f"{(float(head) - float(base)) / abs(float(base)):+.1%}"


def _number(figure: _Figure) -> str:
    return "-" if figure is None else f"{figure:,.4f}".rstrip("0").removesuffix(".")


def _alike(base: ColumnProfile | None, head: ColumnProfile | None) -> bool:
    if base is None or head is None:
        return False
    counts_agree = (base.nulls, base.null_rate, base.distinct) == (
        head.nulls,
        head.null_rate,
        head.distinct,
    )
    if base.sum is None or head.sum is None or base.sum.is_nan():
        return counts_agree and str(base.sum) == str(head.sum)
    return counts_agree and math.isclose(base.sum, head.sum, rel_tol=1e-13)


def _is_same(diff: DataDiff) -> bool:
    changes = diff.row_changes
    return (
        not (diff.problems or diff.value_counts)
        and not (changes and (changes.added or changes.removed or changes.changed))
        and diff.base.rows == diff.head.rows
        and diff.base.columns.keys() == diff.head.columns.keys()
        and all(_alike(diff.base.columns[n], head) for n, head in diff.head.columns.items())
    )


def _table(rows: list[list[str]], numbers: range = range(0)) -> str:
    return "\n".join(f"  {line}" for line in text_table(rows, numbers=numbers).splitlines())
