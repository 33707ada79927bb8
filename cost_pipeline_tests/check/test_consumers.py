"""Metrics, joins, exposures and outside readers."""

from datetime import date

import pytest

from cost_pipeline.check.cost.usage import Reader, Usage
from cost_pipeline.errors import InputError
from cost_pipeline.manifest.context_file import with_context
from cost_pipeline.manifest.load import load_project
from cost_pipeline.manifest.selectors import select
from cost_pipeline.workflows.column_impact import column_impact
from cost_pipeline_tests.check.projects import alarms, check, write_project

ORDERS = "select id, status, amount, day from {{ source('raw', 'orders') }}"
ON_ORDERS = {"depends_on": {"nodes": ["model.shop.orders_mart"]}}
SEMANTIC_MODEL = ON_ORDERS | {
    "name": "sales",
    "defaults": {"agg_time_dimension": "day"},
    "entities": [{"name": "order", "expr": "id"}],
    "dimensions": [{"name": "day"}, {"name": "status"}],
    "measures": [{"name": "revenue", "expr": "amount / 100"}, {"name": "sold", "expr": "1"}],
}
PAID = {"where_filters": [{"where_sql_template": "{{ Dimension('order__status') }} = 'paid'"}]}


def metric(name, measure=None, **more):
    params = {"input_measures": [{"name": measure}] if measure else []}
    return {f"metric.shop.{name}": {"name": name, "type_params": params} | more}


PROJECT = {
    "orders_mart": ORDERS,
    "@semantic_models": {"semantic_model.shop.sales": SEMANTIC_MODEL},
    "@metrics": metric("income", "revenue")
    | metric("paid", "sold", filter=PAID)
    | metric("growth", depends_on={"nodes": ["metric.shop.income"]})
    | metric("amount", type_params={"metric_aggregation_params": {"semantic_model": "sales"}}),
    "@saved_queries": {
        "saved_query.shop.board": {"name": "board", "depends_on": {"nodes": ["metric.shop.growth"]}}
    },
}


def at_risk(report):
    return [(f.node.rpartition(".")[2], f.reach) for f in report.findings if f.effect == "at_risk"]


def test_a_lost_column_reaches_all_that_is_built_on_it_widest_first(tmp_path):
    report = check(tmp_path, PROJECT, {"orders_mart": ORDERS.replace("amount", "amount as cents")})
    assert at_risk(report) == [
        ("revenue", 3),
        ("income", 2),
        ("growth", 1),
        ("amount", 0),
        ("board", 0),
    ]
    assert report.findings[0].fix == "Write `cents` in its expression."
    assert report.verdict == "review"


def test_a_filter_ties_a_metric_to_a_dimension(tmp_path):
    report = check(tmp_path, PROJECT, {"orders_mart": ORDERS.replace(" status,", "")})
    assert at_risk(report) == [("status", 1), ("paid", 0)]


def test_removing_a_dimension_that_a_filter_names(tmp_path):
    model = SEMANTIC_MODEL | {"dimensions": [{"name": "day"}]}
    report = check(tmp_path, PROJECT, {"@semantic_models": {"semantic_model.shop.sales": model}})
    assert at_risk(report) == [("status", 1), ("paid", 0)]


def test_a_rename_made_everywhere_is_safe(tmp_path):
    model = SEMANTIC_MODEL | {"dimensions": [{"name": "day"}, {"name": "status", "expr": "state"}]}
    edits = {
        "orders_mart": ORDERS.replace("status", "status as state"),
        "@semantic_models": {"semantic_model.shop.sales": model},
    }
    assert check(tmp_path, PROJECT, edits).verdict == "safe"


def test_an_exposure_names_its_owner(tmp_path):
    exposure = ON_ORDERS | {
        "name": "weekly",
        "owner": {"name": "Finance", "email": "f@example.com"},
    }
    base = {"orders_mart": ORDERS, "@exposures": {"exposure.shop.weekly": exposure}}
    (finding,) = check(tmp_path, base, {"orders_mart": ORDERS.replace(" status,", "")}).findings
    assert (finding.node, finding.owner) == ("exposure.shop.weekly", "Finance")
    assert (
        check(tmp_path, base, {"orders_mart": ORDERS.replace("id,", "id, 1 as n,")}).findings == ()
    )


@pytest.mark.parametrize(
    ("columns", "is_at_risk"), [(None, True), (("status",), True), (("id",), False)]
)
def test_a_reader_outside_dbt(tmp_path, columns, is_at_risk):
    reads = {"db.prod.orders_mart": (Reader("looker", 40, date(2026, 2, 28), columns),)}
    usage = Usage(first_day=date(2026, 2, 1), last_day=date(2026, 2, 28), reads=reads)
    edit = {"orders_mart": ORDERS.replace(" status,", "")}
    report = check(tmp_path, {"orders_mart": ORDERS}, edit, usage=usage)
    assert ("at_risk orders_mart outside_reader" in alarms(report)) == is_at_risk


