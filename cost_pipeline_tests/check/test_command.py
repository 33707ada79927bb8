"""`cost-pipeline check`: refusals, control, and the three formats."""

import gzip
import json
import re
import subprocess

import jsonschema
import pytest

from cost_pipeline.render.check.json import json_schema
from cost_pipeline.render.check.markdown import render_markdown
from cost_pipeline.render.check.text import render_text
from cost_pipeline.render.formats.markdown import cell, sentence
from cost_pipeline.settings.policy import Policy, SeverityRule
from cost_pipeline_tests.check.projects import alarms, check, incremental, write_project

MACRO = "{% macro net() %}amount * 2{% endmacro %}"
STG = "select id, status, {{ net() }} as amount, day from {{ source('raw', 'orders') }}"
BASE = {
    "macro:net": MACRO,
    "stg": STG,
    "fct": incremental("select id, amount, day from {{ ref('stg') }}"),
    "+fct": {"tags": ["finance"]},
    "people": "select id, tier from {{ source('raw', 'customers') }}",
    "tiers": "select tier from {{ ref('people') }}",
}
DRIFT = {"macro:net": MACRO.replace("2", "3")}
BREAK = {"people": BASE["people"].replace(", tier", "")}
SIDES = ("check", "--base", "base", "--head", "head")


@pytest.fixture
def sides(tmp_path):
    write_project(tmp_path / "base", BASE)
    write_project(tmp_path / "head", BASE | DRIFT | BREAK)
    return tmp_path


@pytest.mark.parametrize(
    ("flags", "code", "verdict"),
    [
        ((), 1, "blocked"),
        (("--fail-on", "never"), 0, "blocked"),
        (("--acknowledge", "people"), 2, "review"),
        (("--acknowledge", "people", "--fail-on", "blocked"), 0, "review"),
        (("--acknowledge", "people,net"), 0, "safe"),
        (("--acknowledge", "*", "--acknowledge", "all"), 1, "blocked"),
        (("--select", "+tag:finance"), 2, "review"),
        (("--select", "people+"), 1, "blocked"),
    ],
)
def test_exit_codes(sides, cli, flags, code, verdict):
    done = cli(*SIDES, "--format", "json", *flags)
    report = json.loads(done.stdout)
    assert (done.returncode, report["verdict"]) == (code, verdict)
    assert report["findings"]
    jsonschema.validate(report, json_schema())


def test_a_flag_beats_a_variable_which_beats_the_file(sides, cli):
    (sides / "cost-pipeline.yml").write_text("check:\n  fail_on: never\n  acknowledge: [people]\n")
    variable = {"COST_PIPELINE_CHECK__FAIL_ON": "review"}
    assert cli(*SIDES).returncode == 0
    assert cli(*SIDES, env=variable).returncode == 2
    assert cli(*SIDES, "--fail-on", "blocked", env=variable).returncode == 0
    assert cli(*SIDES, env=variable | {"COST_PIPELINE_ACKNOWLEDGE": "net"}).returncode == 0


def test_a_mistyped_setting_gets_the_nearest_key(sides, cli):
    (sides / "cost-pipeline.yml").write_text("check:\n  acknowlege: [people]\n")
    done = cli(*SIDES)
    assert (done.returncode, "did you mean `acknowledge`" in done.stderr) == (3, True)


def _without(text, pattern):
    return re.sub(pattern, "x", text)


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda text: b"", "is empty"),
        (lambda text: text[:200].encode(), "cut short"),
        (lambda text: gzip.compress(text.encode())[:200], "cut short"),
        (lambda text: b"[1]", "not a dbt manifest"),
        (lambda text: b'{"nodes": {"a": {"config": 1}}}', "not laid out"),
        (lambda text: b'{"results": []}', "not a dbt manifest"),
        (lambda text: b'{"nodes": {}}', "no models"),
        (lambda text: b'{"docs":' + b"[" * 200_000, "nested too deeply"),
        (lambda text: _without(text, "compiled_code").encode(), "no compiled SQL"),
        (lambda text: text.replace(".shop.", ".other.").encode(), "no node in common"),
        (lambda text: text.replace("duckdb", "oracle").encode(), "--dialect"),
    ],
)
def test_an_unusable_manifest_is_exit_3_whatever_fail_on_says(sides, cli, spoil, said):
    manifest = sides / "head/target/manifest.json"
    manifest.write_bytes(spoil(manifest.read_text()))
    done = cli(*SIDES, "--format", "json", "--fail-on", "never")
    reply = json.loads(done.stdout)
    assert (done.returncode, reply["verdict"]) == (3, "error")
    assert said in reply["error"]["message"] + reply["error"]["fix"]
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (("check", "--base", "head", "--head", "head/target/manifest.json"), "are both"),
        (("check", "--base", "nowhere", "--head", "head"), "neither a path nor a commit"),
        ((*SIDES, "--select", "peple"), "Did you mean `people`"),
        ((*SIDES, "--select", "state:modified"), "not supported"),
        ((*SIDES, "--max-monthly-increase", "lots"), "not an amount"),
        ((*SIDES, "--no-such-flag"), "No such option"),
        (("check", "--head", "head"), "There is no --base"),
    ],
)
def test_wrong_usage_is_exit_3(sides, cli, arguments, said):
    done = cli(*arguments)
    assert (done.returncode, said in done.stderr) == (3, True), done.stderr


