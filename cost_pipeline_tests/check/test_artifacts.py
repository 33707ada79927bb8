"""Manifests as teams really have them: partial, from another target, volatile or stale."""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from cost_pipeline.check.report import Reason
from cost_pipeline.check.run import run_check
from cost_pipeline.manifest.load import load_project
from cost_pipeline.manifest.secrets import without_secrets
from cost_pipeline.render.check.entries import entries
from cost_pipeline_tests.check.projects import (
    SOURCES,
    alarms,
    check,
    config,
    incremental,
    write_project,
)

ORDERS = "{{ source('raw', 'orders') }}"
STG = f"select id, status, amount, day from {ORDERS}"
FCT = incremental("select id, amount, day from {{ ref('stg') }}", unique_key="id")
CORPUS = Path(__file__).parents[3] / "shared" / "corpus"


def slim(*only):
    return {"schema": "pr_1", "only": only}


def test_another_target_is_no_change(tmp_path):
    base = {"stg": STG, "fct": FCT, "tagged": "select '{{ target.schema }}' as built_in"}
    report = check(tmp_path, base, {}, head_options={"schema": "pr_1"})
    assert (report.verdict, report.changes) == ("safe", ())


def test_comments_layout_and_letter_case_are_no_change(tmp_path):
    edit = f"-- One row an order.\nSELECT id\n , status, amount AS amount2, day FROM {ORDERS}"
    base = {"stg": STG.replace("amount", "AMOUNT amount2")}
    assert check(tmp_path, base, {"stg": edit}).changes == ()


def test_space_inside_a_string_is_a_change(tmp_path):
    assert check(tmp_path, {"m": "select 'a b' as x"}, {"m": "select 'a  b' as x"}).changes


def test_the_time_of_the_compile_is_no_change_but_a_var_beside_it_is(tmp_path):
    def side(name, started, rate):
        files = {"m": "select '{{ run_started_at }}' as t, {{ var('rate') }} as r"}
        options = {
            "generated_at": f"{started[:10]}T00:00:00Z",
            "globals": {"run_started_at": started},
        }
        return load_project(
            write_project(tmp_path / name, files | {"@vars": {"rate": rate}}, **options)
        )

    base = side("base", "2026-03-01 10:00:00.123+00:00", 1)
    assert run_check(base, side("same", "2026-04-02 11:11:11.456+00:00", 1)).changes == ()
    (change,) = run_check(base, side("other", "2026-04-02 11:11:11.456+00:00", 2)).changes
    assert change.reasons == (Reason("var", "rate"),)


def test_a_dbt_upgrade_is_no_change(tmp_path):
    newer = {"dbt_version": "1.12.0", "globals": {"cast": "cast(1 as int)"}}
    base = {"m": "select {{ cast }} as x"}
    assert check(tmp_path, base, {}, globals={"cast": "1"}, head_options=newer).changes == ()


def test_a_macro_is_named_as_the_reason(tmp_path):
    macro = "{% macro net(x) %}{{ x }} * RATE{% endmacro %}"
    base = {"macro:net": macro.replace("RATE", "2"), "m": "select {{ net('1') }} as x"}
    (change,) = check(tmp_path, base, {"macro:net": macro.replace("RATE", "3")}).changes
    assert change.reasons == (Reason("macro", "net"),)


def test_a_partial_compile_removes_nothing_and_follows_the_uncompiled(tmp_path):
    base = {"stg": STG, "fct": FCT, "other": STG}
    report = check(tmp_path, base, {"stg": STG.replace(" amount,", "")}, head_options=slim("stg"))
    assert [change.node for change in report.changes] == ["model.shop.stg"]
    assert alarms(report) == {"fails fct broken_ref"}


