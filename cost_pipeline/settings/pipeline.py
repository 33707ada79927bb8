"""The `pipeline` section: where and when the asset graph runs."""

from dataclasses import dataclass


@dataclass(frozen=True)
class PipelineSettings:
    key_prefix: str = ""
    """Put before every asset key, group, job, sensor, schedule and pool in a shared deployment."""
