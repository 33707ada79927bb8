"""What a reader is told, in the comment and in the terminal."""

import pytest
from msgspec.structs import replace

from cost_pipeline.check.report import Finding, NotChecked
from cost_pipeline.render.check.entries import entries
from cost_pipeline.render.check.markdown import render_markdown
from cost_pipeline.render.check.text import render_text
from cost_pipeline.render.check.wording import headline, to_acknowledge, to_silence
from cost_pipeline.settings.policy import Policy
from cost_pipeline_tests.check.projects import check, config, incremental

STG = "select id, status, amount, day from {{ source('raw', 'orders') }}"
READER = "select id, status from {{ ref('stg') }}"
BASE = {"stg": STG, "a": READER, "b": READER}
BREAK = {"stg": STG.replace("status,", "customer_id,")}


@pytest.fixture
def blocked(tmp_path):
    return check(tmp_path / "blocked", BASE, BREAK)


def test_the_heading_names_the_column_that_does_the_harm(blocked):
    assert [entry.title for entry in entries(blocked)] == ["`stg` loses `status`"]


def test_an_edit_that_only_lies_on_the_way_gets_no_heading(blocked):
    bystander = replace(blocked.changes[0], node="model.shop.mid", columns_removed=())
    repeated = [replace(finding, cause=bystander.node) for finding in blocked.findings]
    report = replace(
        blocked, changes=(bystander, *blocked.changes), findings=(*repeated, *blocked.findings)
    )
    assert [entry.title for entry in entries(report)] == ["`stg` loses `status`"]
    assert to_acknowledge(report) == ["mid", "stg"]


@pytest.mark.parametrize("render", [render_markdown, render_text])
def test_findings_of_one_rule_keep_their_own_fixes(tmp_path, blocked, render):
    frozen = incremental("select id, amount, day from {{ ref('stg') }}", full_refresh=False)
    base = {"stg": STG, "frozen": frozen, "plain": frozen.replace(", full_refresh=False", "")}
    drifting = check(tmp_path, base, {"stg": STG.replace("amount", "amount * 2 as amount")})
    for report in (blocked, drifting):
        text = " ".join(render(report).split())
        assert len({finding.fix for finding in report.findings}) == 2
        assert all(finding.fix in text for finding in report.findings)


def test_unread_removals_are_one_entry_with_their_drops(blocked):
    removals = [
        Finding(
            rule="removed_relation",
            effect="removed",
            severity="warning",
            node=f"model.shop.m{n}",
            cause=f"model.shop.m{n}",
            message="It is no longer built.",
            fix="Drop it.",
            remedy="drop_relation",
            statement=f"DROP VIEW ```m{n}```;",
        )
        for n in range(27)
    ]
    report = replace(blocked, findings=tuple(removals))
    assert [entry.title for entry in entries(report)] == ["27 relations are no longer built"]
    drops = "\n".join(finding.statement for finding in removals)
    assert f"\n````sql\n{drops}\n````" in render_markdown(report)


def test_the_names_that_it_offers_do_acknowledge_everything(tmp_path):
    edits = BREAK | {"new": config(post_hook="vacuum") + STG}
    report = check(tmp_path / "a", BASE, edits)
    assert (to_acknowledge(report), to_silence(report)) == (["stg"], ["stg", "new"])
    assert "--acknowledge stg,new" in render_text(report)
    policy = Policy(acknowledge=tuple(to_silence(report)))
    assert check(tmp_path / "b", BASE, edits, policy=policy).verdict == "safe"


def test_an_edited_model_that_is_disabled_is_said_to_be(tmp_path):
    off = config(enabled=False)
    base = BASE | {"edited": off + READER, "untouched": off + READER}
    report = check(tmp_path, base, {"edited": off + STG})
    assert headline(report) == "Safe: 1 edited but disabled"
    assert "disabled under this target and so not run: `edited`." in render_markdown(report)


