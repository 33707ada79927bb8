"""A parent changes its columns. Each reader that breaks has a twin that does not."""

import pytest

from cost_pipeline_tests.check.projects import alarms, check, config

WITH = "select id, status, amount, day from {{ source('raw', 'orders') }}"
WITHOUT = "select id, amount, day from {{ source('raw', 'orders') }}"
STG, CUSTOMERS = "{{ ref('stg') }}", "{{ source('raw', 'customers') }}"
ADAPTERS = ["duckdb", "bigquery", "databricks", "snowflake", "postgres", "redshift"]

BREAKS = [
    f"select status from {STG}",
    f"select id from {STG} where STATUS = 'x'",
    f"select count(*) as n from {STG} group by status",
    f"select id from {STG} order by status",
    f"select row_number() over (partition by status order by id) as n from {STG}",
    f"select s.id from {STG} as s join {CUSTOMERS} as c on c.tier = s.status",
    f"with a as (select * from {STG}), b as (select a.* from a) select status from b",
    f"select id from {CUSTOMERS} c where exists (select 1 from {STG} s where s.status = c.tier)",
    f"select id from {CUSTOMERS} where tier in (select s.status from {STG} s)",
    f"select lower(status) as status from {STG}",
    f"select id from {STG} group by id having max(status) > 'a'",
]
SURVIVES = [
    f"select id, 'status' as status from {STG} -- status",
    f"with a as (select * from {STG}) select count(*) as n from a",
    f"select * from {STG}",
    f"select c.tier as status from {STG} s join {CUSTOMERS} c on c.id = s.id order by status",
    f"select status from (select id, 'x' as status from {STG}) as t",
    f"select id from {STG} union all select id from {CUSTOMERS}",
]


@pytest.mark.parametrize("adapter", ADAPTERS)
@pytest.mark.parametrize("catalog", [True, False])
def test_each_use_of_a_dropped_column_fails_and_nothing_else(tmp_path, adapter, catalog):
    readers = {f"r{i}": sql for i, sql in enumerate(BREAKS + SURVIVES)}
    options = {} if catalog else {"catalog": {}}
    report = check(tmp_path, {"stg": WITH, **readers}, {"stg": WITHOUT}, adapter=adapter, **options)
    assert alarms(report) == {f"fails r{i} broken_ref" for i in range(len(BREAKS))}
    assert {(f.cause, f.columns) for f in report.findings} == {("model.shop.stg", ("status",))}


@pytest.mark.parametrize(
    ("adapter", "sql", "fails"),
    [
        ("bigquery", f"select * except (status) from {STG}", True),
        ("bigquery", f"select * except (amount) from {STG}", False),
        ("bigquery", f"select * replace ('x' as status) from {STG}", True),
        ("bigquery", f"select to_json_string(t) as j from {STG} t", False),
        ("bigquery", f"select x from {STG} t, unnest(split(t.status)) as x", True),
        ("bigquery", f"select * from {STG} pivot(sum(amount) for status in ('a'))", True),
        ("bigquery", f"with unused as (select status from {STG}) select 1 as n", True),
        ("duckdb", f"with unused as (select status from {STG}) select 1 as n", False),
        ("duckdb", f"select * rename (status as state) from {STG}", False),
        ("duckdb", f"select state from (select * rename (status as state) from {STG})", True),
        ("snowflake", f"select * rename (status as state) from {STG}", True),
        ("duckdb", f"select list_transform([1], status -> status + 1) as l from {STG}", False),
        ("duckdb", f"select 'x' as status, upper(status) as loud from {STG}", False),
        ("snowflake", f"select id from {STG} qualify rank() over (order by status) = 1", True),
        ("snowflake", f"select f.value from {STG} t, lateral flatten(input => t.status) f", True),
        (
            "databricks",
            f"select c from {STG} lateral view explode(split(status, ',')) e as c",
            True,
        ),
        ("bigquery", f"select sum(id) over w from {STG} window w as (partition by status)", True),
        ("postgres", f"select distinct on (status) id from {STG}", True),
    ],
)
def test_dialects(tmp_path, adapter, sql, fails):
    report = check(tmp_path, {"stg": WITH, "reader": sql}, {"stg": WITHOUT}, adapter=adapter)
    assert alarms(report) == ({"fails reader broken_ref"} if fails else set())


@pytest.mark.parametrize("catalog", [True, False])
def test_a_new_column_makes_a_bare_name_ambiguous(tmp_path, catalog):
    join = f"from {STG} s join {CUSTOMERS} c on c.id = s.id"
    base = {"stg": WITH, "bare": f"select tier {join}", "qualified": f"select c.tier {join}"}
    edit = {"stg": WITH.replace("id,", "id, 'a' as tier,")}
    report = check(tmp_path, base, edit, **({} if catalog else {"catalog": {}}))
    assert alarms(report) == {"fails bare ambiguous_column"}


