"""The `pipeline` section: where and when the asset graph runs."""

import re
from dataclasses import dataclass
from datetime import date


@dataclass(frozen=True)
class PipelineSettings:
    key_prefix: str = ""
    """Put before every asset key, group, job, sensor, schedule and pool in a shared deployment."""
    first_day: date = date(2025, 1, 1)
    """The first daily partition of the pull assets."""
    first_pull_days: int = 56
    """How many past days a platform's first pull reads."""
    pull_cron: str = "0 6 * * *"
    """When each platform is pulled, in UTC. The ledger, the report and the alerts follow."""
    report_cron: str = "0 8 * * *"
    """When the report and the alerts run even with no new data, so that a stale source alerts."""
    state_url: str | None = None
    """A bucket folder, such as `gs://bucket/cost`, where `run` keeps its state between runs."""
    state_lease_minutes: float = 2
    """How long a killed `run` keeps others out of the bucket. A live one renews its lease."""

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[A-Za-z0-9_]*", self.key_prefix):
            raise ValueError("`key_prefix` can hold only letters, digits and underscores")
        if self.first_pull_days <= 0 or self.state_lease_minutes <= 0:
            raise ValueError("`first_pull_days` and `state_lease_minutes` must be above zero")
