"""Why a warehouse failed or refused, in words that are the same on every platform."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from cost_pipeline.errors import MissingExtraError, ServiceError

Reason = Literal[
    "not_found",
    "invalid",
    "denied",
    "credentials",
    "rate_limited",
    "unavailable",
    "over_cap",
    "timeout",
    "too_large",
    "failed",
]

_WORDING: dict[Reason, tuple[str, str]] = {
    "not_found": ("could not find something", "Check its name and location."),
    "invalid": ("rejected the query", "Correct the SQL."),
    "denied": ("denied access", "Run `cost-pipeline doctor` to see which grant is missing."),
    "credentials": ("has no valid credentials", "Sign in again, or renew the token or key."),
    "rate_limited": ("is limiting requests", "Try again later, or raise the quota."),
    "unavailable": ("is not answering", "Check the address and the network, then try again."),
    "over_cap": ("would bill more than the cap", "Read less, or raise the cap."),
    "timeout": ("did not finish in time", "Read less, or raise `query_seconds`."),
    "too_large": ("cannot return so large a result", "Read less at a time."),
    "failed": ("could not finish the query", "Try again."),
}


class WarehouseError(ServiceError):
    """`detail` is the service's own text. It can quote SQL, so keep it out of comments."""

    def __init__(self, platform: str, reason: Reason, detail: str, fix: str = "") -> None:
        happened, usual_fix = _WORDING[reason]
        super().__init__(f"{platform} {happened}: {detail.strip().rstrip('.')}.", fix or usual_fix)
        self.platform = platform
        self.reason = reason
        self.detail = detail

    def advised(self, fixes: dict[Reason, str]) -> "WarehouseError":
        """The same failure with a better fix, from a caller who knows what was being read."""
        fix = fixes.get(self.reason, self.fix)
        return WarehouseError(self.platform, self.reason, self.detail, fix)


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wrap the import of an optional client, so that its absence names the install command."""
    try:
        yield
    except ImportError as error:
        raise MissingExtraError(extra) from error