@pytest.mark.parametrize(("adapter", "fails"), [("bigquery", True), ("snowflake", False)])
def test_a_number_that_becomes_text(tmp_path, adapter, fails):
    base = {"stg": WITH, "total": f"select sum(amount) as n from {STG}"}
    base["largest"] = f"select max(amount) as n from {STG}"
    edit = {"stg": WITH.replace("amount", "cast(amount as string) as amount")}
    expected = {"fails total wrong_type"} if fails else set()
    assert alarms(check(tmp_path, base, edit, adapter=adapter)) == expected


def test_a_column_left_out_of_one_of_two_unknown_stars(tmp_path):
    stg = f"select o.*, c.* from {{{{ source('raw', 'orders') }}}} o, {CUSTOMERS} c"
    edit = {"stg": stg.replace("o.*", "o.* exclude (status)")}
    report = check(tmp_path, {"stg": stg, "reader": BREAKS[0]}, edit, catalog={})
    assert alarms(report) == {"fails reader broken_ref"}


@pytest.mark.parametrize(
    ("adapter", "sql", "rule"),
    [
        ("bigquery", f"select *, 'a' as tier from {STG}", "duplicate_column"),
        ("duckdb", f"select *, 'a' as tier from {STG}", None),
        ("postgres", f"select tier from (select *, 'a' as tier from {STG}) t", "ambiguous_column"),
        ("postgres", f"select id from (select *, 'a' as tier from {STG}) t", None),
        ("duckdb", f"select *, count(*) as n from {STG} group by 1, 2, 3, 4", "ungrouped_column"),
        ("duckdb", f"select *, count(*) as n from {STG} group by all", None),
    ],
)
def test_a_star_brings_in_a_new_column(tmp_path, adapter, sql, rule):
    edit = {"stg": WITH.replace("day", "day, customer_id as tier")}
    report = check(tmp_path, {"stg": WITH, "reader": sql}, edit, adapter=adapter)
    assert alarms(report) == ({f"fails reader {rule}"} if rule else set())


def test_a_new_column_order_breaks_a_union_by_position(tmp_path):
    base = {"stg": WITH, "both": f"select * from {STG} union all {WITH}"}
    edit = {"stg": WITH.replace("id, status", "status, id")}
    assert alarms(check(tmp_path, base, edit, adapter="bigquery")) == {"fails both wrong_type"}


def test_a_struct_field_is_followed_through_an_array(tmp_path):
    stg = "select id, array_agg(struct(status, amount)) as lines from {{ source('raw', 'orders') }}"
    base = {
        "stg": f"{stg} group by 1",
        "states": f"select l.status from {STG} s, unnest(s.lines) l",
        "amounts": f"select l.amount from {STG} s, unnest(s.lines) l",
    }
    edit = {"stg": base["stg"].replace("struct(status,", "struct(status as state,")}
    assert alarms(check(tmp_path, base, edit, adapter="bigquery")) == {"fails states broken_ref"}


def test_a_rename_is_named_with_its_fix(tmp_path):
    base = {"stg": WITH, "reader": BREAKS[0]}
    (finding,) = check(tmp_path, base, {"stg": WITH.replace("status", "status as state")}).findings
    assert finding.message == "`reader` reads `status`, which `stg` likely renamed to `state`."
    assert finding.fix == "Use `state` in `reader`, or keep `status` in `stg`."
    assert finding.file == "models/reader.sql"


def test_first_failures_are_told_from_skips(tmp_path):
    base = {
        "stg": WITH,
        "first": f"select id from {STG} where status = 'x'",
        "second": f"select s.status from {STG} s join {{{{ ref('first') }}}} f on f.id = s.id",
    }
    first, second = check(tmp_path, base, {"stg": WITHOUT}).findings
    assert (first.node, first.effect) == ("model.shop.first", "fails")
    assert first.skips == ("model.shop.second",)
    assert (second.effect, second.after) == ("note", "model.shop.first")


def test_a_fault_that_is_already_in_production_is_not_reported(tmp_path):
    base = {"stg": WITH, "reader": f"select id, no_such_column from {STG}"}
    assert check(tmp_path, base, {"stg": WITHOUT}).verdict == "safe"


def test_a_dropped_alias_that_the_model_still_reads_fails(tmp_path):
    sql = "select id, amount * 2 as net from {{ source('raw', 'orders') }} where net > 0"
    report = check(tmp_path, {"stg": sql}, {"stg": sql.replace(", amount * 2 as net", "")})
    assert alarms(report) == {"fails stg broken_ref"}
    report = check(tmp_path, {"stg": sql}, {"stg": sql.replace("amount * 2 as net", "net")})
    assert alarms(report) == {"unchecked stg not_in_catalog"}


