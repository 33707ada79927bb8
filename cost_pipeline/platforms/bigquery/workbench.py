"""Aggregate queries on BigQuery: each dry-run first, and all of them under one cap."""

import functools
import threading
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

from cost_pipeline.check.cost.dry_run.runner import billed_bytes
from cost_pipeline.check.cost.estimator import Field
from cost_pipeline.platforms.bigquery.estimator import BigQueryEstimator, read_scan
from cost_pipeline.platforms.bigquery.prices import dry_run_rate
from cost_pipeline.platforms.errors import Reason, WarehouseError, needs_extra
from cost_pipeline.platforms.platform import ProfileConnection, ProfileLogin
from cost_pipeline.platforms.workbench import DescribingWorkbench
from cost_pipeline.settings import Settings
from cost_pipeline.settings.platforms import BigQuerySettings

if TYPE_CHECKING:
    from cost_pipeline.platforms.bigquery.client import BigQuery

_GIB = 2**30
_READ_LESS: dict[Reason, str] = {
    "over_cap": "Select fewer models, pass --increment, or raise --max-gib."
}


class BigQueryWorkbench(DescribingWorkbench):
    dialect = "bigquery"

    def __init__(self, client: "BigQuery", max_bytes: int) -> None:
        self._client = client
        self._bytes_left = max_bytes
        self._spending = threading.Lock()

    def describe(self, sql: str) -> tuple[Field, ...]:
        return read_scan(self._client.dry_run(sql)).fields

    def aggregate(self, sql: str) -> list[dict[str, Any]]:
        scan = read_scan(self._client.dry_run(sql))
        size = billed_bytes(scan)
        with self._spending:
            left = self._bytes_left
            if size > left:
                detail = (
                    f"it would read {size / _GIB:,.2f} GiB, and {left / _GIB:,.2f} GiB are left"
                )
                raise WarehouseError("BigQuery", "over_cap", detail, _READ_LESS["over_cap"])
            # An estimate that is no upper bound could hide any amount, so it gets half the rest.
            is_bounded = scan.bytes is not None and scan.accuracy in ("precise", "upper_bound")
            cap = min(left, size + size // 100 + 1) if is_bounded else max(size, left // 2)
            self._bytes_left -= cap
        try:
            return self._client.rows(sql, max_bytes_billed=cap)
        except WarehouseError as error:
            raise error.advised(_READ_LESS) from None


def profile_connection(settings: Settings, login: ProfileLogin) -> ProfileConnection:
    output = login.profile.output

    @functools.cache
    def client() -> "BigQuery":
        with needs_extra("bigquery"):
            from cost_pipeline.platforms.bigquery.profile import connect_as_profile
        section = settings.bigquery or BigQuerySettings()
        return connect_as_profile(output, login.working_dir, section, login.execution_project)

    estimator = None
    if login.dry_run:
        reserved = output.get("reservation") not in (None, "", "none")
        rate_in = functools.partial(dry_run_rate, settings, reserved=reserved)
        estimator = BigQueryEstimator(client, rate_in)
    return ProfileConnection(
        lambda: nullcontext(BigQueryWorkbench(client(), login.limits.max_bytes)),
        estimator,
        describes_for_free=login.dry_run,
    )
