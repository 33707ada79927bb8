"""The `check.cost` section: how much dearer a change may make things."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

from cost_pipeline.errors import InputError


@dataclass(frozen=True)
class CostLimits:
    max_monthly_increase: Decimal | None = None
    """The most that a change may add to the monthly bill, in dollars."""
    max_run_increase: Decimal | None = None
    """The most that a change may add to one run of all that it touches, in dollars."""
    max_percent_increase: Decimal | None = None
    """The most, in percent, that a change may add to the cost of any existing node."""
    percent_floor: Decimal = Decimal(10)
    """A rise of up to this many dollars a month passes whatever its percentage."""
    max_one_off: Decimal | None = None
    """The most that the full refreshes which a change needs may cost, in dollars."""

    def __post_init__(self) -> None:
        for amount in (*self._maximums(), self.percent_floor):
            if amount is not None and not (Decimal(amount).is_finite() and amount >= 0):
                raise InputError(f"{amount} cannot be a cost limit.", "Give a number from 0 up.")

    @property
    def is_set(self) -> bool:
        return any(amount is not None for amount in self._maximums())

    def _maximums(self) -> tuple[Decimal | None, ...]:
        return (
            self.max_monthly_increase,
            self.max_run_increase,
            self.max_percent_increase,
            self.max_one_off,
        )


@dataclass(frozen=True)
class ScopedLimits(CostLimits):
    path: str | None = None
    """A folder or glob, from the dbt project or the repository, that these limits are for."""
    tag: str | None = None
    """A dbt tag that these limits are for."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.path or self.tag) or not self.is_set:
            raise InputError(
                "An entry of `check.cost.limits` is incomplete.",
                "Give it a `path` or a `tag`, and at least one limit.",
            )


@dataclass(frozen=True)
class CostPolicy(CostLimits):
    limits: tuple[ScopedLimits, ...] = ()
    """Limits for parts of the project. A node falls under the last entry that matches it, in
    place of the limits above."""
    ignore_paths: tuple[str, ...] = ()
    """Folders or globs whose changes are not priced."""
    unknown: Literal["blocking", "warning", "info"] = "blocking"
    """The severity of a cost that is unknown while a limit applies to it."""
    assumed_runs_per_month: Decimal = Decimal(30)
    """How often a node is taken to run when neither it nor its neighbours have a history."""
    capacity_pricing: bool = False
    """BigQuery runs this project on reserved slots, so a dry run's bytes have no price."""
    production_targets: tuple[str, ...] = ()
    """The dbt targets whose builds are production's. By default a build is production's when it
    writes the relations that the manifest names, and a target's name is only the fallback."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.assumed_runs_per_month <= 0:
            raise InputError(
                "`check.cost.assumed_runs_per_month` is not above 0.", "Write 30 for a daily run."
            )

    @property
    def has_limits(self) -> bool:
        return self.is_set or bool(self.limits)
