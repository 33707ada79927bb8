"""Decides which of the rows with one key is kept."""

from datetime import datetime

from cost_pipeline.store.ingest.source_table import ABSENT, Column, Kind, SourceTable

_THREE_DIGITS = 0.005
"""How far off a number can be with three significant digits, the fewest that spreadsheets show."""


def outdated_rows(
    table: SourceTable, span: str, load_id: int, earliest: datetime | None, latest: datetime | None
) -> str:
    """A query for the rows that lose to another with the same key.

    A rounded copy of a row loses to it. Otherwise the newer version wins, then the fuller row,
    then the later load. Of equal rows the stored one stays, so a repeated load changes nothing.
    """
    key = ", ".join((*table.key, "occurrence") if table.repeats else table.key)
    # A price or an event has its time in its key, so a copy that rounded the time has another key.
    # Such rows are compared without it: events within their minute, and prices at any distance.
    times = {c.name for c in table.columns if table.lasts and c.kind is Kind.TIMESTAMP}
    loose = f"date_trunc('minute', {table.anchor})" if table.anchor else "null"
    identity = ", ".join(loose if name in times else name for name in key.split(", "))
    names = [column.name for column in table.columns]
    near = "true"
    if earliest and latest:
        # The margin is for exports that round times.
        near = (
            f"{table.anchor} between '{earliest.date()}'::date - 1 and '{latest.date()}'::date + 2"
        )
    is_copy = " and ".join(_says_no_more(column, "rough", "exact") for column in table.columns)
    return f"""
        with repeated as (
            select hash({identity}) from raw.{table.name} where {near}
            group by all having count(*) > 1
        ), rivals as materialized (
            select rowid as row_id, load_id, {key}, {span}, {table.newest or "0"} as version,
                {" + ".join(f"({name} is not null)::int" for name in names)} as fullness,
                coalesce(length({ABSENT}), 0) as lacks,
                hash({", ".join(names)}) as content, hash({identity}) as identity
            from raw.{table.name} where {near} and hash({identity}) in (from repeated)
        ), disputed as materialized (
            select rowid as row_id, hash({identity}) as identity,
                hash({", ".join(names)}) as content, *
            from raw.{table.name} where {near} and hash({identity}) in (
                select identity from rivals group by all having min(content) != max(content)
            )
        ), copies as (
            select rough.row_id from disputed as rough join disputed as exact using (identity)
            where rough.content != exact.content and {is_copy}
        ), versions as (
            select *, row_id in (from copies) as is_copy,
                least(max(load_id) over (partition by {key}, content), {load_id}) as last_seen
            from rivals
        )
        select row_id, load_id, first_day, last_day from versions
        qualify is_copy or row_number() over (
            partition by {key}
            order by is_copy, version desc nulls last, fullness desc, last_seen desc,
                content, lacks, load_id
        ) > 1
    """


def _says_no_more(column: Column, rough: str, exact: str) -> str:
    """In this column the row `rough` is empty, equal to the row `exact`, or a rounding of it."""
    ours, theirs = f"{rough}.{column.name}", f"{exact}.{column.name}"
    is_rounded = "false"
    if column.kind is Kind.TIMESTAMP:
        cuts = [f"date_trunc('{u}', {theirs})" for u in ("millisecond", "second", "hour", "day")]
        minute = f"date_trunc('minute', {theirs})"
        raised = f"{cuts[1]} + interval 1 second, {minute} + interval 1 minute"
        is_rounded = f"""({ours} in ({", ".join(cuts)}, {minute})
            or ({theirs} != {minute} and {ours} in ({raised})))"""
    elif column.kind in (Kind.DECIMAL, Kind.INTEGER, Kind.NUMERIC_ID):
        low, high = (f"try_cast({value} as double)" for value in (ours, theirs))
        places = f"length(rtrim(split_part({ours}::varchar, '.', 2), '0'))"
        last_digit = f"pow(0.1, {places})" if column.kind is Kind.DECIMAL else "0"
        is_near = f"abs({low} - {high}) < greatest({last_digit}, {_THREE_DIGITS} * abs({high}))"
        is_rounded = f"({_digits(ours)} < {_digits(theirs)} and {is_near})"
    return f"({ours} is null or {ours} = {theirs} or {is_rounded})"


def _digits(number: str) -> str:
    """How many significant digits: 2 for both 4.10 and 4100."""
    return f"length(trim(replace({number}::varchar, '.', ''), '-0'))"
