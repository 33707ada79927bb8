"""Posts to a Slack incoming webhook. The URL is the secret, so it stays out of errors and logs."""

import logging
from typing import Any

import httpx
import tenacity

from cost_pipeline.errors import ServiceError

_TIMEOUT_SECONDS = 15
_LONGEST_WAIT_SECONDS = 60

# At INFO, httpx logs each request's URL.
logging.getLogger("httpx").setLevel(logging.WARNING)


def post_message(url: str, message: dict[str, Any]) -> None:
    try:
        reply = _post(url, message)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise ServiceError(
            f"Slack could not be reached ({type(error).__name__}).",
            "Check the webhook's URL and the network. The alert is sent on the next run.",
        ) from None
    if reply.status_code != httpx.codes.OK:
        word = reply.text.strip()
        raise ServiceError(
            f"Slack answered {reply.status_code}{f' `{word}`' if word.isidentifier() else ''}.",
            "Check that the webhook and its channel exist. The alert is sent on the next run.",
        )


def _wait(state: tenacity.RetryCallState) -> float:
    assert state.outcome
    asked = state.outcome.result().headers.get("Retry-After", "")
    return min(float(asked) if asked.isdecimal() else 1, _LONGEST_WAIT_SECONDS)


@tenacity.retry(
    retry=tenacity.retry_if_result(lambda reply: reply.status_code in (429, 503)),
    wait=_wait,
    stop=tenacity.stop_after_attempt(4),
    retry_error_callback=lambda state: state.outcome and state.outcome.result(),
)
def _post(url: str, message: dict[str, Any]) -> httpx.Response:
    return httpx.post(url, json=message, timeout=_TIMEOUT_SECONDS)