def test_a_new_model_that_only_production_enables_is_not_safe(tmp_path):
    model = "{{ config(enabled=target.name == 'prod') }}" + READER
    report = check(tmp_path, BASE, {"new": model}, head_options={"schema": "ci"})
    assert [(entry.node, entry.reason) for entry in report.not_checked] == [
        ("model.shop.new", "other_target")
    ]


def test_markdown_fits_a_comment_whatever_is_long(blocked):
    many = range(3000)
    report = replace(
        blocked,
        findings=tuple(replace(blocked.findings[0], cause=f"model.shop.m{n}") for n in many),
        not_checked=tuple(NotChecked(node="m", reason="hook", message=f"{n} " * 900) for n in many),
    )
    text = render_markdown(report, preface="a row of figures\n" * 50_000)
    assert len(text) <= 65_000
    assert text.count("<details>") == text.count("</details>") > 0
    assert "more are left out to fit" in text


def test_drift_is_headed_by_the_column_and_led_by_the_edited_table(tmp_path):
    base = {
        "orders": incremental(STG, unique_key="id"),
        "a_copy": incremental("select id, amount, day from {{ ref('orders') }}", unique_key="id"),
    }
    edit = {"orders": base["orders"].replace("amount", "amount * 2 as amount")}
    (entry,) = entries(check(tmp_path, base, edit))
    assert entry.title == "`orders` changes the logic of `amount`"
    assert [(line.finding.node, line.alike) for line in entry.lines] == [
        ("model.shop.orders", ("model.shop.a_copy",))
    ]


def test_a_column_that_two_parents_pass_on_is_named_once(tmp_path):
    joined = "select a.id, current_date as day from {{ ref('a') }} a join {{ ref('b') }} b"
    base = BASE | {"fct": incremental(f"select * from ({joined} on a.status = b.status)")}
    report = check(tmp_path, base, {"stg": STG.replace("status", "upper(status) as status")})
    (finding,) = (f for f in report.findings if f.rule == "logic_drift")
    assert finding.message.count("`status`") == 1


def test_a_new_model_that_takes_over_a_table_is_not_just_new(tmp_path):
    base = {"old": incremental(STG, alias="orders")}
    report = check(tmp_path, base, {"old": None, "new": base["old"].replace("status, ", "")})
    assert entries(report)[0].title == "`new` takes over an existing relation, and lacks `status`"


def test_notes_on_several_tests_are_one_entry(blocked):
    note = replace(blocked.findings[0], effect="costs", severity="info")
    notes = [replace(note, node=uid, cause=uid) for uid in ("test.shop.a", "test.shop.b")]
    assert [e.title for e in entries(replace(blocked, findings=(*notes,)))] == ["Notes on 2 tests"]


def test_a_refused_change_of_kind_is_not_headed_by_a_new_column(tmp_path):
    edit = {"m": STG.replace("id,", "id, customer_id,")}
    report = check(tmp_path, {"m": incremental(STG)}, edit, adapter="bigquery")
    assert entries(report)[0].title == "`m` changes `materialized`"


def test_a_misspelt_name_and_a_column_not_yet_stored_each_get_their_own_fix(tmp_path):
    sql = "select id, day from {{ ref('stg') }}"
    base = {"stg": STG, "m": incremental(sql, on_schema_change="append_new_columns")}
    edit = base["m"].replace("id, day", "id, day, amount, nope")
    edit = edit.replace("day) from {{ this }}", "t.amount) from {{ this }} t")
    report = check(tmp_path, base, {"m": edit.replace("day >", "amount >")})
    remedies = {f.columns: f.remedy for f in report.findings if f.effect == "fails"}
    assert remedies == {("nope",): "edit_sql", ("amount",): "full_refresh"}


def test_a_mistake_in_a_models_own_sql_is_not_headed_by_its_columns(tmp_path):
    report = check(tmp_path, BASE, {"a": READER.replace("status", "nope")})
    assert [entry.title for entry in entries(report)] == ["`a` no longer builds"]
