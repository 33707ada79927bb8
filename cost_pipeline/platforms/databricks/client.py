"""Runs statements on a SQL warehouse: bounded in time, read to the last chunk, and explained."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from typing import Any, TypeVar
from urllib.parse import urlsplit

import pyarrow as pa
import requests
from databricks.sdk import errors
from databricks.sdk.core import ApiClient, Config
from databricks.sdk.service import sql as api

from cost_pipeline.errors import InputError
from cost_pipeline.platforms.databricks.sign_in import PLATFORM, sign_in, workspace_id
from cost_pipeline.platforms.errors import Reason, WarehouseError
from cost_pipeline.platforms.history import counted, rows_of
from cost_pipeline.rest import retrying
from cost_pipeline.settings.platforms import DatabricksSettings

T = TypeVar("T")

_STATEMENTS = "/api/2.0/sql/statements/"
_READS = re.compile(r"[\s(]*(SELECT|WITH|DESCRIBE|SHOW)\b", re.IGNORECASE)
_DOWNLOAD_SECONDS = 120
_UNFINISHED = (api.StatementState.PENDING, api.StatementState.RUNNING)
# A failed statement's code is nearly always BAD_REQUEST; the error class is in its message.
_MESSAGES: tuple[tuple[str, Reason], ...] = (
    (r"INSUFFICIENT_PERMISSIONS|PERMISSION_DENIED|SQLSTATE: 42501", "denied"),
    (r"(TABLE_OR_VIEW|SCHEMA|CATALOG)_(NOT_FOUND|DOES_NOT_EXIST)|NO_SUCH_CATALOG", "not_found"),
    (r"returned too much data", "too_large"),
    (r"SQLSTATE: (42|21|22|0A|P0001)|UNRESOLVED_|PARSE_SYNTAX_ERROR|FIELD_NOT_FOUND", "invalid"),
)


class _DownloadError(Exception):
    """A chunk did not arrive whole."""


_TURNED_AWAY = (errors.TooManyRequests, errors.TemporarilyUnavailable)
_PASSING = (
    *_TURNED_AWAY,
    errors.InternalError,
    errors.DeadlineExceeded,
    requests.ConnectionError,
    requests.Timeout,
    _DownloadError,
)


class _WorkspaceApi(ApiClient):
    """A unified host serves many workspaces. This SDK predates the header that chooses one."""

    def __init__(self, config: Config, workspace: str | None) -> None:
        super().__init__(config)
        self._chosen = {"X-Databricks-Org-Id": workspace} if workspace else {}

    def do(self, *args: Any, **options: Any) -> Any:
        options["headers"] = {**(options.get("headers") or {}), **self._chosen}
        return super().do(*args, **options)


class Databricks:
    def __init__(self, config: Config, settings: DatabricksSettings) -> None:
        if not settings.warehouse_id:
            raise InputError(
                "No Databricks SQL warehouse is named.",
                "Set `databricks.warehouse_id`; `databricks warehouses list` shows the ids.",
            )
        # The warehouse's page shows its HTTP path, which ends in the id.
        self._warehouse_id = urlsplit(settings.warehouse_id).path.rstrip("/").rpartition("/")[2]
        self._settings = settings
        # Too short for a second try: the SDK would repeat a statement whose answer was lost.
        config.retry_timeout_seconds = 1
        self._api: Any = _WorkspaceApi(config, workspace_id(settings))
        self._statements = api.StatementExecutionAPI(self._api)  # type: ignore[no-untyped-call]

    def run(self, sql: str) -> Iterator[pa.RecordBatch]:
        """Every chunk of a statement's result. After `query_seconds` it is cancelled."""
        with self._explained():
            reply = self._finish(sql, self._settings.query_seconds)
            manifest = reply.manifest or api.ResultManifest()
            if manifest.truncated:
                raise WarehouseError(PLATFORM, "too_large", "the result was truncated")
            chunks = (
                self._retried(_PASSING, self._download, reply.statement_id, index)
                for index in range(manifest.total_chunk_count or 0)
            )
            yield from counted(PLATFORM, chain.from_iterable(chunks), manifest.total_row_count)

    def rows(self, sql: str) -> list[dict[str, Any]]:
        return rows_of(self.run(sql))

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
        repeated_after = _PASSING if _READS.match(sql) else _TURNED_AWAY
        reply = api.StatementResponse.from_dict(
            self._retried(repeated_after, self._api.do, "POST", _STATEMENTS, body=request)
        )
        statement_id, pause = str(reply.statement_id), 0.02
        try:
            while reply.status and reply.status.state in _UNFINISHED:
                if time.monotonic() > deadline:
                    detail = f"the statement was cancelled after {seconds:g} s"
                    raise WarehouseError(PLATFORM, "timeout", detail)
                time.sleep(pause := min(pause * 1.5, 5))
                reply = self._retried(_PASSING, self._statements.get_statement, statement_id)
        except BaseException:
            # Walking away does not stop a statement, and the warehouse would go on billing.
            with suppress(OSError):
                self._retried(_TURNED_AWAY, self._statements.cancel_execution, statement_id)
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

    def _retried(
        self, kinds: tuple[type[Exception], ...], call: Callable[..., T], *args: Any, **kwargs: Any
    ) -> T:
        def once() -> T:
            try:
                return call(*args, **kwargs)
            except TimeoutError as error:  # how the SDK says that it will not try again
                raise error.__cause__ or error from None

        return retrying(self._settings.retry_seconds, *kinds)(once)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except _DownloadError as error:
            fix = "Results come from the workspace's cloud storage: let this machine reach it."
            raise WarehouseError(PLATFORM, "unavailable", str(error), fix) from None
        except (OSError, ValueError) as error:
            raise self._refusal(error) from None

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