def test_a_name_that_a_star_leaves_out_is_absent_whatever_the_catalog_says(tmp_path):
    edits = {
        "slim": "select * exclude (status) from {{ source('raw', 'orders') }}",
        "reader": "select status from {{ ref('slim') }}",
    }
    assert alarms(check(tmp_path, {"stg": WITH}, edits)) == {"fails reader broken_ref"}


@pytest.mark.parametrize("options", [{}, {"catalog": {}}])
def test_a_union_with_a_star_over_a_source_loses_a_column(tmp_path, options):
    sql = f"select id, name, tier from {CUSTOMERS} union all select * from {CUSTOMERS}"
    report = check(tmp_path, {"both": sql}, {"both": sql.replace(" name,", "")}, **options)
    assert alarms(report) == {"fails both union_mismatch"}


def test_a_star_pointed_at_a_table_with_unknown_columns_is_not_safe(tmp_path):
    base = {"stg": WITH, "reader": f"select * from {STG}"}
    report = check(tmp_path, base, {"reader": f"select * from {CUSTOMERS}"}, catalog={})
    assert alarms(report) == {"unchecked reader unknown_columns"}


def test_renaming_a_known_column_beside_an_unknown_star_keeps_a_union_whole(tmp_path):
    sql = f"with c as (select *, 1 as n from {CUSTOMERS}) select * from c union all select * from c"
    edit = {"both": sql.replace("select * from c union", "select * rename (n as m) from c union")}
    assert check(tmp_path, {"both": sql}, edit, catalog={}).verdict == "safe"


def test_a_typo_in_a_new_model_fails(tmp_path):
    report = check(tmp_path, {"stg": WITH}, {"new": f"select staus from {STG}"})
    assert alarms(report) == {"fails new broken_ref"}


def test_a_hard_coded_name_is_followed(tmp_path):
    base = {
        "stg": WITH,
        "reader": "select status from prod.stg",
        "other": "select status from x.stg",
    }
    assert alarms(check(tmp_path, base, {"stg": WITHOUT})) == {"fails reader broken_ref"}
    assert "at_risk reader reads_removed" in alarms(check(tmp_path, base, {"stg": None}))


def test_a_long_chain_needs_no_deep_stack(tmp_path):
    chain = {f"m{i}": f"select * from {{{{ ref('m{i - 1}') }}}}" for i in range(1, 300)}
    base = {"m0": WITH, **chain}
    report = check(tmp_path, base, {"new": "select nope from {{ ref('m299') }}"})
    assert alarms(report) == {"fails new broken_ref"}


def contract(sql, **columns):
    declared = {name: {"data_type": kind} for name, kind in columns.items()}
    return {"dim": config(contract={"enforced": True}) + sql, "+dim": {"columns": declared}}


@pytest.mark.parametrize(
    ("adapter", "expression", "declared", "expected"),
    [
        ("bigquery", "amount", "integer", None),
        ("bigquery", "amount / 2", "int64", "fails dim contract_violation"),
        ("bigquery", "cast(amount as numeric)", "numeric(10, 2)", None),
        (
            "duckdb",
            "cast(amount as decimal(9, 2))",
            "decimal(10, 2)",
            "fails dim contract_violation",
        ),
        ("snowflake", "cast(amount as number(9, 2))", "number(10, 2)", None),
        ("postgres", "cast(amount as varchar(9))", "text", None),
        ("duckdb", "my_function(amount)", "bigint", "unchecked dim unknown_type"),
    ],
)
def test_contract_types(tmp_path, adapter, expression, declared, expected):
    base = {"stg": WITH, **contract(f"select amount + 1 as amount from {STG}", amount="bigint")}
    edit = contract(f"select {expression} as amount from {STG}", amount=declared)
    assert alarms(check(tmp_path, base, edit, adapter=adapter)) == {expected} - {None}


def test_unit_test_fixtures(tmp_path):
    def unit_test(rows):
        given = [{"input": "ref('stg')", "rows": rows}]
        entry = {"name": "t", "given": given, "depends_on": {"nodes": ["model.shop.reader"]}}
        return {"@unit_tests": {"unit_test.shop.reader.t": entry | {"expect": {"rows": []}}}}

    models = {"stg": WITH, "reader": f"select id from {STG}"}
    for rows in ([{"id": 1, "status": "a"}], "id,status\n1,a\n"):
        report = check(tmp_path, models | unit_test(rows), {"stg": WITHOUT})
        assert alarms(report) == {"fails t unit_test_fixture"}
        assert report.findings[0].skips == ("model.shop.reader",)
    base = models | unit_test([{"id": 1}])
    assert check(tmp_path, base, {"stg": WITHOUT}).verdict == "safe"
    reading = base | {"reader": f"select status from {STG}"}
    assert alarms(check(tmp_path, reading, {"stg": WITHOUT})) == {"fails t broken_ref"}
    joined = {"reader": f"select s.id from {STG} s join {CUSTOMERS} c on c.id = s.id"}
    assert alarms(check(tmp_path, base, joined)) == {"fails t unit_test_input"}


