"""Dry runs, each made once, and what BigQuery bills for them."""

from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import TypeVar

from cost_pipeline.check.cost.amounts import INFINITY, Range
from cost_pipeline.check.cost.estimator import Estimator, FailureReason, Scan, ScanFailure
from cost_pipeline.check.cost.quotes import Gap

T = TypeVar("T")

DIALECT = "bigquery"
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


class NoScanError(Exception):
    """A statement could not be priced."""

    def __init__(self, gap: Gap, name: str | None = None) -> None:
        self.gap = gap
        self.name = name


class _NotYetError(Exception):
    def __init__(self, sql: str) -> None:
        self.sql = sql


class DryRuns:
    def __init__(self, estimator: Estimator) -> None:
        self.rate = estimator.rate
        self._estimator = estimator
        self._answers: dict[str, Scan | ScanFailure] = {}
        self._outage: ScanFailure | None = None

    def drive(self, jobs: Sequence[Callable[[], T]]) -> list[T]:
        """Run jobs that call `scan`, so that their dry runs overlap and they need no locks.

        A job stops at the first answer that it lacks, and runs again when that arrives.
        """
        results: dict[int, T] = {}
        waiting: dict[str, list[int]] = {}
        asked: dict[Future[Scan | ScanFailure], str] = {}
        ready = list(range(len(jobs)))
        pool = ThreadPoolExecutor(_CONCURRENT)
        try:
            while ready:
                for number in sorted(ready):
                    try:
                        results[number] = jobs[number]()
                    except _NotYetError as wanted:
                        if wanted.sql not in waiting:
                            asked[pool.submit(self._ask, wanted.sql)] = wanted.sql
                        waiting.setdefault(wanted.sql, []).append(number)
                ready = []
                for answer in wait(asked, return_when=FIRST_COMPLETED).done:
                    sql = asked.pop(answer)
                    self._answers[sql] = answer.result()
                    ready += waiting.pop(sql)
        finally:
            pool.shutdown(cancel_futures=True)
        return [results[number] for number in range(len(jobs))]

    def scan(self, sql: str) -> Scan:
        if (result := self._answers.get(sql)) is None:
            raise _NotYetError(sql)
        if isinstance(result, Scan):
            return result
        name = f"`{result.name}`" if result.name else ""
        message = _COMPLAINTS[result.reason].format(
            name=name or "a table", at=name and f" at {name}"
        )
        raise NoScanError(Gap(f"dry_run_{result.reason}", message), result.name)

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

    def _ask(self, sql: str) -> Scan | ScanFailure:
        answer = self._outage or self._estimator.dry_run(sql)
        if isinstance(answer, ScanFailure) and answer.reason in _OUTAGES:
            # The retries are spent. Hundreds more statements would each wait as long.
            self._outage = answer
        return answer
