import os

import pytest

from cost_pipeline.checkout.compiles import isolated_checkout
from cost_pipeline.checkout.git import Git
from cost_pipeline.errors import InputError
from cost_pipeline.workflows.pricing.plain_sql import changed_sql_files
from cost_pipeline_tests.checkout.repository import commit, fingerprint, write


@pytest.fixture
def git(tmp_path):
    root = tmp_path / "repo"
    commit(
        root, {"a.sql": "1", "b c/é.sql": "2", "same.sql": "3", ".gitignore": "ignored"}, "First"
    )
    return Git(root)


def test_the_working_trees_changes_are_read_without_touching_it(git):
    base = git.resolve("HEAD")
    commit(git.root, {"committed.sql": "1"})
    write(git.root, {"staged.sql": "1"})
    git.run("add", "staged.sql")
    write(git.root, {"a.sql": None, "b c/é.sql": "edited", "untracked.sql": "1", "ignored": "1"})
    os.utime(git.root / "same.sql", (1, 1))
    before = fingerprint(git.root)
    assert git.changed_files(base) == [
        "a.sql",
        "b c/é.sql",
        "committed.sql",
        "staged.sql",
        "untracked.sql",
    ]
    with isolated_checkout(git, base) as folder:
        assert (folder / "b c/é.sql").read_text() == "2"
        assert not (folder / "staged.sql").exists()
    assert fingerprint(git.root) == before


def test_a_checkout_includes_submodules(git, tmp_path):
    commit(tmp_path / "macros", {"cents.sql": "x"})
    git.run(
        "-c",
        "protocol.file.allow=always",
        "submodule",
        "add",
        str(tmp_path / "macros"),
        "lib/macros",
    )
    with isolated_checkout(git, commit(git.root, {})) as folder:
        assert (folder / "lib/macros/cents.sql").read_text() == "x"


def test_the_log_follows_first_parents(git):
    first = git.resolve("HEAD")
    git.run("switch", "--create", "topic")
    commit(git.root, {"a.sql": "2"}, "On the branch")
    git.run("switch", "main")
    git.run("merge", "--no-ff", "topic", "--message", "Merge it\n\nWhy.")
    assert [c.subject for c in git.first_parent_log("main")] == ["First", "Merge it"]
    [merge] = git.first_parent_log("main", after=first)
    assert (merge.body, merge.parents[0]) == ("Why.", first)
    assert (git.show(first, "a.sql"), git.show(first, "absent")) == (b"1", None)


def test_a_missing_ref_and_a_shallow_clone_are_named(git, tmp_path):
    with pytest.raises(InputError, match="no branch, tag or commit `--all`"):
        git.resolve("--all")
    git.run("switch", "--create", "topic")
    commit(git.root, {"a.sql": "2"})
    git.run(
        "clone", "--depth=1", "--no-single-branch", f"file://{git.root}", str(tmp_path / "shallow")
    )
    with pytest.raises(InputError, match="git fetch --unshallow"):
        Git(tmp_path / "shallow").merge_base("origin/main", "HEAD")


def test_only_sql_outside_the_dbt_project_is_a_plain_file(git):
    project = {
        "dbt/dbt_project.yml": "model-paths: [sql]",
        "dbt/packages.yml": "packages: [{local: ../lib}]",
    }
    base = commit(git.root, project)
    write(
        git.root, dict.fromkeys(["dbt/sql/m.sql", "lib/m.sql", "dbt/scripts/s.sql", "a.sql"], "new")
    )
    write(git.root, {"dbt/dbt_project.yml": "model-paths: [sql, scripts]"})
    write(git.root, {"prod/manifest.json": "{}", "prod/compiled/shop/m.sql": "downloaded"})
    write(git.root, {"env/pyvenv.cfg": "", "env/lib/dbt/macro.sql": "installed"})
    files = changed_sql_files(git, base, None, "dbt")
    assert [(f.path, f.base, f.head) for f in files] == [
        ("a.sql", "1", "new"),
        ("dbt/scripts/s.sql", None, "new"),
    ]
