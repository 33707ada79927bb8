"""`push`, and the forms in which baselines are kept."""

import gzip
import json
import random
from datetime import UTC, date, datetime
from pathlib import Path

import pytest
from msgspec.structs import replace

from cost_pipeline.checkout.git import Commit
from cost_pipeline.errors import InputError, StoreError
from cost_pipeline.forges.messages import pull_in_message
from cost_pipeline.manifest.load import load_project
from cost_pipeline.manifest.project import CatalogEntry, Column, Node, Project
from cost_pipeline.manifest.secrets import without_secrets
from cost_pipeline.platforms.registry import TABLES
from cost_pipeline.settings import Settings
from cost_pipeline.settings.ci import CiSettings
from cost_pipeline.store.ledger.ledger_file import Ledger
from cost_pipeline.store.remote_files import Folder
from cost_pipeline.store.state.baseline_files import decode_baseline
from cost_pipeline.store.state.records import Merge
from cost_pipeline.store.state.state_file import State, prune
from cost_pipeline.workflows.baselines import load_baseline
from cost_pipeline.workflows.push import push_target
from cost_pipeline.workflows.repositories.baseline_stores import FolderBaselines
from cost_pipeline_tests.pull_requests.shop import DRIFT, NO_COUPON, SHOP, git, imitate_dbt, write

CORPUS = Path(__file__).parents[3] / "shared/corpus"


def test_push_then_check_against_that_commit_then_list_and_close_items(tmp_path, cli):
    def commit(files, message):
        write(tmp_path, files | {".gitignore": "target\n.cost-pipeline"})
        write(tmp_path / "target", imitate_dbt(files))
        git(tmp_path, "add", ".")
        git(tmp_path, "commit", "-qm", message)

    git(tmp_path, "init", "-q")
    commit(SHOP, "Start")
    assert "Sources: 1 of 1 match the catalog" in cli("push").stdout
    commit(SHOP | DRIFT, "Double the amounts (#7)\n\nAs finance asked.")
    pushed = json.loads(cli("push", "--format", "json").stdout)
    assert pushed["merge"]["changed"] == {"model.shop.order_history": "modified"}
    [item] = pushed["opened"]
    assert (item["pull"]["number"], item["pull"]["description"]) == (7, "As finance asked.")

    write(tmp_path, NO_COUPON)
    write(tmp_path / "target", imitate_dbt(SHOP | DRIFT | NO_COUPON))
    assert cli("check", "--base", "HEAD", "--head", "target").returncode == 1
    assert "--full-refresh --select order_history" in cli("items").stdout
    assert cli("items", "--close", item["id"]).stdout == "No open items.\n"
    with Ledger(tmp_path / ".cost-pipeline", TABLES).connect() as ledger:
        assert ledger.execute("select count(*) from raw.dbt_nodes").fetchall() == [(5,)]


def test_outside_git_the_commit_must_be_given(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Ledger, "register_project", lambda *_: None)
    settings = Settings(home=tmp_path / "home")
    write(tmp_path / "target", imitate_dbt(SHOP))
    with pytest.raises(InputError, match="--commit"):
        push_target(settings, tmp_path / "target")
    push_target(settings, tmp_path / "target", commit="abcd1")
    pushed = push_target(settings, tmp_path / "target", commit="abcd2", pr_title="Second")
    assert (pushed.merge.previous, pushed.merge.title) == ("abcd1", "Second")
    with pytest.raises(InputError, match="several baselines"):
        load_baseline(settings, "abcd")
    with pytest.raises(InputError, match="cost-pipeline push"):
        load_baseline(settings, "ffff")
    with pytest.raises(InputError, match="project other"):
        load_baseline(settings, "abcd1", "other")