@pytest.mark.parametrize(
    "block",
    [
        "{% if is_incremental() %} where day >= current_date - 3 {% endif %}",
        "where {% if is_incremental() %} day > '2026-01-01' {% else %} id > 0 {% endif %}",
        "{% if not is_incremental() -%}\n where id > 0\n{%- endif %}",
        "{% if is_incremental() %} where day > current_date - {{ var('days', 3) }} {% endif %}",
        "{% if is_incremental() and 1 %} where id > (select max(id) from {{ this }}) {% endif %}",
    ],
)
def test_unlike_incremental_forms_are_never_compared(tmp_path, block):
    def model(amount):
        sql = f"select id, {amount}, day from {{{{ ref('stg') }}}} as stg \n{block}"
        return incremental(sql, False, unique_key="id")

    base, ci = {"stg": STG, "fct": model("amount")}, slim("fct")
    assert check(tmp_path, base, {}, head_options=ci).changes == ()
    assert alarms(check(tmp_path, base, {"fct": model("stg.amount")}, head_options=ci)) == set()
    report = check(tmp_path, base, {"fct": model("amount + 1 as amount")}, head_options=ci)
    assert alarms(report) == {"diverges fct logic_drift"}


def test_a_column_read_only_by_the_filter_is_seen_in_a_slim_compile(tmp_path):
    block = "{% if is_incremental() %} where status > (select max(id) from {{ this }}) {% endif %}"
    base = {"stg": STG, "fct": incremental(f"select id from {{{{ ref('stg') }}}} {block}", False)}
    edits = {
        "stg": STG.replace(" status,", ""),
        "fct": base["fct"].replace("select id", "select  id"),
    }
    assert alarms(check(tmp_path, base, edits, head_options=slim("stg", "fct"))) == {
        "fails fct broken_ref"
    }


@pytest.mark.parametrize(
    ("use", "expected"),
    [
        ("amount * {{ var('rate') }}", {"diverges fct logic_drift"}),
        ("amount * {{ var('rate') + 1 }}", {"diverges fct logic_drift"}),
    ],
)
def test_a_var_that_slim_ci_does_not_select(tmp_path, use, expected):
    stg = STG.replace("amount", f"{use} as amount")
    base = {"stg": stg, "fct": FCT, "other": STG, "@vars": {"rate": 2}}
    report = check(tmp_path, base, {"@vars": {"rate": 3}}, head_options=slim("other"))
    assert alarms(report) == expected


def test_vars_are_not_assumed_unchanged_without_the_project_files(tmp_path):
    files = {"stg": "select {{ var('rate') }} as r", "other": STG, "@vars": {"rate": 2}}
    base = load_project(write_project(tmp_path / "base", files))
    head = load_project(write_project(tmp_path / "head", files, **slim("other")))
    assert alarms(run_check(base, head)) == {"unchecked stg vars_unknown"}


LIVE = {"dbt_utils": SimpleNamespace(star=lambda *_, **__: '"id",\n"status",\n"amount"')}


def test_a_star_macro_is_expanded_again_from_the_predicted_columns(tmp_path):
    base = {
        "stg": STG,
        "wide": "select {{ dbt_utils.star(ref('stg'), except=['day']) }} from {{ ref('stg') }}",
        "states": "select status from {{ ref('wide') }}",
        "amounts": "select amount from {{ ref('wide') }}",
    }
    report = check(tmp_path, base, {"stg": STG.replace(" status,", "")}, globals=LIVE)
    assert alarms(report) == {"fails states broken_ref"}


def test_any_other_macro_that_reads_live_columns_never_blocks(tmp_path):
    macro = "{% macro names() %}{{ adapter.get_columns_in_relation(1) }}{% endmacro %}"
    adapter = SimpleNamespace(get_columns_in_relation=lambda _: "id, status")
    base = {"macro:names": macro, "stg": STG, "wide": "select {{ names() }} from {{ ref('stg') }}"}
    report = check(
        tmp_path, base, {"stg": STG.replace(" status,", "")}, globals={"adapter": adapter}
    )
    assert alarms(report) == {"unchecked wide live_columns"}


