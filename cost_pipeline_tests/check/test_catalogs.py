"""What a catalog may block, by its age and by what the code says besides."""

import pytest

from cost_pipeline_tests.check.projects import SOURCES, alarms, check, config, incremental

ORDERS, CUSTOMERS = "{{ source('raw', 'orders') }}", "{{ source('raw', 'customers') }}"
LAST_WEEK, AFTER_THE_COMPILE = "2026-02-22T04:00:00Z", "2026-03-01T10:00:05.5Z"
THIS_MORNING = "2026-03-01T06:00:00Z"
FRESH = {"catalog": SOURCES, "catalog_at": AFTER_THE_COMPILE}
STG = f"select id, amount * 2 as doubled, amount, day from {ORDERS}"


def test_only_a_catalog_made_with_head_shows_that_a_source_lacks_a_name(tmp_path):
    edit = {"stg": STG.replace("id,", "id, coupon,")}
    assert alarms(check(tmp_path / "a", {"stg": STG}, edit)) == {"unchecked stg not_in_catalog"}
    report = check(tmp_path / "b", {"stg": STG}, edit, head_options=FRESH)
    assert alarms(report) == {"fails stg broken_ref"}


def test_heads_catalog_from_before_its_compile_does_not_block(tmp_path):
    edit = {"stg": STG.replace("id,", "id, coupon,")}
    report = check(tmp_path, {"stg": STG}, edit, head_options={"catalog": SOURCES})
    assert alarms(report) == {"unchecked stg not_in_catalog"}


JOINED = f"select s.id, o.amount from {{{{ ref('stg') }}}} s join {ORDERS} o using (id)"
UNION = "select * from {{ ref('stg') }} union all select 1, 2, 3, current_date"
TYPED = incremental(f"select id, amount, day from {ORDERS}", on_schema_change="fail")
BLOCKED_WHILE_RECENT = {
    "a parent's own column, read from its source": (
        "select doubled from {{ ref('stg') }}",
        {"fct": f"select doubled from {ORDERS}"},
        "broken_ref",
    ),
    "a rename, followed into the wrong table": (
        JOINED,
        {
            "stg": STG.replace(" amount,", " amount as cents,"),
            "fct": JOINED.replace("amount", "cents"),
        },
        "broken_ref",
    ),
    "a union's star, pointed at a wider table": (
        UNION,
        {"fct": UNION.replace("{{ ref('stg') }}", ORDERS)},
        "union_mismatch",
    ),
    "a cast of a source's column": (
        TYPED,
        {"fct": TYPED.replace("amount", "cast(amount as double) as amount")},
        "schema_change_refused",
    ),
}


@pytest.mark.parametrize("name", BLOCKED_WHILE_RECENT)
def test_a_recent_catalog_and_the_code_block_together_but_a_stale_one_never(tmp_path, name):
    sql, edits, rule = BLOCKED_WHILE_RECENT[name]
    base = {"stg": STG, "fct": sql}
    assert alarms(check(tmp_path / "a", base, edits)) == {f"fails fct {rule}"}
    stale = {
        "old": {"catalog_at": LAST_WEEK},
        "today": {"catalog_at": THIS_MORNING},
        "copied": {"catalog_at": THIS_MORNING, "head_options": {"catalog": SOURCES}},
        "undated": {"catalog_at": None},
        "undated head": {"head_options": {"generated_at": None}},
    }
    for folder, options in stale.items():
        report = check(tmp_path / folder, base, edits, **options)
        assert alarms(report) == {"unchecked fct not_in_catalog"}, folder


def test_a_stale_catalog_hides_no_failure_that_the_sql_shows(tmp_path):
    base = {"stg": STG, "fct": "select doubled from {{ ref('stg') }}"}
    edit = {"stg": f"select id from {ORDERS}"}
    assert alarms(check(tmp_path, base, edit, catalog_at=LAST_WEEK)) == {"fails fct broken_ref"}


def test_a_catalog_that_production_contradicts_does_not_block(tmp_path):
    base = {"stg": STG, "fct": f"select doubled, o.coupon from {{{{ ref('stg') }}}}, {ORDERS} o"}
    edit = {"fct": f"select doubled, o.coupon from {ORDERS} o"}
    assert alarms(check(tmp_path, base, edit)) == {"unchecked fct not_in_catalog"}


