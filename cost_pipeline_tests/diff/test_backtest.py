"""`backtest`, and compiles that dbt can only make in part, with real dbt on DuckDB."""

import json

import pytest

from cost_pipeline.check.run import run_check
from cost_pipeline.check.verdict import awaiting_acknowledgement
from cost_pipeline.checkout.compiles import compile_commit
from cost_pipeline.checkout.dbt import CompileError, DbtOptions
from cost_pipeline.checkout.git import Git
from cost_pipeline.manifest.load import load_project
from cost_pipeline_tests.checkout.repository import commit, fingerprint
from cost_pipeline_tests.conftest import run_cli
from cost_pipeline_tests.diff.store import DBT

pytestmark = pytest.mark.slow

PROJECT = {
    "dbt/dbt_project.yml": "name: shop\nprofile: shop\n",
    "dbt/profiles.yml": "shop: {outputs: {default: {type: duckdb, path: ':memory:'}}}",
    "dbt/models/stg.sql": "select 1 as id, 'paid' as status",
    "dbt/models/top.sql": "select status from {{ ref('stg') }}",
}
MERGES = {
    "Add a column": {"dbt/models/stg.sql": "select 1 as id, 'paid' as status, 2 as n"},
    "Write the manual": {"README.md": "Not dbt's."},
    "Add a hook": {"dbt/models/new.sql": "{{ config(post_hook='analyze') }} select 1 as n"},
    "Lose the status": {"dbt/models/stg.sql": "select 1 as id"},
    "Break the Jinja": {"dbt/models/top.sql": "{{ ref('nowhere') }}"},
}


def test_the_last_merges_and_the_policy_that_quiets_them(tmp_path):
    root = tmp_path / "repo"
    commit(root, PROJECT)
    for subject, files in MERGES.items():
        commit(root, files, subject)
    before, home = fingerprint(root), {"COST_PIPELINE_HOME": str(tmp_path / "home")}

    def backtest(*arguments):
        done = run_cli("backtest", "--dbt", DBT, *arguments, cwd=root, env=home)
        assert done.returncode == 0, done.stderr
        return done.stdout

    result = json.loads(backtest("--format", "json"))
    assert {merge["subject"]: merge["verdict"] for merge in result["merges"]} == {
        "Add a column": "safe",
        "Add a hook": "review",
        "Lose the status": "blocked",
        "Break the Jinja": "error",
    }
    assert result["suggestions"] == [{"rules": ["hook"], "safe": 2}]
    assert fingerprint(root) == before

    text = backtest()
    assert text.startswith(
        "The last 4 merges of main: 1 safe, 1 to review, 1 blocked, 1 not checked"
    )
    [policy] = [block for block in text.split("\n\n") if block.startswith("check:")]
    (root / "cost-pipeline.yml").write_text(policy)
    quieter = backtest("--last", "2", "--branch", "main^")
    assert quieter.startswith("The last 2 merges of main^: 1 safe, 1 blocked.")


def test_a_model_that_queries_a_new_one_is_left_out_and_the_rest_is_checked(tmp_path):
    root, options = tmp_path / "repo", DbtOptions(DBT)
    query = "{% if execute %}{% do run_query('select * from ' ~ ref('states')) %}{% endif %}"
    change = MERGES["Lose the status"] | {
        "dbt/models/states.sql": "select 'paid' as state",
        "dbt/models/pivot.sql": query + "select * from {{ ref('states') }}",
    }
    compiles = [
        compile_commit(Git(root), commit(root, files), "dbt", options, tmp_path / "cache")
        for files in (PROJECT, change)
    ]
    report = run_check(*(load_project(each.target_dir) for each in compiles))
    assert [(f.node, f.rule) for f in report.findings] == [("model.shop.top", "broken_ref")]
    assert [entry.node for entry in awaiting_acknowledgement(report)] == ["model.shop.pivot"]

    mistake = "{% if execute %}{{ 1 / 0 }}{% endif %} select 1"
    broken = commit(root, {"dbt/models/pivot.sql": mistake})
    with pytest.raises(CompileError, match="division by zero"):
        compile_commit(Git(root), broken, "dbt", options, tmp_path / "cache")
