"""Items that close on evidence from outside the manifests."""

from contextlib import nullcontext
from datetime import UTC, datetime

import pytest

from cost_pipeline.forges.local import LocalForge
from cost_pipeline.settings import Settings
from cost_pipeline.settings.ci import CiSettings
from cost_pipeline.store.database import memory_connection
from cost_pipeline.store.marts import Marts
from cost_pipeline.store.records import OpenItem
from cost_pipeline.workflows.merges import upkeep

OPENED = datetime(2026, 3, 10, tzinfo=UTC)


def item(kind, **facts):
    names = dict.fromkeys(("id", "cause", "message", "fix", "commit", "previous"), "x")
    return OpenItem(
        project="shop", kind=kind, node="model.shop.a", opened_at=OPENED, **names, **facts
    )


@pytest.fixture
def ledger(monkeypatch):
    with memory_connection() as connection:
        connection.execute(
            """create table fct_statement_costs (
                statement_type text, target text, started_at timestamp, is_failed boolean,
                project text default 'shop', node text default 'model.shop.a',
                invocation_id text default 'i', session_id text, day date
            );
            create table fct_table_storage (relation text, measured_on date)"""
        )
        marts = Marts(connection, (), OPENED, synthetic=True)
        monkeypatch.setattr(upkeep, "has_marts", lambda home: True)
        monkeypatch.setattr(upkeep, "open_marts", lambda home: nullcontext(marts))
        yield connection


def is_closed(open_item, settings=None):
    return upkeep.close_done(settings or Settings(), [open_item])[0].closed_at is not None


@pytest.mark.parametrize(
    ("statements", "target", "day", "failed", "closes"),
    [
        (["CREATE_TABLE_AS_SELECT"], "prod", 11, False, True),
        (["CREATE_TABLE_AS_SELECT", "MERGE"], "prod", 11, False, False),
        (["CREATE_TABLE_AS_SELECT"], "ci", 11, False, False),
        (["CREATE_TABLE_AS_SELECT"], "prod", 9, False, False),
        (["CREATE_TABLE_AS_SELECT"], "prod", 11, True, False),
    ],
)
def test_only_a_later_production_rebuild_is_a_full_refresh(
    ledger, statements, target, day, failed, closes
):
    ledger.executemany(
        "insert into fct_statement_costs (statement_type, target, started_at, is_failed) "
        "values (?, ?, ?, ?)",
        [(statement, target, f"2026-03-{day}", failed) for statement in statements],
    )
    assert is_closed(item("full_refresh")) == closes


@pytest.mark.parametrize(
    ("listed", "closes"),
    [(["p.d.other"], True), (["p.d.other", "p.d.a"], False), (["p.elsewhere.b"], False)],
)
def test_an_orphan_closes_when_its_schema_is_seen_without_it(ledger, listed, closes):
    ledger.executemany("insert into fct_table_storage values (?, '2026-03-12')", list(zip(listed)))
    assert is_closed(item("orphaned", relation="p.d.a")) == closes


def test_people_close_an_item_in_the_settings_or_through_its_issue(tmp_path):
    assert is_closed(item("at_risk"), Settings(home=tmp_path, ci=CiSettings(closed_items=("x",))))
    forge = LocalForge(tmp_path, ("main",), tmp_path)
    [filed] = upkeep.sync_issues(forge, [item("at_risk")])
    assert upkeep.sync_issues(forge, [filed]) == [filed]
    forge.close_issue(*forge.own_issues())
    assert upkeep.sync_issues(forge, [filed])[0].closed_at
