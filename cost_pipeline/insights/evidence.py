"""Says what differs between a workload's days before a change in cost and after it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from cost_pipeline.check.cost.usage import DAYS_A_MONTH
from cost_pipeline.words import some

Factor = Literal[
    "runs", "failures", "run_time", "size", "bytes", "readers", "price", "usage", "prepaid", "team"
]

_LEAST_RATIO = 1.15
_LEAST_PART = 0.25
"""How much of the change in cost a factor must account for, to be named."""
_NAMED = 3
_STORED, _SCANNED = "gibibyte month", "TiB"


@dataclass(frozen=True)
class Activity:
    """What a workload did and cost, on an average day of one period. None is not known."""

    runs: float | None = None
    failed_runs: float | None = None
    run_ms: float | None = None
    bytes: float | None = None
    size: float | None = None
    """The mean number of machines, replicas or slots while it was up."""
    size_name: str | None = None
    quantity: float | None = None
    unit: str | None = None
    prepaid_cost: float = 0
    cost_by: dict[str, dict[str | None, float]] = field(default_factory=dict)
    """Its cost by `team`, `principal`, `client`, `sku` and `workload`."""

    def split(self, key: str) -> dict[str | None, float]:
        return self.cost_by.get(key, {})

    @property
    def cost(self) -> float:
        return sum(self.split("team").values())

    @property
    def main_sku(self) -> str | None:
        skus = self.split("sku")
        return max(skus, key=skus.__getitem__, default=None)

    @property
    def is_sql(self) -> bool:
        """Most of its cost is that of statements, which alone have a client."""
        return self.split("client").get(None, 0) < self.cost / 2

    @property
    def hourly_usage(self) -> float | None:
        """Billed units for each hour that it runs: the size of its compute, where no table says."""
        if self.unit and not self.is_sql and self.quantity and self.run_ms:
            return self.quantity / self.run_ms * 3_600_000
        return None

    def per_run(self, amount: float | None) -> float | None:
        return amount / self.runs if amount and self.runs else None


@dataclass(frozen=True)
class Contrast:
    before: Activity
    after: Activity
    leaders: tuple[str, ...] = ()
    """For a sum of workloads, the names of those that moved it, the most first."""
    everyones: "Contrast | None" = None
    """When this is one team's part of a workload: the whole of it."""

    def movers(self, key: str) -> list[tuple[str | None, float]]:
        """Each team, principal, SKU or workload that moved as the whole did, the most first."""
        old, new = self.before.split(key), self.after.split(key)
        moved = {name: new.get(name, 0) - old.get(name, 0) for name in old | new}
        whole = self.after.cost - self.before.cost
        shares = [(name, amount / whole) for name, amount in moved.items() if amount * whole > 0]
        return sorted(shares, key=lambda each: (-each[1], each[0] or ""))

    @property
    def team(self) -> str | None:
        """On compute that teams share, the one whose use changed most."""
        return next((team for team, _ in self.movers("team")), None)

    def explains(self, old: float | None, new: float | None) -> bool:
        """A measure moved as the cost did, and far enough to account for a good part of it."""
        if not (old and new) or min(old, new, self.before.cost, self.after.cost) <= 0:
            return False
        moved, cost_moved = math.log(new / old), math.log(self.after.cost / self.before.cost)
        least = max(math.log(_LEAST_RATIO), _LEAST_PART * abs(cost_moved))
        return moved * cost_moved > 0 and abs(moved) >= least


def factors_of(contrast: Contrast, *, run: str, is_one_day: bool = False) -> dict[Factor, str]:
    """A sentence for each thing that changed with the cost. `run` is "build", "query" or "run"."""
    before, after = contrast.before, contrast.after
    if handed := _change_of_team(contrast):
        return {"team": handed}
    if before.cost <= 0:
        found = dict(_first_seen(after, run, "" if is_one_day else " a day"))
    else:
        found = dict([*_work(contrast, run), *_readers(contrast), *_price(contrast)])
    if not found and contrast.explains(before.quantity, after.quantity):
        found["usage"] = _usage(before.quantity or 0, after.quantity or 0, after.unit)
        is_shared = after.is_sql and after.unit != _SCANNED
        if is_shared and before.run_ms and not contrast.explains(before.run_ms, after.run_ms):
            found["usage"] += (
                " Its own running time does not explain that: its share of the compute also "
                "depends on what runs beside it."
            )
    if after.prepaid_cost > after.cost / 2 > 0:
        found["prepaid"] = "It runs mostly on prepaid capacity, so the bill may have moved less."
    return found


