"""Set-ups on which an estimate could point the wrong way, or rest on the wrong price."""

from datetime import date
from decimal import Decimal

import pytest

from cost_pipeline.check.cost.extras import CostExtras
from cost_pipeline.check.cost.usage import NodeUsage, Usage
from cost_pipeline.render.check.cost import cost_notes, cost_table
from cost_pipeline_tests.pricing.changes import edit
from cost_pipeline_tests.pricing.harness import price, serving
from cost_pipeline_tests.pricing.shop import SHOP, Model, by_day, changed, when_incremental

EVENTS = SHOP["fct_events"]
COPYING = EVENTS.set(partition_by=by_day("event_date") | {"copy_partitions": True})


def history(**nodes):
    seen = {f"model.shop.{name}": usage for name, usage in nodes.items()}
    return Usage(first_day=date(2026, 1, 1), last_day=date(2026, 1, 30), projects={"shop": seen})


def row_of(name, report):
    [row] = (row for row in report.cost.nodes if row.name == name)
    return row


def test_copied_partitions_take_the_merge_out_of_a_run(estimator):
    row = row_of("fct_events", price(changed({"fct_events": COPYING}), estimator=estimator))
    query = row.base.bytes - row.base.write_bytes
    assert row.head.bytes - row.head.write_bytes == query
    # Of the new rows' four columns, dbt still reads the one that names their partitions.
    assert row.head.write_bytes < query / 3 < 2 * query < row.base.write_bytes
    assert row.monthly_delta < 0


def test_copy_partitions_outside_partition_by_does_nothing(estimator):
    report = price(changed({"fct_events": EVENTS.set(copy_partitions=True)}), estimator=estimator)
    assert report.cost.monthly_delta == 0


def test_by_history_copied_partitions_can_only_save_and_losing_them_is_not_free():
    usage, copying = history(fct_events=NodeUsage(30, 30, Decimal(1))), {"fct_events": COPYING}
    cost = price(changed(copying), usage=usage).cost
    assert (cost.low, cost.high) == (-30, 0)
    assert price(SHOP, base=changed(copying), usage=usage).cost.high is None


def test_a_static_list_of_partitions_needs_no_temporary_table(estimator):
    static = EVENTS.set(partitions=["current_date()", "current_date() - 1"])
    row = row_of("fct_events", price(changed({"fct_events": static}), estimator=estimator))
    query = row.head.bytes - row.head.write_bytes
    assert row.head.write_bytes == pytest.approx(query, rel=0.01)
    assert row.base.write_bytes > 2 * query


def one_run(warehouse, estimator, model, parents=None):
    """What a run of `log` is expected to bill, read off an edit that changes nothing in it."""
    base = (parents or {}) | {"log": model}
    head = base | {"log": model.edit("select", "select 1 as one,")}
    return row_of("log", price(head, base=base, estimator=estimator)).base


@pytest.mark.parametrize(
    ("layout", "stored", "partitioned_by"),
    [
        (
            {"field": "day", "data_type": "date", "time_ingestion_partitioning": True},
            "n, day::timestamp as _PARTITIONTIME",
            "_PARTITIONTIME",
        ),
        (
            {"field": "n", "data_type": "int64", "range": {"start": 0, "end": 100, "interval": 1}},
            "n, day",
            "n",
        ),
    ],
    ids=["ingestion time", "integer range"],
)
def test_an_overwrite_pays_for_its_own_partitions_and_not_the_table(layout, stored, partitioned_by):
    rows = "(select range as n, date '2026-01-15' - range::int as day from range(100))"
    sql = "select n, day from {{ source('events') }} " + when_incremental("day >= current_date - 1")
    config = {"incremental_strategy": "insert_overwrite", "partition_by": layout}
    with serving() as (warehouse, estimator):
        warehouse.add_table("p.raw.events", f"from {rows}", partition_by="day")
        warehouse.add_table(
            "p.prod.log", f"select {stored} from {rows}", partition_by=partitioned_by
        )
        run = one_run(warehouse, estimator, Model(sql, "incremental", config))
    # Two days of a hundred are read from the source, the temporary table and the target.
    query = run.bytes - run.write_bytes
    assert run.write_bytes == pytest.approx(2 * query, rel=0.02)


def test_an_hourly_microbatch_reads_hours():
    rows = "select timestamp '2026-01-16' - to_hours(range) as at_hour from range(24 * 5)"
    parents = {
        "hits": Model("select * from {{ source('events') }}", "view", {"event_time": "at_hour"})
    }

    def batches_of(size):
        layout = {"field": "at_hour", "data_type": "timestamp", "granularity": size}
        config = {"incremental_strategy": "microbatch", "batch_size": size, "partition_by": layout}
        model = Model("select at_hour from {{ ref('hits') }}", "incremental", config)
        return one_run(warehouse, estimator, model, parents).bytes

    with serving() as (warehouse, estimator):
        for table in ("p.raw.events", "p.prod.log"):
            warehouse.add_table(table, rows, partition_by="at_hour")
        warehouse.execute("create view `p.prod.hits` as select * from `p.raw.events`")
        assert batches_of("day") / batches_of("hour") == pytest.approx(24, rel=0.05)


