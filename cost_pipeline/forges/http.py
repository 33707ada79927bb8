"""The REST conventions that GitHub and GitLab share: pages, ETags, writes and downloads."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import httpx

from cost_pipeline.errors import InputError
from cost_pipeline.forges.archive import MAX_BYTES
from cost_pipeline.rest import Client, RefusedError, Service

T = TypeVar("T")

_GONE = (404, 410)


class Api:
    def __init__(
        self, forge: str, headers: dict[str, str], grant: Callable[[str, str], str]
    ) -> None:
        def advice(request: httpx.Request) -> str:
            needed = grant(request.method, request.url.path)
            return f"Check the repository's name, and give the token {needed}."

        # A longer rate limit is left to the sensor's next tick.
        service = Service(
            forge, "`api_url`", advice, retry_seconds=70, limit_seconds=60, attempts=4
        )
        self._client = Client(service, headers)
        self._unchanged: dict[httpx.URL, httpx.Response] = {}

    def get(self, url: str, kind: type[T], *, watch: bool = False, **query: Any) -> T:
        """Read one object. `watch` keeps it, so that asking again is free while it is unchanged."""
        return self._client.decode(self._get(httpx.URL(url, params=query), watch), kind)

    def find(self, url: str, kind: type[T]) -> T | None:
        return _unless_gone(lambda: self.get(url, kind))

    def pages(self, url: str, kind: type[T], *, watch: bool = False, **query: Any) -> Iterator[T]:
        page = httpx.URL(url, params={"per_page": 100, **query})
        while True:
            response = self._get(page, watch)
            yield self._client.decode(response, kind)
            if "next" not in response.links:
                return
            # Only the link's query is taken, so that the token goes to no other host.
            page = page.copy_with(query=httpx.URL(response.links["next"]["url"]).query)

    def items(self, url: str, kind: type[T], *, watch: bool = False, **query: Any) -> list[T]:
        pages = self.pages(url, list[kind], watch=watch, **query)  # type: ignore[valid-type]
        return [item for page in pages for item in page]

    def write(self, method: str, url: str, body: dict[str, Any]) -> None:
        """Make a change that is harmless to repeat."""
        self._client.send(method, url, json=body)

    def create(self, url: str, body: dict[str, Any], kind: type[T]) -> T:
        """POST something that must not exist twice. After an outage the caller looks first."""
        response = self._client.send("POST", url, json=body, repeatable=False)
        return self._client.decode(response, kind)

    def delete(self, url: str) -> None:
        _unless_gone(lambda: self._client.send("DELETE", url))

    def download(self, url: str, file: Path) -> bool:
        saved = _unless_gone(lambda: self._client.send("GET", url, read=partial(_save, file)))
        return saved is not None

    def _get(self, url: httpx.URL, watch: bool) -> httpx.Response:
        kept = self._unchanged.get(url)
        headers = {"If-None-Match": kept.headers["ETag"]} if kept else {}
        response = self._client.send("GET", url, headers=headers)
        if kept and response.status_code == 304:
            return kept
        if watch and "ETag" in response.headers:
            self._unchanged[url] = response
        return response


def _unless_gone(call: Callable[[], T]) -> T | None:
    try:
        return call()
    except RefusedError as error:
        if error.status not in _GONE:
            raise
        return None


def _save(file: Path, response: httpx.Response) -> None:
    with file.open("wb") as output:
        for chunk in response.iter_bytes():
            output.write(chunk)
            if output.tell() > MAX_BYTES:
                raise InputError(
                    f"The artifact is larger than {MAX_BYTES >> 20:,} MiB.",
                    "Upload only the manifest, the catalog, the run results and commit.txt.",
                )
