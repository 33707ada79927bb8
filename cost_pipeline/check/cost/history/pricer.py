"""Price a node from its observed cost, and from how the change alters what it reads.

A build's cost is split among the tables that it reads. Each table's share is then scaled by the
width of the columns and the number of days read: twice the days, twice the cost. A table that the
node did not read before is priced from its other readers (see `observations.py`).
"""

from decimal import Decimal

from cost_pipeline.check.cost.amounts import INFINITY, NOTHING, ZERO, Range
from cost_pipeline.check.cost.history.observations import SLACK, Observations
from cost_pipeline.check.cost.quotes import FREE, Billing, Cost, Gap, Quote
from cost_pipeline.check.cost.reads import EVERY_COLUMN, Read, is_fixed
from cost_pipeline.check.cost.report import Method
from cost_pipeline.check.cost.table_changes import (
    PeriodChange,
    keeps_its_period,
    period_change,
    rewritten_inputs,
    row_changes,
)
from cost_pipeline.check.cost.usage import Usage
from cost_pipeline.check.edits.statements import SIDES
from cost_pipeline.check.next_run.comparison import Comparison
from cost_pipeline.check.next_run.through_views import node_on, runs_sql
from cost_pipeline.manifest.project import Node

_COPIES = "partition_by.copy_partitions"
_TEXT_SLACK = 20
"""Like `SLACK`, for a text column that is newly read: its values may be far wider than we
assume."""
_MONTH_SLACK = Decimal("1.25")
"""The factor by which a month's builds may differ from the typical build that was observed."""
_LOGIC_SLACK = Decimal("0.25")
"""Where compute time is billed, new SQL over the same inputs may move the cost by this fraction."""


class HistoryPricer:
    def __init__(self, comparison: Comparison, usage: Usage) -> None:
        self._comparison = comparison
        self._seen = Observations(comparison, usage)

    def quote(self, uid: str, billing: Billing) -> Quote:
        base, head = (node_on(self._comparison, side, uid) for side in SIDES)
        seen = self._seen.cost(uid) if runs_sql(base) else None
        method: Method = "peers" if seen is None else "history"
        if seen is None:
            before = self._seen.from_peers("base", uid) if runs_sql(base) else NOTHING
            after = self._seen.from_peers("head", uid) if runs_sql(head) else NOTHING
            if billing.by_time and runs_sql(head) and after == NOTHING:
                after = self._seen.any_build  # It reads no table, but still takes compute time.
            delta = after - before
            if (
                runs_sql(base)
                and runs_sql(head)
                and self._reads_the_same(uid)
                and not billing.by_time
            ):
                delta = NOTHING
        else:
            assert base is not None
            before = Range.exactly(seen)
            delta = -before.widened(_MONTH_SLACK)
            if head is not None and runs_sql(head):
                delta = self._change(base, head, seen, billing.by_time).at_least(-seen)
            after = before + delta
        gap = None
        if delta.expected is None:
            gap = Gap("no_history", "history does not show what it will now read")
            if seen is None:
                gap = Gap("no_history", "neither it nor another reader of its tables has a history")
        return Quote(
            Cost(before, method) if runs_sql(base) else FREE,
            Cost(after, method) if runs_sql(head) else FREE,
            delta,
            method,
            billing,
            gap,
        )

    def full_refresh(self, uid: str) -> Cost:
        """The cost of reading each of the node's tables whole, and at least that of a normal
        run."""
        reads = self._seen.reads("head", uid)
        if not reads:
            return Cost()
        whole = (
            self._seen.new_read("head", table, Read(read.columns)) for table, read in reads.items()
        )
        return Cost(sum(whole, NOTHING).at_least(self._seen.cost(uid) or ZERO), "peers")

    def _reads_the_same(self, uid: str) -> bool:
        base, head = self._comparison.base.nodes[uid], self._comparison.head.nodes[uid]
        reads = self._seen.reads("base", uid)
        return (
            reads is not None
            and reads == self._seen.reads("head", uid)
            and _writes(base) == _writes(head)
            and period_change(self._comparison, uid) == PeriodChange()
            and all(keeps_its_period(self._comparison, table) for table in reads)
            and not any(any(row_changes(self._comparison, table)) for table in reads)
        )

    def _change(self, base: Node, head: Node, seen: Decimal, by_time: bool) -> Range:
        """How far a run that costs `seen` today will move, added up table by table."""
        uid = head.unique_id
        before, after = self._seen.reads("base", uid), self._seen.reads("head", uid)
        period = period_change(self._comparison, uid)
        if before is None or after is None or period.ratio is None:
            return Range(-seen, None, INFINITY)
        shares = self._seen.shares(uid, before)
        delta, factors = _other_filters(period, before, after, seen), [NOTHING]
        for table in before.keys() | after.keys():
            old, new = before.get(table), after.get(table)
            paid = seen * shares.get(table, ZERO)
            if old and new and old.windowed == new.windowed:
                span = period.ratio if new.windowed else Decimal(1)
                factors.append(self._growth(table, old, new, span))
                delta += factors[-1] * paid + self._resized(table, new, paid)
            elif old and new:
                delta += _after_filter_change(
                    self._seen.new_read("head", table, new), paid, new.windowed
                )
            elif new:
                delta += self._seen.new_read("head", table, new)
            else:
                delta += Range.around(-paid, -seen, -seen if len(before) == 1 else ZERO)
        if len(before) > 1:  # The split is a guess: one table may account for all of the cost.
            ends = [end * seen for factor in factors for end in (factor.low, factor.high)]
            delta += Range.around(ZERO, *ends)
        if period.ratio != 1 and base.is_incremental and base.config.unique_key:
            delta = delta.or_nothing()  # Most of a MERGE's cost may be its read of the target.
        # A temporary table adds one read of the increment.
        delta += Range.around(ZERO, seen * (_is_staged(head) - _is_staged(base)))
        if _writes(base) != _writes(head):
            most = ZERO if _merges_less(base, head) else INFINITY
            delta += Range(-seen if head.is_incremental else ZERO, None, most)
        elif by_time and rewritten_inputs(self._comparison, uid):
            delta += Range.around(ZERO, -seen * _LOGIC_SLACK, seen * _LOGIC_SLACK)
        return delta

    def _growth(self, table: str, old: Read, new: Read, span: Decimal) -> Range:
        """The fraction by which the read of one table grows: 0.5 is half as much again. `span` is
        the factor by which its days change. The widths of added and of dropped columns are separate
        guesses, so their errors do not cancel."""
        was = self._seen.width("base", table, old)
        change = Range.exactly(self._seen.width("head", table, new) / was - 1).widened(SLACK)
        if EVERY_COLUMN not in old.columns | new.columns:
            won, lost = new.columns - old.columns, old.columns - new.columns
            widths = (
                int(self._seen.width("head", table, Read(frozenset({column})))) for column in won
            )
            gains = (
                Range.exactly(size / was).widened(SLACK if is_fixed(size) else _TEXT_SLACK)
                for size in widths
            )
            loss = self._seen.width("base", table, Read(lost)) / was if lost else ZERO
            change = sum(gains, -Range.exactly(loss).widened(SLACK))
        return change * span + Range.exactly(span - 1).widened(SLACK)

    def _resized(self, table: str, read: Read, paid: Decimal) -> Range:
        """How a reader's cost moves because the change alters which days or rows `table` holds."""
        if keeps_its_period(self._comparison, table):
            may_grow, may_shrink = row_changes(self._comparison, table)
            most = self._seen.build_cost("head", table).high if may_grow else ZERO
            most *= min(self._seen.part(table, read) * SLACK, Decimal(1))
            return Range(-paid * may_shrink, ZERO, max(most - paid, ZERO))
        period = period_change(self._comparison, table)
        if period == PeriodChange(gains_a_filter=True):
            return Range(-paid, None, ZERO)
        if period.ratio is None or period.ratio == 1 or period.loses_a_filter:
            return Range(-paid, None, INFINITY)
        growth = Range.exactly(paid * (period.ratio - 1)).widened(SLACK)
        return Range(growth.low, ZERO, growth.high).or_nothing() if read.windowed else growth


