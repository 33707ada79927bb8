"""Rows pulled through the real clients give the ledger that importing their exports gives."""

from datetime import date

import pytest

from cost_pipeline.platforms.history import Window
from cost_pipeline.platforms.registry import TABLES
from cost_pipeline.settings import Settings
from cost_pipeline.settings.platforms import BigQuerySettings, DatabricksSettings
from cost_pipeline.store.ledger.build import update_ledger
from cost_pipeline.store.queries.marts import open_marts
from cost_pipeline_tests.services.conftest import (
    BILLS,
    SUMMARIZED,
    imported,
    pull_everything,
    served,
    source_rows,
)

pytestmark = pytest.mark.slow

EVER = Window(date(2025, 1, 1), date(2027, 1, 1))


def costs(settings):
    update_ledger(settings, TABLES)
    with open_marts(settings.home) as marts:
        return [
            marts.rows(f"select columns(lambda name: name != 'quantity') from {mart} order by all")
            for mart in ("fct_costs", *(f"fct_{name}" for name in SUMMARIZED))
        ]


def test_the_small_bill(exports, platforms, tmp_path):
    pulled, expected = (
        platforms.settings(tmp_path / "pulled"),
        imported(tmp_path / "imported", exports),
    )
    pull_everything(pulled)
    rows = source_rows(pulled)
    assert rows == source_rows(expected)
    assert all(rows[name] for name in rows if TABLES[name].platform != "dbt_cloud")
    ledger = costs(pulled)
    assert ledger == costs(expected)
    assert {row["platform"] for row in ledger[0] if row["node"]} == {"bigquery", "databricks"}
    assert [(row["machine_minutes"], row["worker_cpu_percent"]) for row in ledger[1]] == [
        *((30, 21.375), (30, 31.375), (15, 38.875))
    ]
    assert [row["requests"] for row in ledger[2]] == [1, 2]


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
    assert source_rows(pulled) == source_rows(imported(tmp_path / "imported", exports))


@pytest.mark.skipif(not BILLS.exists(), reason="needs the bills with known answers")
def test_the_bills_with_known_answers(tmp_path):
    with served(BILLS) as platforms:
        pulled = platforms.settings(tmp_path / "pulled")
        pull_everything(pulled, EVER)
    expected = imported(tmp_path / "imported", BILLS / "bigquery", BILLS / "databricks")
    # These exports lack the query hash, and the import notes that. A pull always has the column.
    assert source_rows(pulled, "absent_columns") == source_rows(expected, "absent_columns")
    assert costs(pulled) == costs(expected)
