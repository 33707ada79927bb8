"""SQL that tells whether a value is what a spreadsheet or a lossy export left of another."""

from cost_pipeline.store.ingest.source_table import Column, Kind

SIGNIFICANT = 0.005
"""How far three significant digits, the fewest that a spreadsheet shows, can be off."""


def last_place(decimal: str) -> str:
    """One unit of a decimal's last digit: 0.01 for 6.25, and 1 for a whole number."""
    return f"pow(0.1, length(rtrim(split_part({decimal}::varchar, '.', 2), '0')))"


def is_rounded_time(rough: str, exact: str) -> str:
    cuts = [f"date_trunc('{unit}', {exact})" for unit in ("millisecond", "second", "minute")]
    raised = [f"{cuts[1]} + interval 1 second", f"{cuts[2]} + interval 1 minute"]
    coarse = [f"date_trunc('{unit}', {exact})" for unit in ("hour", "day")]
    return f"""({rough} in ({", ".join(cuts + coarse)})
        or ({exact} != {cuts[2]} and {rough} in ({", ".join(raised)})))"""


def says_no_more(column: Column, rough: str, exact: str) -> str:
    """In this column the row `rough` is empty, equal to the row `exact`, or a rounding of it."""
    ours, theirs = f"{rough}.{column.name}", f"{exact}.{column.name}"
    rounded = "false"
    if column.kind is Kind.TIMESTAMP:
        rounded = is_rounded_time(ours, theirs)
    elif column.kind in (Kind.DECIMAL, Kind.INTEGER, Kind.NUMERIC_ID):
        low, high = (f"try_cast({value} as double)" for value in (ours, theirs))
        unit = last_place(ours) if column.kind is Kind.DECIMAL else "0"
        is_near = f"abs({low} - {high}) < greatest({unit}, {SIGNIFICANT} * abs({high}))"
        rounded = f"({_digits(ours)} < {_digits(theirs)} and {is_near})"
    return f"({ours} is null or {ours} = {theirs} or {rounded})"


def _digits(number: str) -> str:
    return f"length(trim(replace({number}::varchar, '.', ''), '-0'))"
