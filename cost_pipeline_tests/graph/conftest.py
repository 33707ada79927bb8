from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from cost_pipeline.demo.bills.bigquery import write_bigquery
from cost_pipeline.demo.bills.databricks import Warehouse, write_databricks
from cost_pipeline.demo.bills.workload import Routine, Task, simulate


@pytest.fixture(scope="module")
def bills(tmp_path_factory):
    """A few days of one model on each platform, with each bill's total."""
    folder, now = tmp_path_factory.mktemp("bills"), datetime.now(UTC)
    first = now.date() - timedelta(days=4)
    step = Task(100, 60, "model.shop.orders", "table")
    statements = simulate([Routine("job", "dbt@example.com", (3, 15), (step,))], first, now, seed=1)
    warehouses = [Warehouse("transform", "SMALL", 10)]
    return SimpleNamespace(
        folder=folder,
        first=first,
        bigquery=write_bigquery(folder / "bigquery", statements, "sampleshop", now, 10),
        databricks=write_databricks(folder / "databricks", statements, warehouses, now),
    )