@pytest.mark.skipif(not CORPUS.exists(), reason="needs the corpus of real manifests")
def test_real_manifests_come_back_as_they_went_in(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Ledger, "register_project", lambda *_: None)
    settings = Settings(home=tmp_path)
    for name in (
        "recce-duckdb/base",
        "recce-duckdb/head",
        "bouncer-duckdb-dbt2",
        "jaffle-databricks",
    ):
        push_target(settings, CORPUS / name, commit=name)
        stored, loaded = load_baseline(settings, name), without_secrets(load_project(CORPUS / name))
        assert replace(stored, metadata={}) == replace(without_secrets(loaded), metadata={})


def test_a_bucket_keeps_the_usage_file_beside_its_baselines(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path, {"usage.json": "{}"})
    write(tmp_path / "target", imitate_dbt(SHOP))
    url, ci = f"memory://{tmp_path.name}", CiSettings(usage="usage.json")
    push_target(Settings(home=tmp_path / "home", ci=ci), tmp_path / "target", commit="c1", to=url)
    found = FolderBaselines(Folder(url)).find("shop", ["c2", "c1"])
    assert (found.baseline.merge.commit, found.usage) == ("c1", b"{}")
    assert not (tmp_path / "home").exists()


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (gzip.compress(b'{"format_version": 2}'), "newer release"),
        (gzip.compress(b'{"format_version": 1}')[:-9], "not a readable baseline"),
        (b"", "not a readable baseline"),
    ],
    ids=["newer", "truncated", "empty"],
)
def test_a_baseline_file_that_cannot_be_used_is_named(content, complaint):
    with pytest.raises(StoreError, match=f"x.json.gz.*{complaint}"):
        decode_baseline(content, "x.json.gz")


def test_a_merge_stores_only_what_changed_and_pruning_frees_only_the_rest(tmp_path):
    def save(day, edited):
        catalog = CatalogEntry((Column("id"),), rows=day)
        sql = (
            random.Random(n + 1000 * day * (n in edited)).randbytes(200).hex() for n in range(500)
        )
        nodes = {
            f"m{n}": Node(f"m{n}", "model", "m", raw_code=code, catalog=catalog)
            for n, code in enumerate(sql)
        }
        project, at = Project("shop", "duckdb", nodes), datetime(2026, 1, day, tzinfo=UTC)
        state.save_merge(
            Merge(project="shop", commit=str(day), merged_at=at, stored_at=at), project
        )
        return project

    def stored_bytes():
        with state.reading() as connection:
            return connection.execute(
                "select sum(octet_length(content)) from baselines"
            ).fetchall()[0][0]

    state = State(tmp_path)
    first = save(1, ())
    whole = stored_bytes()
    second = save(2, [250])
    assert stored_bytes() < 1.05 * whole
    assert state.baseline("shop", "1") == first
    prune(tmp_path, date(2026, 2, 1))
    assert (state.baseline("shop", "1"), state.baseline("shop", "2")) == (None, second)
    rewritten = save(3, range(500))
    prune(tmp_path, date(2026, 2, 1))
    assert stored_bytes() < 1.05 * whole
    assert state.baseline("shop", "3") == rewritten


def test_reading_creates_nothing(tmp_path):
    state = State(tmp_path / "home")
    assert state.merges() == state.open_items() == state.checks() == []
    assert not state.home.exists()


@pytest.mark.parametrize(
    ("subject", "body", "expected"),
    [
        ("Merge pull request #12 from a/b", "Title\n\nWhy", (12, "Title", "Why")),
        ("Title (#12)", "Why", (12, "Title", "Why")),
        ("Merge branch 'b' into 'main'", "Title\n\nSee merge request a/b!12", (12, "Title", "")),
        ("Title", "See merge request a/b!12", (12, "Title", "")),
        ("Fix #12 at last", "", None),
    ],
)
def test_a_pull_request_is_read_from_a_commits_message(subject, body, expected):
    pull = pull_in_message(Commit("c", (), datetime.now(UTC), subject, body))
    assert (pull and (pull.number, pull.title, pull.description)) == expected