# What `dbt_utils.deduplicate` writes on BigQuery.
LATEST = (
    "select latest.* from (select array_agg(o order by day desc limit 1)[offset(0)] latest "
    f"from {STG} o group by id)"
)
IDIOMS = [
    ("bigquery", f"select status from ({LATEST})"),
    ("bigquery", f"select status from (select as value o from {STG} o)"),
    ("bigquery", f"select status from (select as value any_value(o having max day) from {STG} o)"),
    ("databricks", f"select status, col1 from {STG} cross join values (1), (2)"),
    ("databricks", f"select status from stream({STG})"),
    ("duckdb", f"select status, col0 from {STG}, (values (1), (2))"),
    ("snowflake", f"select status, column1 from {STG}, (values (1), (2))"),
    ("snowflake", f"select status, db.ids.nextval as n from {STG}"),
    ("snowflake", f"select s.status as k from {STG} s join {CUSTOMERS} c on k = c.tier"),
    ("postgres", f"select status, sum(amount) from {STG} group by 1 order by sum"),
    ("redshift", f"select count from (select count(status) from {STG}) t"),
]


@pytest.mark.parametrize(("adapter", "sql"), IDIOMS)
def test_a_dialects_idiom_is_fine_until_its_column_goes(tmp_path, adapter, sql):
    assert not alarms(check(tmp_path / "a", {"stg": WITH}, {"m": sql}, adapter=adapter))
    report = check(tmp_path / "b", {"stg": WITH, "m": sql}, {"stg": WITHOUT}, adapter=adapter)
    assert alarms(report) == {"fails m broken_ref"}
    assert {finding.cause for finding in report.findings} == {"model.shop.stg"}


def test_a_new_column_does_not_alter_the_others_in_a_deduplicated_row(tmp_path):
    fct = config(materialized="incremental") + "select id, amount from {{ ref('latest') }}"
    base = {"stg": WITHOUT, "latest": LATEST, "fct": fct}
    assert not alarms(check(tmp_path / "a", base, {"stg": WITH}, adapter="bigquery"))
    doubled = {"stg": WITHOUT.replace("amount", "amount * 2 as amount")}
    report = check(tmp_path / "b", base, doubled, adapter="bigquery")
    assert alarms(report) == {"diverges fct logic_drift"}


def test_a_lost_column_beside_an_array_of_unknown_fields_is_not_safe(tmp_path):
    sql = f"select (select max(status) from unnest(f(id))) as s from {STG}"
    report = check(tmp_path, {"stg": WITH, "m": sql}, {"stg": WITHOUT}, adapter="bigquery")
    assert alarms(report) == {"unchecked m not_in_catalog"}


@pytest.mark.parametrize(
    ("adapter", "expected"),
    [
        ("snowflake", {"fails m broken_ref"}),
        ("postgres", {"fails m broken_ref"}),
        ("duckdb", set()),
    ],
)
def test_a_quoted_name_in_another_case(tmp_path, adapter, expected):
    base = {"stg": WITH, "m": f"select status from {STG}", "ids": f"select id from {STG}"}
    edit = {"stg": WITH.replace("status", 'status as "Status"')}
    assert alarms(check(tmp_path, base, edit, adapter=adapter)) == expected


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("id + 1 as n, n as m", "n as m", {"unchecked m unknown_columns"}),
        ("id", "id, tier", set()),
    ],
)
def test_a_lost_alias_is_not_taken_for_a_sources_column(tmp_path, before, after, expected):
    base, edit = ({"m": f"select {columns} from {CUSTOMERS}"} for columns in (before, after))
    assert alarms(check(tmp_path, base, edit, catalog={})) == expected


def test_a_rename_that_is_followed_into_a_source(tmp_path):
    reader = f"select s.id, c.status as tier from {STG} s join {CUSTOMERS} c on c.id = s.id"
    edit = {
        "stg": WITH.replace("status", "status as state"),
        "m": reader.replace("status", "state"),
    }
    report = check(tmp_path, {"stg": WITH, "m": reader}, edit, catalog={})
    assert alarms(report) == {"unchecked m unknown_columns"}
