"""What dbt is given, seen by a script that stands in for it. The diff tests run the real one."""

import json
import os
import sys
from pathlib import Path

import pytest

from cost_pipeline.checkout.compiles import compile_commit, compile_working_tree
from cost_pipeline.checkout.dbt import DbtOptions, find_dbt
from cost_pipeline.checkout.git import Git
from cost_pipeline.checkout.profile import read_profile
from cost_pipeline.errors import InputError
from cost_pipeline_tests.checkout.repository import commit, fingerprint, write

PROJECT = {"dbt_project.yml": "profile: shop", "models/m.sql": "select {{ env_var('REGION') }}"}


@pytest.fixture
def calls(tmp_path, monkeypatch):
    log, script = tmp_path / "calls.jsonl", tmp_path / "bin" / "dbt"
    record = "json.dumps({'argv': sys.argv[1:], 'env': dict(os.environ)})"
    program = f"import json, os, sys; print({record}, file=open('{log}', 'a'))"
    write(
        tmp_path,
        {"bin/dbt": f"#!{sys.executable}\n{program}"},
    )
    script.chmod(0o755)
    ours = str(Path(sys.executable).parent)
    monkeypatch.setenv("PATH", os.pathsep.join([ours, str(script.parent), os.environ["PATH"]]))
    return lambda: [json.loads(line) for line in log.read_text().splitlines()]


@pytest.fixture
def git(tmp_path):
    commit(tmp_path / "repo", PROJECT)
    return Git(tmp_path / "repo")


def test_the_users_dbt_comes_before_ours(calls, tmp_path):
    assert find_dbt() == str(tmp_path / "bin" / "dbt")
    with pytest.raises(InputError, match="no dbt executable"):
        find_dbt("nowhere/dbt")


def test_the_project_sees_no_forge_token(git, calls, tmp_path, monkeypatch):
    hidden = [
        "GITHUB_TOKEN",
        "GH_TOKEN",
        "CI_JOB_TOKEN",
        "ACTIONS_RUNTIME_TOKEN",
        "DBT_CLOUD_API_TOKEN",
        "MINE",
    ]
    for name in [*hidden, "DATABRICKS_TOKEN"]:
        monkeypatch.setenv(name, "secret")
    monkeypatch.setenv("DBT_SEND_ANONYMOUS_USAGE_STATS", "true")
    compile_commit(git, "main", "", DbtOptions(hidden_variables=("MINE",)), tmp_path / "cache")
    env = calls()[0]["env"]
    assert [name for name, value in env.items() if value == "secret"] == ["DATABRICKS_TOKEN"]
    assert env["DBT_SEND_ANONYMOUS_USAGE_STATS"] == "false"
    assert env.keys() >= set(hidden), "dbt 1.12 would load an unset one from a .env file"


def test_the_profile_is_found_and_filled_as_dbt_would(tmp_path, monkeypatch):
    output = "{type: duckdb, path: \"{{ env_var('DB') }}\", schema: \"{{ env_var('SCHEMA') }}\"}"
    files = {
        ".env": "DB=from-file\nSCHEMA=from-file",
        "shop/dbt_project.yml": "profile: shop",
        "shop/config/profiles.yml": f"shop: {{outputs: {{default: {output}}}}}",
    }
    write(tmp_path, files)
    monkeypatch.setenv("DBT_PROFILES_DIR", "config")
    monkeypatch.setenv("SCHEMA", "set")
    found = read_profile(tmp_path / "shop").output
    assert (found["path"], found["schema"]) == ("from-file", "set")


def test_a_compile_is_reused_only_for_the_same_inputs(git, calls, tmp_path, monkeypatch):
    def is_cached(**options):
        return compile_commit(git, "main", "", DbtOptions(**options), tmp_path / "cache").cached

    assert [is_cached(), is_cached(), is_cached(vars="{a: 1}")] == [False, True, False]
    monkeypatch.setenv("UNRELATED", "1")
    assert is_cached()
    monkeypatch.setenv("REGION", "eu")
    assert not is_cached()
    assert len(calls()) == 3


def test_packages_are_installed_in_a_copy(git, calls, tmp_path):
    write(git.root, {"packages.yml": "packages: [{package: a/b, version: 1.0.0}]"})
    before = fingerprint(git.root)
    compiled = compile_working_tree(git, "", DbtOptions(), tmp_path / "scratch")
    assert [call["argv"][0] for call in calls()] == ["deps", "compile"]
    assert all(str(compiled.project_dir) in call["argv"] for call in calls())
    assert compiled.project_dir != git.root
    assert fingerprint(git.root) == before


def test_the_base_borrows_the_same_installed_packages(git, calls, tmp_path):
    commit(git.root, {"packages.yml": "packages: [{package: a/b, version: 1.0.0}]"})
    write(git.root, {"dbt_packages/b/dbt_project.yml": "name: b"})
    compiled = compile_commit(git, "main", "", DbtOptions(working_dir=git.root), tmp_path / "cache")
    assert [call["argv"][0] for call in calls()] == ["compile"]
    assert (compiled.project_dir / "dbt_packages/b/dbt_project.yml").exists()


def test_a_profile_is_rendered_as_dbt_would(git, monkeypatch):
    output = {
        "type": "bigquery",
        "project": "{{ env_var('GCP') }}",
        "location": "{{ env_var('AT', 'EU') }}",
    }
    write(
        git.root,
        {"profiles.yml": json.dumps({"shop": {"target": "dev", "outputs": {"dev": output}}})},
    )
    with pytest.raises(InputError, match="needs the variable GCP"):
        read_profile(git.root)
    monkeypatch.setenv("GCP", "p")
    assert read_profile(git.root).output == {"type": "bigquery", "project": "p", "location": "EU"}
    with pytest.raises(InputError, match=r"no target `prod`\. It has: dev"):
        read_profile(git.root, target="prod")
