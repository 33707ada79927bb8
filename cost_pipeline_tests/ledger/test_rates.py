"""BigQuery jobs whose rate is not the plain average of their bill."""

from decimal import Decimal

import pytest

from cost_pipeline.settings import Settings
from cost_pipeline.store.queries.marts import open_marts
from cost_pipeline.workflows.import_files import import_files
from cost_pipeline_tests.ledger.rows import bill, job, write

pytestmark = pytest.mark.slow

NOON, LATER = "2026-03-02 20:00", "2026-03-03 20:00"


def reserved(edition):
    slots = {"reservation_id": f"admin:US.{edition}", "total_slot_ms": 36_000_000}
    return job(edition, NOON, edition=edition, **slots)


def test_editions_background_work_and_a_bill_with_no_exchange_rate(tmp_path):
    jobs = [
        *map(reserved, ("STANDARD", "ENTERPRISE_PLUS")),
        job("background", NOON, job_type=None),
        job("in yen", LATER),
        job("after a rise", "2026-03-01 20:00"),
        job("at the old price", "2023-01-02 20:00"),
        job("with no bill", "2023-01-09 20:00"),
    ]
    bills = [
        bill(NOON, 4, 100, sku="BigQuery Standard Edition for US", project="admin"),
        bill(NOON, 5, 50, sku="BigQuery Enterprise Plus Edition for US", project="admin"),
        bill(NOON, 6.25, 1),
        bill(LATER, 1000, 1, currency="JPY", credit=-100),
        bill("2026-03-01 20:00", 7, 1, cost_at_list=8),
        bill("2023-01-02 20:00", 5, 1),
    ]
    import_files(write(tmp_path, jobs=jobs, bills=bills), Settings(home=tmp_path / "home"))
    with open_marts(tmp_path / "home") as marts:
        rows = marts.rows("select statement_id, cost, list_cost from fct_statement_costs")
    assert {row["statement_id"]: (row["cost"], row["list_cost"]) for row in rows} == {
        "STANDARD": (Decimal("0.4"), None),
        "ENTERPRISE_PLUS": (1, None),
        "background": (6.25, 6.25),
        "in yen": (900, 1000),
        "after a rise": (7, 8),
        "at the old price": (5, 5),
        "with no bill": (None, None),
    }
