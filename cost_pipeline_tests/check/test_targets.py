"""Head is compiled later than base, and for another target. Neither is a change."""

import pytest

from cost_pipeline.check.run import run_check
from cost_pipeline.manifest.load import load_project
from cost_pipeline_tests.check.projects import FILTER, alarms, check, incremental, write_project

STG = "select id, amount, day from {{ source('raw', 'orders') }}"
FCT = incremental("select id, amount, day from {{ ref('stg') }}", unique_key="id")
WIDER = STG.replace("id,", "id, status,")
DOUBLED = STG.replace("amount", "amount * 2 as amount")
SAMPLE = "\n{% if target.name != 'prod' %} where day > current_date - 3 {% endif %}"
MACRO = {"macro:sample": "{% macro sample() %}" + SAMPLE + "{% endmacro %}"}
CI = {"schema": "pr_1"}


@pytest.mark.parametrize("sample", [SAMPLE, " {{ sample() }}"])
@pytest.mark.parametrize(
    ("edit", "expected"), [(WIDER, set()), (DOUBLED, {"diverges fct logic_drift"})]
)
def test_an_edited_model_that_reads_less_in_ci(tmp_path, sample, edit, expected):
    base = {"stg": STG + sample, "fct": FCT} | MACRO
    assert alarms(check(tmp_path, base, {"stg": edit + sample}, head_options=CI)) == expected


def test_a_sample_sized_by_a_var_is_no_change_without_the_project_files(tmp_path):
    files = {"stg": STG + SAMPLE.replace("3", "{{ var('days', 3) }}"), "fct": FCT}
    base, head = write_project(tmp_path / "a", files), write_project(tmp_path / "b", files, **CI)
    assert run_check(load_project(base), load_project(head)).changes == ()


@pytest.mark.parametrize(
    ("setup", "value"),
    [("", "run_started_at"), ("{% set now = run_started_at %}", "now")],
)
def test_an_edited_model_that_writes_the_time_of_the_run(tmp_path, setup, value):
    def model(amount):
        sql = f"select id, {amount}, day, '{{{{ {value} }}}}' as at_time from {{{{ ref('stg') }}}}"
        return setup + incremental(sql, unique_key="id")

    def checked(folder, amount):
        return check(
            tmp_path / folder,
            {"stg": STG, "fct": model("amount")},
            {"fct": model(amount)},
            globals={"run_started_at": "2026-03-01 10:00:00"},
            head_options={"globals": {"run_started_at": "2026-03-02 11:00:00"}},
        )

    assert checked("a", "/* cents */ amount").changes == ()
    assert [f.columns for f in checked("b", "amount * 2 as amount").findings] == [("amount",)]


def test_a_new_offset_from_the_time_of_the_run_is_a_change(tmp_path):
    sql = "{% set n = N %}select id, day, '{{ run_started_at + n }}' as due from {{ ref('stg') }}"
    base = {"stg": STG, "fct": incremental(sql.replace("N", "1"), unique_key="id")}
    edit = {"fct": incremental(sql.replace("N", "2"), unique_key="id")}
    report = check(tmp_path, base, edit, globals={"run_started_at": 100})
    assert alarms(report) == {"diverges fct logic_drift"}


def test_an_edit_that_only_production_compiles_is_not_safe(tmp_path):
    only = STG + " {% if target.name == 'prod' %} where amount > N {% endif %}"
    base, edit = {"stg": only.replace("N", "0")}, {"stg": only.replace("N", "9")}
    assert "unchecked stg other_target" in alarms(
        check(tmp_path / "a", base, edit, head_options=CI)
    )
    assert not alarms(check(tmp_path / "b", base, edit))


@pytest.mark.parametrize(
    "setting",
    [
        "materialized='incremental' if target.name == 'prod' else 'view'",
        "materialized='incremental', post_hook='analyze ' ~ this",
        "materialized='incremental', cluster_by=['id', 'day'] if target.name == 'prod' else []",
        "materialized='incremental', schema='core' if target.name == 'prod' else 'scratch'",
        "materialized='incremental', enabled=target.name == 'prod'",
    ],
)
def test_a_setting_that_follows_the_target(tmp_path, setting):
    fct = f"{{{{ config({setting}) }}}} select id, amount, day from {{{{ ref('stg') }}}} {FILTER}"
    base, options = {"stg": STG, "fct": fct}, {"adapter": "bigquery", "head_options": CI}
    report = check(tmp_path / "a", base, {}, **options)
    assert (report.verdict, report.changes) == ("safe", ())
    report = check(tmp_path / "b", base, {"stg": DOUBLED}, **options)
    assert alarms(report) == {"diverges fct logic_drift"}


