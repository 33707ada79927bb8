"""Builds that redo work: runs that find no new input, and tables rebuilt whole for a few rows."""

import shlex
from collections.abc import Iterator

from cost_pipeline.check.edits.cause_names import short_name
from cost_pipeline.insights.nodes import NodeKey, node_type
from cost_pipeline.insights.periods import per_month
from cost_pipeline.insights.savings.dbt_changes import change_models, daily_partitions, model_edit
from cost_pipeline.insights.savings.facts import Cut, Definition, Facts, Repeats, Workload
from cost_pipeline.insights.savings.offer import Change, Offer, Offered
from cost_pipeline.insights.savings.ranking import worthwhile
from cost_pipeline.insights.savings.safety import column_of_new_rows, is_repeatable
from cost_pipeline.insights.savings.wording import (
    certainty_of,
    named,
    on_shared_compute,
    times_a_day,
)
from cost_pipeline.words import some

_LEAST_TO_GO_INCREMENTAL = 25
"""A month. Below that, the upkeep of incremental logic costs more than it saves."""
_LOOKBACK_DAYS = 3
_MOST_REBUILT = 0.25
_NAMED = 3


def runs_with_no_new_input(facts: Facts) -> Iterator[Offer]:
    """A run that finds its inputs as the last one left them can only write the same rows."""
    found: list[tuple[Workload, Repeats, Change]] = []
    for workload in facts.workloads:
        repeats = facts.repeats(workload)
        if not (repeats and worthwhile(repeats.share * workload.cost)):
            continue
        if change := _run_less(facts, workload, repeats):
            found.append((workload, repeats, change))
    falls = facts.replay([Cut((workload,), only_repeats=True) for workload, _, _ in found])
    for (workload, repeats, change), fall in zip(found, falls, strict=True):
        if not fall.is_real:
            continue
        inputs = some([f"`{relation}`" for relation in repeats.inputs], _NAMED)
        trade_off = "New rows reach it only once the run that follows their load has ended."
        if not workload.project and workload.direct:
            trade_off += (
                " Its code is not in the ledger: check that it reads no clock and nothing but "
                "these tables."
            )
        yield Offer(
            subject=workload.subject,
            project=workload.project,
            daily=fall.daily,
            falls=fall.by_workload,
            certainty=certainty_of(fall),
            title=f"Run {named(facts, workload)} only after its input changes",
            evidence=(
                f"It runs {times_a_day(repeats.runs)}, and finds something new in {inputs} "
                f"{times_a_day(repeats.runs - repeats.repeated)}. The other runs cost "
                f"{facts.money(fall.attributed)}.",
                *on_shared_compute(facts, fall),
            ),
            change=change,
            trade_off=trade_off,
        )


def _run_less(facts: Facts, workload: Workload, repeats: Repeats) -> Change | None:
    """None where skipping a run is not shown to be safe."""
    if not workload.project:
        edits = facts.edits(workload.platform)
        if edits is None or repeats.appends or not facts.writes(workload.subject):
            return None
        if not all(is_repeatable(facts, view) for view in repeats.views):
            return None
        return edits.run_after_writes(facts, workload, repeats.inputs)
    is_stored = facts.lineage[workload.key].materialized in ("table", "incremental")
    if not (node_type(workload.subject) == "model" and is_stored):
        return None
    if not is_repeatable(facts, workload.key):
        return None
    name = shlex.quote(short_name(workload.subject))
    return Change(
        action="Leave it out of the frequent job, and build it after each load of its input:",
        edit=f"dbt build --exclude {name}  # the frequent job\n"
        f"dbt build --select {name}  # after the load",
    )


