"""Grouping, and which changes of rows and order an existing table survives."""

import pytest

from cost_pipeline_tests.check.projects import alarms, check, config, incremental

ORDERS, CUSTOMERS = "{{ source('raw', 'orders') }}", "{{ source('raw', 'customers') }}"
STG = f"select id, status, amount, day from {ORDERS}"


@pytest.mark.parametrize("catalog", [{}, {"catalog": {}}])
@pytest.mark.parametrize(
    ("sql", "fails"),
    [
        ("select status, count(*) as n from {}", True),
        ("select day, upper(status) as s, count(*) as n from {} group by day", True),
        (
            "select status, date_trunc(day, month) as m from {} group by date_trunc(day, month)",
            True,
        ),
        ("select status, day from {} group by rollup (day)", True),
        ("select day from {} group by 1 having amount > 1", True),
        ("select big, day from (select amount > 9 as big, day from {}) group by day", True),
        ("select upper(status) as s, count(*) as n from {} group by s having n > 1", False),
        ("select day + 1 as d, my_udaf(amount) as n from {} group by day", False),
        ("select session_user, count(*) as n from {}", False),
        ("select status, count(*) over () as n from {}", False),
        ("select status, day, count(*) as n from {} group by all", False),
        ("select status, (select max(id) from {}) as n from {}", False),
        ("select 'all' as scope, current_date as d, max(amount) as n from {}", False),
    ],
)
def test_a_column_that_is_neither_grouped_nor_aggregated(tmp_path, sql, fails, catalog):
    edit = {"new": sql.replace("{}", ORDERS)}
    report = check(tmp_path, {"stg": STG}, edit, adapter="bigquery", **catalog)
    assert alarms(report) == ({"fails new ungrouped_column"} if fails else set())


def test_snowflake_may_group_by_a_tables_first_column(tmp_path):
    edit = {"new": f"select id, count(*) as n from {ORDERS} group by $1"}
    assert alarms(check(tmp_path, {"stg": STG}, edit, adapter="snowflake")) == set()


def test_postgres_may_group_a_source_by_its_primary_key(tmp_path):
    edits = {
        "raw": f"select id, name from {CUSTOMERS} group by id",
        "built": "select id, status from {{ ref('stg') }} group by id",
    }
    report = check(tmp_path, {"stg": STG}, edits, adapter="postgres")
    assert alarms(report) == {"fails built ungrouped_column"}


def test_a_table_that_is_rewritten_by_key_takes_more_rows_but_not_fewer(tmp_path):
    inner = (
        f"select distinct o.id, c.tier from {ORDERS} o join {CUSTOMERS} c on c.id = o.customer_id"
    )
    left = inner.replace(" join", " left join")
    fct = incremental("select * from {{ ref('stg') }}", filtered=False, unique_key="id")
    assert alarms(check(tmp_path / "a", {"stg": inner, "fct": fct}, {"stg": left})) == set()
    report = check(tmp_path / "b", {"stg": left, "fct": fct}, {"stg": inner})
    assert alarms(report) == {"diverges fct logic_drift"}


@pytest.mark.parametrize("is_tested", [True, False])
def test_a_unique_column_makes_distinct_and_the_rest_of_a_key_idle(tmp_path, is_tested):
    fct = incremental("select id, status, day from {{ ref('stg') }}", unique_key=["id", "day"])
    base = {"stg": STG, "same": fct, "keyed": fct, "test:t": "select id from {{ ref('stg') }}"}
    base["+t"] = {"test_metadata": {"name": "unique"}, "column_name": "id"} if is_tested else {}
    edits = {
        "same": fct.replace("select id", "select distinct id"),
        "keyed": fct.replace("'day'", "'status'"),
    }
    expected = set() if is_tested else {"diverges same logic_drift", "diverges keyed key_changed"}
    assert alarms(check(tmp_path, base, edits)) == expected


def test_doubled_rows_reach_the_tables_that_read_old_rows_again(tmp_path):
    sql = "select id, day from {{ ref('log') }}"
    counts = "select day, count(*) as n from {{ ref('log') }} group by day"
    merge = {"filtered": False, "incremental_strategy": "merge"}
    base = {
        "log": incremental(STG),
        "later": incremental(sql),
        "overlaps": incremental(sql, unique_key="id").replace("day >", "day >="),
        "merged": incremental(sql, unique_key="id", **merge),
        "counted": incremental(counts, unique_key="day", **merge),
        "rebuilt": incremental(sql, full_refresh=True),
    }
    assert alarms(check(tmp_path, base, {"log": incremental(STG, filtered=False)})) == {
        "diverges log duplicate_rows",
        *(f"diverges {name} inherited_drift" for name in ("overlaps", "counted", "rebuilt")),
    }


