from contextlib import contextmanager
from datetime import date
from pathlib import Path

import pytest

from cost_pipeline.platforms.history import Window
from cost_pipeline.platforms.registry import TABLES
from cost_pipeline.settings import Settings
from cost_pipeline.settings.platforms import BigQuerySettings, DatabricksSettings, DbtCloudSettings
from cost_pipeline.store.ingest.exports import find_exports, is_manifest
from cost_pipeline.store.ledger.ledger_file import Ledger
from cost_pipeline.workflows.pull import offered_tables, open_history, pull
from cost_pipeline_tests.services.service_tables import serve_bigquery, serve_databricks
from cost_pipeline_tests.services.small_bill import EXPORT, write_exports
from cost_pipeline_tests.stand_ins.bigquery import BigQueryStandIn
from cost_pipeline_tests.stand_ins.databricks import DatabricksStandIn

BILLS = Path(__file__).parents[3] / "shared" / "cases" / "bills"
SUMMARIZED = ("databricks_machines", "databricks_requests")
"""A pull brings ten minutes as one row, so only the marts can be compared with an import's."""
MARCH = Window(date(2026, 3, 1), date(2026, 4, 1))


@pytest.fixture(autouse=True)
def tokens(monkeypatch, tmp_path):
    """Every client gets explicit credentials, so none looks for the machine's own."""
    for variable in ("BQ_TOKEN", "DBX_TOKEN", "DBT_CLOUD_API_TOKEN"):
        monkeypatch.setenv(variable, "stand-in-token")
    monkeypatch.setenv("DATABRICKS_CONFIG_FILE", str(tmp_path / "databrickscfg"))


@pytest.fixture(scope="session")
def exports(tmp_path_factory):
    return write_exports(tmp_path_factory.mktemp("exports"))


@pytest.fixture(scope="module")
def _served(exports):
    with served(exports) as platforms:
        yield platforms


@pytest.fixture
def platforms(_served):
    """Both stand-ins, holding the small bill."""
    for server in (_served.bigquery, _served.databricks):
        server.reset()
        server.denied.clear()
    _served.bigquery.jobs.clear()
    _served.bigquery.projects_without_jobs.clear()
    _served.databricks.statements.clear()
    _served.databricks.most_rows = None
    return _served


class Platforms:
    def __init__(self, bigquery, databricks, folder):
        self.bigquery, self.databricks = bigquery, databricks
        self._projects, self._regions = serve_bigquery(bigquery, folder / "bigquery", EXPORT)
        serve_databricks(databricks, folder / "databricks")

    def settings(self, home):
        bigquery = bigquery_settings(
            self.bigquery,
            projects=self._projects,
            regions=self._regions,
            billing_export=EXPORT,
            reservation_projects=self._projects[:1],
            table_storage=True,
        )
        return Settings(home, bigquery=bigquery, databricks=databricks_settings(self.databricks))


@contextmanager
def served(folder):
    with BigQueryStandIn() as bigquery, DatabricksStandIn() as databricks:
        yield Platforms(bigquery, databricks, folder)


def bigquery_settings(server, **changes):
    usual = {"projects": ("p",), "token_variable": "BQ_TOKEN", "retry_seconds": 0.5}
    return BigQuerySettings(endpoint=server.url, **usual | changes)


def databricks_settings(server, **changes):
    usual = {"warehouse_id": server.warehouse_id, "token_variable": "DBX_TOKEN", "retry_seconds": 1}
    return DatabricksSettings(host=server.url, **usual | changes)


def dbt_cloud_settings(server, **changes):
    usual = {"account_id": server.account_id, "retry_seconds": 0.5}
    return DbtCloudSettings(host=server.url, **usual | changes)


def pull_everything(settings, window=MARCH):
    for platform, tables in offered_tables(settings).items():
        history = open_history(settings, platform)
        for table in tables:
            pull(settings, history, table, window)


def imported(home, *folders):
    files = find_exports(folders, TABLES)
    Ledger(home, TABLES).load_files(file for file in files if not is_manifest(file))
    return Settings(home)


def source_rows(settings, ignoring="load_id"):
    """The API cannot tell an empty array from a missing one, which exports leave out."""
    # Nor can JSON show a column that is always null.
    compared = (
        f"columns(lambda name: name not in {('load_id', 'has_reservation_column', ignoring)})"
    )
    with Ledger(settings.home, TABLES).connect() as connection:
        return {
            name: sorted(
                tuple(
                    str(value or "") if isinstance(value, list | dict | None) else str(value)
                    for value in row
                )
                for row in connection.sql(f"select {compared} from raw.{name}").fetchall()
            )
            for name in TABLES
            if name not in SUMMARIZED
        }


def stored(home, sql):
    with Ledger(home, TABLES).connect() as connection:
        return connection.execute(sql).fetchall()
