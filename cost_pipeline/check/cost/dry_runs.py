"""Dry runs, each made once, and what BigQuery bills for them."""

import functools
import threading
from collections import defaultdict

from cost_pipeline.check.cost.amounts import INFINITY, Range
from cost_pipeline.check.cost.estimator import Estimator, FailureReason, Scan, ScanFailure
from cost_pipeline.check.cost.quotes import Gap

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
_OUTAGES = ("unauthenticated", "rate_limited", "unavailable")


class NoScanError(Exception):
    """A statement could not be priced."""

    def __init__(self, gap: Gap, name: str | None = None) -> None:
        self.gap = gap
        self.name = name


class DryRuns:
    """Safe to share between threads."""

    def __init__(self, estimator: Estimator) -> None:
        self.rate = estimator.rate
        self._outage: ScanFailure | None = None
        self._dry_run = functools.cache(lambda sql: self._outage or estimator.dry_run(sql))
        self._turns: dict[str, threading.Lock] = defaultdict(threading.Lock)

    def scan(self, sql: str) -> Scan:
        with self._turns[sql]:
            result = self._dry_run(sql)
        if isinstance(result, Scan):
            return result
        if result.reason in _OUTAGES:
            # The retries are spent. Hundreds more statements would each wait as long.
            self._outage = result
        name = f"`{result.name}`" if result.name else ""
        message = _COMPLAINTS[result.reason].format(
            name=name or "a table", at=name and f" at {name}"
        )
        raise NoScanError(Gap(f"dry_run_{result.reason}", message), result.name)

    def billed(self, sql: str) -> Range:
        """The bytes that running `sql` would be billed for."""
        scan = self.scan(sql)
        if scan.bytes is None:
            raise NoScanError(Gap("bytes_hidden", "the warehouse hides the bytes that it reads"))
        floor = MINIMUM_BYTES * max(scan.tables, bool(scan.bytes))
        billed = max(-(-scan.bytes // _MIB) * _MIB, floor)
        low = floor if scan.accuracy in ("upper_bound", "unknown") else billed
        high = INFINITY if scan.accuracy in ("lower_bound", "unknown") else billed
        return Range.around(billed, low, high)
