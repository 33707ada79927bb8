"""The ledger file: source rows go in, from files and from pulls."""

import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, time, timedelta
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from cost_pipeline.manifest.project import Project
from cost_pipeline.settings import Settings
from cost_pipeline.store.database import Connection, Database, memory_connection, transaction
from cost_pipeline.store.ingest import loading, source_status
from cost_pipeline.store.ingest.exports import Input, UnknownTableError, checked_input, open_export
from cost_pipeline.store.ingest.loading import LoadResult
from cost_pipeline.store.ingest.scans import scan_parquet
from cost_pipeline.store.ingest.source_status import Window
from cost_pipeline.store.ingest.source_table import Tables
from cost_pipeline.store.ingest.synthetic import refuse_synthetic
from cost_pipeline.store.layout import DUCKDB_SETTINGS, ledger_file
from cost_pipeline.store.ledger import node_definitions, nodes, pricing_inputs, warehouse_marts

_BOOKKEEPING = """
create schema raw;
create table raw.progress (last_load integer, is_stale boolean, built_with varchar);
insert into raw.progress values (0, true, null);
create table raw.days (day date primary key, row_count bigint, is_changed boolean);
"""
_FORMAT_1 = _BOOKKEEPING + nodes.DDL + pricing_inputs.DDL + source_status.DDL
_FORMAT_2 = """
update raw.progress set is_stale = true;
"""
MIGRATIONS = (_FORMAT_1, _FORMAT_2 + node_definitions.DDL)
"""Source tables are not in here: opening the file adds the tables and columns that it lacks. A
release that declares more of them still adds a migration, so that older releases keep out."""
_ABANDONED_AFTER = timedelta(days=1)


class Ledger:
    def __init__(self, home: Path, tables: Tables | None = None) -> None:
        """`tables` is needed to load rows or to build, but not to register a project or back up."""
        self.home = home
        self.tables = tables or {}
        self.database = Database(ledger_file(home), MIGRATIONS)

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        with self.database.connect() as connection:
            for name, value in DUCKDB_SETTINGS.items():
                connection.execute(f"set {name} = '{value}'")
            loading.discard_unfinished(connection)
            loading.declare(connection, self.tables.values())
            yield connection

    def load_files(
        self,
        paths: Iterable[Path],
        projects: Sequence[Project] = (),
        *,
        replace_bill: bool = False,
        passed_over: Callable[[Path], None] = lambda _: None,
    ) -> list[LoadResult]:
        """Load exported files and the nodes of `projects`, all or none.

        A file of some other table is passed over, unless there is nothing else to load.
        """
        with self._scratch() as scratch:
            inputs, unknown = [], []
            with memory_connection() as connection:
                for path in paths:
                    refuse_synthetic(path, self.home)
                    try:
                        if found := open_export(connection, path, scratch, self.tables):
                            inputs.append(found)
                    except UnknownTableError as error:
                        unknown.append(error)
                        passed_over(path)
            if unknown and not (inputs or projects):
                raise unknown[0]
            names = sorted({source.table.name for source in inputs})
            return self._load(names, inputs, scratch, "import", "", None, projects, replace_bill)

    def load_batches(
        self,
        table: str,
        batches: Iterable[pa.RecordBatch],
        *,
        scope: str = "",
        window: Window | None = None,
    ) -> LoadResult:
        """Load a pull. It is spooled to disk first, so a slow service holds no lock."""
        with self._scratch() as scratch:
            spool, inputs = scratch / "pull.parquet", []
            if _spool(batches, spool):
                with memory_connection() as connection:
                    scan = scan_parquet(connection, spool)
                name = f"the pull of {table}"
                inputs.append(checked_input(name, self.tables[table], scan, is_live=bool(scope)))
            return self._load([table], inputs, scratch, "pull", scope, window)[0]

    def record_failure(self, table: str, message: str, *, scope: str = "") -> None:
        with self.connect() as connection:
            source_status.record(connection, self.tables[table], "pull", scope, None, error=message)
            source_status.publish(connection, self.home, self.tables)

    def forget_pulls(self, scopes: Sequence[tuple[str, str]]) -> None:
        """Drop the status of these (table, scope) pairs. Their rows stay."""
        with self.connect() as connection:
            connection.executemany(
                "delete from raw.source_status "
                "where origin = 'pull' and source_table = ? and scope = ?",
                scopes,
            )
            source_status.publish(connection, self.home, self.tables)

    def register_project(self, project: Project) -> None:
        with self.connect() as connection, transaction(connection):
            nodes.register(connection, project)

    def is_stale(self, settings: Settings) -> bool:
        """Rows, nodes, settings or the models have changed since the last published build."""
        with self.connect() as connection:
            [(is_stale, built_with)] = connection.execute(
                "select is_stale, built_with from raw.progress"
            ).fetchall()
        return bool(is_stale or built_with != pricing_inputs.fingerprint(settings))

    def _load(
        self,
        tables: Sequence[str],
        inputs: Sequence[Input],
        scratch: Path,
        origin: str,
        scope: str = "",
        window: Window | None = None,
        projects: Sequence[Project] = (),
        replace_bill: bool = False,
    ) -> list[LoadResult]:
        with self.connect() as connection:
            loading.append(connection, inputs, scratch, replace_bill=replace_bill)
            with transaction(connection):
                warehouse_marts.refuse_two_copies(connection)
                results = loading.finish(connection, [self.tables[name] for name in tables])
                for result in results:
                    covered = window or _days_of(result)
                    source_status.record(
                        connection, self.tables[result.table], origin, scope, covered
                    )
                for project in projects:
                    nodes.refuse_namesake(connection, project)
                    nodes.register(connection, project)
            source_status.publish(connection, self.home, self.tables)
        return results

    @contextmanager
    def _scratch(self) -> Iterator[Path]:
        folder = self.home / "scratch"
        folder.mkdir(parents=True, exist_ok=True)
        abandoned = (datetime.now(UTC) - _ABANDONED_AFTER).timestamp()
        for left in folder.glob("load-*"):
            with suppress(FileNotFoundError):
                if left.stat().st_mtime < abandoned:
                    shutil.rmtree(left)
        with tempfile.TemporaryDirectory(prefix="load-", dir=folder) as scratch:
            yield Path(scratch)


def _spool(batches: Iterable[pa.RecordBatch], file: Path) -> bool:
    filled = (batch for batch in batches if batch.num_rows)
    first = next(filled, None)
    if first is None:
        return False
    with pq.ParquetWriter(file, first.schema) as writer:
        writer.write_batch(first)
        for batch in filled:
            writer.write_batch(batch)
    return True


def _days_of(result: LoadResult) -> Window | None:
    if result.first_day is None or result.last_day is None:
        return None
    after = result.last_day + timedelta(days=1)
    return datetime.combine(result.first_day, time(), UTC), datetime.combine(after, time(), UTC)
