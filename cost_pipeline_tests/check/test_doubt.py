"""Doubt about Jinja hides no fact, and is not raised where the compiled SQL settles the matter."""

import json
from types import SimpleNamespace

import pytest

from cost_pipeline.check.run import run_check
from cost_pipeline.manifest.load import load_project
from cost_pipeline.manifest.secrets import without_secrets
from cost_pipeline_tests.check.projects import alarms, check, config, incremental, write_project
from cost_pipeline_tests.check.rule_cases import hooked, policy

STG = "select id, status, amount, day from {{ source('raw', 'orders') }}"
COLUMNS = ["id", "status", "amount", "day"]
CI = {"schema": "ci"}
DRIFT = {"diverges fct logic_drift"}


def macro(name, body, arguments=""):
    return {f"macro:{name}": f"{{% macro {name}({arguments}) %}}{body}{{% endmacro %}}"}


def from_baseline(tmp_path, base, edits, base_options=None, **head_options):
    before = write_project(tmp_path / "a", base, **base_options or {})
    after = write_project(tmp_path / "b", base | edits, **head_options)
    return run_check(without_secrets(load_project(before, before)), load_project(after, after))


SINCE = macro(
    "since",
    "{% if is_incremental() %}current_date - {{ days }}{% else %}date '{{ first }}'{% endif %}",
    "days, first",
)


def daily(days=3, first="2020-01-01", amount="amount"):
    sql = f"select id, {amount}, day from {{{{ ref('stg') }}}} where day >= "
    return incremental(sql + f"{{{{ since({days}, '{first}') }}}}", False, unique_key="id")


@pytest.mark.parametrize("head", [{}, CI])
@pytest.mark.parametrize("was_built", [True, False])
@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (daily(), set()),
        (daily(days=7), set()),
        (daily(first="2019-01-01"), DRIFT),
        (daily(amount="amount * 2 as amount"), DRIFT),
    ],
)
def test_is_incremental_is_followed_into_a_macro(tmp_path, head, was_built, edit, expected):
    base = {"stg": STG, "fct": daily()} | SINCE
    options = {"globals": {} if was_built else {"is_incremental": lambda: False}}
    report = from_baseline(tmp_path, base, {"fct": edit}, options, **head)
    assert alarms(report) == expected
    assert bool(report.changes) == (edit != daily())


@pytest.mark.parametrize("days", ["3", "{{ run_query('last')[0] | int }}"])
@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [("- ", "- 4 - ", set()), ("2020", "2019", {"unchecked fct unlike_forms"})],
)
def test_an_edit_inside_the_filters_macro(tmp_path, days, old, new, expected):
    body = f"{{% if is_incremental() %}}current_date - {days}{{% else %}}'2020-01-01'{{% endif %}}"
    base = macro("since", body, "days, first") | {"stg": STG, "fct": daily()}
    edit, query = (
        macro("since", body.replace(old, new), "days, first"),
        {"run_query": lambda _: [3]},
    )
    report = from_baseline(tmp_path, base, edit, {"globals": query}, globals=query)
    assert alarms(report) == expected


SAMPLE = " {% if target.name == 'prod' %} where amount > A {% else %} limit B {% endif %}"


@pytest.mark.parametrize(
    ("numbers", "is_safe"), [({"A": "0", "B": "9"}, True), ({"A": "1", "B": "5"}, False)]
)
def test_an_edit_counts_only_in_the_branch_that_production_takes(tmp_path, numbers, is_safe):
    def stg(values):
        return STG + SAMPLE.translate(str.maketrans(values))

    base = {"stg": stg({"A": "0", "B": "5"}), "fct": incremental("select * from {{ ref('stg') }}")}
    report = check(tmp_path, base, {"stg": stg(numbers)}, head_options=CI)
    assert (report.verdict == "safe", not report.changes) == (is_safe, is_safe)


@pytest.mark.parametrize(("old", "new", "is_safe"), [("1 as a", "1 as b", True), ("0", "5", False)])
def test_an_edit_to_a_macro_that_reads_the_target(tmp_path, old, new, is_safe):
    body = "1 as a, {{ 0 if target.name == 'prod' else 9 }} as n"
    base = macro("extra", body) | {"stg": "select {{ extra() }}"}
    report = check(tmp_path, base, macro("extra", body.replace(old, new)), head_options=CI)
    assert alarms(report) == (set() if is_safe else {"unchecked stg other_target"})


