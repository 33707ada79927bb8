"""Pull one source table from a platform into the ledger, and record how it went."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import TYPE_CHECKING

from cost_pipeline.errors import CostPipelineError, ServiceError
from cost_pipeline.platforms.bigquery.history import BigQueryHistory, scopes_by_table
from cost_pipeline.platforms.databricks.history import DatabricksHistory, configured_tables
from cost_pipeline.platforms.databricks.ledger_build import (
    BUILD_TABLE,
    PULLED_BESIDE_A_BUILD,
    build_in_warehouse,
)
from cost_pipeline.platforms.dbt_cloud.history import DbtCloudHistory
from cost_pipeline.platforms.extras import needs_extra
from cost_pipeline.platforms.files.history import FilesHistory
from cost_pipeline.platforms.history import ARRIVALS, History, Window
from cost_pipeline.settings import Settings
from cost_pipeline.settings.platforms import BigQuerySettings, DatabricksSettings
from cost_pipeline.store.database import memory_connection, sql_path
from cost_pipeline.store.layout import status_file
from cost_pipeline.store.ledger.ledger_file import Ledger
from cost_pipeline.store.sources import TABLES

if TYPE_CHECKING:
    from cost_pipeline.platforms.bigquery.client import BigQuery
    from cost_pipeline.platforms.databricks.client import Databricks

_Coverage = dict[tuple[str, str], Window]


@dataclass(frozen=True)
class PullResult:
    table: str
    window: Window
    """The days that were read, which can be more than were asked for."""
    rows: int
    rows_changed: int


def offered_tables(settings: Settings) -> dict[str, tuple[str, ...]]:
    """The source tables of each configured platform. It opens no connection and no file."""
    offered = {}
    if bigquery := settings.bigquery:
        live = tuple(scopes_by_table(bigquery))
        offered["bigquery"] = _tables_of("bigquery") if bigquery.exports else live
    if settings.databricks:
        copied = configured_tables(settings.databricks)
        offered["databricks"] = PULLED_BESIDE_A_BUILD if _builds_remotely(settings) else copied
    if settings.dbt_cloud:
        offered["dbt_cloud"] = _tables_of("dbt_cloud")
    return {platform: tables for platform, tables in offered.items() if tables}


def open_history(settings: Settings, platform: str) -> History:
    section = getattr(settings, platform)
    if getattr(section, "exports", None):
        return FilesHistory(section.exports, settings.home)
    if platform == "bigquery":
        return BigQueryHistory(section, lambda: connect_bigquery(section))
    if platform == "databricks":
        return DatabricksHistory(lambda: connect_databricks(section))
    return DbtCloudHistory(section)


def connect_bigquery(settings: BigQuerySettings) -> "BigQuery":
    with needs_extra("bigquery"):
        from cost_pipeline.platforms.bigquery.client import connect
    return connect(settings)


def connect_databricks(settings: DatabricksSettings) -> "Databricks":
    with needs_extra("databricks"):
        from cost_pipeline.platforms.databricks.client import connect
    return connect(settings)


def pull(settings: Settings, history: History, table: str, window: Window) -> PullResult:
    """Load what arrived in `window`. A project that fails is recorded, and stops no other."""
    ledger, coverage = Ledger(settings.home), _coverage(settings, TABLES[table].platform)
    try:
        scopes = history.scopes(table)
    except CostPipelineError as error:
        ledger.record_failure(table, str(error))
        raise
    read, rows, changed, failures = window, 0, 0, {}
    for scope in scopes:
        due = _due(table, scope, window, coverage)
        start, end = due.times
        covered = (start, max(start, min(end, datetime.now(UTC))))
        try:
            if (
                table == BUILD_TABLE
                and isinstance(history, DatabricksHistory)
                and _builds_remotely(settings)
            ):
                built = build_in_warehouse(history.client(), settings, due)
                rows, changed, batches = built, built, iter(())
            else:
                batches = history.read(table, scope, due)
            loaded = ledger.load_batches(table, batches, scope=scope, window=covered)
        except CostPipelineError as error:
            ledger.record_failure(table, str(error), scope=scope)
            failures[scope] = error
            continue
        read = Window(min(read.start, due.start), max(read.end, due.end))
        rows, changed = rows + loaded.rows_read, changed + loaded.rows_changed
    if failures:
        raise _joined(table, failures)
    return PullResult(table, read, rows, changed)


def pulled_until(settings: Settings, platform: str) -> date | None:
    """The day after the last one pulled. A table that lags behind catches up by itself."""
    return max((window.end for window in _coverage(settings, platform).values()), default=None)


def _builds_remotely(settings: Settings) -> bool:
    return bool(settings.databricks and settings.databricks.build_schema)


def _due(table: str, scope: str, asked: Window, coverage: _Coverage) -> Window:
    """Widen a window for late rows, and so that it leaves no gap beside the days already pulled."""
    if table not in ARRIVALS:
        return asked
    overlap = timedelta(ARRIVALS[table].overlap_days)
    if have := coverage.get((table, scope)):
        resume = min(asked.start, have.end - timedelta(1))
        return Window(resume - overlap, max(asked.end, have.start))
    # A table that is new, or was denied until now, goes back as far as the others.
    starts = [window.start for window in coverage.values()]
    return Window(min([asked.start - overlap, *starts]), asked.end)


def _coverage(settings: Settings, platform: str) -> _Coverage:
    """Read from the published status, which never waits for a build."""
    file = status_file(settings.home)
    if not file.exists():
        return {}
    with memory_connection() as connection:
        rows = connection.execute(
            f"""select source_table, scope, covered_from::date,
                    (covered_until - interval 1 microsecond)::date + 1
                from read_parquet({sql_path(file)})
                where platform = ? and origin = 'pull' and covered_until is not null""",
            [platform],
        ).fetchall()
    return {(table, scope): Window(*days) for table, scope, *days in rows if table in ARRIVALS}


def _joined(table: str, failures: dict[str, CostPipelineError]) -> ServiceError:
    causes = (
        f"Cannot pull {TABLES[table].title}{f' from {scope}' if scope else ''}. {error.cause}"
        for scope, error in failures.items()
    )
    fixes = dict.fromkeys(error.fix for error in failures.values())
    return ServiceError("\n".join(causes), "\n".join(fixes))


def _tables_of(platform: str) -> tuple[str, ...]:
    return tuple(name for name, table in TABLES.items() if table.platform == platform)