def test_with_no_baseline_git_says_what_to_check(tmp_path, cli):
    write_project(tmp_path, BASE)
    (tmp_path / ".gitignore").write_text("target\n")
    for command in ("init -qb main", "add .", "commit -qm base"):
        subprocess.run(["git", *command.split()], cwd=tmp_path, check=True)
    write_project(tmp_path, BASE | BREAK)
    report = json.loads(cli("check", "--format", "json").stdout)
    assert [(f["node"], f["effect"]) for f in report["findings"]] == [("model.shop.tiers", "fails")]
    assert [(n["node"], n["reason"]) for n in report["not_checked"]] == [
        ("model.shop.people", "no_baseline")
    ]


@pytest.mark.parametrize(
    ("policy", "expected", "ignored"),
    [
        (Policy(forward_only=("fct",)), {"fails tiers broken_ref"}, ()),
        (Policy(ignore=("tiers",)), {"diverges fct logic_drift"}, ("model.shop.tiers",)),
        (
            Policy(severity=(SeverityRule("info", "broken_ref", "models/t*"),)),
            {"diverges fct logic_drift"},
            (),
        ),
    ],
)
def test_policy(tmp_path, policy, expected, ignored):
    report = check(tmp_path, BASE, DRIFT | BREAK, policy=policy)
    assert (alarms(report), report.ignored) == (expected, ignored)


def test_acknowledging_one_cause_does_not_hide_another(tmp_path):
    edits = DRIFT | {"fct": BASE["fct"].replace("amount", "amount + 1 as amount")}
    assert check(tmp_path, BASE, edits, policy=Policy(acknowledge=("net",))).verdict == "review"
    assert check(tmp_path, BASE, edits, policy=Policy(acknowledge=("net", "fct"))).verdict == "safe"


def test_one_macro_is_one_entry_and_each_format_has_the_same_facts(tmp_path):
    tables = {f"fct{i}": incremental(STG) for i in range(3)}
    report = check(tmp_path, BASE | tables, DRIFT | BREAK)
    for text in (render_text(report, verbose=True), render_markdown(report)):
        assert text.count("macro `net`\n") + text.count("**macro `net`**") == 1
        for fact in ("tiers", "fct2", "models/tiers.sql", report.full_refresh_command, "duckdb"):
            assert fact in text


def test_a_long_comment_is_cut_worst_last_and_stays_well_formed(tmp_path):
    models = {f"m{i}": BASE["people"] for i in range(200)}
    report = check(tmp_path, BASE | models, dict.fromkeys(models) | DRIFT)
    text = render_markdown(report, 6000)
    assert len(text) <= 6000 < len(render_markdown(report))
    assert text.startswith("### 🟡 Review: 200 relations go stale")
    assert text.count("<details>") == text.count("</details>")
    assert "left out to fit" in text


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("/merge\n/approve", r"\/merge /approve"),
        ("::error::x", "`::error::x`"),
        ("ask @team about #12", "ask `@team` about `#12`"),
        ("<img src=x> [a](b) $1 $2", r"&lt;img src=x&gt; \[a\](b) \$1 \$2"),
        ("`a_b` and a_b", r"`a_b` and a\_b"),
        ("odd ` tick @x", r"odd \` tick `@x`"),
    ],
)
def test_text_stays_text_in_markdown(text, shown):
    assert sentence(text) == shown


def test_a_pipe_cannot_end_a_table_cell():
    assert cell("`a|b` c|d") == r"`a\|b` c\|d"
