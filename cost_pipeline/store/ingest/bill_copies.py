"""Keeps BigQuery's bill, whose rows have no key, from being loaded twice in different rows.

Equal rows count once, and the ledger weighs the standard export against the detailed one. That
leaves rows that differ and still tell of the same money: a copy with rounded amounts or times, or
the detailed export without its `resource` column. Rows that only one side has are summed by
charge. A late addition to a charge has an amount and an export time of its own; a copy repeats
the other side's sum.
"""

from dataclasses import dataclass
from datetime import date, datetime

from cost_pipeline.errors import InputError
from cost_pipeline.store.database import Connection
from cost_pipeline.store.ingest.rounding import SIGNIFICANT, is_rounded_time, last_place
from cost_pipeline.store.ingest.source_table import SourceTable
from cost_pipeline.store.ledger.changed_days import mark_days

_PRODUCT = "project_id, location, sku_description, currency"
_CHARGE = f"{_PRODUCT}, is_detailed"
_FEW, _MANY = 3, 10
"""So many hours or days that point the same way are no coincidence."""
_REPLACED = "load_id in (from replaced_bill)"


@dataclass(frozen=True)
class Clash:
    """Charges that a load shares with an earlier one, in other rows."""

    load_id: int
    sku: str | None
    hour: datetime


def begin(connection: Connection) -> None:
    connection.execute("create or replace temp table replaced_bill (load_id integer)")


def find_clashes(
    connection: Connection, table: SourceTable, load_id: int, *, is_live: bool
) -> list[Clash]:
    """One for each earlier load that the rows of `load_id` are a copy of, or the original."""
    days = _shared_days(connection, load_id, is_live)
    if not days:
        return []
    key = ", ".join(table.key)
    connection.execute(f"""
        create or replace temp table sides as
        select {key}, min(load_id) as load_id, max(invoice_month) as invoice,
            max(load_id) = {load_id} as is_new, min(load_id) < {load_id} as is_old,
            usage_start_time::date as day
        from raw.bigquery_billing
        where usage_start_time between '{days[0]}'::date - 1 and '{days[-1]}'::date + 2
            and usage_start_time::date in (
                select unnest([day - 1, day, day + 1]) from unnest({[str(d) for d in days]}::date[])
                as days (day)
            ) and not {_REPLACED}
        group by {key}, occurrence
    """)
    found = connection.execute(
        f"""select load_id, arg_min(sku_description, hour), min(hour) from (
            select unnest(loads) as load_id, sku_description, hour
            from (({_RETOLD}) union all ({_SHIFTED}) union all ({_UNTIMED}))
        ) group by all order by all"""
    ).fetchall()
    connection.execute("drop table sides")
    return [Clash(*row) for row in found]


def refuse_joined(connection: Connection, load_id: int, name: str) -> None:
    """Real rows can be equal, but not every row of many hours or batches in a row."""
    for time in ("usage_start_time", "export_time"):
        found = connection.execute(f"""
            with times as (
                select {time}, min(sku_description) != max(sku_description) as is_mixed,
                    count_if(occurrence = 1) = count_if(occurrence = 2) as is_doubled
                from raw.bigquery_billing where load_id = {load_id} group by all
            ), runs as (
                select *, count_if(not is_doubled) over (order by {time}) as run from times
            )
            select min({time}), max({time}) from runs where is_doubled
            group by run having count_if(is_mixed) >= {_MANY} order by all
        """).fetchone()
        if found:
            raise InputError(
                f"{name} repeats every row whose `{time}` is from {found[0]:%Y-%m-%d %H:%M} to "
                f"{found[1]:%Y-%m-%d %H:%M} UTC, so the bill would count twice.",
                "If it joins overlapping exports, import them as separate files.",
            )


def plan_replacement(connection: Connection, clash: Clash, name: str) -> None:
    """Mark a stored load for deletion, unless the new rows leave out some of its days."""
    [(first, last, missing)] = connection.execute(f"""
        with days as (
            select distinct usage_start_time::date as day, load_id from raw.bigquery_billing
        ), kept as (
            select unnest([day - 1, day, day + 1]) from days
            where load_id > (select last_load from raw.progress)
        )
        select min(day), max(day), count(*) filter (day not in (from kept))
        from days where load_id = {clash.load_id}
    """).fetchall()
    if missing:
        raise InputError(
            f"{name} does not cover all the days of the stored copy that it would replace.",
            f"Export the bill from {first} to {last} as one file.",
        )
    connection.execute(f"insert into replaced_bill values ({clash.load_id})")


def delete_replaced(connection: Connection) -> None:
    if connection.execute("from replaced_bill limit 1").fetchall():
        rows = f"raw.bigquery_billing where {_REPLACED}"
        spans = "usage_start_time::date as first_day, usage_start_time::date as last_day"
        mark_days(connection, f"(select {spans}, -count(*) as added from {rows} group by all)")
        connection.execute(f"delete from {rows}")


def _shared_days(connection: Connection, load_id: int, is_live: bool) -> list[date]:
    """The load's days that earlier rows are near. The service's own rows never clash."""
    covered = f"""select min(usage_start_time) as covered_from,
            max(usage_start_time) as covered_until
        from raw.bigquery_billing where load_id < {load_id}"""
    if is_live:
        covered = "from raw.source_status where source_table = 'bigquery_billing' and scope = ''"
    days = connection.execute(f"""
        select distinct usage_start_time::date as day from raw.bigquery_billing, ({covered})
        where load_id = {load_id}
            and usage_start_time::date between covered_from::date - 1 and covered_until::date + 1
        order by all
    """)
    return [day for (day,) in days.fetchall()]


