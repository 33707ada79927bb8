from datetime import date

import pytest

from cost_pipeline.checkout.git import Git
from cost_pipeline.insights.nodes import NodeInfo
from cost_pipeline.settings import Settings
from cost_pipeline.workflows.insights.merge_history import merges_since

NODES = [NodeInfo(None, f"model.p.{name}") for name in ("kept", "gone", "new ü", "M")]


@pytest.fixture
def git(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    git = Git(tmp_path)
    git.run("init", "-b", "trunk")
    return git


def commit(git, message, *files):
    for file in files:
        (git.root / file).write_text(message)
    git.run("add", "--all")
    git.run("commit", "--allow-empty", "-m", message)


def merges_in(git):
    return merges_since(Settings(home=git.root / "home"), date(2020, 1, 1), lambda: NODES)


def test_a_change_to_a_macro_reaches_the_models_that_call_it(git):
    (git.root / "outer.sql").write_text("{%- macro outer() %} {{ p.inner (1) }} {% endmacro %}")
    (git.root / "kept.sql").write_text("select {{ outer() }}")
    (git.root / "gone.sql").write_text("select not_outer(1) from a inner join b")
    commit(git, "{% macro bigquery__inner(n) %} 1 {% endmacro %}", "inner.sql")
    commit(git, "{% macro bigquery__inner(n) %} 2 {% endmacro %}", "inner.sql")
    commit(git, "{% macro unused() %} {% endmacro %}", "unused.sql")

    [merge] = merges_in(git)
    assert (merge.commit, merge.changed) == (git.resolve("HEAD~"), {"model.p.kept": "modified"})
    assert merge.through_macros == {"model.p.kept"}


def test_a_merge_commit_carries_its_whole_branch(git):
    commit(git, "Start", "kept.sql", "gone.sql")
    git.run("switch", "-c", "work")
    commit(git, "One", "kept.sql", "M")
    (git.root / "gone.sql").unlink()
    commit(git, "Two", "new ü.sql")
    git.run("switch", "trunk")
    commit(git, "Nothing")
    git.run("merge", "--no-ff", "work", "-m", "Merge pull request #7 from a/work\n\nRework")

    [merge] = merges_in(git)
    assert (merge.commit, merge.label, merge.title) == (git.resolve("HEAD"), "#7", "Rework")
    assert merge.changed == {
        "model.p.kept": "modified",
        "model.p.gone": "removed",
        "model.p.new ü": "added",
    }