def test_the_context_file(tmp_path, cli):
    base = {"orders_mart": ORDERS, "people": "select id from {{ source('raw', 'customers') }}"}
    write_project(tmp_path / "base", base)
    write_project(tmp_path / "head", base | {"orders_mart": ORDERS.replace("id,", "")})
    context = tmp_path / "context.yml"
    context.write_text("""
joins: [{name: buyer, condition: orders_mart.id = people.id}]
metrics: [{name: spend, model: orders_mart, expression: sum(amount), joins: [buyer]}]
virtual_tables: [{name: days, reads: {orders_mart: [day]}}]
""")
    done = cli("check", "--base", "base", "--head", "head", "--context", context)
    assert done.returncode == 2
    assert "Join `buyer` reads `id`" in done.stdout
    assert "Metric `spend` is built on" in done.stdout
    assert "days" not in done.stdout
    context.write_text("metrics: [{name: spend, model: nope, expression: x}]")
    done = cli("check", "--base", "base", "--head", "head", "--context", context)
    assert (done.returncode, "`nope`" in done.stderr) == (3, True)


def test_the_impact_of_one_column(tmp_path):
    files = PROJECT | {"reader": "select status from {{ ref('orders_mart') }}"}
    project = load_project(write_project(tmp_path, files))
    assert alarms(column_impact(project, "orders_mart", "Status")) == {
        "fails reader broken_ref",
        "at_risk status dimension_at_risk",
        "at_risk paid built_on_broken",
    }
    with pytest.raises(InputError, match="has no column"):
        column_impact(project, "orders_mart", "nope")


def test_a_column_named_like_a_unit_of_time(tmp_path):
    dimensions = [{"name": "day", "expr": "date_trunc(day, month)"}]
    model = {"semantic_model.shop.sales": SEMANTIC_MODEL | {"dimensions": dimensions}}
    base = {"orders_mart": ORDERS, "@semantic_models": model}
    report = check(tmp_path, base, {"orders_mart": ORDERS.replace(", day", "")}, adapter="bigquery")
    assert at_risk(report)[0] == ("day", 2)


def test_a_join_condition_as_people_write_it(tmp_path):
    project = load_project(write_project(tmp_path, {"orders_mart": ORDERS}))
    condition = (
        "\"orders_mart\".id = raw.orders.id and safe.ln(orders_mart.s.a) > 1.5 and 'a.b' = x"
    )
    (found,) = with_context(
        [project], f"joins:\n- name: j\n  condition: |\n    {condition}".encode(), "f"
    )
    assert [
        (use.node.rpartition(".")[2], use.expression)
        for use in found.consumers["join.context.j"].uses
    ] == [("orders_mart", "id"), ("orders", "id"), ("orders_mart", "s")]
    with pytest.raises(InputError, match="the join `typo`"):
        with_context(
            [project],
            b"metrics: [{name: m, model: orders_mart, expression: id, joins: [typo]}]",
            "f",
        )


def test_an_exposure_behind_a_failure_is_named_with_its_owner_and_address(tmp_path):
    board = {"name": "board", "owner": {"name": "Sales"}, "url": "https://bi.example/7"}
    base = {
        "stg": ORDERS,
        "paid": "select id from {{ ref('stg') }} where status = 'paid'",
        "orders_mart": "select id from {{ ref('paid') }}",
        "@exposures": {"exposure.shop.board": board | ON_ORDERS},
    }
    report = check(tmp_path, base, {"stg": ORDERS.replace(" status,", "")})
    assert report.changes[0].exposures == ("exposure.shop.board",)
    stale = report.findings[-1]
    assert (stale.rule, stale.owner, stale.url) == ("exposure_goes_stale", "Sales", board["url"])


def test_a_metric_selects_the_models_that_it_is_built_on(tmp_path):
    project = load_project(write_project(tmp_path, PROJECT | {"other": ORDERS}))
    chosen = select(project.nodes, ["+metric:growth"], project.consumers)
    assert chosen & project.nodes.keys() == {"model.shop.orders_mart", "source.shop.raw.orders"}
    with pytest.raises(InputError, match="metric:grwth"):
        select(project.nodes, ["metric:grwth"], project.consumers)


def test_entities_that_only_a_window_or_a_conversion_names(tmp_path):
    window = {"name": "day", "window_groupings": ["order"]}
    stock = {"name": "stock", "expr": "1", "non_additive_dimension": window}
    held = {"constant_properties": [{"base_property": "order", "conversion_property": "order"}]}
    project = PROJECT | {
        "@semantic_models": {"semantic_model.shop.sales": SEMANTIC_MODEL | {"measures": [stock]}},
        "@metrics": metric("converts", type_params={"conversion_type_params": held}),
        "@saved_queries": {},
    }
    report = check(tmp_path, project, {"orders_mart": ORDERS.replace("id, ", "")})
    assert {name for name, _ in at_risk(report)} == {"order", "stock", "converts"}