def _agrees(amount: str) -> str:
    """The two sums are equal but for rounding, by Google's micros or the rougher side's digits."""
    places = f"new.{amount}_place", f"old.{amount}_place"
    rounding = f"""case when {places[0]} > {places[1]} then new.lines * {places[0]} / 2
        when {places[0]} < {places[1]} then old.lines * {places[1]} / 2 else 0 end"""
    return f"""abs(new.{amount} - old.{amount}) <= {rounding} + 1e-6 * (new.lines + old.lines)
        + {SIGNIFICANT} * abs(old.{amount})"""


# Charges are compared with their labels and resource, and again as wholes. They are compared by the
# hour, and also by the day where one side has lost its hours.
_RETOLD = f"""
    with dated as (
        select day from (
            select day, bool_and(usage_start_time = day) as has_no_hours
            from sides where is_new != is_old group by day, is_new
        ) group by day having bool_or(has_no_hours)
    ), lone as (
        select *, coalesce(usage_amount_in_pricing_units, 0) as quantity,
            hash({_CHARGE}, by_day) as charge, hash(labels, resource_name) as part,
            if(by_day, day, date_trunc('hour', usage_start_time)) as hour
        from sides, (values (false), (true)) as grains (by_day)
        where is_new != is_old and (not by_day or day in (from dated))
    ), contested as (
        select *, min({last_place("cost")}) over side as cost_place,
            min({last_place("quantity")}) over side as quantity_place
        from lone where (charge, hour) in (
            select (charge, hour) from lone group by charge, hour
            having bool_or(is_new) and bool_or(is_old)
        ) window side as (partition by is_new, day)
    ), sums as materialized (
        select charge, hour, by_day, part, is_new, sku_description,
            count(*) as lines, sum(cost) as cost, sum(quantity) as quantity,
            min(cost_place) as cost_place, min(quantity_place) as quantity_place,
            min(export_time) as exported, min(invoice) as invoice, list(distinct load_id) as loads
        from contested group by charge, hour, by_day, is_new, sku_description, rollup (part)
    ), pairs as (
        select hour, old.by_day, old.sku_description, old.loads, new.part is not null as is_part,
            {_agrees("cost")} and {_agrees("quantity")}
                and (new.cost, new.quantity, old.cost, old.quantity) != (0, 0, 0, 0)
                and (new.invoice != old.invoice) is not true as agrees,
            new.lines != old.lines as is_split, sign(new.cost - old.cost) as larger,
            new.cost_place != old.cost_place or new.quantity_place != old.quantity_place
                as is_rounded,
            abs(epoch(new.exported - old.exported)) <= 60
                or {is_rounded_time("new.exported", "old.exported")}
                or {is_rounded_time("old.exported", "new.exported")} as is_same_batch,
            list_has_any(old.loads, (
                select list(distinct load_id) from sides where is_new and is_old
            )) is true as shares_rows
        from (from sums where is_new) as new
        join (from sums where not is_new) as old using (charge, hour)
        -- Other batches of a table that both sides read are late charges, and so are late credits.
        where new.part is not distinct from old.part
            and (is_same_batch or (new.cost != 0 and old.cost != 0 and not shares_rows))
    ), retold_hours as (
        select hour, by_day from pairs join (
            select hour, by_day, count(distinct charge) as charges from lone
            where cost != 0 group by all
        ) using (hour, by_day)
        where agrees and not is_part group by hour, by_day, charges having 2 * count(*) > charges
    ), verdicts as (
        select is_part, by_day, is_same_batch,
            2 * count(*) filter (agrees) >= count(*) as most_agree,
            count(distinct hour) filter (agrees and is_split) >= {_FEW} as some_are_split,
            count(distinct hour) filter (shares_rows or (agrees and is_split)) >= {_MANY}
                and abs(avg(larger) filter (not agrees)) > 0.9 as one_holds_the_other
        from pairs group by all
    )
    select loads, sku_description, hour
    from pairs join verdicts using (is_part, by_day, is_same_batch)
    where (is_same_batch and is_part
            and (one_holds_the_other or (agrees and (most_agree or is_rounded))))
        -- A late charge can repeat an amount, but not in parts, nor for most of many hours' bill.
        or (agrees and most_agree
            and (some_are_split or (select count(*) from retold_hours) >= {_MANY}))
"""

# Part of a copy whose times are cut to dates, which no sum gives away. A real charge can begin at
# midnight, but is not exported at midnight too.
_UNTIMED = f"""
    with untimed as (
        select is_new from sides where is_new != is_old
        group by is_new having bool_and(usage_start_time = day and export_time = export_time::date)
    )
    select list(distinct load_id) filter (is_old) as loads, sku_description, day as hour
    from sides where is_new != is_old and (select count(*) from untimed) = 1
    group by {_PRODUCT}, day having bool_or(is_new) and bool_or(is_old)
    qualify count(distinct day) over () >= {_FEW}
"""

# A copy in another time zone: amounts that each side has once, all the same hours apart.
_SHIFTED = f"""
    with twins as (
        select sku_description, min(load_id) as load_id, min(usage_start_time) as hour,
            arg_max(usage_start_time, is_new) - arg_min(usage_start_time, is_new) as shift
        from sides where is_new != is_old and cost != 0
        group by {_CHARGE}, labels, resource_name,
            round(cost, 2), round(usage_amount_in_pricing_units, 2)
        having count(*) = 2 and bool_or(is_new) and bool_or(is_old)
    )
    select [load_id] as loads, sku_description, hour from twins
    qualify abs(epoch(shift)) between 1 and 14 * 3600
        and count(distinct hour) over (partition by shift) > 24
        and 2 * count(*) over (partition by shift) > count(*) over ()
"""
