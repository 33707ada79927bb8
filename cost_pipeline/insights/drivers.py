"""Causes as a reader wants them: the nodes that one merge moved count as one."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal

from cost_pipeline.check.edits.cause_names import short_name
from cost_pipeline.insights.blame import CostStep
from cost_pipeline.insights.explanation import Explanation
from cost_pipeline.insights.movement import Cause
from cost_pipeline.insights.nodes import NodeKey
from cost_pipeline.words import count

PLATFORM_TITLES = {"bigquery": "BigQuery", "databricks": "Databricks"}


@dataclass(frozen=True)
class StepGroup:
    """The steps blamed on one merge, or one step that has none."""

    monthly: Decimal
    steps: list[CostStep]


def step_groups(why: Explanation) -> list[StepGroup]:
    """Rises before falls, largest first."""
    by_cause = defaultdict(list)
    for step in (*why.steps, *why.other_steps):
        by_cause[step.commit or step].append(step)
    groups = [StepGroup(_net(steps), steps) for steps in by_cause.values()]
    return sorted(groups, key=lambda group: (group.monthly < 0, -abs(group.monthly)))


def _net(steps: Iterable[CostStep]) -> Decimal:
    return sum((step.monthly for step in steps), Decimal(0))


@dataclass(frozen=True)
class Driver:
    amount: Decimal
    cause: Cause
    """Its largest part."""
    step: CostStep | None
    other_nodes: int
    monthly: Decimal
    """What its steps add to a whole month. `amount` is less when they fall within a period."""

    @property
    def name(self) -> str:
        subject = self.cause.subject
        return short_name(subject) if self.cause.is_node else PLATFORM_TITLES.get(subject, subject)

    @property
    def others(self) -> str:
        return f" and {count(self.other_nodes, 'more node')}" if self.other_nodes else ""


def drivers_of(why: Explanation) -> list[Driver]:
    """The largest that pushed the way the total went, then the rest by size, either way."""
    if why.change is None:
        return []
    change = why.change
    steps = [
        step
        for step in (*why.steps, *why.other_steps)
        if change.before.start < step.date <= change.after.end
    ]
    groups = defaultdict(list)
    for cause in change.causes:
        own = (step for step in steps if step.key == NodeKey(cause.project, cause.subject))
        step = next((step for step in own if step.monthly * cause.amount > 0), None)
        groups[step.commit if step and step.commit else cause].append((cause, step))

    drivers = []
    for group in groups.values():
        amount = sum((cause.amount for cause, _ in group), Decimal(0))
        cause, step = max(group, key=lambda pair: pair[0].amount * amount)
        others = len({each.subject for each, _ in group}) - 1
        related = [each for each in steps if step and step.commit and each.commit == step.commit]
        drivers.append(Driver(amount, cause, step, others, _net(related or filter(None, [step]))))
    drivers.sort(key=lambda each: -abs(each.amount))
    lead = next((each for each in drivers if each.amount * change.change > 0), None)
    return sorted(drivers, key=lambda each: each is not lead)
