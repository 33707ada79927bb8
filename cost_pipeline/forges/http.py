"""The REST conventions that GitHub and GitLab share: tokens, pages, ETags, limits and retries."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, TypeVar

import httpx
import msgspec
import tenacity

from cost_pipeline.errors import InputError, ServiceError
from cost_pipeline.forges.archive import MAX_BYTES
from cost_pipeline.forges.protocol import RefusedError, UnavailableError

T = TypeVar("T")

ATTEMPTS = 4
BACKOFF = tenacity.wait_exponential(multiplier=0.25, max=8)
_LONGEST_WAIT_SECONDS = 65
_UNSTATED_WAIT_SECONDS = 60


class RateLimitedError(ServiceError):
    def __init__(self, forge: str, seconds: float) -> None:
        super().__init__(
            f"{forge}'s rate limit is used up for another {seconds:.0f} seconds.",
            "Try again then, or use a token with a higher limit.",
        )
        self.seconds = seconds


class Api:
    """One repository's API. httpx drops `Authorization` when a redirect leaves the host."""

    def __init__(
        self, forge: str, headers: dict[str, str], grant: Callable[[str, str], str]
    ) -> None:
        self._forge = forge
        self._grant = grant
        self._client = httpx.Client(
            headers={"User-Agent": "cost-pipeline", **headers}, follow_redirects=True, timeout=30
        )
        self._unchanged: dict[httpx.URL, httpx.Response] = {}

    def get(self, url: str, kind: type[T], *, watch: bool = False, **query: Any) -> T:
        """Read one object. `watch` keeps it, so that asking again is free while it is unchanged."""
        return self._decode(self._get(httpx.URL(url, params=query), watch), kind)

    def pages(self, url: str, kind: type[T], *, watch: bool = False, **query: Any) -> Iterator[T]:
        page = httpx.URL(url, params={"per_page": 100, **query})
        while True:
            response = self._get(page, watch)
            yield self._decode(response, kind)
            if "next" not in response.links:
                return
            # Only the link's query is taken, so that the token goes to no other host.
            page = page.copy_with(query=httpx.URL(response.links["next"]["url"]).query)

    def items(self, url: str, kind: type[T], *, watch: bool = False, **query: Any) -> list[T]:
        pages = self.pages(url, list[kind], watch=watch, **query)  # type: ignore[valid-type]
        return [item for page in pages for item in page]

    def write(self, method: str, url: str, body: dict[str, Any] | None = None) -> None:
        """Make a change that is harmless to repeat."""
        try:
            self._retrying(UnavailableError)(self._send, method, url, json=body)
        except RefusedError as error:
            if (method, error.status) != ("DELETE", 404):
                raise

    def create(self, url: str, body: dict[str, Any], kind: type[T]) -> T:
        """POST something that must not exist twice. After an outage the caller looks first."""
        return self._decode(self._retrying()(self._send, "POST", url, json=body), kind)

    def download(self, url: str, file: Path) -> bool:
        try:
            self._retrying(UnavailableError)(self._send, "GET", url, into=file)
        except RefusedError as error:
            if error.status in (404, 410):
                return False
            raise
        return True

    def _get(self, url: httpx.URL, watch: bool) -> httpx.Response:
        kept = self._unchanged.get(url)
        headers = {"If-None-Match": kept.headers["ETag"]} if kept else {}
        response = self._retrying(UnavailableError)(self._send, "GET", url, headers=headers)
        if kept and response.status_code == 304:
            return kept
        if watch and "ETag" in response.headers:
            self._unchanged[url] = response
        return response

    def _retrying(self, *also: type[Exception]) -> tenacity.Retrying:
        def worth_it(error: BaseException) -> bool:
            if isinstance(error, RateLimitedError):
                return error.seconds <= _LONGEST_WAIT_SECONDS
            return isinstance(error, also)

        def wait(state: tenacity.RetryCallState) -> float:
            error = state.outcome.exception() if state.outcome else None
            return error.seconds if isinstance(error, RateLimitedError) else BACKOFF(state)

        return tenacity.Retrying(
            retry=tenacity.retry_if_exception(worth_it),
            wait=wait,
            stop=tenacity.stop_after_attempt(ATTEMPTS),
            reraise=True,
        )

    def _send(
        self, method: str, url: httpx.URL | str, into: Path | None = None, **options: Any
    ) -> httpx.Response:
        request = self._client.build_request(method, url, **options)
        try:
            with closing(self._client.send(request, stream=True)) as response:
                if into and response.is_success:
                    _save(response, into)
                else:
                    response.read()
        except httpx.HTTPError as error:
            # The error's own text can quote a header, and so the token.
            raise UnavailableError(
                f"{self._forge} at {request.url.host} did not answer ({type(error).__name__}).",
                "Check the network and `api_url`.",
            ) from None
        if response.is_error:
            raise self._failure(request, response)
        return response

    def _failure(self, request: httpx.Request, response: httpx.Response) -> ServiceError:
        status = response.status_code
        if (seconds := _limit_wait(response)) is not None:
            return RateLimitedError(self._forge, seconds)
        cause = f"{self._forge} answered {status} to {request.method} {request.url.path}."
        if response.is_server_error:
            return UnavailableError(cause, "Try again later.")
        if status == 401:
            return RefusedError(cause, "The token is wrong or has expired; replace it.", status)
        if status in (403, 404):
            grant = self._grant(request.method, request.url.path)
            fix = f"Check the repository's name, and give the token {grant}."
            return RefusedError(cause, fix, status)
        return RefusedError(cause, "", status)

    def _decode(self, response: httpx.Response, kind: type[T]) -> T:
        try:
            return msgspec.json.decode(response.content, type=kind)
        except msgspec.DecodeError as error:
            raise ServiceError(
                f"The answer from {response.url.path} is not {self._forge}'s API: {error}.",
                "Check `api_url`.",
            ) from None


def _limit_wait(response: httpx.Response) -> float | None:
    """How long a rate limit asks us to wait. GitHub also signals one with a 403."""
    if response.status_code not in (403, 429):
        return None
    headers = response.headers
    if headers.get("retry-after", "").isdecimal():
        return float(headers["retry-after"])
    for prefix in ("x-ratelimit-", "ratelimit-"):
        reset = headers.get(f"{prefix}reset", "")
        if headers.get(f"{prefix}remaining") == "0" and reset.isdecimal():
            return max(0, int(reset) - time.time()) + 1
    if response.status_code == 429 or "rate limit" in response.text.lower():
        return _UNSTATED_WAIT_SECONDS
    return None


def _save(response: httpx.Response, file: Path) -> None:
    with file.open("wb") as output:
        for chunk in response.iter_bytes():
            output.write(chunk)
            if output.tell() > MAX_BYTES:
                raise InputError(
                    f"The artifact is larger than {MAX_BYTES >> 20:,} MiB.",
                    "Upload only the manifest, the catalog, the run results and commit.txt.",
                )
