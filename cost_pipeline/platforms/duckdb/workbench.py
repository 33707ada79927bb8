"""Read-only, time-limited queries on the database that a dbt-duckdb profile names."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb

from cost_pipeline.check.cost.estimator import Field
from cost_pipeline.checkout.profile import Profile, local_file
from cost_pipeline.platforms.errors import Reason, WarehouseError
from cost_pipeline.platforms.workbench import DescribingWorkbench
from cost_pipeline.sql.inlining import quoted
from cost_pipeline.store.database import OFFLINE, sql_string

_PLATFORM = "DuckDB"


class DuckDbWorkbench(DescribingWorkbench):
    dialect = "duckdb"

    def __init__(self, profile: Profile, working_dir: Path, max_seconds: float) -> None:
        output = profile.output
        self._max_seconds = max_seconds
        self._session = [f"SET file_search_path = {sql_string(str(working_dir))}"]
        self._session += [
            f"SET {quoted(name, self.dialect)} = {sql_string(str(value))}"
            for name, value in (output.get("settings") or {}).items()
        ]
        # In memory, with the files attached, so that DuckDB spills nothing beside the user's.
        self._connection = duckdb.connect(config={**OFFLINE, "temp_directory": ""})
        with _explained():
            for extension in output.get("extensions") or ():
                self._connection.load_extension(
                    extension if isinstance(extension, str) else extension["name"]
                )
            for attached in output.get("attach") or ():
                self._attach(local_file(attached.get("path"), working_dir), attached.get("alias"))
            if name := self._attach(profile.database_file(working_dir), output.get("database")):
                self._session.append(f"USE {name}")

    def close(self) -> None:
        self._connection.close()

    def describe(self, sql: str) -> tuple[Field, ...]:
        rows = self._rows(f"DESCRIBE {sql}")
        return tuple(self.field(row["column_name"], row["column_type"]) for row in rows)

    def aggregate(self, sql: str) -> list[dict[str, Any]]:
        return self._rows(sql)

    def _attach(self, file: Path | None, alias: str | None) -> str | None:
        if file is None or not file.exists():
            return None
        name = quoted(alias or file.stem, self.dialect)
        self._connection.execute(f"ATTACH {sql_string(str(file))} AS {name} (READ_ONLY)")
        return name

    def _rows(self, sql: str) -> list[dict[str, Any]]:
        with _explained(), self._connection.cursor() as cursor:
            for setting in self._session:
                cursor.execute(setting)
            timer = threading.Timer(self._max_seconds, cursor.interrupt)
            timer.start()
            try:
                names = [column[0] for column in cursor.execute(sql).description]
                return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]
            finally:
                timer.cancel()


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except duckdb.InterruptException:
        fix = "Select fewer models, or raise --max-seconds."
        raise WarehouseError(_PLATFORM, "timeout", "the query was stopped", fix) from None
    except duckdb.Error as error:
        detail = str(error).splitlines()[0]
        is_invalid = isinstance(error, duckdb.ProgrammingError | duckdb.DataError)
        reason: Reason = "invalid" if is_invalid else "failed"
        if isinstance(error, duckdb.CatalogException) or 'Catalog "' in detail:
            reason = "not_found"
        raise WarehouseError(_PLATFORM, reason, detail) from None