def tables_to_make_incremental(facts: Facts) -> Iterator[Offer]:
    """A dear table that is rebuilt daily, from an input that only ever gains a few rows."""
    dear = [
        workload
        for workload in facts.workloads
        if workload.project
        and facts.lineage[workload.key].materialized == "table"
        and workload.subject.split(".")[1] == workload.project  # A package's SQL is not ours.
        and workload.runs >= 0.9
        and per_month(workload.cost) >= _LEAST_TO_GO_INCREMENTAL
    ]
    growth = facts.growth(dear)
    found = [
        (workload, change)
        for workload in dear
        if 0 < growth.get(workload.subject, 0) * _LOOKBACK_DAYS <= _MOST_REBUILT
        and (change := _incremental(facts, workload.key))
    ]
    falls = facts.replay([Cut((workload,)) for workload, _ in found])
    for (workload, change), fall in zip(found, falls, strict=True):
        if not fall.is_real:
            continue
        saved = 1 - growth[workload.subject] * _LOOKBACK_DAYS
        yield Offer(
            subject=workload.subject,
            project=workload.project,
            # A shorter build still starts the compute, so no idle time goes.
            daily=min(fall.daily, fall.attributed) * saved,
            falls={workload.subject: workload.cost * saved},
            certainty="at_most",
            title=f"Make `{workload.name}` incremental",
            evidence=(
                f"It is rebuilt whole {times_a_day(workload.runs)} for {facts.money(workload.cost)}"
                f", and what it reads grows only {growth[workload.subject]:.1%} a day.",
                "Its SQL copies its source row by row, and nothing shows that the source's rows "
                "are ever updated or deleted.",
                f"The figure is all but the last {_LOOKBACK_DAYS} days. It needs an input that is "
                "partitioned by that time, and leaves out the cost of writing.",
            ),
            change=change,
            trade_off=f"Until a full refresh, the table misses rows that arrive over "
            f"{_LOOKBACK_DAYS} days late or with no time, and any update or deletion of old rows.",
        )


def is_incremental_now(facts: Facts, offered: Offered) -> bool | None:
    """False until the manifest says so, since other edits make a table cheaper too."""
    info = facts.lineage[NodeKey(offered.project, offered.subject)]
    return None if info.materialized == "incremental" else False


def _incremental(facts: Facts, key: NodeKey) -> Change | None:
    """Each run replaces the last few days, which needs no key and is right for late rows."""
    definition, found = facts.definition(key), column_of_new_rows(facts, key)
    if definition is None or found is None or not found[0].isidentifier():
        return None
    column, scanned, name_there = found
    source = facts.definition(scanned)
    if source is None or not _may_prune(source, name_there):
        return None
    own = definition.node.config
    if own.contract_enforced or own.unique_key or own.full_refresh is not None:
        return None
    config: dict[str, object] = {"materialized": "incremental"}
    if "delete+insert" in definition.behaviour.strategies:
        config |= {"incremental_strategy": "delete+insert", "unique_key": column}
        start = f"{{{{ dbt.dateadd('day', -{_LOOKBACK_DAYS}, 'max({column})') }}}}"
        condition = (
            f"{column} >= (\n    select coalesce({start}, cast('1900-01-01' as timestamp))\n"
            f"    from {{{{ this }}}} where {column} <= {{{{ dbt.current_timestamp() }}}}\n)"
        )
        return change_models([model_edit(facts, key, config, new_rows=condition)])
    if own.partition_by and (own.partition_by, own.partition_granularity) != ((column,), "day"):
        return None
    config["incremental_strategy"] = "insert_overwrite"
    then: list[str] = []
    if not own.partition_by:
        config["partition_by"], then = daily_partitions(column, source, name_there)
        then.append("Run it once with `--full-refresh`, to partition it.")
    latest = "least(coalesce(date(_dbt_max_partition), date '1900-01-09'), current_date())"
    condition = f"date({column}) >= date_sub({latest}, interval {_LOOKBACK_DAYS} day)"
    return change_models([model_edit(facts, key, config, new_rows=condition)], *then)


def _may_prune(table: Definition, column: str) -> bool:
    """False where it is known to be partitioned by something else, or not at all."""
    node = table.node
    if node.resource_type == "model":
        return column in map(str.lower, (*node.config.partition_by, *node.config.cluster_by))
    partition = node.catalog.partitioned_by if node.catalog else None
    return partition is None or partition.lower() == column