def test_a_source_may_have_taken_over_a_column_that_the_model_made(tmp_path):
    edit = {"stg": STG.replace("amount * 2 as ", "")}
    assert alarms(check(tmp_path, {"stg": STG}, edit)) == {"unchecked stg not_in_catalog"}


@pytest.mark.parametrize(
    ("head_options", "expected"),
    [({}, "unchecked new not_in_catalog"), (FRESH, "fails new ambiguous_column")],
)
def test_a_column_that_only_an_older_catalog_lists_makes_no_name_ambiguous(
    tmp_path, head_options, expected
):
    base = {"stg": "select 1 as id, 'a' as tier"}
    edit = {"new": f"select tier from {{{{ ref('stg') }}}} s join {CUSTOMERS} c on c.id = s.id"}
    assert alarms(check(tmp_path, base, edit, head_options=head_options)) == {expected}


def test_a_new_version_is_held_against_the_union_that_ran(tmp_path):
    sql = f"select * from {CUSTOMERS} union all select id, name, tier from {CUSTOMERS}"
    base = {"v1": sql, "+v1": {"name": "both", "version": 1}}
    edit = {"v2": sql.replace(" name,", ""), "+v2": {"name": "both", "version": 2}}
    assert alarms(check(tmp_path, base, edit, catalog={})) == {"fails v2 union_mismatch"}


def test_with_no_catalog_a_name_that_moves_to_a_source_is_not_safe(tmp_path):
    sql = "select a.doubled, b.doubled as n from {{ ref('stg') }} a, {{ ref('stg') }} b"
    edit = {"fct": sql.replace("{{ ref('stg') }}", ORDERS, 1)}
    report = check(tmp_path, {"stg": STG, "fct": sql}, edit, catalog={})
    assert alarms(report) == {"unchecked fct unknown_columns"}


@pytest.mark.parametrize(
    ("formula", "expected"),
    [("amount * 2", set()), ("amount / 2", {"fails fct contract_violation"})],
)
def test_with_no_catalog_a_contract_tells_the_type_of_a_sources_column(tmp_path, formula, expected):
    sql = config(contract={"enforced": True}) + f"select amount as n from {ORDERS}"
    base = {"fct": sql, "+fct": {"columns": {"n": {"data_type": "bigint"}}}}
    assert (
        alarms(check(tmp_path, base, {"fct": sql.replace("amount", formula)}, catalog={}))
        == expected
    )


def test_with_no_catalog_a_column_that_stays_unfilled_is_not_dropped_below(tmp_path):
    kept = incremental(f"select * from {ORDERS}", on_schema_change="append_new_columns")
    below = incremental("select * from {{ ref('kept') }}", on_schema_change="sync_all_columns")
    edit = {"kept": kept.replace("*", "* exclude (status)")}
    report = check(tmp_path, {"kept": kept, "below": below}, edit, catalog={})
    assert report.verdict == "review"
    assert "diverges kept column_left_behind" in alarms(report)


def test_a_catalog_that_gives_a_column_two_types_does_not_block(tmp_path):
    catalog = SOURCES | {"fct": "id bigint, amount double, day date"}
    edit = {"fct": TYPED.replace("amount", "cast(amount as double) as amount")}
    report = check(tmp_path / "a", {"fct": TYPED}, edit, catalog=catalog)
    assert alarms(report) == {"unchecked fct not_in_catalog"}
    sql = f"select max(amount) as amount from {ORDERS}"
    edit = {"fct": config(contract={"enforced": True}) + sql}
    edit["+fct"] = {"columns": {"amount": {"data_type": "double"}}}
    report = check(tmp_path / "b", {"fct": sql}, edit, catalog=catalog)
    assert alarms(report) == {"unchecked fct unknown_type"}


def test_a_doubt_about_an_ephemeral_model_names_the_model_that_would_fail(tmp_path):
    part = config(materialized="ephemeral") + "select doubled from {{ ref('stg') }}"
    base = {"stg": STG, "part": part, "fct": "select * from {{ ref('part') }}"}
    base["+fct"] = {"compiled_code": "select * from __dbt__cte__part"}
    edit = {"part": part.replace("{{ ref('stg') }}", ORDERS)}
    assert "unchecked fct unknown_columns" in alarms(check(tmp_path, base, edit, catalog={}))