@pytest.mark.parametrize("strategy", ["replace_where", "merge"])
@pytest.mark.parametrize(
    ("mode", "columns", "by_name", "whole"),
    [
        ("ignore", "status, id, amount, day", (), ["diverges fct inserted_by_position"]),
        ("ignore", "id, status, amount, day, 1 as n", ["column_never_lands"], None),
        ("append_new_columns", "id, status, amount, day, null as n", (), ()),
        (
            "append_new_columns",
            "id, null as n, status, amount, day",
            (),
            ["diverges fct inserted_by_position"],
        ),
    ],
)
def test_databricks_inserts_some_results_whole(tmp_path, strategy, mode, columns, by_name, whole):
    fct = incremental(STG, incremental_strategy=strategy, on_schema_change=mode)
    edit = {"fct": fct.replace("id, status, amount, day", columns)}
    expected = {f"diverges fct {rule}" for rule in by_name}
    if strategy == "replace_where":
        expected = {"fails fct schema_change_refused"} if whole is None else set(whole)
    assert alarms(check(tmp_path, {"fct": fct}, edit, adapter="databricks")) == expected


@pytest.mark.parametrize(
    ("header", "expected"),
    [("id,town,zone", set()), ("id,zone,city", {"diverges places seed_misloaded"})],
)
def test_duckdb_loads_a_seed_by_position(tmp_path, header, expected):
    base = {"stg": STG, "seed:places": "id,city,zone\n1,a,b\n"}
    report = check(tmp_path, base, {"seed:places": f"{header}\n1,a,b\n"})
    assert alarms(report) == expected
    assert report.full_refresh_command.endswith("--select places")


def test_an_ephemeral_model_that_becomes_a_view_in_slim_ci(tmp_path):
    fct = incremental("select * from {{ ref('stg') }}")
    inlined = {"compiled_code": "select * from __dbt__cte__stg"}
    base = {"stg": config(materialized="ephemeral") + STG, "fct": fct, "+fct": inlined, "x": STG}
    report = check(tmp_path, base, {"stg": STG, "+fct": None}, head_options={"schema": "ci"})
    assert alarms(report) == set()
    assert [(r.kind, r.name) for r in report.changes[0].reasons] == [("ref", "stg")]


@pytest.mark.parametrize("is_compiled", [True, False])
def test_an_ephemeral_model_with_an_alias(tmp_path, is_compiled):
    cte = '__dbt__cte__short as (select * from "db"."prod"."stg")'
    base = {
        "stg": STG,
        "part": config(materialized="ephemeral", alias="short") + "select * from {{ ref('stg') }}",
        "+part": {} if is_compiled else {"compiled_code": None},
        "reader": "select status from {{ ref('part') }}",
        "+reader": {
            "compiled_code": f"with {cte} select status from __dbt__cte__short",
            "extra_ctes": [{"id": "model.shop.part", "sql": cte}],
        },
    }
    found = alarms(check(tmp_path, base, {"stg": STG.replace(" status,", "")}))
    assert "fails reader broken_ref" in found


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("day >= (select max(day) from {{ t }})", {"diverges log duplicate_rows"}),
        ("not exists (select 1 from {{ t }} as t where t.id = o.id)", set()),
    ],
)
def test_a_keyless_tables_filter_changes_in_its_macro(tmp_path, condition, expected):
    def macro(text):
        body = f"{{% if is_incremental() %}} where {text} {{% endif %}}"
        return {"macro:fresh": f"{{% macro fresh(t) %}}{body}{{% endmacro %}}"}

    log = incremental(f"{STG} as o {{{{ fresh(this) }}}}", filtered=False)
    base = macro("day > (select max(day) from {{ t }})") | {"log": log}
    assert alarms(check(tmp_path, base, macro(condition))) == expected


def test_a_constraint_names_a_column_that_goes(tmp_path):
    def side(*names):
        columns = {name: {"data_type": "bigint"} for name in names}
        sql = config(materialized="table", contract={"enforced": True})
        sql += f"select {', '.join(names)} from {ORDERS}"
        return {"fct": sql, "+fct": {"columns": columns, "constraints": [{"columns": ["amount"]}]}}

    assert alarms(check(tmp_path, side("id", "amount"), side("id"))) == {"fails fct config_column"}


