"""A finding names the edit that does the harm, and doubt hides no harm that the SQL shows."""

import pytest

from cost_pipeline.check.next_run import change_list, node_sql
from cost_pipeline.check.next_run.comparison import Comparison
from cost_pipeline.check.verdict import awaiting_acknowledgement
from cost_pipeline.settings.policy import Policy, SeverityRule
from cost_pipeline_tests.check.projects import alarms, check, config, incremental
from cost_pipeline_tests.check.rule_cases import (
    ALL,
    APPENDS,
    DOUBLED,
    EXPOSURE,
    EXTRA,
    MORE,
    NO_STATUS,
    READER,
    SEED,
    SYNCS,
    M,
    history,
    merged,
    select,
    table,
    unit_test,
    view,
)

MID = "{{ ref('mid') }}"


def causes(report):
    return {(f.rule, f.cause.rpartition(".")[2]) for f in report.findings if f.severity != "info"}


@pytest.mark.parametrize("bystander", [view(DOUBLED), view(rest="where id > 1")])
@pytest.mark.parametrize(
    ("end", "rule"),
    [
        (f"select amount from {MID}", "broken_ref"),
        (incremental(f"select * from {MID}", False, unique_key="id", **SYNCS), "dropped_column"),
    ],
)
def test_an_edit_to_a_columns_values_is_not_blamed_for_its_removal(tmp_path, bystander, end, rule):
    base = view() | {"mid": f"select id, amount from {M}", "end": end}
    report = check(tmp_path, base, bystander | {"mid": f"select id from {M}"})
    assert {cause for found, cause in causes(report) if found == rule} == {"mid"}


def test_only_the_table_that_gains_a_name_makes_it_ambiguous(tmp_path):
    base = view() | {"mid": select("id"), "r": f"select amount from {M} join {MID} using (id)"}
    report = check(tmp_path, base, view(DOUBLED) | {"mid": select("id, amount")})
    assert causes(report) == {("ambiguous_column", "mid")}


def test_a_new_model_in_between_passes_the_blame_on(tmp_path):
    edit = view(NO_STATUS) | {"mid": f"select * from {M}", "r": f"select status from {MID}"}
    assert causes(check(tmp_path, view() | READER, edit)) == {("broken_ref", "m")}


def test_drift_names_the_column_and_the_edit_and_what_a_refresh_can_lose(tmp_path):
    base = view() | {
        "mid": incremental(f"select id, amount, day from {M}"),
        "big": incremental(f"select id, day from (select * from {M} where amount > 9)"),
        "end": incremental(f"select id, amount from {MID}", False, unique_key="id"),
    }
    found = {f.node.rpartition(".")[2]: f for f in check(tmp_path, base, view(DOUBLED)).findings}
    assert {name: finding.message for name, finding in found.items()} == {
        "mid": "`mid` keeps the old logic of `amount`, which `m` changes, in its existing rows.",
        "big": "`big` would now hold other rows, as they depend on `amount`, which the edit to `m` "
        "changes, but its history stays as it is.",
        "end": "`end` takes `amount` from `mid`, where the edit to `m` needs a full refresh.",
    }
    assert found["mid"].fix.endswith("That loses any rows which its sources no longer hold.")


LISTS = {
    "macro:hashed": "{% macro hashed(r) %}{% if target.name == 'dev' %}"
    "{{ adapter.get_columns_in_relation(r) }}{% endif %}concat(id, status){% endmacro %}"
}
HASH = "{{ hashed(ref('m')) }} as h"


@pytest.mark.parametrize(
    ("reader", "expected"),
    [
        (f"select status, {HASH} from {M}", {"fails r broken_ref", "unchecked r live_columns"}),
        (f"select id, {HASH} from {M} -- not status", {"unchecked r live_columns"}),
        (
            config(materialized="mine") + f"select status from {M}",
            {"fails r broken_ref", "unchecked r custom_materialization"},
        ),
    ],
)
def test_doubt_about_a_reader_hides_no_name_that_it_spells_out(tmp_path, reader, expected):
    assert alarms(check(tmp_path, LISTS | view() | {"r": reader}, view(NO_STATUS))) == expected


def test_doubt_about_a_model_hides_no_column_that_it_deletes_by_name(tmp_path):
    base, edit = ({"m": config(materialized="mine") + select(c)} for c in (ALL, NO_STATUS))
    assert "fails r broken_ref" in alarms(check(tmp_path, base | READER, edit))


@pytest.mark.parametrize(
    ("more", "usage", "severity"),
    [
        ({}, None, "warning"),
        ({}, history("looker", relation="db.prod.other"), "info"),
        ({}, history("looker", relation="elsewhere.prod.other"), "warning"),
        ({}, history("looker"), "blocking"),
        ({"r": "select id from db.prod.m"}, None, "blocking"),
        (EXPOSURE, None, "blocking"),
    ],
)
def test_a_removal_blocks_only_for_a_known_reader(tmp_path, more, usage, severity):
    report = check(tmp_path, table() | EXTRA | more, {"m": None}, usage=usage)
    (removal,) = (finding for finding in report.findings if finding.effect == "removed")
    drop = None if severity == "blocking" else 'DROP TABLE IF EXISTS "db"."prod"."m";'
    assert (removal.severity, removal.statement) == (severity, drop)


