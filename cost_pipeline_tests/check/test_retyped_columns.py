"""A reader that may not take a column's new type is not checked, and one that takes it is safe."""

import pytest

from cost_pipeline_tests.check.projects import alarms, check
from cost_pipeline_tests.check.rule_cases import M, snapshot, view

NUMERIC, UDF = "cast(amount as numeric)", "shop.net(amount)"


@pytest.mark.parametrize(
    ("adapter", "amount", "reader", "expected"),
    [
        ("bigquery", NUMERIC, "shop.fee(amount)", "unchecked r unknown_type"),
        ("bigquery", NUMERIC, "format('%d', amount)", "fails r wrong_type"),
        ("bigquery", NUMERIC, "shop.fee(id) + 1 as fee, abs(amount)", None),
        ("bigquery", NUMERIC, "coalesce(amount, shop.fee(id))", None),
        ("bigquery", "amount * 2", "shop.fee(amount)", None),
        ("bigquery", UDF, "sum(amount)", "unchecked r unknown_type"),
        ("bigquery", UDF, "count(amount)", None),
        ("databricks", "cast(amount as string)", "sum(amount)", "unchecked r unknown_type"),
        ("databricks", "cast(amount as double)", "sum(amount)", None),
    ],
)
def test_an_unedited_reader(tmp_path, adapter, amount, reader, expected):
    base = view("id, amount") | {"r": f"select {reader} as v from {M}"}
    report = check(tmp_path, base, view(f"id, {amount} as amount"), adapter=adapter)
    assert alarms(report) == {expected} - {None}
    assert all(entry.cause == "model.shop.m" for entry in report.not_checked)


def test_a_new_formula_is_no_retype_where_no_type_is_known(tmp_path):
    base = view("amount") | {"r": f"select sum(amount) as v from {M}"}
    report = check(tmp_path, base, view("amount * 2 as amount"), adapter="bigquery", catalog={})
    assert alarms(report) == set()


def test_a_snapshot_may_not_take_a_cast_of_a_column_whose_type_is_unknown(tmp_path):
    base = snapshot("id, amount")
    cast = check(
        tmp_path / "a", base, snapshot("id, cast(amount as integer) as amount"), catalog={}
    )
    assert alarms(cast) == {"unchecked m unknown_type"}
    assert (
        alarms(check(tmp_path / "b", base, snapshot("id, amount + id as amount"), catalog={}))
        == set()
    )
