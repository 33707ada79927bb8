"""A synthetic company with one of each kind of waste, imported through the real ledger."""

import json
import os
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from unittest import mock

from cost_pipeline.demo.bills.bigquery import write_bigquery
from cost_pipeline.demo.bills.databricks import Warehouse, write_databricks
from cost_pipeline.demo.bills.workload import Routine, Task, simulate, write_rows
from cost_pipeline.manifest.project import Relation
from cost_pipeline.settings import Settings
from cost_pipeline.workflows.import_files import import_files
from cost_pipeline_tests.checkout.repository import commit

FIRST = date(2026, 3, 2)
NOW = datetime(2026, 4, 20, 9, tzinfo=UTC)
MERGED, DEPLOYED = date(2026, 4, 7), date(2026, 4, 9)
KEENER = date(2026, 3, 25)
MARKUP = "<img src=x onerror=alert(1)></script><!channel>"
FORMULA = '=HYPERLINK("x"),1'
PERSON = "someone@example.com"
ORDERS, EVENTS, CONTACTS = (f"model.shop.{name}" for name in ("orders", "events", "contacts"))
_VISIT_COLUMNS = ("visit_id", "started_at", "UPDATED_AT")
HOSTILE = f"model.shop.{MARKUP}"
WAREHOUSES = (Warehouse("transform", "MEDIUM", 10), Warehouse(FORMULA, "X_SMALL", 5))


@dataclass
class Shop:
    settings: Settings
    repository: Path
    commit: str


def _relation(name):
    return Relation("main", "marts", name)


def _build(name, seconds, action="table", reads=(), gib=0):
    inputs = tuple(map(_relation, reads)) or (Relation("main", "raw", "things"),)
    return Task(gib, seconds, f"model.shop.{name}", action, inputs, _relation(name))


def _test(name, model, seconds):
    return Task(0, seconds, f"test.shop.{name}_{model}.1a", reads=(_relation(model),))


def _main(orders_seconds):
    return (
        _build("orders", orders_seconds),
        _build("contacts", 1, "view", ["orders"]),
        *(_test(name, "contacts", 200) for name in ("unique", "not_null", "accepted_values")),
        _build("forgotten", 120, reads=["orders"]),
        _test("unique", "forgotten", 4),
        _build(MARKUP, 30),
        _test("unique", "events", 4),
    )


def routines():
    main = Routine("main", "dbt@example.com", (2, 14), _main(60), until=DEPLOYED)
    reads = tuple(map(_relation, ("orders", "events", "contacts", MARKUP)))
    hourly = (_build("events", 40, "merge"), _test("unique", "orders", 20))
    return [
        main,
        replace(main, tasks=_main(400), since=DEPLOYED, until=date.max),
        Routine("frequent", "dbt@example.com", range(0, 24, 2), hourly),
        Routine("old", "dbt@example.com", (5,), (_build("retired", 5),), until=date(2026, 3, 10)),
        Routine("checks", "ci@example.com", (11, 16), _main(60), target="ci", chance=0.6),
        Routine("bi", PERSON, (9, 12, 15), (Task(0, 9, reads=reads),), "bi", warehouse=FORMULA),
    ]


def _bigquery_routines():
    """A table whose input grows 1% a day, two that dbt left behind, and a keener reader."""
    for n in range(50):
        step = replace(_build("visits", 30), gib=200 * 1.01**n, reads=(_relation("visits"),))
        day = FIRST + timedelta(n)
        yield Routine(
            "visits", "dbt@example.com", (10,), (step,), since=day, until=day + timedelta(1)
        )
    left = (_build("kept", 5), _build("dropped", 5))
    yield Routine("old", "dbt@example.com", (9,), left, until=date(2026, 3, 10))
    look = Task(100, 5, reads=(_relation("visits"),))
    yield Routine("bi", PERSON, (9,), (look,), "bi")
    yield Routine("keen", PERSON, (10, 11), (look,), "bi", since=KEENER)


