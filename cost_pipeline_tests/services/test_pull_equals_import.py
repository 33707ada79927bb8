"""Rows pulled through the real clients give the ledger that importing their exports gives."""

from datetime import date
from pathlib import Path

import pytest

from cost_pipeline.settings import Settings
from cost_pipeline.settings.platforms import BigQuerySettings, DatabricksSettings
from cost_pipeline.store.build import update_ledger
from cost_pipeline.store.exports import find_exports, is_manifest
from cost_pipeline.store.ledger import Ledger
from cost_pipeline.store.marts import open_marts
from cost_pipeline.store.sources import TABLES
from cost_pipeline.warehouses.history import Window
from cost_pipeline_tests.services.conftest import pull_everything, served

BILLS = Path(__file__).parents[3] / "shared" / "cases" / "bills"
EVER = Window(date(2025, 1, 1), date(2027, 1, 1))


def imported(folder, home):
    files = find_exports([folder / "bigquery", folder / "databricks"])
    Ledger(home).load_files(file for file in files if not is_manifest(file))
    return Settings(home)


def source_rows(settings):
    """The API cannot tell an empty array from a missing one, which exports leave out."""
    with Ledger(settings.home).connect() as connection:
        return {
            name: sorted(
                tuple(
                    str(value or "") if isinstance(value, list | dict | None) else str(value)
                    for value in row
                )
                for row in connection.sql(f"select * exclude (load_id) from raw.{name}").fetchall()
            )
            for name in TABLES
        }


def costs(settings):
    update_ledger(settings.home, settings.ledger)
    with open_marts(settings.home) as marts:
        return marts.rows("select * exclude (quantity) from fct_costs order by all", [])


def test_the_small_bill(exports, platforms, tmp_path):
    pulled, expected = (
        platforms.settings(tmp_path / "pulled"),
        imported(exports, tmp_path / "imported"),
    )
    pull_everything(pulled)
    rows = source_rows(pulled)
    assert rows == source_rows(expected)
    assert all(rows[name] for name, table in TABLES.items() if table.platform != "dbt_cloud")
    ledger = costs(pulled)
    assert ledger == costs(expected)
    assert {row["platform"] for row in ledger if row["node"]} == {"bigquery", "databricks"}


def test_a_folder_of_overlapping_exports(exports, tmp_path):
    folder = tmp_path / "exports"
    for file in exports.rglob("*.jsonl"):
        for name in (file.name, f"again-{file.name}"):
            (folder / file.parent.name).mkdir(parents=True, exist_ok=True)
            (folder / file.parent.name / name).write_bytes(file.read_bytes())
    pulled = Settings(
        tmp_path / "pulled",
        bigquery=BigQuerySettings(exports=folder / "bigquery"),
        databricks=DatabricksSettings(exports=folder / "databricks"),
    )
    pull_everything(pulled)
    assert source_rows(pulled) == source_rows(imported(exports, tmp_path / "imported"))


@pytest.mark.skipif(not BILLS.exists(), reason="needs the bills with known answers")
def test_the_bills_with_known_answers(tmp_path):
    with served(BILLS) as platforms:
        pulled = platforms.settings(tmp_path / "pulled")
        pull_everything(pulled, EVER)
    expected = imported(BILLS, tmp_path / "imported")
    assert source_rows(pulled) == source_rows(expected)
    assert costs(pulled) == costs(expected)
