"""Causes as a reader wants them: the nodes that one merge moved count as one."""

from collections import defaultdict
from decimal import Decimal
from typing import NamedTuple

from cost_pipeline.insights.blame import Step
from cost_pipeline.insights.explanation import Explanation
from cost_pipeline.insights.movement import Cause
from cost_pipeline.insights.nodes import node_name

_PLATFORMS = {"bigquery": "BigQuery", "databricks": "Databricks"}


class Driver(NamedTuple):
    amount: Decimal
    cause: Cause
    """Its largest part."""
    step: Step | None
    other_nodes: int

    @property
    def name(self) -> str:
        subject = self.cause.subject
        return node_name(subject) if self.cause.is_node else _PLATFORMS.get(subject, subject)

    @property
    def others(self) -> str:
        count = self.other_nodes
        return f" and {count} more {'node' if count == 1 else 'nodes'}" if count else ""


def drivers_of(why: Explanation) -> list[Driver]:
    """Largest first, those that pushed the way the total went before the rest."""
    if why.change is None:
        return []
    change = why.change
    steps = [step for step in why.steps if change.before.start < step.date <= change.after.end]
    groups = defaultdict(list)
    for cause in change.causes:
        own = (step for step in steps if step.key == (cause.project, cause.subject))
        step = next((step for step in own if step.monthly * cause.amount > 0), None)
        groups[step.commit if step and step.commit else cause].append((cause, step))

    drivers = []
    for group in groups.values():
        amount = sum((cause.amount for cause, _ in group), Decimal(0))
        cause, step = max(group, key=lambda pair: pair[0].amount * amount)
        drivers.append(Driver(amount, cause, step, len({each.subject for each, _ in group}) - 1))
    return sorted(drivers, key=lambda each: (each.amount * change.change < 0, -abs(each.amount)))