@pytest.mark.parametrize(("start", "is_safe"), [("2020", True), ("2019", False)])
def test_a_var_that_follows_the_target(tmp_path, start, is_safe):
    sql = "select id, day from {{ ref('stg') }} where day >= '{{ var('start') }}-01-01'"
    files = {"stg": STG, "fct": incremental(sql, False)}
    projects = []
    for schema, value, written in (("prod", "2020", "2020"), ("ci", "2026", start)):
        folder = write_project(
            tmp_path / schema, files | {"@vars": {"start": value}}, schema=schema
        )
        jinja = f"{{{{ {written} if target.name == 'prod' else 2026 }}}}"
        (folder / "dbt_project.yml").write_text(json.dumps({"vars": {"start": jinja}}))
        projects.append(load_project(folder, folder))
    assert (run_check(*projects).verdict == "safe") == is_safe


def filtered_columns(_, skipped=()):
    return [name for name in COLUMNS if name not in skipped]


WAREHOUSE = {
    "dbt_utils": SimpleNamespace(
        get_filtered_columns_in_relation=filtered_columns,
        generate_surrogate_key=lambda names: f"md5({' || '.join(names)})",
    ),
    "adapter": SimpleNamespace(
        get_columns_in_relation=lambda _: [{"name": name} for name in COLUMNS],
        quote=lambda name: f'"{name}"',
    ),
    "digest_of": lambda names: f"md5(concat({', '.join(names)}))",
}
NAMES = "adapter.get_columns_in_relation(r) | map(attribute='name')"
LISTS = [
    "{{ dbt_utils.get_filtered_columns_in_relation(ref('stg'), ['day']) | join(', ') }}",
    "{% for c in dbt_utils.get_filtered_columns_in_relation(ref('stg'), ['day']) %}"
    "{{ adapter.quote(c) }}{{ ', ' if not loop.last }}{% endfor %}",
    "{{ all_but_day(ref('stg')) }}",
]
ALL_BUT_DAY = macro("all_but_day", f"{{{{ {NAMES} | reject('eq', 'day') | join(', ') }}}}", "r")


@pytest.mark.parametrize("listing", LISTS)
@pytest.mark.parametrize(
    ("lost", "expected"), [(" status,", {"fails top broken_ref"}), (" amount,", set())]
)
def test_a_list_of_columns_is_written_again(tmp_path, listing, lost, expected):
    base = ALL_BUT_DAY | {
        "stg": STG,
        "mid": f"select {listing} from {{{{ ref('stg') }}}}",
        "top": "select status from {{ ref('mid') }}",
    }
    report = check(tmp_path, base, {"stg": STG.replace(lost, "")}, globals=WAREHOUSE)
    assert alarms(report) == expected


@pytest.mark.parametrize(("skipped", "expected"), [("day", DRIFT), ("amount", set())])
def test_a_key_made_of_every_column(tmp_path, skipped, expected):
    listing = f"dbt_utils.get_filtered_columns_in_relation(ref('stg'), ['{skipped}'])"
    key = f"{{{{ dbt_utils.generate_surrogate_key({listing}) }}}}"
    base = {
        "stg": STG,
        "mid": f"select day, {key} as digest from {{{{ ref('stg') }}}}",
        "fct": incremental("select day, digest from {{ ref('mid') }}"),
    }
    report = check(tmp_path, base, {"stg": STG.replace(" amount,", "")}, globals=WAREHOUSE)
    assert alarms(report) == expected


@pytest.mark.parametrize(
    ("name", "expected"), [("customer_id", set()), ("day", {"fails top broken_ref"})]
)
def test_a_new_read_from_a_list_that_was_written_again(tmp_path, name, expected):
    top = "select status from {{ ref('mid') }}"
    base = {"stg": STG, "mid": f"select {LISTS[0]} from {{{{ ref('stg') }}}}", "top": top}
    edits = {
        "stg": STG.replace("id,", "id, customer_id,"),
        "top": top.replace("status", f"status, {name}"),
    }
    assert alarms(check(tmp_path, base, edits, globals=WAREHOUSE)) == expected


