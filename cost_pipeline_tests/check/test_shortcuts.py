"""What saves time changes no answer: kept trees, the last baseline's copy, another core."""

from datetime import UTC, date, datetime

import pytest
from msgspec.structs import replace

from cost_pipeline.check.kept_trees import with_trees
from cost_pipeline.check.run import run_check
from cost_pipeline.errors import InputError
from cost_pipeline.manifest import load
from cost_pipeline.manifest.load import load_project, loading_aside
from cost_pipeline.settings import Settings
from cost_pipeline.sql import kept_trees, lower
from cost_pipeline.store.ledger.backup import backup, restore
from cost_pipeline.store.state.records import Merge
from cost_pipeline.store.state.state_file import State, prune
from cost_pipeline.workflows.check import check_artifacts
from cost_pipeline_tests.check.projects import alarms, incremental, write_project

BASE = {
    "stg": "select id, amount, day from {{ source('raw', 'orders') }}",
    "mid": "select * from {{ ref('stg') }}",
    "history": incremental("select id, amount * 2 as twice, day from {{ ref('mid') }}"),
    "nonsense": "select (((",
}
EDITED = "select id, day from {{ source('raw', 'orders') }}"


@pytest.fixture
def sides(tmp_path):
    projects = {"base": BASE, "head": BASE | {"stg": EDITED}}
    return [load_project(write_project(tmp_path / side, files)) for side, files in projects.items()]


@pytest.fixture
def parsed(monkeypatch):
    statements, read_query = [], lower.read_query

    def counted(sql, dialect):
        statements.append(sql)
        return read_query(sql, dialect)

    monkeypatch.setattr(lower, "read_query", counted)
    return statements


def test_with_kept_trees_only_the_edit_is_parsed_and_the_report_is_the_same(sides, parsed):
    base, head = sides
    expected, kept = run_check(base, head), with_trees(base, b"", None)
    parsed.clear()
    assert run_check(kept, head) == expected
    assert alarms(expected) == {"fails history broken_ref"}
    assert parsed == [head.nodes["model.shop.stg"].compiled_code]


def test_the_next_baseline_parses_only_what_is_new_and_keeps_only_its_own(sides, parsed):
    base, head = sides
    earlier, alone = (with_trees(side, b"", None).trees for side in sides)
    parsed.clear()
    assert with_trees(head, earlier, None).trees == alone
    assert parsed == [head.nodes["model.shop.stg"].compiled_code]
    assert run_check(replace(base, trees=alone), head) == run_check(base, head)


@pytest.mark.parametrize("other", ["dialect", "sqlglot"])
def test_trees_from_other_code_are_not_used(sides, parsed, monkeypatch, other):
    base, head = sides
    kept = with_trees(base, b"", "bigquery" if other == "dialect" else None)
    if other == "sqlglot":
        monkeypatch.setattr(kept_trees, "version", lambda _: "0")
    parsed.clear()
    run_check(kept, head)
    assert base.nodes["model.shop.mid"].compiled_code in parsed


def test_a_project_or_its_error_comes_back_whole_from_another_process(tmp_path, monkeypatch):
    monkeypatch.setattr(load, "_WORTH_A_PROCESS_BYTES", 0)
    monkeypatch.setattr(load, "usable_cores", lambda: 2)
    folder = write_project(tmp_path, BASE)
    file = folder / "target/manifest.json"
    with loading_aside(file, folder) as loaded:
        assert loaded() == load_project(file, folder)
    file.write_text("{")
    with loading_aside(file, folder) as loaded, pytest.raises(InputError, match="not JSON"):
        loaded()


def test_the_last_baselines_copy_always_agrees_with_the_store(tmp_path, sides):
    def save(commit, project, **merge):
        at = datetime(2026, 1, 1, tzinfo=UTC)
        merge = Merge(project=project.name, commit=commit, merged_at=at, stored_at=at, **merge)
        State(home).save_merge(merge, project)

    def verdict(commit):
        return check_artifacts(Settings(home=home), commit, tmp_path / "head").verdict

    home, (base, head) = tmp_path / "home", sides
    save("c1", base)
    save("c1", replace(head, name="another"))
    backup(home, tmp_path / "backup.tar.gz")
    assert verdict("c1") == "blocked"
    save("c1", head)
    (home / "state.duckdb").rename(home / "aside")
    assert verdict("c1") == "safe"
    (home / "aside").rename(home / "state.duckdb")
    restore(home, tmp_path / "backup.tar.gz", replace=True)
    assert verdict("c1") == "blocked"

    save("c2", head, is_production=False)
    assert (verdict("c1"), verdict("c2")) == ("blocked", "safe")
    prune(home, date(2026, 2, 1))
    with pytest.raises(InputError, match="neither a path nor a commit"):
        verdict("c2")

    save("c3", base)
    [copy] = home.glob("last-baselines/*/*")
    copy.write_bytes(copy.read_bytes()[:-9])
    assert verdict("c3") == "blocked"
