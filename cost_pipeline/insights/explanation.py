"""The answer to "why did the bill move?". Its JSON form is published, so fields are only added."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal

from msgspec import Struct

from cost_pipeline.insights.findings import CostStep, Spike
from cost_pipeline.insights.movement import Cause, Movement
from cost_pipeline.insights.nodes import NodeKey
from cost_pipeline.insights.periods import Period
from cost_pipeline.insights.predictions import MethodError, Outcome
from cost_pipeline.words import count


class Focus(Struct, frozen=True):
    """The part of the bill that was asked about: a team, or a workload and its dbt tests."""

    name: str
    team: str | None = None
    subjects: tuple[str, ...] = ()


class Explanation(Struct, frozen=True, kw_only=True):
    schema_version: int = 1
    currency: str
    window: Period
    node: str | None = None
    focus: Focus | None = None
    change: Movement | None
    """None when the ledger does not hold two periods to compare."""
    steps: tuple[CostStep, ...]
    """Those of dbt nodes in production. Rises before falls, largest first."""
    other_steps: tuple[CostStep, ...] = ()
    """Those of every other workload."""
    spikes: tuple[Spike, ...] = ()
    unlisted_steps: tuple[CostStep, ...] = ()
    """Those before the window that still explain part of `change`."""
    unlisted_spikes: tuple[Spike, ...] = ()
    """Likewise, and those that come every month."""
    searched_for_steps: bool = True
    predictions: tuple[Outcome, ...]
    methods: tuple[MethodError, ...]
    notices: tuple[str, ...] = ()


@dataclass(frozen=True)
class StepGroup:
    """The steps blamed on one merge, or one step that has none."""

    monthly: Decimal
    """For a merge whose effect is measured, that figure, so that it reads the same everywhere."""
    steps: list[CostStep]

    @property
    def rest(self) -> Decimal:
        """What the merge's other nodes added, each too little for a step."""
        return self.monthly - _net(self.steps)


def step_groups(why: Explanation) -> list[StepGroup]:
    """Rises before falls, largest first."""
    by_cause = defaultdict(list)
    for step in (*why.steps, *why.other_steps):
        by_cause[step.commit or step].append(step)
    measured = {} if why.focus else {each.commit: each.actual for each in why.predictions}
    groups = []
    for steps in by_cause.values():
        actual = measured.get(steps[0].commit or "")
        groups.append(StepGroup(_net(steps) if actual is None else actual, steps))
    return sorted(groups, key=lambda group: (group.monthly < 0, -abs(group.monthly)))


def _net(steps: Iterable[CostStep]) -> Decimal:
    return sum((step.monthly for step in steps), Decimal(0))


@dataclass(frozen=True)
class Driver:
    """A cause as a reader wants it: one workload, or all the nodes that one merge moved."""

    amount: Decimal
    """What it added between the two periods."""
    cause: Cause
    """Its largest part."""
    other_nodes: int
    step: CostStep | None
    monthly: Decimal | None
    """What its steps add to a whole month."""
    spike: Spike | None

    @property
    def others(self) -> str:
        return f" and {count(self.other_nodes, 'more node')}" if self.other_nodes else ""


def drivers_of(why: Explanation) -> list[Driver]:
    """The largest that pushed the way the total went, then the rest by size, either way."""
    if why.change is None:
        return []
    change = why.change
    both = Period(change.before.start, change.after.end)
    monthly = {step: group.monthly for group in step_groups(why) for step in group.steps}
    monthly |= {step: step.monthly for step in why.unlisted_steps}
    spikes = (*why.spikes, *why.unlisted_spikes)
    steps = [step for step in monthly if both.start < step.date <= both.end]
    by_key = defaultdict(list)
    for cause in change.causes:
        by_key[NodeKey(cause.project, cause.subject)].append(cause)
    groups: dict[str | NodeKey, list[tuple[Cause, CostStep | None]]] = defaultdict(list)
    for key, causes in by_key.items():
        amount = sum((cause.amount for cause in causes), Decimal(0))
        step = next((s for s in steps if s.key == key and s.monthly * amount > 0), None)
        groups[step.commit if step and step.commit else key] += [(cause, step) for cause in causes]

    drivers = []
    for group in groups.values():
        amount = sum((cause.amount for cause, _ in group), Decimal(0))
        cause, step = max(group, key=lambda pair: pair[0].amount * amount)
        others = len({each.subject for each, _ in group}) - 1
        # A spike in the earlier period shows as a fall.
        period = change.after if amount > 0 else change.before
        spike = next(
            (s for s in spikes if s.subject == cause.subject and s.period.overlaps(period)), None
        )
        drivers.append(Driver(amount, cause, others, step, monthly[step] if step else None, spike))
    drivers.sort(key=lambda each: -abs(each.amount))
    lead = next((each for each in drivers if each.amount * change.change > 0), None)
    return sorted(drivers, key=lambda each: each is not lead)