def test_a_setting_in_yaml_that_follows_the_target(tmp_path):
    def materialized(value, written):
        return {"config": {"materialized": value}, "unrendered_config": {"materialized": written}}

    jinja = "{{ 'table' if target.name == 'prod' else 'view' }}"
    base, options = {"stg": STG, "+stg": materialized("table", jinja)}, {"adapter": "bigquery"}
    assert not alarms(check(tmp_path / "a", base, {"+stg": materialized("view", jinja)}, **options))
    report = check(tmp_path / "b", base, {"+stg": materialized("view", "view")}, **options)
    assert alarms(report) == {"fails stg table_to_view"}


def test_a_macro_that_only_a_hook_calls(tmp_path):
    base = {
        "stg": "{{ config(post_hook='{{ tidy() }}') }}" + STG,
        "macro:tidy": "{% macro tidy() %}analyze{% endmacro %}",
    }
    edit = {"macro:tidy": "{% macro tidy() %}delete from {{ this }}{% endmacro %}"}
    assert alarms(check(tmp_path, base, edit)) == {"unchecked stg hook"}


MACRO_FILTER = {"macro:recent": "{% macro recent() %}" + FILTER + "{% endmacro %}"}
FILTERS = [
    " {{ recent() }}",
    " {% if is_incremental() %} where day > current_date - {{ var('n', 3) }} {% endif %}",
    " {% if is_incremental() and var('on', true) %} where day > current_date {% endif %}",
]
KEYED = incremental(
    "select id, amount from {{ ref('stg') }}", False, unique_key="id", post_hook="vacuum {{ this }}"
)


@pytest.mark.parametrize("guard", FILTERS)
def test_an_unedited_filter_that_ci_did_not_compile_is_still_checked(tmp_path, guard):
    base, edit = {"stg": STG, "fct": KEYED + guard} | MACRO_FILTER, {"fct": f"--\n{KEYED}{guard}"}
    assert not alarms(check(tmp_path / "a", base, edit, head_options=CI))
    edit["stg"] = STG.replace(", day", "")
    assert alarms(check(tmp_path / "b", base, edit, head_options=CI)) == {"fails fct broken_ref"}


@pytest.mark.parametrize("guard", FILTERS)
def test_an_edited_filter_that_ci_did_not_compile_is_rendered(tmp_path, guard):
    base = {"stg": STG, "fct": KEYED + guard} | MACRO_FILTER
    typo = {key: text.replace("where day", "where dya") for key, text in base.items()}
    edit = typo if "recent" in guard else {"fct": typo["fct"]}
    assert alarms(check(tmp_path, base, edit, head_options=CI)) == {"fails fct broken_ref"}


def test_an_edited_filter_that_only_dbt_can_render_is_not_checked(tmp_path):
    guard = " {% if is_incremental() and not unknown %} where day > current_date {% endif %}"
    edit = {"fct": KEYED + guard.replace("day", "dya")}
    report = check(tmp_path, {"stg": STG, "fct": KEYED + guard}, edit, head_options=CI)
    assert alarms(report) == {"unchecked fct unlike_forms"}


def test_a_filter_with_a_known_var_and_a_hook_is_worked_out(tmp_path):
    base = {"stg": STG, "fct": KEYED + FILTERS[1], "@vars": {"n": 3}}
    assert not alarms(check(tmp_path / "a", base, {"@vars": {"n": 7}}, head_options=CI))
    typo = {"fct": base["fct"].replace("day", "dya")}
    assert alarms(check(tmp_path / "b", base, typo, head_options=CI)) == {"fails fct broken_ref"}


def test_a_new_models_filter_is_checked(tmp_path):
    report = check(
        tmp_path,
        {"stg": STG},
        {"fct": KEYED + FILTER.replace("where day", "where dya")},
        head_options=CI,
    )
    assert alarms(report) == {"fails fct broken_ref", "unchecked fct hook"}


def test_a_longer_look_back_under_a_compound_condition_is_no_drift(tmp_path):
    base = {"stg": STG, "fct": KEYED + FILTERS[2]}
    edit = {"fct": base["fct"].replace("current_date", "current_date - 7")}
    assert not alarms(check(tmp_path, base, edit))


def test_a_variable_that_is_set_by_target(tmp_path):
    days = "{% if target.name == 'prod' %}{% set n = 999 %}{% else %}{% set n = 2 %}{% endif %}"
    stg = days + STG + " where day > current_date - {{ n }}"
    base, edit = {"stg": stg, "fct": FCT}, {"stg": stg.replace(STG, WIDER)}
    assert not alarms(check(tmp_path / "a", base, edit, head_options=CI))
    flipped = {"stg": stg.replace("==", "!=")}
    assert alarms(check(tmp_path / "b", base, flipped)) == {"diverges fct logic_drift"}
