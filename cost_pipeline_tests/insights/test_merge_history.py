from datetime import date

from cost_pipeline.checkout.git import Git
from cost_pipeline.insights.nodes import NodeInfo
from cost_pipeline.settings import Settings
from cost_pipeline.workflows.merge_history import merges_since

NODES = [NodeInfo(None, f"model.p.{name}") for name in ("kept", "gone", "new ü", "M")]


def test_a_merge_commit_carries_its_whole_branch(tmp_path, monkeypatch):
    git = Git(tmp_path)

    def commit(message, *files):
        for file in files:
            (tmp_path / file).write_text(message)
        git.run("add", "--all")
        git.run("commit", "--allow-empty", "-m", message)

    git.run("init", "-b", "trunk")
    commit("Start", "kept.sql", "gone.sql")
    git.run("switch", "-c", "work")
    commit("One", "kept.sql", "M")
    (tmp_path / "gone.sql").unlink()
    commit("Two", "new ü.sql")
    git.run("switch", "trunk")
    commit("Nothing")
    git.run("merge", "--no-ff", "work", "-m", "Merge pull request #7 from a/work\n\nRework")
    monkeypatch.chdir(tmp_path)

    [merge] = merges_since(Settings(home=tmp_path / "home"), date(2020, 1, 1), lambda: NODES)
    assert (merge.commit, merge.label, merge.title) == (git.resolve("HEAD"), "#7", "Rework")
    assert merge.changed == {
        "model.p.kept": "modified",
        "model.p.gone": "removed",
        "model.p.new ü": "added",
    }