def test_a_fixture_in_sql_must_hold_what_the_model_reads(tmp_path):
    given = {"input": "ref('stg')", "format": "sql", "rows": "select 1 as id, 2 as amount"}
    test = {"name": "u", "depends_on": {"nodes": ["model.shop.fct"]}, "given": [given]}
    fct = "select id from {{ ref('stg') }}"
    base = {"stg": STG, "fct": fct, "@unit_tests": {"unit_test.shop.fct.u": test}}
    report = check(tmp_path / "a", base, {"fct": fct.replace("id", "id, status")})
    assert alarms(report) == {"fails u unit_test_fixture"}
    assert alarms(check(tmp_path / "b", base, {"stg": STG.replace(" amount,", "")})) == set()


def test_a_union_fits_a_table_only_until_that_takes_its_new_order(tmp_path):
    union = "select * from {{ ref('wide') }} union all select {} from {{ ref('wide') }}"
    base = {
        "log": incremental(STG),
        "wide": "select * from {{ ref('log') }}",
        "listed": incremental(union.replace("{}", "id, status, amount, day")),
        "starred": incremental(union.replace("{}", "*")),
    }
    edit = {"log": base["log"].replace("id, status, amount", "amount, status, id")}
    expected = {"at_risk listed union_order", "diverges listed inherited_drift"}
    assert alarms(check(tmp_path, base, edit)) == expected


def test_a_number_cannot_be_added_to_a_timestamp(tmp_path):
    base = {"stg": STG, "due": "select day + 30 as due from {{ ref('stg') }}"}
    edit = {"stg": STG.replace("day", "cast(day as timestamp) as day")}
    assert alarms(check(tmp_path, base, edit)) == {"fails due wrong_type"}


def test_a_new_column_is_not_blamed_on_a_parent_whose_rows_change(tmp_path):
    stg = "select id, amount, day from {{ source('raw', 'orders') }}"
    fct = incremental("select id, day from {{ ref('stg') }}")
    edits = {"stg": f"{stg} where amount > 0", "fct": fct.replace("id,", "id, amount,")}
    report = check(tmp_path, {"stg": stg, "fct": fct}, edits)
    causes = [f.cause for f in report.findings if f.rule == "column_never_lands"]
    assert causes == ["model.shop.fct"]


@pytest.mark.parametrize("catalog", [{}, {"catalog": {}}])
class TestStarModifiersBesideUnknownColumns:
    def test_excluding_a_listed_column_takes_nothing_from_the_star(self, tmp_path, catalog):
        def project(name):
            return {
                "stg": f"select *, amount * 2 as {name} from {ORDERS}",
                "fct": incremental(f"select * exclude ({name}) from {{{{ ref('stg') }}}}"),
            }

        assert alarms(check(tmp_path, project("old"), project("new"), **catalog)) == set()

    def test_replacing_a_column_leaves_a_unions_width(self, tmp_path, catalog):
        def union(modifier, table):
            listed = "id, customer_id, status, amount, day"
            return f"select * {modifier} from {table} union all select {listed} from {table}"

        base = {"stg": union("", ORDERS), "fct": union("", "{{ ref('stg') }}")}
        edit = {"stg": union("replace ('x' as status)", ORDERS)}
        assert alarms(check(tmp_path, base, edit, **catalog)) == set()

    def test_a_union_by_name_keeps_what_one_branch_leaves_out(self, tmp_path, catalog):
        def project(modifier):
            sql = f"select * {modifier} from {ORDERS} union all by name select * from {ORDERS}"
            return {"fct": incremental(sql, on_schema_change="sync_all_columns")}

        report = check(tmp_path, project(""), project("exclude (amount)"), **catalog)
        assert "diverges fct logic_drift" in alarms(report)
        assert not any(alarm.startswith("drops") for alarm in alarms(report))


@pytest.mark.parametrize("modifier", ["exclude (status)", "rename (status as state)"])
def test_an_old_catalog_that_lacks_a_column_does_not_hide_its_loss(tmp_path, modifier):
    base = {
        "stg": f"select * from {ORDERS}",
        "fct": incremental("select * from {{ ref('stg') }}", on_schema_change="sync_all_columns"),
    }
    edit, catalog = {"stg": f"select * {modifier} from {ORDERS}"}, {"orders": "id bigint, day date"}
    later = {"generated_at": "2026-04-01T10:00:00Z"}
    report = check(tmp_path, base, edit, catalog=catalog, head_options=later)
    assert "drops fct dropped_column" in alarms(report)
