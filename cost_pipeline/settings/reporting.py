"""The `report` and `alerts` sections."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ReportSettings:
    pass


@dataclass(frozen=True)
class AlertSettings:
    pass
