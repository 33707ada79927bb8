"""Configs that name columns, or that dbt refuses."""

import pytest

from cost_pipeline_tests.check.projects import alarms, check, config, incremental

ORDERS = "{{ source('raw', 'orders') }}"
SQL = f"select id, amount, day from {ORDERS}"


@pytest.mark.parametrize(
    ("adapter", "settings", "expected"),
    [
        ("databricks", {"zorder": "day"}, "fails m config_column"),
        ("redshift", {"sort": ["id", "day"], "dist": "even"}, "fails m config_column"),
        ("postgres", {"indexes": [{"columns": ["day"]}]}, "fails m config_column"),
        ("snowflake", {"cluster_by": ["to_date(day)"]}, "fails m config_column"),
        ("duckdb", {"post_hook": "delete from {{ this }} where day is null"}, "unchecked m hook"),
    ],
)
def test_a_setting_names_a_lost_column(tmp_path, adapter, settings, expected):
    head = config(materialized="table", **settings)
    when_new = alarms(check(tmp_path / "a", {"k": SQL}, {"m": head + SQL}, adapter=adapter))
    assert when_new == ({"unchecked m hook"} if "post_hook" in settings else set())
    edit = {"m": head + SQL.replace(", day", "")}
    assert alarms(check(tmp_path / "b", {"m": head + SQL}, edit, adapter=adapter)) == {expected}


@pytest.mark.parametrize(
    ("adapter", "settings"),
    [
        ("bigquery", {"partition_by": {"field": "_PARTITIONTIME"}}),
        ("databricks", {"liquid_clustered_by": ["s.id"]}),
    ],
)
def test_a_layout_may_name_a_pseudo_column_or_a_field(tmp_path, adapter, settings):
    model = config(materialized="table", **settings) + f"select struct(id) as s from {ORDERS}"
    assert not alarms(check(tmp_path, {"k": SQL}, {"m": model}, adapter=adapter))


@pytest.mark.parametrize(
    ("adapter", "settings", "expected"),
    [
        ("bigquery", {"incremental_strategy": "delete+insert"}, "fails m invalid_config"),
        ("bigquery", {"incremental_strategy": "insert_overwrite"}, "fails m invalid_config"),
        (
            "snowflake",
            {"merge_update_columns": ["amount"], "merge_exclude_columns": ["day"]},
            "fails m invalid_config",
        ),
        ("snowflake", {"incremental_strategy": "insert_overwrite"}, "drops m rows_deleted"),
        ("databricks", {"incremental_strategy": "insert_overwrite"}, "drops m rows_deleted"),
    ],
)
def test_a_harmful_strategy(tmp_path, adapter, settings, expected):
    base, edit = ({"m": incremental(SQL, unique_key="id", **more)} for more in ({}, settings))
    assert alarms(check(tmp_path / "a", base, edit, adapter=adapter)) == {expected}
    later = {"m": f"{edit['m']} order by id"}
    assert not alarms(check(tmp_path / "b", edit, later, adapter=adapter))


@pytest.mark.parametrize(
    ("settings", "column"),
    [
        ({"hard_deletes": "new_record"}, "dbt_is_deleted"),
        ({"snapshot_meta_column_names": {"dbt_valid_to": "until"}}, "until"),
    ],
)
def test_a_snapshot_that_needs_another_column_of_dbts(tmp_path, settings, column):
    old, new = (
        {"snapshot:s": config(unique_key="id", strategy="check", check_cols="all", **more) + SQL}
        for more in ({}, settings)
    )
    assert alarms(check(tmp_path / "a", old, new)) == {"fails s config_column"}
    reader = {"m": f"select {column} from {{{{ ref('s') }}}}"}
    assert not alarms(check(tmp_path / "b", {"k": SQL}, new | reader))