def _change_of_team(contrast: Contrast) -> str:
    """Another team's cost moved the other way by most of as much, so the bill hardly did."""
    whole, moved = contrast.everyones, contrast.after.cost - contrast.before.cost
    if not whole or not moved or (whole.after.cost - whole.before.cost) / moved > _LEAST_PART:
        return ""
    old, new = whole.before.split("team"), whole.after.split("team")
    other = min(old | new, key=lambda team: (new.get(team, 0) - old.get(team, 0)) / moved)
    whose = f"the team `{other}`" if other else "spend with no team"
    way = "came from" if moved > 0 else "went to"
    return f"That cost {way} {whose}, so the bill as a whole hardly changed."


def _usage(old: float, new: float, unit: str | None) -> str:
    if unit == _STORED:
        held = (_bytes(each * DAYS_A_MONTH * 2**30) for each in (old, new))
        return "The storage that is billed went from about {} to {}.".format(*held)
    return f"A day's billed usage went from {_number(old)} to {_number(new)} {unit or 'units'}."


def _first_seen(after: Activity, run: str, when: str) -> Iterator[tuple[Factor, str]]:
    if after.runs:
        each = after.per_run(after.bytes)
        read = f", and a {run} read {_bytes(each)}" if each else ""
        times = "once" if round(after.runs, 1) == 1 else f"{_number(after.runs)} times"
        yield "runs", f"It ran {times}{when}{read}."
    if names := [f"`{name}`" for name in sorted(filter(None, after.split("principal")))]:
        yield "readers", f"It was run by {some(names, _NAMED)}."


def _work(contrast: Contrast, run: str) -> Iterator[tuple[Factor, str]]:
    before, after = contrast.before, contrast.after
    if contrast.explains(before.runs, after.runs):
        runs = "Queries" if run == "query" else f"{run.capitalize()}s"
        yield "runs", f"{runs} a day went from {_number(before.runs)} to {_number(after.runs)}."
    failed = (after.failed_runs or 0) - (before.failed_runs or 0)
    if after.cost > before.cost and after.runs and failed > _LEAST_PART * after.runs:
        moved = f"from {_number(before.failed_runs)} to {_number(after.failed_runs)}"
        yield "failures", f"Failures a day went {moved}."
    if before.size_name and after.size_name and before.size_name != after.size_name:
        yield "size", f"Its compute went from `{before.size_name}` to `{after.size_name}`."
    elif contrast.explains(before.size, after.size):
        moved = f"from {_number(before.size)} to {_number(after.size)}"
        yield "size", f"Its mean size went {moved} machines, replicas or slots."
    elif contrast.explains(before.hourly_usage, after.hourly_usage):
        moved = f"from {_number(before.hourly_usage)} to {_number(after.hourly_usage)}"
        yield "size", f"An hour of running went {moved} {after.unit}: its compute changed."
    old, new = before.per_run(before.bytes), after.per_run(after.bytes)
    if old and new and contrast.explains(old, new):
        # Reading more takes longer too, which would say the same thing twice.
        yield "bytes", f"A {run} read {_bytes(new)}, against {_bytes(old)} before."
        return
    old, new = before.per_run(before.run_ms), after.per_run(after.run_ms)
    if old and new and contrast.explains(old, new):
        # A query's time is summed over its slots, and can be far longer than anyone waited.
        took = f"used {_duration(new)} of compute" if after.is_sql else f"took {_duration(new)}"
        yield "run_time", f"A {run} {took}, against {_duration(old)} before."


def _readers(contrast: Contrast) -> Iterator[tuple[Factor, str]]:
    known = contrast.before.split("principal")
    new = [
        (name, part) for name, part in contrast.movers("principal") if name and name not in known
    ]
    if sum(part for _, part in new) >= 2 * _LEAST_PART:
        names = some([f"`{name}`" for name, _ in new], _NAMED)
        yield "readers", f"Most of the rise is from {names}, who had not run it before."


def _price(contrast: Contrast) -> Iterator[tuple[Factor, str]]:
    before, after = contrast.before, contrast.after
    if before.main_sku and after.main_sku and before.main_sku != after.main_sku:
        yield "price", f"It is billed mostly as `{after.main_sku}`, no longer `{before.main_sku}`."
    elif before.quantity and after.quantity:
        old, new = before.cost / before.quantity, after.cost / after.quantity
        if contrast.explains(old, new):
            yield "price", f"The price of what it uses changed by {new / old - 1:+.0%}."


def _number(value: float | None) -> str:
    return f"{value:,.0f}" if value and value >= 100 else f"{value or 0:.3g}"


def _bytes(amount: float) -> str:
    units = ("bytes", "KiB", "MiB", "GiB", "TiB", "PiB")
    power = min(len(units) - 1, int(math.log(max(amount, 1), 1024)))
    return f"{_number(amount / 1024**power)} {units[power]}"


def _duration(ms: float) -> str:
    seconds = ms / 1000
    if seconds < 120:
        return f"{_number(round(seconds, 1))} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{_number(round(seconds / 3600, 1))} h"