def test_a_macro_that_lists_columns_in_a_branch_not_taken(tmp_path):
    body = f"{{% if every %}}{{{{ {NAMES} | join(', ') }}}}{{% else %}}id{{% endif %}}"
    base = macro("pick", body, "r, every") | {
        "stg": STG,
        "mid": "select {{ pick(ref('stg'), false) }} from {{ ref('stg') }}",
    }
    report = check(tmp_path, base, {"stg": STG.replace(" status,", "")}, globals=WAREHOUSE)
    assert report.verdict == "safe"


HASHED = (
    f"{{% set r = ref('stg') %}}select id, status, {{{{ digest_of({NAMES} | list) }}}} as digest "
    "from {{ ref('stg') }}"
)
UNSURE = {"unchecked mid live_columns", "unchecked top upstream_not_checked"}


@pytest.mark.parametrize(
    ("lost", "mid", "failure"),
    [
        (" amount,", HASHED, set()),
        (" status,", HASHED, {"fails mid broken_ref"}),
        (" amount,", HASHED.replace(" status,", ""), {"fails top broken_ref"}),
    ],
)
def test_a_list_that_cannot_be_written_again_hides_no_named_break(tmp_path, lost, mid, failure):
    base = {"stg": STG, "mid": HASHED, "top": "select status from {{ ref('mid') }}"}
    report = check(tmp_path, base, {"stg": STG.replace(lost, ""), "mid": mid}, globals=WAREHOUSE)
    assert {alarm for alarm in alarms(report) if "drift" not in alarm} == UNSURE | failure


PIVOT = (
    "select id, day {% for s in run_query('states') %}, status = '{{ s }}' as {{ s }}{% endfor %} "
    "from {{ ref('stg') }}"
)


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (PIVOT.replace("id,", "id, amount,"), set()),
        (PIVOT.replace("id,", ""), {"fails top broken_ref"}),
        (PIVOT.replace("status =", "status !="), UNSURE),
    ],
)
def test_a_pivot_over_cis_data(tmp_path, edit, expected):
    base = {"stg": STG, "mid": PIVOT, "top": "select id, sent from {{ ref('mid') }}"}
    production, ci = ({"run_query": lambda _, s=s: s} for s in (["paid", "sent"], ["paid"]))
    report = check(tmp_path, base, {"mid": edit}, globals=production, head_options={"globals": ci})
    assert alarms(report) == expected


def test_a_new_pivot_that_finds_less_in_cis_data_does_not_block(tmp_path):
    by_hand = "select id, day, true as paid, true as sent from {{ ref('stg') }}"
    base = {"stg": STG, "mid": by_hand, "top": "select id, sent from {{ ref('mid') }}"}
    report = check(tmp_path, base, {"mid": PIVOT}, globals={"run_query": lambda _: ["paid"]})
    assert alarms(report) == UNSURE


def test_a_query_in_the_filter_hides_no_lost_column(tmp_path):
    def fct(suffix):
        columns = f"{{% for c in ['amount'] %}}, {{{{ c }}}} as {{{{ c }}}}_{suffix}{{% endfor %}}"
        since = "{% if is_incremental() %} where day > {{ run_query('last') }}{% endif %}"
        return incremental(f"select id {columns} from {{{{ ref('stg') }}}} {since}", False)

    query = {"run_query": lambda _: "current_date"}
    report = check(tmp_path, {"stg": STG, "fct": fct("a")}, {"fct": fct("b")}, globals=query)
    assert any(f.effect == "fails" and "amount_a" in f.columns for f in report.findings)


HOOKED = config(post_hook="grant select to {{ var('role') }} -- hush") + STG


