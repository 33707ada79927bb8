"""A BigQuery connection whose every call is bounded in time, and whose failures are explained."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import google.auth
import pyarrow as pa
import requests
from google.api_core.exceptions import GoogleAPICallError, GoogleAPIError, RetryError
from google.auth import impersonated_credentials
from google.auth.credentials import Credentials
from google.auth.exceptions import GoogleAuthError, TransportError
from google.auth.transport.requests import AuthorizedSession
from google.cloud import bigquery
from google.cloud.bigquery.retry import DEFAULT_JOB_RETRY, DEFAULT_RETRY
from google.oauth2 import service_account
from google.oauth2.credentials import Credentials as TokenCredentials

from cost_pipeline.errors import InputError
from cost_pipeline.platforms.errors import Reason, WarehouseError
from cost_pipeline.platforms.history import counted, rows_of
from cost_pipeline.settings.platforms import BigQuerySettings
from cost_pipeline.settings.secrets import read_secret

_PLATFORM = "BigQuery"
_LABELS = {"app": "cost-pipeline"}
# Tables backed by Google Sheets cannot even be dry-run without the Drive scope.
SCOPES = (
    "https://www.googleapis.com/auth/cloud-platform",
    "https://www.googleapis.com/auth/drive.readonly",
)
_CONNECTIONS = 64
_REQUEST_SECONDS = 60
_REASONS: dict[str, Reason] = {
    "notFound": "not_found",
    "invalid": "invalid",
    "invalidQuery": "invalid",
    "resourcesExceeded": "invalid",
    "accessDenied": "denied",
    "authError": "credentials",
    "rateLimitExceeded": "rate_limited",
    "jobRateLimitExceeded": "rate_limited",
    "quotaExceeded": "rate_limited",
    "backendError": "unavailable",
    "internalError": "unavailable",
    "jobBackendError": "unavailable",
    "jobInternalError": "unavailable",
    "bytesBilledLimitExceeded": "over_cap",
    "responseTooLarge": "too_large",
    "timeout": "timeout",
}
# A dry run says this of SQL that is too complex. A run says it for lack of memory or slots too.
_REASONS_OF_A_RUN: dict[str, Reason] = _REASONS | {"resourcesExceeded": "failed"}
_STATUSES: dict[int | None, Reason] = {
    401: "credentials",
    403: "denied",
    429: "rate_limited",
    **dict.fromkeys((500, 502, 503, 504), "unavailable"),
}


class BigQuery:
    """Safe to share between threads."""

    def __init__(self, client: bigquery.Client, settings: BigQuerySettings) -> None:
        self.project: str = client.project
        self._client = client
        self._query_seconds = settings.query_seconds
        # Left alone, the library retries for ten minutes and re-runs jobs for forty.
        first_wait = min(1, settings.retry_seconds / 20)
        self._retry = DEFAULT_RETRY.with_timeout(settings.retry_seconds).with_delay(first_wait)
        self._job_retry = DEFAULT_JOB_RETRY.with_timeout(settings.retry_seconds).with_delay(
            first_wait
        )

    def dry_run(self, sql: str) -> dict[str, Any]:
        """The API's `statistics.query` for a statement that is not run, and its `location`."""
        config = bigquery.QueryJobConfig(dry_run=True, use_query_cache=False)
        with _explained(_REASONS):
            job = self._submit(sql, config, None)
        if job.error_result:
            reason = _REASONS.get(job.error_result.get("reason"), "failed")
            raise WarehouseError(_PLATFORM, reason, job.error_result.get("message", ""))
        # The library has no property for the estimate's accuracy.
        statistics = job._properties.get("statistics", {}).get("query", {})
        return {**statistics, "location": job.location or "an unnamed region"}

    def run(
        self,
        sql: str,
        *,
        max_bytes_billed: int,
        location: str | None = None,
    ) -> Iterator[pa.RecordBatch]:
        """Every page of a query's result. Over the cap it fails, at no charge."""
        if max_bytes_billed <= 0:  # the API reads 0 as "no cap"
            raise WarehouseError(_PLATFORM, "over_cap", "the cap leaves no bytes to read")
        config = bigquery.QueryJobConfig(
            labels=_LABELS,
            maximum_bytes_billed=max_bytes_billed,
            job_timeout_ms=int(self._query_seconds * 1000),
        )
        with _explained(_REASONS_OF_A_RUN):
            result = self._job_retry(lambda: self._wait(self._submit(sql, config, location)))()
            yield from counted(_PLATFORM, result.to_arrow_iterable(), result.total_rows)

    def rows(
        self, sql: str, *, max_bytes_billed: int, location: str | None = None
    ) -> list[dict[str, Any]]:
        return rows_of(self.run(sql, max_bytes_billed=max_bytes_billed, location=location))

    def _submit(
        self, sql: str, config: bigquery.QueryJobConfig, location: str | None
    ) -> bigquery.QueryJob:
        return self._client.query(
            sql,
            job_config=config,
            location=location,
            retry=self._retry,
            # Any other value adds a ten-minute retry loop that cannot be shortened.
            job_retry=None,
            timeout=_REQUEST_SECONDS,
        )

    def _wait(self, job: bigquery.QueryJob) -> Any:
        try:
            return job.result(retry=self._retry, job_retry=None, timeout=self._query_seconds)
        except (TimeoutError, KeyboardInterrupt):
            # A job that nobody waits for would run on, and be billed.
            with suppress(GoogleAPIError, OSError):
                job.cancel(retry=None, timeout=10)
            raise