def test_a_moved_table_with_history_is_never_just_dropped(tmp_path):
    usage = history("looker", relation="db.prod.other")
    (moved,) = check(
        tmp_path, merged(filtered=False), merged(filtered=False, alias="n"), usage=usage
    ).findings
    assert (moved.severity, moved.remedy, moved.statement) == ("warning", "migrate_by_hand", None)


@pytest.mark.parametrize(
    ("lines", "verdict", "is_held"),
    [
        ([], "review", True),
        ([("info", "unparseable"), ("info", "upstream_not_checked")], "safe", False),
        ([("info", "not_checked", "models")], "safe", False),
        ([("info", "not_checked", "elsewhere")], "review", True),
        ([("info", None, "models")], "review", True),
        ([("blocking", "unparseable")], "blocked", True),
    ],
)
def test_a_policy_sets_the_severity_of_what_was_not_checked(tmp_path, lines, verdict, is_held):
    policy = Policy(severity=tuple(SeverityRule(*line) for line in lines))
    report = check(tmp_path, view() | READER, {"m": "select ((("}, policy=policy)
    assert report.verdict == verdict
    assert [entry.node for entry in awaiting_acknowledgement(report)] == ["model.shop.m"] * is_held


def test_a_node_that_stops_the_analysis_leaves_the_others_checked(tmp_path, monkeypatch):
    read = node_sql.SqlReader.read

    def failing(self, node):
        if node.new.name == "odd":
            raise MemoryError
        return read(self, node)

    monkeypatch.setattr(node_sql.SqlReader, "read", failing)
    report = check(
        tmp_path, view() | READER | {"odd": select()}, view(NO_STATUS) | {"odd": select(MORE)}
    )
    assert alarms(report) == {"fails r broken_ref", "unchecked odd analysis_failed"}


def test_a_failure_that_the_sql_shows_is_analysed_once_under_an_old_catalog(tmp_path, monkeypatch):
    made, start = [], Comparison.__init__
    monkeypatch.setattr(Comparison, "__init__", lambda *a: made.append(start(*a)))
    report = check(tmp_path, view() | READER, view(NO_STATUS), catalog_at="2020-01-01T00:00:00Z")
    assert (alarms(report), len(made)) == ({"fails r broken_ref"}, 1)


def test_the_failing_tests_of_one_model_share_what_they_skip(tmp_path):
    tests = {f"test:t{n}": f"select status from {M} where id = {n}" for n in range(5)}
    report = check(tmp_path, view() | READER | tests, view(NO_STATUS))
    later, *first = sorted(report.findings, key=lambda finding: finding.node)
    assert (later.effect, later.after) == ("fails", "test.shop.t0")
    assert all(finding.skips is first[0].skips == ("model.shop.r",) for finding in first)


def test_a_huge_report_cuts_its_lists_short_and_keeps_their_counts(tmp_path, monkeypatch):
    def chain(column):
        below = {f"m{n}": f"select id, {column} from {{{{ ref('m{n - 1}') }}}}" for n in (1, 2, 3)}
        return {"m0": select(f"id, {column}")} | below

    monkeypatch.setattr(change_list, "_MOST_DESCENDANTS", 4)
    changes = check(tmp_path, chain("day"), chain("amount")).changes
    assert [(c.downstream, len(c.descendants)) for c in changes] == [(3, 1), (2, 1), (1, 1), (0, 0)]


def test_a_macro_that_changes_many_ancestors_is_one_cause(tmp_path):
    def macro(factor):
        return {
            "macro:scaled": f"{{% macro scaled() %}}amount * {factor} as amount{{% endmacro %}}"
        }

    base = {
        f"m{n}": f"select id, day, {{{{ scaled() }}}} from {{{{ ref('m{n - 1}') }}}}"
        for n in range(1, 12)
    }
    base |= {"m0": select(), "end": incremental("select * from {{ ref('m11') }}")} | macro(2)
    report = check(tmp_path, base, macro(3), policy=Policy(acknowledge=("scaled",)))
    assert 1 <= len(report.findings) <= 3
    assert report.verdict == "safe"


def test_no_drop_is_offered_for_a_name_that_another_model_moves_to(tmp_path):
    edit = {"m": None, "n": config(alias="m") + select()}
    report = check(tmp_path, view() | {"n": select()}, edit)
    drops = [finding.statement for finding in report.findings if finding.statement]
    assert drops == ['DROP VIEW IF EXISTS "db"."prod"."n";']


def test_a_unit_test_expects_the_querys_columns_and_not_the_tables(tmp_path):
    example = unit_test("source('raw', 'orders')", expect=("status",))
    report = check(tmp_path, merged(**APPENDS) | example, merged(NO_STATUS, **APPENDS))
    assert "fails example unit_test_fixture" in alarms(report)


def test_no_refresh_is_advised_for_a_seed_whose_old_name_is_still_read(tmp_path):
    base = SEED | {"r": f"select size from {M}"}
    report = check(tmp_path, base, {"seed:m": "code,width\nNL,1\n"})
    assert (report.verdict, report.full_refresh) == ("review", ())
