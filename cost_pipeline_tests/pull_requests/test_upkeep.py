"""Items that close on evidence from outside the manifests."""

import json
from datetime import UTC, datetime

import pytest

from cost_pipeline.forges.local import LocalForge
from cost_pipeline.platforms.registry import TABLES
from cost_pipeline.settings import Settings
from cost_pipeline.settings.ci import CiSettings
from cost_pipeline.store.ledger.build import update_ledger
from cost_pipeline.store.state.records import OpenItem
from cost_pipeline.workflows.merges import upkeep
from cost_pipeline_tests.checkout.repository import write
from cost_pipeline_tests.services.conftest import imported

pytestmark = pytest.mark.slow

OPENED = datetime(2026, 3, 10, tzinfo=UTC)
CREATE = "CREATE_TABLE_AS_SELECT"
BUILDS = {
    "rebuilt": ([CREATE], "prod", 11, None),
    "merged": ([CREATE, "MERGE"], "prod", 11, None),
    "in_ci": ([CREATE], "ci", 11, None),
    "before": ([CREATE], "prod", 9, None),
    "failed": ([CREATE], "prod", 11, {"reason": "invalidQuery"}),
    "merge_not_pulled_yet": ([CREATE], "prod", 12, None),
}


def item(kind, model="a", **facts):
    names = dict.fromkeys(("id", "cause", "message", "fix", "commit", "previous"), "x")
    node = f"model.shop.{model}"
    return OpenItem(project="shop", kind=kind, node=node, opened_at=OPENED, **names, **facts)


@pytest.fixture(scope="module")
def ledger(tmp_path_factory):
    """A real ledger, built from synthetic exports."""
    place, jobs = {"region": "US", "project_id": "p"}, []
    for model, (statements, target, day, error) in BUILDS.items():
        stamp = json.dumps({"app": "dbt", "target_name": target, "node_id": f"model.shop.{model}"})
        times = dict.fromkeys(
            ("creation_time", "start_time", "end_time"), f"2026-03-{day:02} 12:00:00"
        )
        jobs += [
            place | times | {
                "job_id": model + statement, "state": "DONE", "job_type": "QUERY",
                "statement_type": statement, "query": f"/* {stamp} */", "error_result": error,
                "total_bytes_billed": 2**30,
                "labels": [{"key": "dbt_invocation_id", "value": model}],
            }
            for statement in statements
        ]  # fmt: skip
    table = {"table_schema": "D", "table_name": "Kept", "total_rows": 1, "active_logical_bytes": 1}
    storage = [place | table | {"snapshot_date": "2026-03-12", "long_term_logical_bytes": 0}]
    folder = tmp_path_factory.mktemp("upkeep")
    for name, rows in (("jobs", jobs), ("storage", storage)):
        write(folder / "exports", {f"{name}.jsonl": "\n".join(map(json.dumps, rows))})
    settings = imported(folder / "home", folder / "exports")
    update_ledger(settings, TABLES)
    return settings


def is_closed(open_item, settings):
    return upkeep.close_done(settings, [open_item])[0].closed_at is not None


def test_only_a_later_production_rebuild_is_a_full_refresh(ledger):
    assert [m for m in BUILDS if is_closed(item("full_refresh", m), ledger)] == ["rebuilt"]


def test_an_orphan_closes_when_its_schema_is_seen_without_it(ledger):
    relations = ("p.d.gone", "p.d.kept", "p.elsewhere.gone")
    assert [r for r in relations if is_closed(item("orphaned", relation=r), ledger)] == ["p.d.gone"]


def test_people_close_an_item_in_the_settings_or_through_its_issue(tmp_path):
    assert is_closed(item("at_risk"), Settings(home=tmp_path, ci=CiSettings(closed_items=("x",))))
    forge = LocalForge(tmp_path, ("main",), tmp_path)
    [filed] = upkeep.sync_issues(forge, [item("at_risk")])
    assert upkeep.sync_issues(forge, [filed]) == [filed]
    forge.close_issue(*forge.own_issues())
    assert upkeep.sync_issues(forge, [filed])[0].closed_at
