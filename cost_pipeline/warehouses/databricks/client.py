"""Runs statements on a SQL warehouse: bounded in time, read to the last chunk, and explained."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import pyarrow as pa
import requests
import tenacity
from databricks.sdk import errors
from databricks.sdk.core import ApiClient, Config
from databricks.sdk.service import sql as api

from cost_pipeline.errors import InputError
from cost_pipeline.settings.platforms import DatabricksSettings
from cost_pipeline.warehouses.databricks.sign_in import PLATFORM, sign_in
from cost_pipeline.warehouses.errors import Reason, WarehouseError

T = TypeVar("T")

_DOWNLOAD_SECONDS = 120
_UNFINISHED = (api.StatementState.PENDING, api.StatementState.RUNNING)
# A failed statement's code is nearly always BAD_REQUEST; the error class is in its message.
_MESSAGES: tuple[tuple[str, Reason], ...] = (
    (r"INSUFFICIENT_PERMISSIONS|PERMISSION_DENIED", "denied"),
    (r"(TABLE_OR_VIEW|SCHEMA|CATALOG)_(NOT_FOUND|DOES_NOT_EXIST)|NO_SUCH_CATALOG", "not_found"),
    (r"returned too much data", "too_large"),
    (r"SQLSTATE: (42|22|0A)|UNRESOLVED_|PARSE_SYNTAX_ERROR|FIELD_NOT_FOUND", "invalid"),
)


class Databricks:
    def __init__(self, config: Config, settings: DatabricksSettings) -> None:
        if not settings.warehouse_id:
            raise InputError(
                "No Databricks SQL warehouse is named.",
                "Set `databricks.warehouse_id`; `databricks warehouses list` shows the ids.",
            )
        # The warehouse's page shows its HTTP path, which ends in the id.
        self._warehouse_id = settings.warehouse_id.rstrip("/").rpartition("/")[2]
        self._settings = settings
        config.retry_timeout_seconds = max(1, round(settings.retry_seconds))
        self._api: Any = ApiClient(config)
        self._statements = api.StatementExecutionAPI(self._api)  # type: ignore[no-untyped-call]

    def run(self, sql: str, *, seconds: float | None = None) -> Iterator[pa.RecordBatch]:
        """Every chunk of a statement's result. After `seconds` it is cancelled."""
        with self._explained():
            reply = self._finish(sql, seconds or self._settings.query_seconds)
            manifest = reply.manifest or api.ResultManifest()
            if manifest.truncated:
                raise WarehouseError(PLATFORM, "too_large", "the result was truncated")
            received = 0
            for index in range(manifest.total_chunk_count or 0):
                for batch in self._retried(self._download, reply.statement_id, index):
                    received += batch.num_rows
                    yield batch
        if received != (manifest.total_row_count or 0):
            detail = f"{received} of {manifest.total_row_count} rows arrived"
            raise WarehouseError(PLATFORM, "failed", detail)

    def rows(self, sql: str, *, seconds: float | None = None) -> list[dict[str, Any]]:
        return [row for batch in self.run(sql, seconds=seconds) for row in batch.to_pylist()]

    def _finish(self, sql: str, seconds: float) -> api.StatementResponse:
        deadline = time.monotonic() + seconds
        request = {
            "statement": sql,
            "warehouse_id": self._warehouse_id,
            "disposition": "EXTERNAL_LINKS",
            "format": "ARROW_STREAM",
            # Returning at once gives us the id, without which Ctrl-C could not cancel.
            "wait_timeout": "0s",
            "query_tags": [{"key": "app", "value": "cost-pipeline"}],
        }
        # `execute_statement` has no argument for tags in the SDK that dagster-databricks allows.
        reply = api.StatementResponse.from_dict(
            self._retried(self._api.do, "POST", "/api/2.0/sql/statements/", body=request)
        )
        statement_id, pause = str(reply.statement_id), 0.02
        try:
            while reply.status and reply.status.state in _UNFINISHED:
                if time.monotonic() > deadline:
                    detail = f"the statement was cancelled after {seconds:g} s"
                    raise WarehouseError(PLATFORM, "timeout", detail)
                time.sleep(pause := min(pause * 1.5, 5))
                reply = self._retried(self._statements.get_statement, statement_id)
        except BaseException:
            # Walking away does not stop a statement, and the warehouse would go on billing.
            with suppress(OSError):
                self._statements.cancel_execution(statement_id)
            raise
        if not reply.status or reply.status.state != api.StatementState.SUCCEEDED:
            raise _failure(reply.status or api.StatementStatus())
        return reply

    def _download(self, statement_id: str, index: int) -> list[pa.RecordBatch]:
        """Links expire within minutes, so each attempt asks for a new one."""
        chunk = self._statements.get_statement_result_chunk_n(statement_id, index)
        batches: list[pa.RecordBatch] = []
        for link in chunk.external_links or ():
            try:
                # A plain request: the workspace's token must not reach cloud storage.
                reply = requests.get(
                    str(link.external_link), headers=link.http_headers, timeout=_DOWNLOAD_SECONDS
                )
                reply.raise_for_status()
                batches += pa.ipc.open_stream(reply.content)
            except (OSError, pa.ArrowInvalid) as error:
                # The link is a credential, and these errors quote it.
                raise _DownloadError(f"chunk {index} failed with {type(error).__name__}") from None
        return batches

    def _retried(self, call: Callable[..., T], *args: Any, **kwargs: Any) -> T:
        """The SDK retries 429, 503 and lost connections, but no other server error."""
        seconds = self._settings.retry_seconds
        return tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(
                (errors.InternalError, errors.DeadlineExceeded, _DownloadError)
            ),
            wait=tenacity.wait_exponential(min(1, seconds / 20), max=15),
            stop=tenacity.stop_before_delay(seconds),
            reraise=True,
        )(call, *args, **kwargs)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except _DownloadError as error:
            fix = "Results come from the workspace's cloud storage: let this machine reach it."
            raise WarehouseError(PLATFORM, "unavailable", str(error), fix) from None
        except (OSError, ValueError) as error:
            # When its retries run out, the SDK raises a TimeoutError from the last failure.
            last = error.__cause__ if isinstance(error, TimeoutError) else None
            raise self._refusal(last or error) from None

    def _refusal(self, error: BaseException) -> WarehouseError:
        # The SDK appends its configuration, or a log of the request, to some messages.
        detail = re.split(r"\. Config: |\. Env: | This is likely a bug", str(error))[0][:500]
        if isinstance(error, requests.JSONDecodeError):
            fix = "Set `databricks.host` to the workspace's address."
            return WarehouseError(PLATFORM, "unavailable", "the answer is not the API's", fix)
        if isinstance(error, errors.Unauthenticated | ValueError) or re.search(
            r"(?i)invalid (access )?token|token is expired", detail
        ):
            return WarehouseError(PLATFORM, "credentials", detail)
        if isinstance(error, errors.PermissionDenied):
            fix = (
                f"Give this principal CAN USE on SQL warehouse {self._warehouse_id}, "
                "and the Databricks SQL access entitlement."
            )
            return WarehouseError(PLATFORM, "denied", detail, fix)
        if isinstance(error, errors.NotFound | errors.BadRequest):
            fix = "Check `databricks.host` and `databricks.warehouse_id`."
            return WarehouseError(PLATFORM, "failed", detail, fix)
        throttled = isinstance(error, errors.TooManyRequests)
        return WarehouseError(PLATFORM, "rate_limited" if throttled else "unavailable", detail)


class _DownloadError(Exception):
    """A chunk did not arrive whole."""


def connect(
    settings: DatabricksSettings, *, token: str | None = None, client_secret: str | None = None
) -> Databricks:
    return Databricks(sign_in(settings, token=token, client_secret=client_secret), settings)


def _failure(status: api.StatementStatus) -> WarehouseError:
    state = status.state.value if status.state else "no known state"
    message = (status.error and status.error.message) or f"the statement ended in {state}"
    reasons = [reason for pattern, reason in _MESSAGES if re.search(pattern, message)]
    # What follows the SQLSTATE is the query's text or plan.
    detail = " ".join(re.split(r"SQLSTATE|== SQL", message)[0].split())[:500]
    return WarehouseError(PLATFORM, reasons[0] if reasons else "failed", detail)