def _other_filters(
    period: PeriodChange, before: dict[str, Read], after: dict[str, Read], seen: Decimal
) -> Range:
    """One of several time filters on a table is added or removed. History cannot tell how many
    days that wins or loses, only in which direction the cost moves."""
    old, new = ({t for t, read in reads.items() if read.windowed} for reads in (before, after))
    loosened = bool(old & new) and period.loses_a_filter and old <= new
    tightened = bool(old & new) and period.gains_a_filter and new <= old
    if not (loosened or tightened):
        return NOTHING
    return Range(-seen * tightened, None, INFINITY if loosened else ZERO)


def _is_staged(node: Node) -> bool:
    """dbt writes the new rows to a temporary table first, to compare its columns with the
    target's."""
    return node.is_incremental and node.config.on_schema_change != "ignore"


def _merges_less(base: Node, head: Node) -> bool:
    """Whether writing the rows can only get cheaper: the MERGE loses its key, gains predicates, or
    is replaced by free copy jobs."""
    old, new = base.config, head.config
    if not (base.is_incremental and head.is_incremental):
        return False
    if new.option(_COPIES) and not old.option(_COPIES):
        return _writes(base)[:-1] == _writes(head)[:-1]
    return (
        {old.incremental_strategy, new.incremental_strategy} <= {None, "merge"}
        and {*new.unique_key} <= {*old.unique_key}
        and {*old.incremental_predicates} <= {*new.incremental_predicates}
    )


def _after_filter_change(others_pay: Range, paid: Decimal, now_windowed: bool) -> Range:
    """The change in cost when a read gains a time filter, which can only save, or loses one, which
    can only cost more. `others_pay` is the new read's cost as estimated from peers."""
    if not now_windowed:
        return others_pay.at_least(paid) - Range.exactly(paid)
    expected = None if others_pay.expected is None else min(others_pay.expected - paid, ZERO)
    return Range(-paid, expected, ZERO)


def _writes(node: Node) -> tuple[object, ...]:
    """The settings that decide how dbt writes an incremental model's rows, for comparing two
    sides."""
    config = node.config
    if not node.is_incremental:
        return ()
    strategy = config.incremental_strategy or "merge"
    overwrites = strategy in ("insert_overwrite", "microbatch")
    return (
        strategy,
        bool(config.unique_key),
        config.incremental_predicates,
        (config.lookback, config.batch_size) if strategy == "microbatch" else None,
        config.other.get("partitions") if overwrites else None,
        config.option(_COPIES) if overwrites else None,
    )