UNKNOWN_FUNCTION = edit("revenue", "sum(total)", "sum(net_of_tax(total))")


def test_sql_that_a_dry_run_rejects_blocks(estimator):
    report = price(changed(UNKNOWN_FUNCTION), estimator=estimator)
    assert report.verdict == "blocked"
    assert [(f.rule, f.effect, f.node) for f in report.findings] == [
        ("rejected_by_engine", "fails", "model.shop.revenue")
    ]
    assert report.not_checked == ()


def test_a_view_that_nothing_reads_is_rejected_too(estimator):
    view = {"net": Model("select net_of_tax(total) as net from {{ source('orders') }}", "view")}
    assert price(changed(view), estimator=estimator).verdict == "blocked"
    twin = {"net": view["net"].edit("net_of_tax", "abs")}
    assert price(changed(twin), estimator=estimator).verdict == "safe"


def test_a_rejection_is_no_proof_where_todays_sql_or_the_tables_are_in_doubt(estimator):
    broken = changed(UNKNOWN_FUNCTION)
    still = broken | {"revenue": broken["revenue"].edit("as total", "as total, 1 as one")}
    assert price(still, base=broken, estimator=estimator).verdict == "review"
    elsewhere = CostExtras(development_target="dev")
    assert price(broken, estimator=estimator, extras=elsewhere).verdict == "review"


def test_sql_that_needs_its_header_is_not_costed_and_not_called_rejected(estimator):
    header = "create temp function net_of_tax(x float64) as (x * 0.8);"
    base = changed({"revenue": SHOP["revenue"].set(sql_header=header)})
    head = base | {"revenue": base["revenue"].edit("sum(total)", "sum(net_of_tax(total))")}
    report = price(head, base=base, estimator=estimator)
    row = row_of("revenue", report)
    assert (row.status, row.monthly_delta) == ("not_costed", None)
    assert "sql_header" in row.note
    assert report.verdict != "blocked"


def test_a_node_that_will_fail_is_no_saving():
    usage = history(sizes=NodeUsage(30, 30, Decimal(3)))
    base = changed({"sizes": Model("select order_id, status from {{ ref('stg_orders') }}")})
    renamed = base | {"stg_orders": base["stg_orders"].edit("status", "status as state")}
    broken = price(renamed, base=base, usage=usage)
    assert (broken.verdict, row_of("sizes", broken).status) == ("blocked", "not_costed")
    assert broken.cost.monthly_delta is None
    narrower = base | {"sizes": base["sizes"].edit(", status", "")}
    assert row_of("sizes", price(narrower, base=base, usage=usage)).monthly_delta < 0


COPY = changed({"copy": Model("select user_id from {{ source('users') }}")})


@pytest.mark.parametrize(("region", "other"), [("europe-west2", "US"), ("US", "europe-west2")])
def test_a_dry_run_has_the_price_of_its_own_location(region, other):
    with serving(region, other) as (warehouse, estimator):
        warehouse.add_table("p.raw.users", "select range as user_id from range(1024)", scale=2**27)
        [row] = price(COPY, estimator=estimator).cost.nodes
    assert row.head.amount == {"US": Decimal("6.25"), "europe-west2": Decimal("7.8125")}[region]


def test_an_unlisted_region_leaves_the_cost_unknown_and_the_verdict_given():
    with serving("moon-north1") as (warehouse, estimator):
        warehouse.add_table("p.raw.users", "select 1 as user_id")
        report = price(COPY, estimator=estimator)
        limited = price(COPY, estimator=estimator, max_monthly_increase=Decimal(10**6))
    assert (report.verdict, report.cost.monthly_delta, limited.verdict) == ("safe", None, "blocked")
    assert "bigquery_price_per_tib: {moon-north1: PRICE}" in report.cost.nodes[0].note


@pytest.mark.parametrize("by", ["dry run", "history"])
def test_autoscaled_slots_are_cash_and_follow_time(estimator, by):
    usage = history(daily_events=NodeUsage(30, 30, Decimal(2), by_time=True))
    longer = changed(edit("daily_events", "interval 90", "interval 181"))
    cost = price(longer, usage=usage, estimator=estimator if by == "dry run" else None).cost
    assert cost.cash_delta == pytest.approx(60, rel=Decimal("0.02"))
    assert cost.share_delta == 0


def test_rows_with_no_figure_are_named_once_and_not_listed():
    many = {f"m{n}": Model("select user_id from {{ source('users') }}") for n in range(9)}
    cost = price(changed(many), max_monthly_increase=Decimal(1)).cost
    assert (len(cost.nodes), cost_table(cost)[1]) == (9, [])
    assert "and 6 more: no dry run is configured" in cost_notes(cost)[0]
