"""Posts to a Slack incoming webhook. The URL is the secret, so it stays out of errors and logs."""

from typing import Any

import httpx

from cost_pipeline.errors import InputError, ServiceError
from cost_pipeline.rest import Client, RefusedError, Service

_ADVICE = "Check that the webhook and its channel exist."
_SLACK = Service(
    "Slack",
    "the webhook's URL",
    lambda _: _ADVICE,
    retry_seconds=70,
    limit_seconds=1,
    attempts=4,
    has_secret_paths=True,
)


def post_message(url: str, message: dict[str, Any]) -> None:
    try:
        Client(_SLACK, {}).send("POST", url, json=message, repeatable=False)
    except httpx.InvalidURL:
        raise InputError("The webhook is not a URL.", "Copy it from Slack again.") from None


def probe_webhook(url: str) -> None:
    """Show that it exists, and post nothing: only a live webhook complains of an empty message."""
    try:
        post_message(url, {})
    except RefusedError as error:
        if error.status != httpx.codes.BAD_REQUEST:
            raise
    else:
        raise ServiceError("The URL accepts an empty message, so it is not Slack's.", _ADVICE)
