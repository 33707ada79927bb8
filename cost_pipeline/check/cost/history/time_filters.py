"""How a change moves the time filters of a node's query, and of the views that it reads."""

from dataclasses import dataclass
from decimal import Decimal

from cost_pipeline.check.cost.walks import inputs, is_virtual
from cost_pipeline.check.edits.statements import SIDES
from cost_pipeline.check.next_run.comparison import Comparison
from cost_pipeline.sql.volume import windows


@dataclass
class PeriodChange:
    ratio: Decimal | None = Decimal(1)
    """How many times as many days the edited filters keep; None if that cannot be told."""
    loses_a_filter: bool = False
    gains_a_filter: bool = False


def period_change(comparison: Comparison, uid: str) -> PeriodChange:
    change, ratio = PeriodChange(), Decimal(1)
    for other in rewritten_inputs(comparison, uid):
        old, new = (
            windows(comparison.sql(side, other).incremental or "", comparison.dialect)
            for side in SIDES
        )
        lost, won = old - new, new - old
        if lost and won:
            before, after = ([window.days for window in side] for side in (lost, won))
            if len(before) != 1 or len(after) != 1 or not (before[0] and after[0]):
                return PeriodChange(None)
            ratio *= Decimal(str(after[0])) / Decimal(str(before[0]))
        else:
            change.loses_a_filter |= bool(lost)
            change.gains_a_filter |= bool(won)
    change.ratio = ratio
    return change


def rewritten_inputs(comparison: Comparison, uid: str) -> list[str]:
    """The node and the views that it reads, where their SQL is edited."""
    return [
        other
        for other in sorted({uid} | inputs(comparison, "head", uid))
        if other in comparison.edits
        and comparison.edits[other].sql_changed
        and (other == uid or is_virtual(comparison.head.nodes.get(other)))
        and other in comparison.base.nodes
    ]
