"""Run dry runs concurrently, each distinct statement once, and round bytes as BigQuery bills
them."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from cost_pipeline.check.cost.amounts import INFINITY, Range
from cost_pipeline.check.cost.estimator import Estimator, FailureReason, Scan, ScanFailure
from cost_pipeline.check.cost.quotes import Gap
from cost_pipeline.check.cost.rules import DRY_RUN_INVALID

T = TypeVar("T")

TIB = 2**40
_MIB = 2**20
MINIMUM_BYTES = 10 * _MIB
"""Billed for each table that a query reads, however little of it."""

_COMPLAINTS: dict[FailureReason, str] = {
    "not_found": "the dry run did not find {name}; check the name, the location and the target",
    "invalid": "the warehouse rejected the SQL{at}",
    "denied": "access was denied{at}; `cost-pipeline doctor` names the missing grant",
    "unauthenticated": "the warehouse's credentials are missing, wrong or expired; sign in again",
    "rate_limited": "the warehouse's rate limit outlasted the retries; try again later",
    "unavailable": "the warehouse was unreachable or kept returning server errors; try again later",
}
# At half a second a dry run, this stays under BigQuery's 100 requests a second.
_CONCURRENT = 48
_OUTAGES = ("unauthenticated", "rate_limited", "unavailable")


def billed_bytes(scan: Scan) -> int:
    return max(-(-(scan.bytes or 0) // _MIB) * _MIB, _minimum(scan))


def _minimum(scan: Scan) -> int:
    return MINIMUM_BYTES * max(scan.tables, bool(scan.bytes))


def invalid_sql(error: Exception) -> Gap:
    return Gap(DRY_RUN_INVALID.code, f"its SQL is invalid: {error}", is_failure=True)


class NoScanError(Exception):
    """A statement could not be priced."""

    def __init__(self, gap: Gap, name: str | None = None) -> None:
        self.gap = gap
        self.name = name


class DryRuns:
    def __init__(self, estimator: Estimator) -> None:
        self.dialect = estimator.dialect
        self._estimator = estimator
        self._answers: dict[str, Scan | ScanFailure] = {}
        self._asked: set[str] = set()
        self._outage: ScanFailure | None = None
        # The jobs share caches that are not safe for threads. So one job computes at a time,
        # and lets the others go on only while it waits for the warehouse.
        self._turn = threading.Condition(threading.Lock())

    def run_all(self, jobs: Sequence[Callable[[], T]]) -> list[T]:
        """Run jobs that call `scan`, so that their dry runs overlap."""

        def in_turn(job: Callable[[], T]) -> T:
            with self._turn:
                return job()

        with ThreadPoolExecutor(_CONCURRENT) as pool:
            return list(pool.map(in_turn, jobs))

    def scan(self, sql: str) -> Scan:
        """Dry-run `sql`, or raise `NoScanError`. Call it only from a job that `run_all` runs."""
        result = self._answer(sql)
        if isinstance(result, Scan):
            return result
        name = f"`{result.name}`" if result.name else ""
        message = _COMPLAINTS[result.reason].format(
            name=name or "a table", at=name and f" at {name}"
        )
        raise NoScanError(Gap(f"dry_run_{result.reason}", message, is_failure=True), result.name)

    def whole(self, table: str) -> Scan:
        return self.scan(f"SELECT * FROM {table}")

    def billed(self, sql: str) -> Range:
        """The bytes that running `sql` would be billed for."""
        scan = self.scan(sql)
        if scan.bytes is None:
            raise NoScanError(Gap("bytes_hidden", "the warehouse hides the bytes that it reads"))
        billed, floor = billed_bytes(scan), _minimum(scan)
        low = floor if scan.accuracy in ("upper_bound", "unknown") else billed
        high = INFINITY if scan.accuracy in ("lower_bound", "unknown") else billed
        return Range.around(billed, low, high)

    def _answer(self, sql: str) -> Scan | ScanFailure:
        if sql in self._asked:
            self._turn.wait_for(lambda: sql in self._answers)
            return self._answers[sql]
        self._asked.add(sql)
        answer: Scan | ScanFailure = ScanFailure("unavailable")
        self._turn.release()
        try:
            answer = self._outage or self._estimator.dry_run(sql)
        finally:
            self._turn.acquire()
            self._answers[sql] = answer
            self._turn.notify_all()
        if isinstance(answer, ScanFailure) and answer.reason in _OUTAGES:
            # The client has already retried. Fail the remaining statements at once, or each of
            # hundreds would wait through its own retries.
            self._outage = answer
        return answer
