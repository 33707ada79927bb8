"""Macros whose output a Slim CI compile, or the live warehouse, gets wrong."""

import json
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from cost_pipeline.check.run import run_check
from cost_pipeline.manifest.load import load_project
from cost_pipeline.manifest.variables import known_values
from cost_pipeline.store.state.baseline_files import Baseline, decode_baseline, encode_baseline
from cost_pipeline.store.state.records import Merge
from cost_pipeline.store.state.state_file import State
from cost_pipeline_tests.check.projects import alarms, check, config, incremental, write_project

ORDERS = "{{ source('raw', 'orders') }}"
UNCOMPILED = {"schema": "ci", "only": {"other"}}


def macro(name, body):
    return {f"macro:{name}": f"{{% macro {name}(x) %}}{body}{{% endmacro %}}"}


TAXED = macro("taxed", "({{ x }} * {{ var('rate') }})")


def var_changes(tmp_path, macros, call, read):
    base = macros | {
        "@vars": {"rate": 2},
        "other": "select 1 as n",
        "stg": f"select id, amount * 2 as twice, {{{{ {call} }}}} as gross, day from {ORDERS}",
        "fct": incremental(f"select {read}, day from {{{{ ref('stg') }}}}"),
    }
    return alarms(check(tmp_path, base, {"@vars": {"rate": 3}}, head_options=UNCOMPILED))


@pytest.mark.parametrize(
    ("macros", "call"),
    [
        (TAXED, "taxed('amount')"),
        (TAXED, "taxed(taxed('amount')) | upper"),
        (TAXED | macro("net", "{{ taxed(x) }} - 2"), "net('amount')"),
        (macro("taxed", "{% set r = var('rate') + 1 %}{{ x }} * {{ r }}"), "taxed('amount')"),
        (macro("times", "amount * {{ x }}"), "times(var('rate'))"),
        (macro("taxed", "{% if var('rate') > 2 %}-{% endif %}{{ x }}"), "taxed('id')"),
        (TAXED | macro("net", "{{ taxed('amount') }}"), "net(1)"),
    ],
)
def test_a_var_inside_a_macro_reaches_only_what_reads_it(tmp_path, macros, call):
    assert var_changes(tmp_path / "a", macros, call, "gross") == {"diverges fct logic_drift"}
    assert var_changes(tmp_path / "b", macros, call, "twice") == set()


def test_a_var_in_a_macro_that_only_dbt_can_run_needs_a_compile(tmp_path):
    body = "{% if target.name == 'prod' %}{{ x }} * {{ var('rate') }}{% endif %}"
    macros, call = macro("taxed", body), "taxed('id')"
    assert "unchecked stg not_compiled" in var_changes(tmp_path, macros, call, "twice")


FLAGS = "{% for s in var('states') %}, status = '{{ s }}' as is_{{ s }}{% endfor %}"


@pytest.mark.parametrize(
    ("jinja", "new", "expected"),
    [
        (FLAGS, {"states": ["paid"]}, {"fails fct schema_change_refused"}),
        (FLAGS, {"states": ["sent", "paid"]}, set()),
        ("{% if var('rate') < 5 %}, status{% endif %}", {"rate": 3}, set()),
        (
            "{% if var('rate') < 3 %}, status{% endif %}",
            {"rate": 3},
            {"fails fct schema_change_refused"},
        ),
        (
            "{% set r = var('rate') + 1 %}, {{ same('id') }} * {{ r }} as n",
            {"rate": 3},
            {"diverges fct logic_drift"},
        ),
        (", {{ var('extra', 1) }} as n", {"extra": 2}, {"diverges fct logic_drift"}),
        (", {{ same(var('rate')) }} as n", {"rate": 3}, {"diverges fct logic_drift"}),
        ("{% if target.name and var('rate') < 3 %}, status{% endif %}", {"rate": 3}, None),
        (
            "{% for _ in range(var('rate')) %}" * 2 + "{% endfor %}" * 2,
            {"rate": 99_999},
            None,
        ),
        (", '{{ 'x' * var('rate') }}' as n", {"rate": 10**12}, None),
        (", '{{ 'x' | center(var('rate')) | trim }}' as n", {"rate": 3 * 10**9}, None),
    ],
)
def test_a_model_that_slim_ci_leaves_out_is_rendered_with_the_new_vars(
    tmp_path, jinja, new, expected
):
    values = {"rate": 2, "states": ["paid", "sent"]}
    base = macro("same", "{{ x ~ '' }}") | {
        "@vars": values,
        "other": "select 1 as n",
        "stg": f"select id, day {jinja} from {ORDERS}",
        "fct": incremental("select * from {{ ref('stg') }}", on_schema_change="fail"),
    }
    folders = write_project(tmp_path / "a", base), write_project(tmp_path / "b", base, **UNCOMPILED)
    (folders[1] / "dbt_project.yml").write_text(json.dumps({"name": "shop", "vars": values | new}))
    found = alarms(run_check(*(load_project(folder, folder) for folder in folders)))
    not_compiled = {"unchecked stg not_compiled", "unchecked fct upstream_not_checked"}
    assert found == (not_compiled if expected is None else expected)


