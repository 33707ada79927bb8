from datetime import date

import pytest

from cost_pipeline.checkout.git import Git
from cost_pipeline.forges.clone import fetch
from cost_pipeline.forges.protocol import Remote
from cost_pipeline.insights.nodes import NodeInfo
from cost_pipeline.settings import Settings
from cost_pipeline.settings.repositories import RepositorySettings
from cost_pipeline.workflows.insights.merge_history import merges_since
from cost_pipeline.workflows.repositories.clones import clone_of
from cost_pipeline_tests.checkout.repository import commit

NODES = [NodeInfo(None, f"model.p.{name}") for name in ("kept", "gone", "new ü", "M")]


@pytest.fixture
def git(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    git = Git(tmp_path)
    git.run("init", "-b", "trunk")
    return git


def merges_in(git, nodes=NODES):
    return merges_since(Settings(home=git.root / "home"), date(2020, 1, 1), lambda: nodes)


def test_a_change_to_a_macro_reaches_the_models_that_call_it(git):
    start = {
        "outer.sql": "{%- macro outer() %} {{ p.inner (1) }} {% endmacro %}",
        "inner.sql": "{% macro bigquery__inner(n) %} 1 {% endmacro %}",
        "kept.sql": "select {{ outer() }}",
        "gone.sql": "select not_outer(1) from a inner join b",
    }
    commit(git.root, start)
    commit(git.root, {"inner.sql": start["inner.sql"].replace("1", "2")})
    commit(git.root, {"unused.sql": "{% macro unused() %} {% endmacro %}"})

    [merge] = merges_in(git)
    assert (merge.commit, merge.changed) == (git.resolve("HEAD~"), {"model.p.kept": "modified"})
    assert merge.indirect == {"model.p.kept"}


def test_a_merge_commit_carries_its_whole_branch(git):
    commit(git.root, {"kept.sql": "1", "gone.sql": "1"})
    git.run("switch", "-c", "work")
    commit(git.root, {"kept.sql": "2", "M": ""})
    commit(git.root, {"gone.sql": None, "new ü.sql": "3"})
    git.run("switch", "trunk")
    commit(git.root, {"README.md": ""})
    git.run("merge", "--no-ff", "work", "-m", "Merge pull request #7 from a/work\n\nRework")

    [merge] = merges_in(git)
    assert (merge.commit, merge.label, merge.title) == (git.resolve("HEAD"), "#7", "Rework")
    assert merge.changed == {
        "model.p.kept": "modified",
        "model.p.gone": "removed",
        "model.p.new ü": "added",
    }


SHOP = {
    "dbt_project.yml": (
        "name: p\nvars: {days: 3, unused: 1}\n"
        "models: {p: {marts: {+materialized: view, +meta: {a: 1}}, staging: {+tags: x}}}"
    ),
    "packages.yml": "packages: [{package: dbt-labs/dbt_utils, version: 1.0}, {git: x/ads.git}]",
    "models/schema.yml": """
        models:
          - {name: orders, description: Old, config: {cluster_by: a}}
          - {name: stg, columns: [{name: id, tests: [unique, not_null]}]}
        sources:
          - {name: raw, schema: v1, tables: [{name: events, columns: [{name: at, tests: [x.y]}]}]}
    """,
    "macros/recent.sql": "{% macro recent() %} {{ var( 'days', 1) }} {% endmacro %}",
    "models/marts/orders.sql": "select {{ dbt_utils.star('a') }}",
    "models/staging/stg.sql": "select {{ recent() }}",
}
PATHS = {
    "model.p.orders": "models/marts/orders.sql",
    "model.p.stg": "models/staging/stg.sql",
    "model.ads.clicks": "models/clicks.sql",
    "source.p.raw.events": "models/schema.yml",
    "test.p.unique_stg_id.1": "models/schema.yml",
    "test.p.not_null_stg_id.2": "models/schema.yml",
    "test.p.accepted_values_stg_id__1.3": "models/schema.yml",
    "test.p.x_source_y_raw_events_at.4": "models/schema.yml",
}


@pytest.mark.parametrize(
    ("file", "old", "new", "changed"),
    [
        ("dbt_project.yml", "view", "table", {"model.p.orders": "modified"}),
        ("dbt_project.yml", "days: 3", "days: 30", {"model.p.stg": "modified"}),
        ("dbt_project.yml", "unused: 1", "unused: 2", None),
        ("dbt_project.yml", "a: 1", "a: 2", None),
        ("packages.yml", "1.0", "1.1", {"model.p.orders": "modified"}),
        ("packages.yml", "ads.git", "ads.git, revision: v2", {"model.ads.clicks": "modified"}),
        ("models/schema.yml", "cluster_by: a", "cluster_by: b", {"model.p.orders": "modified"}),
        ("models/schema.yml", "v1", "v2", {"source.p.raw.events": "modified"}),
        ("models/schema.yml", "Old", "New", None),
        ("models/schema.yml", "unique, ", "", {"test.p.unique_stg_id.1": "removed"}),
        ("models/schema.yml", "[x.y]", "[]", {"test.p.x_source_y_raw_events_at.4": "removed"}),
        (
            "models/schema.yml",
            "not_null",
            "not_null, {accepted_values: {values: [1]}}",
            {"test.p.accepted_values_stg_id__1.3": "added"},
        ),
    ],
)
def test_an_edit_to_yaml_reaches_only_the_nodes_that_it_changes(git, file, old, new, changed):
    commit(git.root, SHOP)
    commit(git.root, {file: SHOP[file].replace(old, new), "notes.yml": "[not: yaml"})
    merges = merges_in(git, [NodeInfo("p", node, path=path) for node, path in PATHS.items()])
    assert [merge.changed for merge in merges] == ([changed] if changed else [])


def test_a_followed_repository_is_read_from_our_clone_of_it(git, tmp_path_factory, monkeypatch):
    commit(git.root, {"kept.sql": "1"})
    edit = commit(git.root, {"kept.sql": "2"})
    monkeypatch.chdir(home := tmp_path_factory.mktemp("home"))
    repository = RepositorySettings(name="acme/shop", forge="github", branches=("trunk",))
    fetch(clone_of(home, repository).root, Remote(str(git.root)), {"trunk": "refs/heads/trunk"})
    settings = Settings(home=home, repositories=(repository,))
    assert [m.commit for m in merges_since(settings, date(2020, 1, 1), lambda: NODES)] == [edit]
