"""Pricing with no warehouse, and the limits that judge the result."""

from datetime import date
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cost_pipeline.check.cost.amounts import Range, difference
from cost_pipeline.check.cost.price import price_without_baseline
from cost_pipeline.check.cost.usage import NodeUsage, Usage
from cost_pipeline.errors import InputError
from cost_pipeline.render.check.cost import cost_headline
from cost_pipeline.settings.cost_policy import CostPolicy, ScopedLimits
from cost_pipeline_tests.pricing.changes import CHANGES, LATER_CHANGES, configure, edit
from cost_pipeline_tests.pricing.harness import price
from cost_pipeline_tests.pricing.shop import SHOP, Model, changed, project, when_incremental


def history(prepaid=False, **dollars_a_build):
    nodes = {
        f"{'test' if 'known' in name else 'model'}.shop.{name}": NodeUsage(
            28, 28, Decimal(cost), None, prepaid
        )
        for name, cost in dollars_a_build.items()
    }
    return Usage(first_day=date(2026, 1, 1), last_day=date(2026, 1, 28), projects={"shop": nodes})


USAGE = history(daily_events=2, fct_events=1, orders_wide=4, orders_export=4, order_is_known=1)
# From 91 days to 182, so $2 more a run and $60 a month.
LONGER = edit("daily_events", "interval 90", "interval 181")


def judged(edits, **policy):
    numbers = {key: Decimal(v) if isinstance(v, int) else v for key, v in policy.items()}
    return price(changed(edits), usage=USAGE, **numbers)


def test_with_nothing_to_price_from_the_verdict_is_left_alone():
    report = price(changed(CHANGES["A partition filter is removed"]))
    assert (report.verdict, report.cost.monthly_delta, report.cost.nodes) == ("safe", None, ())
    assert "not estimated" in cost_headline(report.cost)


def test_a_longer_window_scales_the_observed_cost():
    cost = judged(LONGER).cost
    assert (cost.monthly_delta, cost.low, cost.high, cost.method) == (60, 20, 180, "history")


def test_a_removed_node_is_a_saving():
    cost = judged({"orders_export": None}).cost
    assert (cost.monthly_delta, cost.low, cost.high) == (-120, -150, -96)


def test_removing_what_production_never_ran_pays_for_no_rise():
    base = changed({"unused": SHOP["orders_export"]})
    report = judged(LONGER, base=base, max_monthly_increase=170, acknowledge=("unused",))
    [unused] = (row for row in report.cost.nodes if row.name == "unused")
    assert (unused.high, report.verdict) == (0, "review")


def test_a_time_filter_that_comes_or_goes_behind_another_is_not_free():
    limited = changed(LATER_CHANGES["A view gains a time filter"])
    given = {"usage": USAGE, "max_monthly_increase": Decimal(0), "select": ("daily_events",)}
    tighter = price(limited, **given)
    assert (tighter.verdict, tighter.cost.low, tighter.cost.high) == ("safe", -60, 0)
    looser = price(SHOP, base=limited, **given)
    assert (looser.verdict, looser.cost.monthly_delta, looser.cost.high) == ("blocked", None, None)


def test_on_prepaid_compute_a_model_that_reads_no_table_is_not_free():
    head = changed({"spine": Model("select 1 as n")})
    assert (
        price(head, usage=history(prepaid=True, daily_events=2), capacity_pricing=True).cost.high
        > 0
    )


def test_an_incremental_reader_does_not_bound_a_read_of_the_whole_table():
    sql = "select * from {{ source('users') }} "
    latest = when_incremental("user_id > (select max(user_id) from {{ this }})")
    base = {"log": Model(sql + latest, "incremental")}
    assert price(base | {"copy": Model(sql)}, base=base, usage=history(log=1)).cost.high is None


def test_a_temporary_table_is_not_free():
    head = changed(LATER_CHANGES["A MERGE gains `on_schema_change`"])
    assert price(head, usage=history(fct_orders=1)).cost.high == 30


def test_a_view_has_no_full_refresh_to_pay_for():
    report = judged(configure("orders_wide", "view"))
    assert (report.full_refresh, report.cost.one_off) == (("model.shop.orders_wide",), ())


def test_a_known_saving_never_heads_an_unknown_total():
    cost = judged(configure("fct_events", "table") | {"orders_export": None}).cost
    assert cost_headline(cost) == "Cost: unknown for 1 of 2 nodes; the rest -$120.00 a month."


def test_a_longer_lookback_may_leave_a_merges_cost_alone():
    head = changed(LATER_CHANGES["A lookback grows under MERGE"])
    cost = price(head, usage=history(fct_orders=7)).cost
    assert cost.low == 0 < cost.monthly_delta


@pytest.mark.parametrize(
    "kind",
    [
        "A MERGE gains `incremental_predicates`",
        "A MERGE loses its key",
        "A table gains a time filter",
    ],
)
def test_a_change_that_can_only_save_is_not_blocked_as_unknown(kind):
    usage = history(fct_orders=7, orders_wide=4, orders_export=4, order_is_known=1)
    cost = price(changed((CHANGES | LATER_CHANGES)[kind]), usage=usage).cost
    assert cost.low < 0 == cost.high


