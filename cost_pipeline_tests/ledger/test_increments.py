"""However the rows arrive, the ledger equals one built from all of them at once."""

from datetime import date
from decimal import Decimal

import pytest

from cost_pipeline.platforms.registry import TABLES
from cost_pipeline.settings import Settings
from cost_pipeline.settings.ledger import LedgerSettings
from cost_pipeline.store.ledger import changed_days as changes
from cost_pipeline.store.ledger.backup import backup, restore
from cost_pipeline.store.ledger.build import update_ledger
from cost_pipeline.store.ledger.retention import forget
from cost_pipeline.store.queries.costs import read_costs
from cost_pipeline.store.queries.marts import open_marts, read_index
from cost_pipeline.workflows.import_files import import_files
from cost_pipeline_tests.ledger.history import DAYS, NODES, days_of_history, snapshot
from cost_pipeline_tests.ledger.rows import bill, event, manifest, price, statement, usage, write

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def ledgers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("increments")
    early = write(
        folder / "early",
        **days_of_history([*range(14), *range(15, DAYS - 1)]),
        prices=[price(0.5)],
        nodes=manifest("shop", "duckdb", *NODES[1:]),
    )
    late = write(
        folder / "late",
        **days_of_history([14]),
        nodes=manifest("shop", "duckdb", *NODES),
        past_midnight=[statement("late", "2026-02-28 23:55", 10)],
        late_event=[event("2026-02-28 03:03", 7)],
        prices=[price(0.7, since="2026-03-05 12:00")],
        retraction=[usage("2026-02-15 10:00", -3, kind="RETRACTION", ingestion_date="2026-03-09")],
        correction=[bill("2026-02-15 10:00", -5, -1, export_time="2026-03-09 00:00")],
    )
    last = write(folder / "last", **days_of_history([DAYS - 2, DAYS - 1]))
    stepwise, at_once = Settings(home=folder / "stepwise"), Settings(home=folder / "at_once")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(changes, "_WINDOW_ROWS", 1500)
        patch.setattr(changes, "_BRIDGED_ROWS", 0)
        import_files(early, stepwise)
        import_files(late, stepwise)
        before_last = read_index(stepwise.home).files["fct_costs"]
        import_files(last, stepwise)
    import_files([*last, *early, *late], at_once)
    return stepwise, at_once, before_last, [*early, *late, *last]


def test_late_rows_prices_and_manifests_reach_their_own_days(ledgers):
    stepwise, at_once, *_ = ledgers
    expected = snapshot(at_once.home)
    assert len(expected["fct_builds"]) > 1000
    assert snapshot(stepwise.home) == expected


def test_a_new_day_leaves_earlier_months_unwritten(ledgers):
    stepwise, _, before, _ = ledgers
    after = read_index(stepwise.home).files["fct_costs"]
    assert after["2026-02"] == before["2026-02"]
    assert after["2026-03"] != before["2026-03"]


def test_the_same_rows_again_change_nothing(ledgers):
    stepwise, _, _, files = ledgers
    again = import_files(files[::-1][1:], stepwise)
    assert [table.rows_changed for table in again.tables] == [0] * 6


def test_a_discount_reprices_every_day_and_pruning_keeps_later_days(ledgers, tmp_path):
    backup(ledgers[1].home, tmp_path / "copy.tar.gz")
    restore(home := tmp_path / "home", tmp_path / "copy.tar.gz")
    with open_marts(home) as marts, open_marts(ledgers[1].home) as original:
        assert read_costs(marts, "node").rows == read_costs(original, "node").rows
        kept = read_costs(marts, "platform", since=date(2026, 3, 1))

    assert forget(home, date(2026, 3, 1), TABLES) > 1000
    assert update_ledger(
        Settings(home, ledger=LedgerSettings(databricks_discount=Decimal("0.25"))), TABLES
    )

    with open_marts(home) as marts:
        now = {row.key: row for row in read_costs(marts, "platform").rows}
        days = read_costs(marts, "day", where={"platform": "databricks"}).rows
    assert min(str(row.key) for row in days) == "2026-03-01"
    before = {row.key: row for row in kept.rows}
    assert now["bigquery"].cost == before["bigquery"].cost
    assert now["databricks"].cost == before["databricks"].cost * Decimal("0.75")