def connect(
    settings: BigQuerySettings,
    *,
    credentials: Credentials | None = None,
    location: str | None = None,
) -> BigQuery:
    return BigQuery(new_client(settings, credentials=credentials, location=location), settings)


def new_client(
    settings: BigQuerySettings,
    *,
    credentials: Credentials | None = None,
    location: str | None = None,
) -> bigquery.Client:
    """The library's client. With no location, a query runs where the tables that it reads are."""
    own_project = None
    if credentials is None:
        credentials, own_project = _sign_in(settings)
    if settings.impersonate_service_account:
        credentials = impersonated_credentials.Credentials(
            credentials, settings.impersonate_service_account, list(SCOPES)
        )
    project = settings.execution_project or next(iter(settings.projects), own_project)
    if not project:
        raise InputError("No BigQuery project is named.", "Set `bigquery.projects`.")
    session = AuthorizedSession(credentials)
    for scheme in ("https://", "http://"):
        session.mount(scheme, requests.adapters.HTTPAdapter(pool_maxsize=_CONNECTIONS))
    return bigquery.Client(
        project=project,
        credentials=credentials,
        location=location,
        client_options={"api_endpoint": settings.endpoint} if settings.endpoint else None,
        _http=session,
    )


def _sign_in(settings: BigQuerySettings) -> tuple[Credentials, str | None]:
    if settings.token_variable:
        token = read_secret(settings.token_variable, "bigquery.token_variable")
        return TokenCredentials(token), None
    if settings.keyfile:
        try:
            account = service_account.Credentials.from_service_account_file(
                settings.keyfile.expanduser(), scopes=SCOPES
            )
        except (OSError, ValueError, AttributeError) as error:
            raise InputError(
                f"{settings.keyfile} is not a readable service account key: {error}.",
                "Point `bigquery.keyfile` at the JSON key as Google Cloud issued it.",
            ) from None
        return account, account.project_id
    try:
        return google.auth.default(scopes=SCOPES)
    except GoogleAuthError as error:
        fix = "Run `gcloud auth application-default login`, or set `bigquery.keyfile`."
        raise WarehouseError(_PLATFORM, "credentials", str(error), fix) from None


@contextmanager
def _explained(reasons: dict[str, Reason]) -> Iterator[None]:
    try:
        yield
    except (GoogleAPIError, GoogleAuthError, requests.RequestException, TimeoutError) as error:
        raise WarehouseError(_PLATFORM, *_diagnose(error, reasons)) from None


def _diagnose(error: BaseException, reasons: dict[str, Reason]) -> tuple[Reason, str]:
    while isinstance(error, RetryError):
        error = error.cause
    if isinstance(error, GoogleAPICallError):
        # The status misleads: a rate limit is a 403, and a query over its cap a 500.
        first = next((entry for entry in error.errors if isinstance(entry, dict)), {})
        reason = reasons.get(first.get("reason", "")) or _STATUSES.get(error.code, "failed")
        detail = first.get("message") or re.sub(r"^[A-Z]+ http\S+ ", "", error.message)[:300]
        return ("timeout" if "Job timed out" in detail else reason), detail
    if isinstance(error, TimeoutError):
        return "timeout", "the query was cancelled"
    if isinstance(error, GoogleAuthError) and not isinstance(error, TransportError):
        if "necessary fields" in str(error):  # a bare token was refused, and cannot be renewed
            return "credentials", "the access token has expired or is wrong"
        return "credentials", str(error.args[0])
    return "unavailable", str(error)
