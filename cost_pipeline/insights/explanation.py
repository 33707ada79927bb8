"""The answer to "why did the bill move?". Its JSON form is published, so fields are only added."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from msgspec import Struct

from cost_pipeline.insights.blame import Blamer, CostStep
from cost_pipeline.insights.movement import Movement, Part
from cost_pipeline.insights.nodes import NodeKey
from cost_pipeline.insights.periods import Period
from cost_pipeline.insights.predictions import MethodError, Outcome
from cost_pipeline.insights.steps import Day, Shift, find_shifts


@dataclass(frozen=True)
class History:
    """The days of a production node, or of another `part` of the bill, at a steady price."""

    key: NodeKey
    platform: str
    days: Sequence[Day]
    part: Part | None = None


class Explanation(Struct, frozen=True, kw_only=True):
    schema_version: int = 1
    currency: str
    window: Period
    node: str | None = None
    change: Movement | None
    """None when the window is too short for two periods."""
    steps: tuple[CostStep, ...]
    """Rises before falls, largest first."""
    other_steps: tuple[CostStep, ...] = ()
    """Those of other clients, idle time, CI, development and spend with no query."""
    searched_for_steps: bool = True
    predictions: tuple[Outcome, ...]
    methods: tuple[MethodError, ...]
    notices: tuple[str, ...] = ()


def shifts_of(
    histories: Sequence[History], floor: float, blamer: Blamer | None = None
) -> list[tuple[History, Shift]]:
    return [
        (history, shift)
        for history in histories
        for shift in find_shifts(
            history.days, floor, blamer.deploy_days(history.key) if blamer else ()
        )
    ]


def explain_steps(histories: Sequence[History], floor: float, blamer: Blamer) -> list[CostStep]:
    steps = [
        blamer.explain(history.key, history.platform, shift, history.part)
        for history, shift in shifts_of(histories, floor, blamer)
    ]
    return sorted(
        steps, key=lambda step: (step.monthly < 0, -abs(step.monthly), step.node, step.date)
    )


def by_node(histories: Sequence[History]) -> Mapping[NodeKey, Sequence[Day]]:
    """Each node's days, on the platform where it costs most."""
    ordered = sorted(histories, key=lambda history: sum(day.cost for day in history.days))
    return {history.key: history.days for history in ordered}
