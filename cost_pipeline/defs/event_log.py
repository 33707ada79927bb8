"""Dagster's SQLite event log, with its connections kept open.

Dagster's own starts an engine for each event, which compiles every statement again and syncs the
file on closing. A pull writes two events per table and day, so that was most of a backfill's time.
"""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import sqlalchemy
from dagster._core.storage.event_log import SqliteEventLogStorage

_BUSY_SECONDS = 30
_OPEN_FILES = 4  # There is a file for each run, and one index.


class KeptOpenEventLog(SqliteEventLogStorage):
    def __init__(self, base_dir: str, inst_data: Any = None) -> None:
        self._engine = functools.lru_cache(_OPEN_FILES)(self._open)
        super().__init__(base_dir, inst_data)

    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Any) -> Self:
        return cls(inst_data=inst_data, **config_value)

    def delete_events(self, run_id: str) -> None:
        """The base class empties the run's file, and leaves it."""
        super().delete_events(run_id)
        self.dispose()
        for file in Path(self._base_dir).glob(f"{run_id}.db*"):
            file.unlink(missing_ok=True)

    def dispose(self) -> None:
        self._engine.cache_clear()
        super().dispose()

    @contextmanager
    def _connect(self, shard: str) -> Iterator[sqlalchemy.Connection]:
        with self._db_lock, self._engine(shard).begin() as connection:
            yield connection

    def _open(self, shard: str) -> sqlalchemy.Engine:
        engine = sqlalchemy.create_engine(
            self.conn_string_for_shard(shard),
            poolclass=sqlalchemy.StaticPool,
            connect_args={"timeout": _BUSY_SECONDS, "check_same_thread": False},
        )
        with engine.connect() as connection:
            connection.exec_driver_sql("pragma synchronous = normal")
        self._initdb(engine)
        return engine
