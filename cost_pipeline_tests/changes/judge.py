"""Find out what each change really does, by running dbt on DuckDB or Postgres.

A judged set is a folder: `base`, `head` and `slim` hold a project and the `target` that a check
may read, and `answers.json` holds what dbt did.
"""

import gc
import json
import multiprocessing
import os
import re
import shutil
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from cost_pipeline_tests.changes.files import write_project
from cost_pipeline_tests.changes.generator import generate
from cost_pipeline_tests.changes.sandbox import Table
from cost_pipeline_tests.changes.sources import load_sources
from cost_pipeline_tests.changes.warehouses import warehouse_for

HARMS = ("fails", "drops", "diverges", "removed")
_INCREMENTAL = "config.materialized:incremental"
_NO_UNIT_TESTS = ("--exclude", "resource_type:unit_test")


def case_of(text):
    found = re.search(r"(?<![a-z0-9])(c\d{3})_", text or "")
    return found and found[1]


def judged_set(cache, seed, count, engine="duckdb"):
    """The folder of a judged set, which is made unless `cache` has it."""
    folder = cache.resolve() / f"{engine}-seed-{seed}-cases-{count}"
    if not (folder / "answers.json").exists():
        shutil.rmtree(folder, ignore_errors=True)
        with tempfile.TemporaryDirectory() as scratch, warehouse_for(engine) as warehouse:
            answers = _judge(warehouse, generate(seed, count, engine), Path(scratch), folder)
        (folder / "answers.json").write_text(json.dumps(answers, indent=1))
    return folder


def _invoke(project, arguments):
    from dbt.cli.main import dbtRunner

    gc.disable()
    os.chdir(project)
    os.environ.update(DO_NOT_TRACK="1", DBT_SEND_ANONYMOUS_USAGE_STATS="false")
    quiet = ["--profiles-dir", ".", "--log-level", "none", "--log-level-file", "none"]
    outcome = dbtRunner().invoke([*arguments, *quiet])
    if outcome.exception:
        raise RuntimeError(f"dbt {arguments[0]} stopped in {project.name}: {outcome.exception}")
    results = getattr(outcome.result, "results", ())
    return {r.node.unique_id: (str(r.status), r.message or "") for r in results}


def _dbt(warehouse, project, *arguments):
    """Run a command in a process of its own, forked from one that has already imported dbt."""
    warehouse.use(project)
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["dbt.cli.main", "dbt.task.build"])
    with ProcessPoolExecutor(1, mp_context=context) as pool:
        return pool.submit(_invoke, project, arguments).result()


def _load(warehouse, project, *, after_merge):
    with warehouse.connect(project) as db:
        load_sources(db, after_merge=after_merge, engine=warehouse.engine)


def _publish(project, folder):
    """Keep a project with its artifacts as they are now, and give the manifest's nodes."""
    private = shutil.ignore_patterns("*.duckdb*", "run", "logs", "*.msgpack", "*.html", "graph*")
    shutil.copytree(project, folder / project.name, ignore=private)
    return json.loads((project / "target/manifest.json").read_text())["nodes"]


def _tables(warehouse, project, nodes, *kinds):
    with warehouse.connect(project) as db:
        present = warehouse.stored_names(db)
        return {
            uid: Table.read(db, f"select * from {node['relation_name']}")
            for uid, node in nodes.items()
            if node["config"]["materialized"] in kinds and node["alias"] in present
        }


def _stale_views(warehouse, project, nodes, results):
    """The materialized views that built, and hold something else than their new query gives."""
    views = _tables(warehouse, project, nodes, "materialized_view")
    with warehouse.connect(project) as db:
        return [
            uid
            for uid in _having(results, "success")
            if uid in views and views[uid].content() != _content(db, nodes[uid]["compiled_code"])
        ]


def _content(db, sql):
    try:
        return Table.read(db, sql).content()
    except Exception:
        return None


def _having(results, *statuses):
    return [uid for uid, (status, _) in results.items() if status in statuses]


def _against_full_refresh(warehouse, project, nodes, results):
    """Of the incrementals that built: those a full refresh changes, and those it cannot build."""
    built = _tables(warehouse, project, nodes, "incremental")
    succeeded = [uid for uid in _having(results, "success") if uid in built]
    if not succeeded:
        return [], []
    # Only what keeps state, and what lies between such nodes, can come out differently.
    cases = sorted({case_of(uid) for uid in succeeded})
    starts = (f"{_INCREMENTAL}+", "resource_type:seed+")
    selection = [
        f"{start},+path:models/{case},+{_INCREMENTAL}" for case in cases for start in starts
    ]
    options = ("--full-refresh", "--no-write-json", "--indirect-selection", "empty")
    refreshed = _dbt(warehouse, project, "build", *options, "--select", *selection)
    fresh = _tables(warehouse, project, nodes, "incremental")
    rebuilt = _having(refreshed, "success")
    differing = [u for u in succeeded if u in rebuilt and built[u].content() != fresh[u].content()]
    return differing, [uid for uid in succeeded if uid not in rebuilt]