def test_rendering_imports_nothing_from_the_working_directory(tmp_path, monkeypatch):
    (tmp_path / "jinja2.py").write_text("raise SystemExit(1)")
    monkeypatch.chdir(tmp_path)
    assert var_changes(tmp_path, TAXED, "taxed('amount')", "twice") == set()


@pytest.mark.parametrize(
    ("jinja", "value"),
    [
        (config(post_hook="set key = {{ var('key') }}"), "hush"),
        (config(post_hook="set key = {{ var('key') }}"), 73915264),
        ("{% if target.name == 'dev' %}{{ var('key') }}{% endif %}", "hush"),
        ("{% set key = var('key') %}", "hush"),
        ("{% if 'x' in var('key') %}{% endif %}", ["hush"]),
        ("/* {{ var('key').host }} */", {"host": "a", "password": "hush"}),
        ("{% if target.name == 'dev' %}{{ login(1) }}{% endif %}", 1),
        ("{% set statement = login(1) %}", 1),
        (config(post_hook="set key = 'hush'"), 1),
        (config(pre_hook=[{"sql": "set key = 'hush'", "transaction": False}]), 1),
        (config(sql_header="declare key default 'hush';"), 1),
        ("""{{ config(post_hook="set key = " "'hush'" ~ 73915264) }}""", 1),
        ("{% set k = 'hush' %}{% set h %}set k = {{ k }}{% endset %}{{ config(pre_hook=h) }}", 1),
        ("{% set h %}\r\n  set k = 'hush'\r\n{%- endset %}{{ config(pre_hook=h) }}", 1),
        ("{% set all = {'post_hook': 'hush'} %}{{ config(**all) }}", 1),
    ],
)
@pytest.mark.parametrize("kept_in", ["store", "file"])
def test_a_baseline_keeps_only_what_compiled_sql_shows(tmp_path, jinja, value, kept_in):
    files = TAXED | macro("login", "set key = 'hush{{ var('key') }}'")
    files["@vars"] = {"key": value, "rate": 2, "states": ["paid"]}
    files["stg"] = jinja + "select {{ taxed('amount') }} as n" + FLAGS
    project = load_project(write_project(tmp_path, files), tmp_path)
    now, state = datetime.now(UTC), State(tmp_path / "home")
    merge = Merge(project="shop", commit="c", merged_at=now, stored_at=now)
    if kept_in == "store":
        state.save_merge(merge, project)
        project = state.baseline("shop", "c")
    else:
        content = encode_baseline(Baseline(merge=merge, project=project))
        project = decode_baseline(content, "file").project
    assert "hush" not in repr(project)
    assert "73915264" not in repr(project)
    assert known_values(project).items() >= {"rate": 2, "states": ["paid"]}.items()


def stale_union(*_, **__):
    """What dbt_utils writes while the warehouse still has base's tables."""
    return " union all ".join(
        f'(select cast(\'{table}\' as text) as _dbt_source_relation, cast("id" as bigint) as "id", '
        f'cast({status} as text) as "status", cast("day" as date) as "day" '
        f'from "db"."prod"."{table}")'
        for table, status in (("web", '"status"'), ("till", "null"))
    )


LIVE = {"dbt_utils": SimpleNamespace(union_relations=stale_union)}
PARTS = {
    "web": f"select id, status, day from {ORDERS}",
    "till": f"select id, day from {ORDERS}",
    "states": "select status from {{ ref('sales') }}",
    "fct": incremental("select id, day from {{ ref('sales') }}", on_schema_change="fail"),
    "wide": incremental("select * from {{ ref('sales') }}", on_schema_change="fail"),
}
CALLS = (
    "{{ dbt_utils.union_relations([ref('web'), ref('till')]) }}",
    "{% set both = [ref('web'), ref('till')] %}\n"
    "select * from ({{ dbt_utils.union_relations(relations=both, where=none) }}) as u",
)
REFUSED = "fails wide schema_change_refused"


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        ({"web": PARTS["till"]}, {"fails states broken_ref", REFUSED}),
        ({"till": f"select id, day, amount from {ORDERS}"}, {REFUSED}),
        ({"till": PARTS["web"]}, {"diverges wide logic_drift"}),
    ],
)
def test_union_relations_is_expanded_again(tmp_path, call, edit, expected):
    assert alarms(check(tmp_path, PARTS | {"sales": call}, edit, globals=LIVE)) == expected


def test_union_relations_leaves_out_what_it_is_told_to(tmp_path):
    call = "{{ dbt_utils.union_relations([ref('web'), ref('till')], exclude=['AMOUNT']) }}"
    edit = {"till": f"select id, day, amount from {ORDERS}"}
    assert check(tmp_path, PARTS | {"sales": call}, edit, globals=LIVE).verdict == "safe"


def test_union_relations_over_a_computed_list_is_not_checked(tmp_path):
    call = (
        "{% set both = [ref('web')] %}{{ both.append(ref('till')) or '' }}"
        + CALLS[1].split("\n")[1]
    )
    report = check(tmp_path, PARTS | {"sales": call}, {"web": PARTS["till"]}, globals=LIVE)
    assert report.verdict == "review"
    assert "unchecked sales live_columns" in alarms(report)