def test_a_table_that_becomes_a_view_is_paid_for_by_each_reader():
    base = changed({"user_spend": SHOP["user_spend"].set("table")})
    usage = history(user_spend=3, top_users="0.01", spend_is_known="0.01")
    found = {row.name: row.monthly_delta for row in price(SHOP, base=base, usage=usage).cost.nodes}
    assert found["user_spend"] == -90
    assert found["top_users"] == pytest.approx(90, rel=Decimal("0.05"))
    assert found["spend_is_known"] > 45


def test_a_new_model_costs_what_its_parent_costs_others():
    [row] = judged({"copy": Model("select * from {{ ref('orders_wide') }}")}).cost.nodes
    assert (row.method, row.runs_source) == ("peers", "neighbours")
    assert row.low < 120 < row.high


def test_prepaid_compute_is_a_share_and_not_cash():
    cost = price(changed(LONGER), usage=history(prepaid=True, daily_events=2)).cost
    assert (cost.share_delta, cost.cash_delta) == (60, 0)
    assert "share of prepaid compute" in cost_headline(cost)


@pytest.mark.parametrize(
    ("policy", "verdict"),
    [
        ({"max_monthly_increase": 19}, "blocked"),
        ({"max_monthly_increase": 100}, "review"),
        ({"max_monthly_increase": 180}, "safe"),
        ({"max_run_increase": 0}, "blocked"),
        ({"max_run_increase": 6}, "safe"),
        ({"max_percent_increase": 10}, "blocked"),
        ({"max_percent_increase": 10, "percent_floor": 200}, "safe"),
        ({"max_monthly_increase": 1, "ignore_paths": ("models/daily",)}, "safe"),
        ({"max_monthly_increase": 1, "acknowledge": ("daily_events",)}, "safe"),
        ({"limits": (ScopedLimits(Decimal(1), tag="finance"),)}, "blocked"),
        ({"limits": (ScopedLimits(Decimal(1), tag="marketing"),)}, "safe"),
        (
            {"max_monthly_increase": 1, "limits": (ScopedLimits(Decimal(500), path="**/daily"),)},
            "safe",
        ),
    ],
)
def test_limits(policy, verdict):
    assert judged(LONGER, **policy).verdict == verdict


@pytest.mark.parametrize(
    ("rule", "over", "within"),
    [
        ("max_monthly_increase", 19, 10**6),
        ("max_run_increase", 0, 10**6),
        ("max_percent_increase", 10, 10**6),
        ("max_one_off", 0, 10**6),
    ],
)
def test_each_limit_has_a_rule_of_its_name(rule, over, within):
    first_build = {"copy": Model("select * from {{ ref('orders_wide') }}", "incremental")}

    def broken(limit):
        findings = judged(LONGER | first_build, **{rule: limit}).findings
        return {finding.rule for finding in findings if finding.remedy == "reduce_cost"}

    assert (broken(over), broken(within)) == ({rule}, set())


def test_acknowledging_one_cause_does_not_excuse_another():
    both = LONGER | {"copy": Model("select * from {{ ref('orders_wide') }}")}
    assert judged(both, max_monthly_increase=5, acknowledge=("copy",)).verdict == "blocked"
    assert (
        judged(both, max_monthly_increase=5, acknowledge=("copy", "daily_events")).verdict == "safe"
    )


def test_an_unknown_cost_blocks_under_a_limit():
    limit = {"max_monthly_increase": Decimal(10**6)}
    report = price(changed(LONGER), **limit)
    assert (report.verdict, report.cost.monthly_delta, report.cost.high) == ("blocked", None, None)
    assert price(changed(LONGER), unknown="warning", **limit).verdict == "review"
    assert price(changed({"spend_is_known": None}), **limit).verdict == "safe"
    assert judged(configure("fct_events", "table"), **limit).verdict == "blocked"


@pytest.mark.parametrize("limit", ["-1", "NaN", "Infinity"])
def test_a_limit_must_be_an_amount(limit):
    with pytest.raises(InputError, match="cannot be a cost limit"):
        CostPolicy(max_monthly_increase=Decimal(limit))


ranges = st.lists(st.integers(0, 1000), min_size=3, max_size=3).map(lambda n: Range.around(*n))


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.dictionaries(st.sampled_from("abc"), ranges), st.dictionaries(st.sampled_from("abc"), ranges)
)
def test_a_difference_is_ordered_and_reverses_with_its_sides(base, head):
    delta = difference(base, head)
    assert delta.low <= delta.expected <= delta.high
    assert difference(head, base) == -delta
    assert difference(base, base) == Range.exactly(0)


def test_on_prepaid_compute_a_cross_join_has_no_upper_bound():
    head = changed(
        edit(
            "user_spend",
            "join {{ source('users') }} as u on o.user_id = u.user_id",
            "cross join {{ source('users') }} as u",
        )
    )
    usage = history(prepaid=True, top_users=1, spend_is_known=1)
    report = price(head, usage=usage, max_monthly_increase=Decimal(10**6))
    assert (report.verdict, report.cost.high) == ("review", None)


def test_with_no_baseline_a_touched_models_cost_is_unknown():
    touched = [project(SHOP).nodes["model.shop.stg_events"]]
    pricing = price_without_baseline(touched, CostPolicy(max_monthly_increase=Decimal(1)))
    assert pricing.report.monthly_delta is None
    assert [(f.rule, f.severity) for f in pricing.findings] == [("cost_unknown", "blocking")]
    assert price_without_baseline(touched, CostPolicy()).findings == ()
