"""Refuses exports of a bill that may tell of the same charges in different rows.

A bill's rows have no key. Equal rows in two exports count once, but a row that a spreadsheet has
rounded, or moved to another time zone, would count again. So there is one rule:

    Two exports that share no row must not overlap. Two that do must agree where they overlap:
    there, one holds every row of the other.

Exports overlap, for one item such as a project's SKU on one day, where both their spans of usage
times and of export times meet, or where both charge the same amount for the same hour. The service
only ever adds rows, so exports that were left as they came, and cut by time, pass.
"""

from dataclasses import dataclass
from datetime import datetime

from cost_pipeline.errors import InputError
from cost_pipeline.store.database import Connection
from cost_pipeline.store.ingest.source_table import Charges, SourceTable
from cost_pipeline.store.ledger.changed_days import mark_days

_CENT = "0.01"
"""Smaller amounts are too often equal to be a sign of anything."""
_REPLACED = "load_id in (from replaced_loads)"


@dataclass(frozen=True)
class Conflict:
    """An earlier load that a new one breaks the rule with, and the first charge that shows it."""

    load_id: int
    label: str | None
    hour: datetime


def begin(connection: Connection) -> None:
    connection.execute("create or replace temp table replaced_loads (load_id integer)")


def find_conflicts(connection: Connection, table: SourceTable, load_id: int) -> list[Conflict]:
    charges = _charges(table)
    if not connection.execute(
        f"from raw.{table.name} where load_id < {load_id} limit 1"
    ).fetchall():
        return []
    found = connection.execute(f"""
        with loaded as not materialized (
            select load_id, hash({", ".join(table.key)}, occurrence) as content,
                hash({", ".join(charges.item)}, {charges.used_at}::date) as item,
                {charges.label} as label,
                {charges.used_at} as used_at, {charges.exported_at} as exported_at,
                {charges.amount} as amount, {charges.invoice} as invoice
            from raw.{table.name} where not {_REPLACED}
        ), spans as materialized (
            select load_id as span_of, item, min(used_at) as used_from, max(used_at) as used_to,
                min(exported_at) as exported_from, max(exported_at) as exported_to
            from loaded group by all
        ), near as materialized (
            -- Each row once. A stored row belongs to the first load that had it.
            select min(load_id) as load_id, max(load_id) = {load_id} as is_new,
                min(load_id) < {load_id} as is_stored, item, any_value(label) as label,
                used_at, exported_at, amount, max(invoice) as invoice, list(load_id) as loads
            from loaded join (from spans where span_of = {load_id}) using (item)
            where used_at between used_from and used_to
            group by content, item, used_at, exported_at, amount
        ), sharing as (
            select distinct unnest(loads) as load_id from near where is_new and is_stored
        ), unmatched as (
            -- Rows that one side has and the other lacks, though it spans them.
            select if(is_new, span_of, load_id) as load_id, is_new, label, used_at
            from near join spans using (item)
            where is_new != is_stored and is_new != (span_of = {load_id})
                and used_at between used_from and used_to
                and exported_at between exported_from and exported_to
        ), disagreeing as (
            select load_id, label, used_at from unmatched
            qualify count(distinct is_new) over (partition by load_id) = 2
                or load_id not in (from sharing)
        ), amounts as (
            -- Of each row, and of each hour: a copy may have split a charge into parts.
            select load_id, item, label, used_at, invoice, unnest([amount, sum(amount) over (
                partition by load_id, item, used_at, invoice
            )]) as amount
            from near where not exists (from sharing)
        ), repeating as (
            select stored.load_id, stored.label, used_at
            from (select distinct * replace (round(amount, 4) as amount) from amounts
                where load_id < {load_id}) as stored
            join (select distinct * replace (round(amount, 4) as amount) from amounts
                where load_id = {load_id}) as new using (item, used_at, amount)
            where abs(amount) >= {_CENT} and (stored.invoice != new.invoice) is not true
        )
        select load_id, arg_min(label, used_at), min(used_at)
        from (from disagreeing union all from repeating)
        -- An export that adds no row cannot count twice.
        where exists (from near where not is_stored)
        group by all order by all
    """)
    return [Conflict(*row) for row in found.fetchall()]


def refuse_joined(connection: Connection, table: SourceTable, load_id: int, name: str) -> None:
    """The same rule within one file: a batch or an hour that is there twice is two exports.

    Equal rows do occur, so it takes every row of that time, and more than one kind of charge.
    """
    charges = _charges(table)
    for time in (charges.used_at, charges.exported_at):
        found = connection.execute(f"""
            select {time} from raw.{table.name} where load_id = {load_id} group by all
            having count_if(occurrence = 1) = count_if(occurrence = 2)
                and min({charges.label}) filter ({charges.amount} != 0)
                    != max({charges.label}) filter ({charges.amount} != 0)
            order by all limit 1
        """).fetchall()
        if found:
            raise InputError(
                f"{name} repeats every row whose `{time}` is {found[0][0]:%Y-%m-%d %H:%M} UTC, "
                "so the bill would count twice.",
                "If it joins overlapping exports, import them as separate files.",
            )


def refusal(name: str, other: str | None, conflict: Conflict) -> InputError:
    stored = " To keep a file in place of the stored rows, import it with --replace-bill."
    return InputError(
        f"{name} and {other or 'the stored bill'} overlap with different rows, such as for "
        f"{conflict.label!r} at {conflict.hour:%Y-%m-%d %H:%M} UTC, so the bill could count twice.",
        "If one is an altered copy, leave it out. If both hold real charges, export all their days "
        "as one file." + ("" if other else stored),
    )


def plan_replacement(connection: Connection, table: SourceTable, stored: int, name: str) -> None:
    """Mark a stored load for deletion, unless the new rows leave out some of its days."""
    [(first, last, missing)] = connection.execute(f"""
        with days as (
            select distinct {_charges(table).used_at}::date as day, load_id from raw.{table.name}
        ), kept as (
            -- With their neighbours: the stored copy may be in another time zone.
            select unnest([day - 1, day, day + 1]) from days
            where load_id > (select last_load from raw.progress)
        )
        select min(day), max(day), count(*) filter (day not in (from kept))
        from days where load_id = {stored}
    """).fetchall()
    if missing:
        raise InputError(
            f"{name} does not cover all the days of the stored copy that it would replace.",
            f"Export the bill from {first} to {last} as one file.",
        )
    connection.execute(f"insert into replaced_loads values ({stored})")


def delete_replaced(connection: Connection, table: SourceTable) -> None:
    if table.charges and connection.execute("from replaced_loads limit 1").fetchall():
        rows, day = f"raw.{table.name} where {_REPLACED}", f"{table.charges.used_at}::date"
        spans = f"select {day} as first_day, {day} as last_day, -count(*) as added"
        mark_days(connection, f"({spans} from {rows} group by all)")
        connection.execute(f"delete from {rows}")


def _charges(table: SourceTable) -> Charges:
    assert table.charges, f"{table.name} has a key"
    return table.charges
