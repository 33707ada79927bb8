"""How current each source table is."""

from datetime import datetime, timedelta

from msgspec import Struct


class Source(Struct, frozen=True, kw_only=True):
    name: str
    platform: str
    origin: str
    covered_until: datetime | None
    last_success_at: datetime | None
    problem: str | None
    """Why it is stale; None when it is fresh."""
    stalled: bool
    """Its pulls fail or have stopped. Old days arriving now are a backfill, not a stall."""


def assess(
    name: str,
    platform: str,
    origin: str,
    *,
    covered_until: datetime | None,
    last_success_at: datetime | None,
    failed: bool,
    now: datetime,
    patience: timedelta,
) -> Source:
    silent = last_success_at is None or now - last_success_at > patience
    behind = covered_until is not None and now - covered_until > patience
    problem = None
    # The platform's own error text stays out: it can quote SQL.
    if failed:
        problem = "its last pull failed"
    elif behind:
        problem = f"it ends on {covered_until:%Y-%m-%d}"
    elif silent:
        problem = f"it has not been loaded for over {patience.days} days"
    return Source(
        name=name,
        platform=platform,
        origin=origin,
        covered_until=covered_until,
        last_success_at=last_success_at,
        problem=problem,
        stalled=origin == "pull" and (failed or silent),
    )
