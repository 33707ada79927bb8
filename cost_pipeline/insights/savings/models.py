"""Savings on models: those nobody reads, those dbt left behind, and those rebuilt whole."""

import re
from collections.abc import Iterator
from decimal import Decimal

from cost_pipeline.check.edits.cause_names import short_name
from cost_pipeline.insights.nodes import NodeKey, is_test, node_type
from cost_pipeline.insights.periods import WEEK, per_month
from cost_pipeline.insights.savings.facts import Facts, ReadCoverage
from cost_pipeline.insights.savings.saving import (
    Saving,
    Unclaimed,
    a_month,
    sharing_caveat,
    source_of,
    times_a_day,
    worthwhile,
)

_LEAST_DAYS_UNREAD = 2 * WEEK
_LEAST_TO_GO_INCREMENTAL = Decimal(25)
_LEAST_SHARE_TO_GO_INCREMENTAL = 0.02
_DAYS_REBUILT = 3
_MOST_REBUILT = 0.25


def unread_models(facts: Facts, unclaimed: Unclaimed) -> Iterator[Saving]:
    """A table that only its own build and its tests read."""
    for key, rate in facts.rates.items():
        info = facts.lineage[key]
        # Reads of a view are recorded against the tables behind it.
        if node_type(key.node) != "model" or info.materialized not in ("table", "incremental"):
            continue
        children = facts.lineage.children(key)
        if info.has_consumers or not info.relation or not all(map(is_test, children)):
            continue
        coverage = _coverage(facts, rate.platform, info.relation)
        own = {key.node, *(test.node for test in children)}
        if not coverage or facts.readers.get(info.relation, frozenset()) - own:
            continue
        claimed = [each for each in (key, *children) if each in unclaimed]
        cost = sum(facts.rates[each].cost for each in claimed)
        if not worthwhile(cost):
            continue
        name = short_name(key.node)
        yield Saving(
            kind="unread_model",
            node=key.node,
            project=key.project,
            monthly=per_month(cost),
            certainty="estimated" if rate.shared else "measured",
            title=f"Stop building `{name}`, which nobody read",
            evidence=(
                f"It is built {times_a_day(rate.builds)} and, with its tests, costs "
                f"{a_month(facts, cost)}. No model or exposure depends on it.",
                _unread(facts, info.relation, coverage),
                *sharing_caveat(facts, claimed),
            ),
            action=f"Ask its owner, then in {source_of(info)} set:",
            edit="{{ config(enabled=false) }}",
            related=unclaimed.take(claimed),
        )


def abandoned_relations(facts: Facts, unclaimed: Unclaimed) -> Iterator[Saving]:
    """dbt never drops what it stops building."""
    for stale in facts.stale_relations:
        storage = facts.storage.get(stale.relation)
        coverage = _coverage(facts, stale.platform, stale.relation)
        if None in facts.readers.get(stale.relation, ()):
            reads = "Something outside dbt still read it, and gets stale data: move that first."
        elif coverage:
            reads = _unread(facts, stale.relation, coverage, by="outside dbt ")
        else:
            reads = "The ledger cannot show whether anything reads it."
        backtick = "``" if stale.platform == "databricks" else "\\`"
        quoted = ".".join(f"`{part.replace('`', backtick)}`" for part in stale.relation.split("."))
        yield Saving(
            kind="abandoned_relation",
            node=stale.key.node,
            project=stale.key.project,
            monthly=None if storage is None else per_month(storage),
            certainty="unknown" if storage is None else "measured",
            title=f"Drop `{stale.relation}`, which dbt no longer builds",
            evidence=(
                f"`{short_name(stale.key.node)}` last built it on {stale.last_built}, and no node "
                "in the project does now.",
                reads,
                "Its storage cost is unknown."
                if storage is None
                else f"Its storage costs {a_month(facts, storage)}.",
            ),
            action="Once nothing needs it, run:",
            edit=f"drop table {quoted};",
        )


def tables_to_make_incremental(facts: Facts, unclaimed: Unclaimed) -> Iterator[Saving]:
    """Incremental logic has a cost in upkeep, so only dear, frequent, growing rebuilds qualify."""
    for key, rate in facts.rates.items():
        if (
            facts.lineage[key].materialized == "table"
            and key in unclaimed
            and rate.builds >= 0.9
            and rate.growth is not None
            and 0 < rate.growth * _DAYS_REBUILT <= _MOST_REBUILT
            and rate.cost >= _LEAST_SHARE_TO_GO_INCREMENTAL * facts.daily_spend
            and per_month(rate.cost) >= _LEAST_TO_GO_INCREMENTAL
        ):
            yield _incremental(facts, key, rate.growth, unclaimed)


def _incremental(facts: Facts, key: NodeKey, growth: float, unclaimed: Unclaimed) -> Saving:
    rate, info, name = facts.rates[key], facts.lineage[key], short_name(key.node)
    unique_key, time = _unique_key(facts, key), info.time_column
    missing = [mark for mark, column in (("KEY", unique_key), ("TIME", time)) if not column]
    own = f", with your own {' and '.join(missing)} column" if missing else ""
    return Saving(
        kind="make_incremental",
        node=key.node,
        project=key.project,
        monthly=per_month(rate.cost * (1 - growth * _DAYS_REBUILT)),
        certainty="at_most",
        title=f"Make `{name}` incremental",
        evidence=(
            f"It is rebuilt whole {times_a_day(rate.builds)} for {a_month(facts, rate.cost)}, "
            f"and what it reads grows only {growth:.1%} a day.",
            f"The figure is all but the last {_DAYS_REBUILT} days of that. It needs old rows that "
            "do not change and inputs partitioned by time, and leaves out the merge's own cost.",
            *sharing_caveat(facts, [key]),
        ),
        action=f"In {source_of(info)}{own}, set:",
        edit=(
            f"{{{{ config(materialized='incremental', unique_key='{unique_key or 'KEY'}') }}}}\n"
            "{% if is_incremental() %}\n"
            f"where cast({time or 'TIME'} as date) >= current_date - {_DAYS_REBUILT}\n"
            "{% endif %}"
        ),
        related=unclaimed.take([key]),
    )


def _unique_key(facts: Facts, key: NodeKey) -> str | None:
    """dbt names a `unique` test after its model and column."""
    pattern = re.compile(rf"unique_{re.escape(short_name(key.node))}_(\w+)")
    names = sorted(short_name(test.node) for test in facts.lineage.children(key) if is_test(test))
    return next((match[1] for match in map(pattern.fullmatch, names) if match), None)


def _coverage(facts: Facts, platform: str, relation: str) -> ReadCoverage | None:
    """The record of reads, if it is long enough and reaches this relation's project or catalog."""
    coverage = facts.coverage.get(platform)
    if not coverage or coverage.days < _LEAST_DAYS_UNREAD:
        return None
    return coverage if relation.partition(".")[0] in coverage.databases else None


def _unread(facts: Facts, relation: str, coverage: ReadCoverage, by: str = "") -> str:
    return (
        f"Nothing {by or 'but its own build and tests '}read `{relation}` on the {coverage.days} "
        f"days with reads on record from {facts.window}, in {', '.join(coverage.accounts)}. "
        "Readers elsewhere, exports and direct reads of its files do not show."
    )