def test_a_stale_catalog_never_blocks(tmp_path):
    catalog = SOURCES | {"stg": "id bigint, gone text", "orders": "id bigint, day date"}
    base = {
        "stg": STG,
        "fct": incremental("select * from {{ ref('stg') }}", on_schema_change="fail"),
    }
    edits = {
        "fct": base["fct"].replace("*", "id, status, amount, day"),
        "new": "select status from {{ ref('stg') }}",
    }
    assert check(tmp_path, base, edits, catalog=catalog).verdict == "safe"
    report = check(tmp_path, base, {"new": f"select customer_id from {ORDERS}"}, catalog=catalog)
    assert alarms(report) == {"unchecked new not_in_catalog"}


def test_what_cannot_be_analysed_is_listed_only_where_the_change_reaches_it(tmp_path):
    base = {
        "stg": STG,
        "other": STG,
        "garbled": "select from where ((( {{ ref('stg') }}",
        "python": "# {{ ref('stg') }}",
        "+python": {"language": "python"},
        "below": "select x from {{ ref('python') }}",
    }
    assert check(tmp_path, base, {"other": STG.replace(" status,", "")}).verdict == "safe"
    assert alarms(check(tmp_path, base, {"stg": STG.replace(" status,", "")})) == {
        "unchecked garbled unparseable",
        "unchecked python python_model",
        "unchecked below upstream_not_checked",
    }


def test_files_edited_added_or_deleted_since_the_compile_are_stale(tmp_path):
    files = {"stg": STG, "fct": FCT, "same": STG, "seed:places": "a\n1\n"}
    base, head = (write_project(tmp_path / side, files) for side in ("base", "head"))
    (head / "models/stg.sql").write_text(f"{STG} limit 1")
    (head / "models/same.sql").write_text(f"\ufeff{STG}\r\n")
    (head / "models/new.sql").write_text(STG)
    (head / "models/fct.sql").unlink()
    (head / "seeds/places.csv").write_text("a\n2\n")
    report = run_check(load_project(base), load_project(head, head))
    assert {(entry.node, entry.reason) for entry in report.not_checked} == {
        (node, "stale")
        for node in ("model.shop.stg", "model.shop.fct", "models/new.sql", "seed.shop.places")
    }


def test_a_manifest_from_dbt_1_0_is_read(tmp_path):
    folder = write_project(tmp_path, {"stg": STG})
    manifest = folder / "target/manifest.json"
    text = (
        manifest.read_text().replace("raw_code", "raw_sql").replace("compiled_code", "compiled_sql")
    )
    document = json.loads(text)
    del document["metadata"]["project_name"]
    manifest.write_text(json.dumps(document), encoding="utf-16")
    project = load_project(folder)
    assert project.name == "shop"
    assert '"db"."raw"."orders"' in project.nodes["model.shop.stg"].compiled_code


def test_macro_and_hook_text_is_not_kept(tmp_path):
    files = {
        "macro:load": "{% macro load() %}{# key=SECRET #}1{% endmacro %}",
        "m": "select {{ load() }} as x",
        "+m": {"config": {"post-hook": [{"sql": "copy with key 'SECRET'"}]}},
        "@vars": {"token": "SECRET"},
    }
    folder = write_project(tmp_path, files)
    assert "SECRET" not in repr(without_secrets(load_project(folder, folder)))


@pytest.mark.parametrize(
    "manifest",
    sorted(CORPUS.rglob("manifest.json.gz")),
    ids=lambda p: str(p.parent.relative_to(CORPUS)),
)
def test_a_real_manifest_is_safe_against_itself(manifest):
    report = run_check(load_project(manifest), load_project(manifest))
    is_fully_compiled = "dbt2" not in str(manifest)
    assert report.changes == report.findings == ()
    assert report.verdict == "safe" or not is_fully_compiled


