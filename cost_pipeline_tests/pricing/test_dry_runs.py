"""Pricing by dry run, through the real client."""

from datetime import date
from decimal import Decimal

import pytest

from cost_pipeline.check.cost.extras import CostExtras, SqlFile
from cost_pipeline.check.cost.usage import NodeUsage, Usage
from cost_pipeline.render.check.cost import cost_headline, cost_notes, cost_table
from cost_pipeline_tests.pricing.changes import CHANGES, LATER_CHANGES, edit
from cost_pipeline_tests.pricing.harness import price, serving
from cost_pipeline_tests.pricing.replay import deploy, dollars_a_month, replay, usage_of
from cost_pipeline_tests.pricing.shop import (
    SCALE,
    SHOP,
    Model,
    by_day,
    changed,
    load_sources,
    not_null,
    since,
    when_incremental,
)
from cost_pipeline_tests.stand_ins.bigquery import bigquery_error
from cost_pipeline_tests.stand_ins.bigquery_engine import Engine

WIDER = changed(CHANGES["A table reads a wide column"])
DAYS = 3


def bills_of(models):
    warehouse = Engine(scale=SCALE)
    deploy(warehouse, SHOP)
    deploy(warehouse, models, over=SHOP)
    return replay(warehouse, models, DAYS)


@pytest.fixture(scope="module")
def base_bills():
    return bills_of(SHOP)


def rows(report):
    return {row.name: row for row in report.cost.nodes}


@pytest.mark.parametrize(
    "kind",
    [
        "A view two levels up reads more",
        "A view becomes a table",
        "A table gains a column, and `select *` reads it",
        "A new table, with a reader and a test",
        "A lookback grows under `insert_overwrite`",
        "A MERGE gains `incremental_predicates`",
        "An unpartitioned MERGE gains a column",
        "A model moves to microbatches",
        "A new test selects `*`",
    ],
)
def test_prediction_agrees_with_a_replay(kind, estimator, base_bills):
    head = changed((CHANGES | LATER_CHANGES)[kind])
    billed = dollars_a_month(bills_of(head), DAYS) - dollars_a_month(base_bills, DAYS)
    cost = price(head, estimator=estimator, usage=usage_of(base_bills, DAYS)).cost
    assert billed != 0
    assert cost.monthly_delta == pytest.approx(billed, rel=Decimal("0.05"))


def test_a_views_readers_pay_for_it(estimator):
    found = rows(price(changed(CHANGES["A view two levels up reads more"]), estimator=estimator))
    assert set(found) == {"revenue", "spend_is_known", "top_users", "fct_orders"}
    assert {(row.kind, row.cause) for row in found.values()} == {
        ("reader", "model.shop.stg_orders")
    }


def test_a_ci_schema_and_its_full_refresh_sql_change_nothing(estimator):
    head = changed(CHANGES["A lookback grows under `insert_overwrite`"])
    in_ci = price(head, estimator=estimator, compiled={"schema": "pr_7", "built": {}})
    assert in_ci.cost == price(head, estimator=estimator).cost


def test_incremental_and_full_refresh_costs_stand_side_by_side(estimator):
    report = price(
        changed(edit("fct_orders", "status, total", "status, total * 2 as total")),
        estimator=estimator,
    )
    row = rows(report)["fct_orders"]
    assert 0 < row.head.write_bytes < row.head.bytes < row.head_full_refresh.bytes
    [one_off] = report.cost.one_off
    assert (one_off.name, one_off.reason, one_off.cost) == (
        "fct_orders",
        "full_refresh",
        row.head_full_refresh,
    )
    assert report.cost.monthly_delta == 0
    assert "Full refresh" in cost_table(report.cost)[0]
    assert any("its MERGE adds" in note for note in cost_notes(report.cost))


def test_the_minimum_is_billed_at_the_regions_price():
    with serving("europe-west2") as (warehouse, estimator):
        warehouse.add_table("p.raw.users", "select 1 as user_id", scale=1)
        head = changed({"tiny": Model("select user_id from {{ source('users') }}")})
        [row] = price(head, estimator=estimator).cost.nodes
    assert row.head.bytes == 10 * 2**20
    assert row.monthly_delta == round(30 * Decimal("7.8125") * 10 / 2**20, 6)


@pytest.mark.parametrize(
    ("layout", "verdict", "words"),
    [
        ({"cluster_by": ("user_id",)}, "review", " to "),
        ({"row_security": True}, "blocked", "unknown"),
    ],
)
def test_a_bound_is_not_an_amount(layout, verdict, words):
    with serving() as (warehouse, estimator):
        warehouse.add_table("p.raw.users", "select range as user_id from range(1000)", **layout)
        head = changed(
            {"one": Model("select user_id from {{ source('users') }} where user_id = 1")}
        )
        report = price(head, estimator=estimator, max_monthly_increase=Decimal(1))
    assert report.verdict == verdict
    assert words in cost_headline(report.cost)