@pytest.mark.parametrize(
    ("edits", "expected"),
    [
        ({}, set()),
        ({"stg": HOOKED.replace("id,", "id, customer_id,")}, set()),
        ({"stg": HOOKED.replace("hush", "other")}, {"unchecked stg hook"}),
        ({"@vars": {"role": "all"}}, {"unchecked stg hook"}),
        ({"new": HOOKED}, {"unchecked new hook"}),
        ({"new": STG, "+new": {"config": {"post-hook": ["drop x"]}}}, {"unchecked new hook"}),
        ({"new": STG, "+new": {"config": {"post-hook": ["analyze"]}}}, set()),
    ],
)
@pytest.mark.parametrize("only", [None, {"old"}])
def test_hooks_are_compared_through_a_baseline_that_hides_them(tmp_path, edits, expected, only):
    base = {"stg": HOOKED, "old": STG, "+old": {"config": {"post-hook": ["analyze"]}}}
    only = only and only | edits.keys()
    report = from_baseline(tmp_path, base | {"@vars": {"role": "bi"}}, edits, only=only)
    assert alarms(report) == expected
    assert edits or not report.changes


@pytest.mark.parametrize(
    ("hook", "expected"),
    [
        ("sql_header", {"unchecked stg hook"}),
        ("pre_hook", {"unchecked stg hook"}),
        ("post_hook", set()),
    ],
)
def test_a_query_may_rely_on_a_removed_hook_that_ran_before_it(tmp_path, hook, expected):
    base = {"stg": config(**{hook: "create temp function f(x int64) as (x);"}) + STG}
    assert alarms(check(tmp_path, base, {"stg": STG})) == expected


@pytest.mark.parametrize("edited", ["caller", "helper", "unrelated"])
@pytest.mark.parametrize(
    "caller", ["generate_schema_name", "materialization_mine_default", "get_incremental_mine_sql"]
)
def test_an_edit_to_a_macro_that_only_dbt_calls_is_not_safe(tmp_path, caller, edited):
    base = {"stg": STG} | macro(caller, "{{ helper() }}")
    base |= macro("helper", "a") | macro("unrelated", "a")
    name = caller if edited == "caller" else edited
    expected = set() if edited == "unrelated" else {f"unchecked {name} build_macro"}
    assert alarms(check(tmp_path, base, macro(name, "b"))) == expected


@pytest.mark.parametrize("catalog", [{"big": "id bigint, name text"}, {}])
@pytest.mark.parametrize(("header", "is_safe"), [("id,name", True), ("id,label", False)])
def test_a_seed_too_large_for_dbt_to_hash(tmp_path, catalog, header, is_safe):
    files = {"+big": {"checksum": {"name": "path"}}, "top": "select name from {{ ref('big') }}"}
    base = write_project(tmp_path / "a", files | {"seed:big": "id,name\n1,a"}, catalog=catalog)
    head = write_project(tmp_path / "b", files | {"seed:big": f"{header}\n1,a"}, catalog={})
    assert (run_check(load_project(base), load_project(head, head)).verdict == "safe") == is_safe


def test_a_tag_whose_output_holds_the_text_that_follows_it(tmp_path):
    since = "{% if is_incremental() %} where day > {{ back() }} {% endif %}"
    sql = "with a as (select * from {{ ref('stg') }}" + since + "), {{ b() }} select id, day from a"
    macros = {"back": lambda: "greatest(date(day), day)", "b": lambda: "b as (select 1)"}
    base = {"stg": STG, "fct": incremental(sql, False, unique_key="id")}
    edit = {"fct": base["fct"].replace("select id,", "select id + 1 as id,")}
    assert alarms(check(tmp_path, base, edit, globals=macros)) == DRIFT


@pytest.mark.parametrize(
    ("name", "is_override"),
    [
        ("duckdb__create_table_as", True),
        ("default__generate_schema_name", True),
        ("snowflake__create_table_as", False),
        ("default__cents", False),
    ],
)
@pytest.mark.parametrize("is_new", [False, True])
def test_an_override_of_one_of_dbts_own_macros_is_not_safe(tmp_path, name, is_override, is_new):
    base = {"stg": STG} | macro("cents", "a") | ({} if is_new else macro(name, "a"))
    expected = {f"unchecked {name} build_macro"} if is_override else set()
    assert alarms(check(tmp_path, base, macro(name, "b"))) == expected


def test_an_override_that_a_model_calls_is_judged_by_the_models_sql(tmp_path):
    base = {"stg": "select {{ default__one() }} as n"} | macro("default__one", "1")
    assert alarms(check(tmp_path, base, macro("default__one", " 1 "))) == set()


