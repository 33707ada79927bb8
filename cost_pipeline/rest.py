"""One HTTP client for the forges, dbt Cloud and Slack: it retries, and explains what it cannot."""

import logging
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from typing import Any, TypeVar

import httpx
import msgspec
import tenacity

from cost_pipeline.errors import ServiceError

T = TypeVar("T")

BACKOFF = tenacity.wait_exponential(multiplier=0.25, max=15)

# At INFO, httpx logs each URL. A webhook's is a secret, and so is a signed download's.
logging.getLogger("httpx").setLevel(logging.WARNING)


class RefusedError(ServiceError):
    """The service said no, and would say so again."""

    def __init__(self, cause: str, fix: str = "", status: int = 0, said: str = "") -> None:
        super().__init__(cause, fix)
        self.status = status
        self.said = said


class UnavailableError(ServiceError):
    """The service did not answer. A write may or may not have landed."""


class RateLimitedError(ServiceError):
    def __init__(self, service: str, seconds: float) -> None:
        super().__init__(
            f"{service}'s rate limit is used up for another {seconds:.0f} seconds.",
            "Try again then.",
        )
        self.seconds = seconds


@dataclass(frozen=True)
class Service:
    name: str
    address: str
    """The setting that says where it is."""
    grant: Callable[[httpx.Request], str]
    """What to do when it forbids this request."""
    retry_seconds: float
    limit_seconds: float
    """How long its rate limit lasts when the reply does not say."""
    attempts: int = 1000
    has_secret_paths: bool = False


def retrying(seconds: float, *kinds: type[Exception], attempts: int = 1000) -> tenacity.Retrying:
    """Retry these errors and rate limits, unless the wait would end after `seconds`."""

    def wait(state: tenacity.RetryCallState) -> float:
        error = state.outcome.exception() if state.outcome else None
        return error.seconds if isinstance(error, RateLimitedError) else BACKOFF(state)

    return tenacity.Retrying(
        retry=tenacity.retry_if_exception_type((RateLimitedError, *kinds)),
        wait=wait,
        stop=tenacity.stop_before_delay(seconds) | tenacity.stop_after_attempt(attempts),
        reraise=True,
    )


class Client:
    """Safe to share between threads. httpx drops `Authorization` on a redirect to another host."""

    def __init__(self, service: Service, headers: dict[str, str]) -> None:
        self._service = service
        self._http = httpx.Client(
            headers={"User-Agent": "cost-pipeline", **headers}, follow_redirects=True, timeout=30
        )

    def send(
        self,
        method: str,
        url: httpx.URL | str,
        *,
        repeatable: bool = True,
        read: Callable[[httpx.Response], object] = httpx.Response.read,
        **options: Any,
    ) -> httpx.Response:
        """A request that is not `repeatable` is sent again only if a rate limit turned it away."""
        outages = (UnavailableError,) if repeatable else ()
        policy = retrying(self._service.retry_seconds, *outages, attempts=self._service.attempts)
        return policy(lambda: self._once(self._http.build_request(method, url, **options), read))

    def decode(self, response: httpx.Response, kind: type[T]) -> T:
        try:
            return msgspec.json.decode(response.content, type=kind, strict=False)
        except msgspec.DecodeError as error:
            raise ServiceError(
                f"The answer from {response.url.path} is not {self._service.name}'s API: {error}.",
                f"Check {self._service.address}.",
            ) from None

    def _once(
        self, request: httpx.Request, read: Callable[[httpx.Response], object]
    ) -> httpx.Response:
        service = self._service
        try:
            with closing(self._http.send(request, stream=True)) as response:
                (read if response.is_success else httpx.Response.read)(response)
        except httpx.HTTPError as error:
            # The error's own text can quote a header, and so the token.
            raise UnavailableError(
                f"{service.name} at {request.url.host} did not answer ({type(error).__name__}).",
                f"Check the network and {service.address}.",
            ) from None
        if response.request.method != request.method:
            # A 301 or 302 turns a write into a read, whose 200 would pass for success.
            raise RefusedError(
                f"{service.name} redirected a {request.method}, so nothing was written.",
                f"Check {service.address}.",
            )
        if response.is_error:
            raise self._failure(request, response)
        return response

    def _failure(self, request: httpx.Request, response: httpx.Response) -> ServiceError:
        service, status = self._service, response.status_code
        if (seconds := _limit_wait(response, service.limit_seconds)) is not None:
            return RateLimitedError(service.name, seconds)
        said = response.text.strip()
        subject = f" to {request.method} {request.url.path}"
        if service.has_secret_paths:
            subject = f" `{said}`" if said.isidentifier() else ""
        cause = f"{service.name} answered {status}{subject}."
        # GitLab answers 409 while another update of the same commit's status is under way.
        if response.is_server_error or status == httpx.codes.CONFLICT:
            return UnavailableError(cause, "Try again later.")
        fixes = {401: "The token is wrong or has expired, or belongs to another host."}
        fixes |= dict.fromkeys((403, 404, 410), service.grant(request))
        return RefusedError(cause, fixes.get(status, ""), status, said)


def _limit_wait(response: httpx.Response, unstated: float) -> float | None:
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
        return unstated
    return None