def _second_runs(warehouse, project, old, new, results):
    """The errors of new incremental models, whose key and filter only a second run tries."""

    def has_table(uid, nodes, *kinds):
        return uid in nodes and nodes[uid]["config"]["materialized"] in kinds

    created = [
        f"path:{new[uid]['original_file_path']}"
        for uid in _having(results, "success")
        if has_table(uid, new, "incremental") and not has_table(uid, old, "incremental", "table")
    ]
    if not created:
        return {}
    # A copy, so that the tables stay as the first run left them.
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copytree(project, Path(scratch, project.name))
        warehouse.copy(project, copy)
        again = _dbt(warehouse, copy, "run", "--no-write-json", "--select", *created)
    return {uid: again[uid] for uid in _having(again, "error")}


def _unstable(warehouse, base, nodes, cases):
    """The cases that go wrong on the next run even without their change."""
    if not cases:
        return set()
    _load(warehouse, base, after_merge=True)
    selection = [f"path:models/{case}" for case in cases]
    results = _dbt(warehouse, base, "run", "--no-write-json", "--select", *selection)
    differing, unknown = _against_full_refresh(warehouse, base, nodes, results)
    return {case_of(uid) for uid in _having(results, "error") + differing + unknown}


def _judge(warehouse, changes, scratch, folder):
    base, head, slim = scratch / "base", scratch / "head", scratch / "slim"
    write_project(base, [change.base for change in changes], warehouse)
    _load(warehouse, base, after_merge=False)
    first_run = _dbt(warehouse, base, "build", "--no-write-json")
    _dbt(warehouse, base, "docs", "generate", *_NO_UNIT_TESTS)
    old = _publish(base, folder)
    before = _tables(warehouse, base, old, "incremental", "snapshot")

    for project in (head, slim):
        write_project(project, [change.head for change in changes], warehouse)
        warehouse.copy(base, project)
    deferred = ("--target", "ci", "--defer", "--state", str(base / "target"))
    _dbt(warehouse, slim, "compile", *deferred, "--select", "state:modified+", *_NO_UNIT_TESTS)
    _publish(slim, folder)
    _dbt(warehouse, head, "compile", *_NO_UNIT_TESTS)
    new = _publish(head, folder)

    _load(warehouse, head, after_merge=True)
    results = _dbt(warehouse, head, "build", "--no-write-json")
    results |= _second_runs(warehouse, head, old, new, results)
    after = _tables(warehouse, head, old, "incremental", "snapshot")
    # A table that every run rebuilds has no history to lose.
    kept = [uid for uid in before if uid in after and not old[uid]["config"]["full_refresh"]]
    lost = {
        uid: sorted(before[uid].types.keys() - map(str.lower, after[uid].types)) for uid in kept
    }
    stale = _stale_views(warehouse, head, new, results)
    # A node of another kind may take over a relation, and answers for it from then on.
    builders = {node["relation_name"]: uid for uid, node in new.items()}
    lost = {builders.get(old[uid]["relation_name"], uid): columns for uid, columns in lost.items()}
    diverges, unknown = _against_full_refresh(warehouse, head, new, results)
    # A test that runs and finds wrong values cannot be foreseen without the data.
    effects = {
        "fails": _having(results, "error"),
        "fails_on_values": _having(results, "fail"),
        "skipped": _having(results, "skipped"),
        "drops": [uid for uid in lost if lost[uid]],
        "diverges": diverges + stale,
        "removed": [
            uid
            for uid, node in old.items()
            if uid not in new and node["resource_type"] != "test"
            if node["relation_name"] and node["relation_name"] not in builders
        ],
    }
    failed_models = [u for u in effects["fails"] if u in before and u.startswith("model.")]
    suspects = sorted({case_of(uid) for uid in diverges + failed_models})
    void = dict.fromkeys(map(case_of, unknown), "no full refresh to compare with")
    void |= dict.fromkeys(
        _unstable(warehouse, base, old, suspects), "the base goes wrong by itself"
    )
    for uid in _having(first_run, "error", "fail"):
        void[case_of(uid)] = f"the base does not build: {first_run[uid][1]}"

    answers = {}
    for change in changes:
        name = change.base.name
        answer = {
            key: sorted(u for u in uids if case_of(u) == name) for key, uids in effects.items()
        }
        answer["fails"] = {uid: " ".join(results[uid][1].split())[:300] for uid in answer["fails"]}
        answer["drops"] = {uid: lost[uid] for uid in answer["drops"]}
        harmful = any(answer[harm] for harm in HARMS)
        if answer["fails_on_values"] and not harmful:
            void.setdefault(name, "only a test's values fail")
        answers[name] = {
            "edits": change.edits,
            "harmful": harmful,
            "void": void.get(name),
            **answer,
        }
    return answers