def test_a_seed_too_large_to_hash_is_named_when_its_file_is_not_given(tmp_path):
    files = {"stg": STG, "seed:zips": "zip\n1\n", "+zips": {"checksum": {"name": "path"}}}
    folders = [write_project(tmp_path / side, files) for side in ("base", "head")]
    assert "`zips`" in str(run_check(*map(load_project, folders)).provenance.notices)
    assert not run_check(*(load_project(f, f) for f in folders)).provenance.notices


@pytest.mark.parametrize(
    "edit",
    [
        {"m": "select max(n) + 1 as x from {{ ref('one') }}"},
        {"m": f"select max(status) + 1 as x from {ORDERS}"},
        {"m": "select amount from {{ ref('one') }} join {{ ref('stg') }} on n = id"},
        *(
            {
                "m": config(contract={"enforced": True}) + sql,
                "+m": {"columns": {"n": {"data_type": "int"}}},
            }
            for sql in ("select n from {{ ref('one') }}", f"select status as n from {ORDERS}")
        ),
    ],
)
def test_a_catalogs_old_type_or_old_column_does_not_block(tmp_path, edit):
    base, catalog = {"stg": STG, "one": "select 1 as n"}, SOURCES | {"one": "n text, amount int"}
    assert check(tmp_path, base, edit, catalog=catalog).verdict != "blocked"


def test_a_macro_that_takes_over_from_a_packages(tmp_path):
    def side(sql, implementation):
        macros = {
            "macro.lib.cents": {
                "macro_sql": "dispatch",
                "depends_on": {"macros": [implementation]},
            },
            implementation: {"macro_sql": sql},
        }
        stg = {"depends_on": {"nodes": ["source.shop.raw.orders"], "macros": ["macro.lib.cents"]}}
        stg["compiled_code"] = f'select id, {sql} as amount, day from "db"."raw"."orders"'
        return {"stg": STG + " -- {{ target.name }}", "+stg": stg, "fct": FCT, "@macros": macros}

    base = side("amount * 100", "macro.lib.default__cents")
    report = check(tmp_path, base, side("amount * 1000", "macro.shop.default__cents"))
    assert report.changes[0].reasons == (Reason("macro", "default__cents"),)
    assert alarms(report) == {"diverges fct logic_drift"}


def test_a_new_latest_version_is_one_cause(tmp_path):
    def reading(version):
        sql = f'select status from "db"."prod"."dim_v{version}"'
        entry = {"compiled_code": sql, "depends_on": {"nodes": [f"model.shop.dim_v{version}"]}}
        return {"+a": entry, "+b": entry}

    base = {"dim_v1": STG, "dim_v2": f"select id from {ORDERS}", "a": "select 1", "b": "select 1"}
    base |= {f"+dim_v{number}": {"name": "dim", "version": number} for number in (1, 2)}
    report = check(tmp_path, base | reading(1), reading(2))
    assert [entry.title for entry in entries(report)] == ["version `dim.v2`"]
    assert alarms(report) == {"fails a broken_ref", "fails b broken_ref"}


@pytest.mark.parametrize(
    ("path", "text", "is_stale"),
    [
        ("models/new.py", "def model(dbt, session): ...", True),
        ("seeds/new.csv", "a", True),
        ("tests/new.sql", "select 1", True),
        ("snapshots/new.sql", "{% snapshot new %}{% endsnapshot %}", True),
        ("macros/new.sql", "{% macro default__hash(x) %}{% endmacro %}", True),
        ("macros/old.sql", "{# {% macro gone() %}{% endmacro %} #}", False),
        ("tests/fixtures/rows.sql", "select 1", False),
    ],
)
def test_any_kind_of_file_added_after_the_compile(tmp_path, path, text, is_stale):
    (write_project(tmp_path, {"stg": STG}) / path).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / path).write_text(text)
    assert load_project(tmp_path, tmp_path).stale_files == (path,) * is_stale
