"""Reads one account's jobs, runs and artifacts. It never changes anything."""

import json
from collections.abc import Iterator
from datetime import datetime
from typing import Any, Generic, TypeVar

import httpx
import msgspec

from cost_pipeline.platforms.dbt_cloud.records import Job, Run, RunStep
from cost_pipeline.rest import Client, RefusedError, Service
from cost_pipeline.settings.platforms import DbtCloudSettings
from cost_pipeline.settings.secrets import read_secret

T = TypeVar("T")

_PAGE = 100
_COOLDOWN = 300
_JOB_STATES = (1, 2)  # active and deleted: old runs still need their job's name
_GRANT = (
    "Give the token the Read-Only permission set (or Job Viewer) on the projects, and check "
    "`dbt_cloud.account_id` and `dbt_cloud.host`. The free Developer plan has no API."
)


class _Reply(msgspec.Struct, Generic[T]):
    data: T


class DbtCloud:
    """Safe to share between threads."""

    def __init__(self, settings: DbtCloudSettings) -> None:
        self._settings = settings
        token = read_secret(settings.token_variable, "dbt_cloud.token_variable")
        # People paste the address of whichever page they have open.
        address = settings.host if "://" in settings.host else f"https://{settings.host}"
        self._account = httpx.URL(address).join(f"/api/v2/accounts/{settings.account_id}/")
        service = Service(
            "dbt Cloud", "`dbt_cloud.host`", lambda _: _GRANT, settings.retry_seconds, _COOLDOWN
        )
        self._client = Client(service, {"Authorization": f"Token {token}"})

    def jobs(self) -> Iterator[Job]:
        for project in self._projects():
            for state in _JOB_STATES:
                offset = 0
                while page := self._page("jobs/", Job, state=state, offset=offset, **project):
                    yield from page
                    offset += len(page)

    def finished_runs(self, start: datetime, end: datetime) -> Iterator[Run]:
        """Resumes after the last id, because new runs shift offsets."""
        query = {
            "finished_at__range": json.dumps([start.isoformat(), end.isoformat()]),
            "include_related": "trigger",
        }
        for project in self._projects():
            last = 0
            while page := self._page("runs/", Run, id__gt=last, **query, **project):
                yield from page
                last = page[-1].id

    def latest_runs(self, job_id: int | None, most: int) -> Iterator[Run]:
        """Newest first. A run that starts meanwhile repeats a row, but hides none."""
        query = {"order_by": "-id", "include_related": "trigger"}
        job = {"job_definition_id": job_id} if job_id else {}
        for offset in range(0, most, _PAGE):
            page = self._page("runs/", Run, offset=offset, **query, **job)
            yield from page
            if len(page) < _PAGE:
                return

    def steps(self, run: Run) -> list[RunStep]:
        detail = self._data(f"runs/{run.id}/", Run, {"include_related": "run_steps"})
        return sorted(detail.run_steps or (), key=lambda step: step.index)

    def artifact(self, run: Run, step: RunStep, name: str) -> bytes | None:
        """None if it was never written or has expired. Without a step the API gives the last."""
        try:
            return self._get(f"runs/{run.id}/artifacts/{name}", {"step": step.index}).content
        except RefusedError as error:
            if error.status != 404:
                raise
            return None

    def _projects(self) -> list[dict[str, int]]:
        return [{"project_id": project} for project in self._settings.project_ids] or [{}]

    def _page(self, path: str, kind: type[T], **query: Any) -> list[T]:
        query = {"order_by": "id", "limit": _PAGE, **query}
        return self._data(path, list[kind], query)  # type: ignore[valid-type]

    def _data(self, path: str, kind: type[T], query: dict[str, Any]) -> T:
        return self._client.decode(self._get(path, query), _Reply[kind]).data  # type: ignore[valid-type]

    def _get(self, path: str, query: dict[str, Any]) -> httpx.Response:
        return self._client.send("GET", self._account.join(path), params=query, timeout=60)