def test_a_typo_blocks_but_what_the_change_explains_does_not(estimator):
    limit = {"estimator": estimator, "max_monthly_increase": Decimal(10**6)}
    typo = price(changed({"new": Model("select emial from {{ source('users') }}")}), **limit)
    assert (typo.verdict, rows(typo)["new"].status) == ("blocked", "unavailable")
    assert "`emial`" in rows(typo)["new"].note

    python = Model("def model(dbt, session): ...", config={"language": "python"})
    head = changed({"scores": python, "score_is_known": not_null("scores", "score")})
    waiting = price(head, acknowledge=("scores",), **limit)
    assert (waiting.verdict, rows(waiting)["score_is_known"].status) == ("review", "not_costed")


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("rateLimitExceeded", "rate limit"),
        ("backendError", "server errors"),
        ("accessDenied", "access was denied"),
        ("authError", "expired"),
    ],
)
def test_a_failed_dry_run_is_neither_zero_nor_a_pass(fault, words):
    with serving() as (warehouse, estimator):
        warehouse.fail(bigquery_error(fault, "Refused near 'a secret literal'"), times=10**6)
        unlimited = price(WIDER, estimator=estimator)
        limited = price(WIDER, estimator=estimator, max_monthly_increase=Decimal(10**6))
    assert (unlimited.verdict, limited.verdict) == ("review", "blocked")
    assert unlimited.cost.monthly_delta is None
    assert words in unlimited.not_checked[0].message
    assert "secret" not in repr((unlimited, limited))


def test_a_passing_fault_is_retried(production):
    warehouse, estimator = production
    warehouse.fail(bigquery_error("rateLimitExceeded"), times=2)
    assert price(WIDER, estimator=estimator).cost.monthly_delta > 0


def test_dry_runs_overlap_and_none_is_made_twice():
    twins = {
        f"m{n}": Model(f"select url, {n % 10} as n from {{{{ source('events') }}}}")
        for n in range(20)
    }
    with serving() as (warehouse, estimator):
        load_sources(warehouse)
        warehouse.latency = 0.3
        assert len(price(changed(twins), estimator=estimator).cost.nodes) == 20
    assert len(warehouse.requests) == 10
    assert warehouse.most_concurrent > 1


def test_on_a_reservation_the_observed_share_is_scaled(estimator, base_bills):
    usage = usage_of(base_bills, DAYS, prepaid=True)
    cost = price(WIDER, estimator=estimator, usage=usage).cost
    assert cost.method == "scaled_by_dry_run"
    assert cost.low < cost.share_delta == cost.monthly_delta < cost.high
    assert cost.cash_delta == 0


def test_plain_sql_files_are_priced_or_listed(estimator):
    files = (
        SqlFile("jobs/export.sql", "select kind from p.raw.events", "select * from p.raw.events;"),
        SqlFile("other/model.sql", None, "select * from {{ ref('x') }}"),
    )
    given = {"estimator": estimator, "extras": CostExtras(sql_files=files)}
    report = price(SHOP, max_monthly_increase=Decimal(10**6), **given)
    assert rows(report)["jobs/export.sql"].monthly_delta > 0
    assert (report.verdict, rows(report)["other/model.sql"].status) == ("blocked", "not_analysed")
    ignoring = price(SHOP, max_monthly_increase=Decimal(10**6), ignore_paths=("other/**",), **given)
    assert (ignoring.verdict, ignoring.cost.ignored) == ("safe", ("other/model.sql",))


RECENT = {
    "recent": Model(
        "select event_id, event_date, url from {{ source('events') }} where "
        + since("event_date", 99),
        config={"partition_by": by_day("event_date")},
    ),
    "copy": Model("select * from {{ ref('recent') }}"),
    "copy_of_copy": Model("select * from {{ ref('copy') }}"),
    "today": Model("select url from {{ ref('recent') }} where " + since("event_date", 1)),
}


@pytest.mark.parametrize(
    ("table", "reader"),
    [
        (RECENT["recent"].set(partition_by=None), "today"),
        (RECENT["recent"].edit("interval 99", "interval 399"), "copy"),
        (RECENT["recent"].edit("url", "url, amount"), "copy_of_copy"),
        (RECENT["recent"].edit("url", "payload as url"), "copy"),
    ],
    ids=["loses its partitions", "covers more days", "gains a column", "fills a column anew"],
)
def test_a_tables_unchanged_readers_pay_when_it(table, reader):
    head, uid = RECENT | {"recent": table}, f"model.shop.{reader}"
    with serving() as (warehouse, estimator):
        deploy(warehouse, RECENT)
        predicted = rows(price(head, base=RECENT, estimator=estimator))[reader].monthly_delta
        before, after = (
            dollars_a_month({uid: replay(warehouse, m, 1)[uid]}, 1) for m in (RECENT, head)
        )
    assert predicted == pytest.approx(after - before, rel=Decimal("0.05"))


