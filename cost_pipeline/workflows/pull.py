"""Pull one source table from a platform into the ledger, and record how it went."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta

from cost_pipeline.errors import CostPipelineError, InputError, ServiceError
from cost_pipeline.platforms.errors import WarehouseError
from cost_pipeline.platforms.files.history import FilesHistory
from cost_pipeline.platforms.history import History, Window
from cost_pipeline.platforms.registry import TABLES, configured, platform_named
from cost_pipeline.settings import Settings
from cost_pipeline.store.database import memory_connection, sql_path
from cost_pipeline.store.layout import status_file
from cost_pipeline.store.ledger.ledger_file import Ledger

_Coverage = dict[tuple[str, str], Window]
"""The days that have been pulled, by table and scope."""
_Attempts = dict[tuple[str, str], Window | None]
"""The same, with None where every attempt has failed."""


@dataclass(frozen=True)
class PullResult:
    table: str
    window: Window
    """The days that were read, which can be more than were asked for."""
    rows: int
    rows_changed: int
    skipped: str | None = None
    """Why an optional table could not be read, and how to allow it."""


def offered_tables(settings: Settings) -> dict[str, tuple[str, ...]]:
    """The source tables of each configured platform. It opens no connection and no file."""
    offered = {}
    for platform in configured(settings):
        choose = platform.pulled_tables
        if tables := choose(platform.section(settings)) if choose else tuple(platform.tables):
            offered[platform.name] = tables
    return offered


def open_history(settings: Settings, name: str) -> History:
    platform = platform_named(name)
    if folder := platform.exports(settings):
        return FilesHistory(folder, settings.home, platform.tables)
    return platform.history(platform.section(settings))


def pull(settings: Settings, history: History, table: str, window: Window) -> PullResult:
    """Load what arrived in `window`. A project that fails is recorded, and stops no other."""
    ledger, source = Ledger(settings.home, TABLES), TABLES[table]
    earlier = _earlier_pulls(settings, source.platform)
    build_there = platform_named(source.platform).build_in_warehouse
    try:
        scopes = history.scopes(table)
        if not scopes and earlier.get((table, "")):
            raise InputError(
                f"No file holds {source.title} now, though an earlier pull read it.",
                "Put its export back. To go on without it, leave a CSV with only its header.",
            )
    except CostPipelineError as error:
        ledger.record_failure(table, str(error))
        raise
    # What the settings no longer ask for would otherwise be reported as stale for good.
    offered = offered_tables(settings).get(source.platform, ())
    if dropped := [
        (name, scope)
        for name, scope in earlier
        if (scope not in scopes if name == table else name not in offered)
    ]:
        ledger.forget_pulls(dropped)

    read, rows, changed, failures, skipped = window, 0, 0, {}, {}
    for scope in scopes:
        due = _due(table, scope, window, _coverage(earlier))
        start, end = due.times
        covered = (start, max(start, min(end, datetime.now(UTC))))
        try:
            built = build_there(history, settings, table, due) if build_there else None
            batches = history.read(table, scope, due) if built is None else ()
            loaded = ledger.load_batches(table, batches, scope=scope, window=covered)
        except CostPipelineError as error:
            is_refusal = isinstance(error, WarehouseError) and error.reason in (
                "denied",
                "not_found",
            )
            if source.is_optional and is_refusal and not earlier.get((table, scope)):
                skipped[scope] = error
            else:
                ledger.record_failure(table, str(error), scope=scope)
                failures[scope] = error
            continue
        read = Window(min(read.start, due.start), max(read.end, due.end))
        rows += built or loaded.rows_read
        changed += built or loaded.rows_changed
    if failures:
        raise _joined(table, failures)
    return PullResult(table, read, rows, changed, str(_joined(table, skipped)) if skipped else None)


def pulled_until(settings: Settings, platform: str) -> date | None:
    """The day after the last one pulled. A table that lags behind catches up by itself."""
    coverage = _coverage(_earlier_pulls(settings, platform))
    return max((window.end for window in coverage.values()), default=None)


def _due(table: str, scope: str, asked: Window, coverage: _Coverage) -> Window:
    """Widen a window for late rows, and so that it leaves no gap beside the days already pulled."""
    if not (arrival := TABLES[table].arrival):
        return asked
    overlap = timedelta(arrival.overlap_days)
    if have := coverage.get((table, scope)):
        resume = min(asked.start, have.end - timedelta(1))
        return Window(resume - overlap, max(asked.end, have.start))
    # A table that is new, or was denied until now, goes back as far as the others.
    starts = [window.start for window in coverage.values()]
    return Window(min([asked.start - overlap, *starts]), asked.end)


def _coverage(attempts: _Attempts) -> _Coverage:
    """Of the tables that are read by day. A small table that is read whole covers no days."""
    return {key: days for key, days in attempts.items() if days and TABLES[key[0]].arrival}


def _earlier_pulls(settings: Settings, platform: str) -> _Attempts:
    """Read from the published status, which never waits for a build."""
    file = status_file(settings.home)
    if not file.exists():
        return {}
    with memory_connection() as connection:
        rows = connection.execute(
            f"""select source_table, scope, covered_from::date,
                    (covered_until - interval 1 microsecond)::date + 1
                from read_parquet({sql_path(file)})
                where platform = ? and origin = 'pull'""",
            [platform],
        ).fetchall()
    return {(table, scope): Window(*days) if days[1] else None for table, scope, *days in rows}


def _joined(table: str, failures: dict[str, CostPipelineError]) -> ServiceError:
    causes = (
        f"Cannot pull {TABLES[table].title}{f' from {scope}' if scope else ''}. {error.cause}"
        for scope, error in failures.items()
    )
    fixes = dict.fromkeys(error.fix for error in failures.values())
    return ServiceError("\n".join(causes), "\n".join(fixes))