def _manifest(project, adapter):
    def model(name, materialized, parents=(), **more):
        return f"model.shop.{name}", {
            "resource_type": "model",
            "name": name,
            "original_file_path": f"models/{name}.sql",
            "database": "main",
            "schema": "marts",
            "alias": name,
            "config": {"materialized": materialized},
            "depends_on": {"nodes": [f"model.shop.{parent}" for parent in parents]},
            **more,
        }

    def test(name, subject, column=""):
        return f"test.shop.{name}_{subject}{column}.1a", {
            "resource_type": "test",
            "name": f"{name}_{subject}",
            "config": {"materialized": "test"},
            "test_metadata": {"name": name},
            "attached_node": f"model.shop.{subject}",
            "depends_on": {"nodes": [f"model.shop.{subject}"]},
        }

    nodes = [
        model("orders", "table", group="finance"),
        model("contacts", "view", ["orders"], columns={"First Name": {"name": "First Name"}}),
        model("events", "", config={"materialized": "incremental", "meta": {"owner": PERSON}}),
        model("forgotten", "table", ["orders"]),
        model("archive", "incremental"),
        model(MARKUP, "table"),
        *(test(name, "contacts") for name in ("unique", "not_null", "accepted_values")),
        *(test("unique", subject) for subject in ("orders", "forgotten", "events")),
    ]
    if adapter == "bigquery":
        nodes = [
            model("visits", "table", columns={name: {"name": name} for name in _VISIT_COLUMNS}),
            test("unique", "visits", "_visit_id"),
        ]
    return {
        "metadata": {"project_name": project, "adapter_type": adapter},
        "nodes": {key: {"unique_id": key, "package_name": "shop", **node} for key, node in nodes},
    }


def _write_dbt_cloud(folder, statements):
    job = {"job_id": "7", "name": "Nightly", "cron": "0 12 * * *", "is_active": True}
    write_rows(folder / "jobs.jsonl.gz", [job | {"execute_steps": ["dbt build -s archive"]}])
    runs, builds = [], []
    for number, each in enumerate(statements):
        run = {"run_id": str(number), "status": "success", "finished_at": each.end}
        runs.append(run | {"job_id": "7", "created_at": each.start, "git_sha": "0" * 40})
        builds.append(
            run | {"step_index": 4, "node_id": each.task.node, "invocation_id": each.invocation}
        )
    write_rows(folder / "runs.jsonl.gz", runs)
    write_rows(folder / "builds.jsonl.gz", builds)


def _commit(repository, day, subject, file):
    dates = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), f"{day}T15:00Z")
    with mock.patch.dict(os.environ, dates):
        return commit(repository, {file: subject}, subject)


def make_shop(folder):
    exports, repository = folder / "exports", folder / "repository"
    write_databricks(exports / "databricks", simulate(routines(), FIRST, NOW, 1), WAREHOUSES, NOW)
    step = Task(100, 30, "model.shop.archive", "merge")
    nightly = simulate([Routine("nightly", "dbt@example.com", (12,), (step,))], FIRST, NOW, 1)
    jobs = nightly + simulate(_bigquery_routines(), FIRST, NOW, 1)
    write_bigquery(exports / "bigquery", jobs, "shop-data", NOW, stored_gib=100)
    stored = {"snapshot_date": str(NOW.date()), "region": "US", "project_id": "main"}
    stored |= {"table_schema": "marts", "table_name": "kept", "long_term_logical_bytes": 0}
    write_rows(exports / "bigquery/storage.jsonl.gz", [stored | {"active_logical_bytes": 2**38}])
    _write_dbt_cloud(exports / "dbt_cloud", nightly)
    for project, adapter in (("shop", "databricks"), ("web", "bigquery")):
        (exports / adapter / "manifest.json").write_text(json.dumps(_manifest(project, adapter)))
    settings = Settings(home=folder / "home")
    import_files([exports], settings)

    _commit(repository, FIRST, "Start", "dbt/models/orders.sql")
    merge = _commit(
        repository, MERGED, f"Join {MARKUP} for {PERSON} (#12)", "dbt/models/orders.sql"
    )
    _commit(repository, MERGED + timedelta(1), "Tidy events (#13)", "dbt/models/events.sql")
    _commit(repository, MERGED + timedelta(1), "Query orders by hand", "scratch/orders.sql")
    return Shop(settings, repository, merge)