@pytest.mark.parametrize("method", ["dry run", "history"])
def test_a_tables_readers_are_bounded_when_a_condition_comes_or_goes(method, base_bills):
    filtered = changed(LATER_CHANGES["A table keeps fewer rows"])
    uid, few = "test.shop.order_is_known", bills_of(filtered)
    for base, head, before, after in (
        (SHOP, filtered, base_bills, few),
        (filtered, SHOP, few, base_bills),
    ):
        billed = dollars_a_month({uid: after[uid]}, DAYS) - dollars_a_month(
            {uid: before[uid]}, DAYS
        )
        with serving() as (warehouse, estimator):
            deploy(warehouse, base)
            given = {"estimator": estimator} if method == "dry run" else {}
            report = price(head, base=base, usage=usage_of(before, DAYS), **given)
        row = rows(report)["order_is_known"]
        assert row.low <= billed <= row.high
        assert 0 in (row.low, row.high)


def test_the_readers_of_a_table_that_loses_its_grouping_are_bounded():
    plain = "select kind, url from {{ source('events') }}"
    base = {
        "kinds": Model(f"{plain} group by 1, 2"),
        "copy": Model("select * from {{ ref('kinds') }}"),
    }
    head, uid = base | {"kinds": Model(plain)}, "model.shop.copy"
    with serving() as (warehouse, estimator):
        deploy(warehouse, base)
        row = rows(price(head, base=base, estimator=estimator))["copy"]
        before, after = (
            dollars_a_month({uid: replay(warehouse, m, 1)[uid]}, 1) for m in (base, head)
        )
    assert row.low < 0 < after - before <= row.high * Decimal("1.05")


def test_a_new_hook_makes_the_figure_a_lower_bound(estimator):
    head = changed({"revenue": SHOP["revenue"].set(post_hook=[{"sql": "call p.prod.audit()"}])})
    report = price(head, estimator=estimator, max_monthly_increase=Decimal(10))
    assert (report.verdict, report.cost.low, report.cost.high) == ("review", 0, None)
    assert "hook" in rows(report)["revenue"].note


def test_a_target_that_requires_a_partition_filter_is_never_read_bare(production):
    warehouse, estimator = production
    base = changed({"fct_orders": SHOP["fct_orders"].set(require_partition_filter=True)})
    head = base | {"fct_orders": base["fct_orders"].edit("interval 3", "interval 9")}
    warehouse.requests.clear()
    assert price(head, base=base, estimator=estimator).cost.monthly_delta > 0
    sent = [request.json["configuration"]["query"]["query"] for request in warehouse.requests]
    assert {"order_date IS NOT NULL" in sql for sql in sent if "`fct_orders`" in sql} == {True}


def test_a_plain_file_is_always_listed_and_can_be_acknowledged():
    extras = CostExtras(sql_files=(SqlFile("jobs/export.sql", None, "select 1"),))
    listed = price(SHOP, extras=extras)
    assert (listed.verdict, [row.status for row in listed.cost.nodes]) == ("safe", ["not_analysed"])
    given = {"extras": extras, "max_monthly_increase": Decimal(1)}
    assert price(SHOP, **given).verdict == "blocked"
    assert price(SHOP, acknowledge=("jobs/export.sql",), **given).verdict == "safe"


def test_a_new_incremental_model_is_priced_or_bounded_apart_from_its_first_build(estimator):
    def priced(condition):
        sql = "select * from {{ source('events') }} " + when_incremental(condition)
        cost = price(changed({"log": Model(sql, "incremental")}), estimator=estimator).cost
        [first_build] = cost.one_off
        assert first_build.reason == "first_build"
        return cost, first_build.cost.amount

    windowed, first_build = priced(since("event_date", 2))
    assert 0 < windowed.monthly_delta < first_build
    bounded, _ = priced("event_id > (select max(event_id) from {{ this }})")
    assert bounded.monthly_delta is None
    assert bounded.high == pytest.approx(30 * first_build)


@pytest.mark.parametrize(("times", "method"), [(1, "dry_run"), (50, "scaled_by_dry_run")])
def test_history_scales_a_dry_run_on_a_development_targets_smaller_tables(estimator, times, method):
    [here] = price(WIDER, estimator=estimator).cost.nodes
    seen = {here.node: NodeUsage(30, 30, here.base.amount * times)}
    usage = Usage(first_day=date(2026, 1, 1), last_day=date(2026, 1, 30), projects={"shop": seen})
    extras = CostExtras(development_target="dev")
    [row] = price(WIDER, estimator=estimator, usage=usage, extras=extras).cost.nodes
    assert row.method == method
    assert row.monthly_delta == pytest.approx(here.monthly_delta * times, rel=Decimal("0.001"))
