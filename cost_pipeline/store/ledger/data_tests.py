"""How the data tests of our own dbt project went in the last build."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from cost_pipeline.store.ledger.dbt import LedgerDbt
from cost_pipeline.store.ledger.ledger_file import Ledger

_ROWS_SHOWN = 10


@dataclass(frozen=True)
class DataTest:
    unique_id: str
    failures: int
    is_warning: bool
    first_rows: list[dict[str, Any]]
    """Some of the rows that failed."""


class _Result(msgspec.Struct):
    unique_id: str
    status: str
    failures: int | None = None
    compiled_code: str | None = None


class _RunResults(msgspec.Struct):
    results: list[_Result]


def results_file(dbt: LedgerDbt) -> Path:
    return dbt.target_path / "run_results.json"


def read_data_tests(home: Path, dbt: LedgerDbt) -> list[DataTest]:
    """Those that ran. Call it while the build still holds the ledger, so that the rows agree."""
    if not results_file(dbt).exists():
        return []
    results = msgspec.json.decode(results_file(dbt).read_bytes(), type=_RunResults).results
    return [
        DataTest(
            result.unique_id,
            result.failures or 0,
            is_warning=result.status == "warn",
            first_rows=[] if result.status == "pass" else _first_rows(home, result),
        )
        for result in results
        if result.status in ("pass", "warn", "fail")
    ]


def _first_rows(home: Path, result: _Result) -> list[dict[str, Any]]:
    # dbt's SQL names the database after its file, which only a writer's connection does too.
    with Ledger(home).database.connect() as connection:
        found = connection.execute(
            f"from ({result.compiled_code}\n) order by all limit {_ROWS_SHOWN}"
        )
        names = [column[0] for column in found.description]
        return [dict(zip(names, row, strict=True)) for row in found.fetchall()]
