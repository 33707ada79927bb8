"""A DuckDB file with a lock, a format version and migrations."""

import functools
import glob
import os
import shutil
import tempfile
import threading
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import duckdb
import tenacity

from cost_pipeline.atomic_files import replacing
from cost_pipeline.errors import StoreError

Connection = duckdb.DuckDBPyConnection

LOCK_TIMEOUT_SECONDS = 3600
OFFLINE = {"autoinstall_known_extensions": False}
_SESSION = "set TimeZone = 'UTC'; set enable_progress_bar = false"
_THREAD_LOCKS: dict[Path, threading.RLock] = {}

Migration = str | Callable[[Connection], None]
"""An SQL script, or a function where SQL is not enough."""

_DAMAGE = (duckdb.OperationalError, duckdb.FatalException, duckdb.InternalException)


@dataclass(frozen=True)
class Database:
    path: Path
    migrations: Sequence[Migration]
    """Oldest first. A file's format version is how many of them it has had."""

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Keep other writers out. DuckDB itself would fail instead of waiting."""
        import filelock

        self.path.parent.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(self.path.resolve().with_suffix(".lock"), is_singleton=True)
        try:
            held = lock.acquire(timeout=LOCK_TIMEOUT_SECONDS)
        except filelock.Timeout:
            raise StoreError(
                f"Another process has been writing to {self.path} for over an hour.",
                "Wait for it or stop it, then run again.",
            ) from None
        with held:
            yield

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        """Open the file for writing, at the current format."""
        with self.lock(), self._in_use():
            if not self.path.exists():
                self._create()
            version = self.version()
            with _open(self.path) as connection:
                self._migrate(connection, version)
                yield connection

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """Open an existing file for reading, at the current format.

        This writes nothing, not even a lock file, unless the file has an older format. Then it is
        migrated: in place, or as a temporary copy where the home is read-only.
        """
        with self._in_use(), _attached(self.path) as connection:
            if self._version(connection) == len(self.migrations):
                yield connection
                return
        with tempfile.TemporaryDirectory() as scratch:
            database = self
            if not (os.access(self.path, os.W_OK) and os.access(self.path.parent, os.W_OK)):
                for file in self.path.parent.glob(f"{glob.escape(self.path.name)}*"):
                    shutil.copyfile(file, Path(scratch, file.name))  # with its write-ahead log
                database = replace(self, path=Path(scratch, self.path.name))
            with database.connect() as connection:
                yield connection

    def version(self) -> int:
        """Read the format version, without a write that a newer format might not survive."""
        with self._in_use(), _attached(self.path) as connection:
            return self._version(connection)

    def _version(self, connection: Connection) -> int:
        try:
            [(version,)] = connection.execute("select version from store_format").fetchall()
        except duckdb.CatalogException:
            raise StoreError(
                f"{self.path} is not a cost-pipeline store.",
                "Move it away, or set COST_PIPELINE_HOME to another folder.",
            ) from None
        refuse_newer(self.path, version, len(self.migrations))
        return int(version)

    @contextmanager
    def _in_use(self) -> Iterator[None]:
        """Keep this process's other threads off the file, and explain a failure to use it.

        DuckDB's own lock on the file only holds off other processes.
        """
        try:
            with _THREAD_LOCKS.setdefault(self.path.resolve(), threading.RLock()):
                yield
        except duckdb.Error as error:
            # A wrong checksum has no class of its own.
            if not isinstance(error, _DAMAGE) and type(error) is not duckdb.Error:
                raise
            raise StoreError(
                f"Cannot use {self.path}: {str(error).splitlines()[0]}",
                "Check the free disk space, and that no other program has the file open. "
                "If it is damaged, run `cost-pipeline restore`.",
            ) from None

    def _create(self) -> None:
        with replacing(self.path) as draft, _open(draft) as connection:
            connection.execute("create table store_format as select 0 as version; checkpoint")

    def _migrate(self, connection: Connection, version: int) -> None:
        for reached, migration in enumerate(self.migrations[version:], start=version + 1):
            with transaction(connection):
                if isinstance(migration, str):
                    connection.execute(migration)
                else:
                    migration(connection)
                connection.execute(f"update store_format set version = {reached}")


def refuse_newer(path: Path | str, found: int, known: int) -> None:
    if found > known:
        raise StoreError(
            f"{path} has format {found}, from a newer release; this one reads up to {known}.",
            "Upgrade cost-pipeline. Nothing was changed.",
        )


@contextmanager
def transaction(connection: Connection) -> Iterator[None]:
    connection.begin()
    try:
        yield
    except BaseException:
        connection.rollback()
        raise
    connection.commit()


def has_table(connection: Connection, name: str) -> bool:
    found = "from information_schema.tables where table_schema = 'main' and table_name = ?"
    return bool(connection.execute(found, [name]).fetchall())


def memory_connection() -> Connection:
    return _open(":memory:")


def cursor_of(connection: Connection) -> Connection:
    """Another connection to the same database. It does not inherit the session's settings."""
    return connection.cursor().execute(_SESSION)


def sql_string(text: object) -> str:
    """Quote a value for the statements that take no parameters, such as COPY and CREATE VIEW."""
    return "'" + str(text).replace("'", "''") + "'"


def sql_path(path: Path) -> str:
    """Quote a file's name for DuckDB's readers, which would expand wildcards in it."""
    return sql_string(glob.escape(str(path.absolute())))


def _is_held_elsewhere(error: BaseException) -> bool:
    return isinstance(error, duckdb.IOException) and "Could not set lock" in str(error)


# Readers take no lock of ours, and a dbt process can outlive the killed one that held it.
_patiently = tenacity.retry(
    retry=tenacity.retry_if_exception(_is_held_elsewhere),
    wait=tenacity.wait_fixed(0.25),
    stop=tenacity.stop_after_delay(60),
    reraise=True,
)


@_patiently
def _open(path: Path | str) -> Connection:
    connection = duckdb.connect(path, config={**OFFLINE})
    return connection.execute(_SESSION)


_engine = functools.cache(memory_connection)


@contextmanager
def _attached(path: Path) -> Iterator[Connection]:
    """Read-only, through one kept engine: starting another takes ten times as long."""
    name = f"file_{uuid.uuid4().hex}"
    with _engine().cursor() as cursor:
        _patiently(cursor.execute)(f"attach {sql_string(path.absolute())} as {name} (read_only)")
        try:
            yield cursor.execute(f"{_SESSION}; use {name}")
        finally:
            cursor.execute(f"use memory; detach {name}")