@pytest.mark.parametrize(
    ("sql", "hook", "is_safe"),
    [
        (policy("status = 'a;b'") + "; -- and\n" + policy("id > 1") + ";", "post_hook", True),
        ("{% for n in (1, 2) %}" + policy("id = {{ n }}") + ";{% endfor %}", "post_hook", True),
        (policy("id = 2").replace("filter", "grant to ('a', 'b') filter"), "post_hook", True),
        (policy("id = 2"), "pre_hook", False),
        (policy("region = 'a'"), "post_hook", False),
        (policy("id = 2", on="other"), "post_hook", False),
        (policy("{{ var('condition') }}"), "post_hook", False),
        (policy("id = 2") + "; delete from {{ this }} where (true)", "post_hook", False),
        ("{% set _ = run_query('drop table t') %}" + policy("id = 2"), "post_hook", False),
        ("", "post_hook", False),
    ],
)
def test_a_hook_macro_that_only_sets_row_access(tmp_path, sql, hook, is_safe):
    report = check(tmp_path, hooked(policy("id = 1"), hook), hooked(sql, hook), adapter="bigquery")
    assert alarms(report) == (set() if is_safe else {"unchecked m hook"})


@pytest.mark.parametrize(
    ("signature", "call", "is_safe"), [("", "rule()", True), ("wipes", "rule(wipes)", False)]
)
def test_an_argument_that_a_macro_leaves_out_is_false_but_a_hooks_is_unknown(
    tmp_path, signature, call, is_safe
):
    body = policy("true") + "{% if wipes %}; delete from t{% endif %}"
    edit = {
        "macro:rule": "{% macro rule(wipes) %}" + body + "{% endmacro %}",
        "macro:guard": f"{{% macro guard({signature}) %}}{{{{ {call} }}}}{{% endmacro %}}",
    }
    report = check(tmp_path, hooked(policy("id = 1")), edit, adapter="bigquery")
    assert (report.verdict == "safe") == is_safe


@pytest.mark.parametrize(
    ("name", "catalog", "is_safe"),
    [("lake_orders", {}, True), ("lake_orders", {"orders": "id bigint"}, False), ("x", {}, False)],
)
def test_a_bare_name_from_the_projects_own_source_macro(tmp_path, name, catalog, is_safe):
    depends_on = {"nodes": ["source.shop.raw.orders"], "macros": ["macro.shop.source"]}
    entry = {"compiled_code": f"select id from {name}", "depends_on": depends_on}
    new = {"m": "select id from {{ source('raw', 'orders') }}", "+m": entry}
    report = check(tmp_path, {"stg": STG}, new, catalog=catalog, head_options={"catalog": catalog})
    assert alarms(report) == (set() if is_safe else {"unchecked m unknown_table"})


def test_a_union_with_text_is_text_on_duckdb_whatever_the_other_side_is(tmp_path):
    orders = "{{ source('raw', 'orders') }}"
    base = {"stg": f"select day::text as seen from {orders} union all select day from {orders}"}
    new = {"m": "select coalesce(seen, current_timestamp) as seen from {{ ref('stg') }}"}
    assert alarms(check(tmp_path, base, new, catalog={})) == {"fails m wrong_type"}


@pytest.mark.parametrize(
    ("columns", "condition", "is_safe"),
    [
        ("id, day", "day > (select max(day) from {{ this }})", True),
        ("id, day as sold", "day > (select max(sold) from {{ this }})", True),
        ("id, current_date as loaded", "day > (select max(loaded) from {{ this }})", True),
        ("id, day", "id not in (select id from {{ this }})", True),
        ("id, day", "current_date > (select max(day) from {{ this }})", False),
        ("id, amount", "id > (select max(amount) from {{ this }})", False),
    ],
)
def test_only_a_filter_on_the_stored_value_replaces_a_key(tmp_path, columns, condition, is_safe):
    sql = f"select {columns} from {{{{ ref('stg') }}}}"
    sql += "{% if is_incremental() %} where " + condition + "{% endif %}"
    base = {"stg": STG, "fct": incremental(sql, False, unique_key="id")}
    found = alarms(check(tmp_path, base, {"fct": incremental(sql, False)}))
    assert [alarm.split()[-1] for alarm in found] == ([] if is_safe else ["duplicate_rows"])
