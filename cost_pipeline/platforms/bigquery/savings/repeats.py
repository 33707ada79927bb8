"""Queries that are sent again, and paid for again, while their tables have not changed."""

import re
from collections.abc import Iterator, Sequence

from cost_pipeline.insights.savings.facts import Cut, Facts, Workload
from cost_pipeline.insights.savings.offer import Change, Offer
from cost_pipeline.insights.savings.ranking import worthwhile
from cost_pipeline.insights.savings.safety import is_repeatable
from cost_pipeline.insights.savings.wording import certainty_of, on_shared_compute, times_a_day
from cost_pipeline.platforms.bigquery.savings.edits import BigQueryEdits, sender
from cost_pipeline.platforms.bigquery.savings.reservations import PLATFORM
from cost_pipeline.store.database import sql_string
from cost_pipeline.words import some

_NAMED = 3


def repeated_queries(facts: Facts) -> Iterator[Offer]:
    """BigQuery's own cache makes a repeat free, but any change of comment or user defeats it."""
    found = [
        (workload, repeats)
        for workload in facts.workloads
        if workload.platform == PLATFORM
        and workload.subject.startswith("query:")
        and workload.client != "people"
        and not facts.writes(workload.subject)
        and (repeats := facts.repeats(workload))
        and worthwhile(repeats.share * workload.cost)
        and all(is_repeatable(facts, view) for view in repeats.views)
    ]
    falls = facts.replay([Cut((workload,), only_repeats=True) for workload, _ in found])
    for (workload, repeats), fall in zip(found, falls, strict=True):
        if not fall.is_real:
            continue
        inputs = some([f"`{relation}`" for relation in repeats.inputs], _NAMED)
        yield Offer(
            subject=workload.subject,
            daily=fall.daily,
            falls=fall.by_workload,
            certainty=certainty_of(fall),
            title=f"Keep the result of `{workload.name}` until its input changes",
            evidence=(
                f"The same text runs {times_a_day(repeats.runs)}, and finds something new in "
                f"{inputs} {times_a_day(repeats.runs - repeats.repeated)}. The other runs cost "
                f"{facts.money(fall.attributed)}.",
                *on_shared_compute(facts, fall),
            ),
            change=_keep_result(facts, workload, repeats.inputs),
            trade_off="After a load, readers can see the old result until the cache notices it: "
            "in Looker, for up to five minutes.",
        )


def _keep_result(facts: Facts, workload: Workload, inputs: Sequence[str]) -> Change:
    if workload.client != "Looker":
        return Change(
            action=f"Have {sender(facts, workload).name} send the same text each time, with no "
            "comment that names the run, as one user, and with BigQuery's cache on:",
            edit='"configuration": {"query": {"useQueryCache": true}}',
        )
    # `__TABLES__` is free to read.
    changes = "\n    UNION ALL ".join(
        f"SELECT last_modified_time FROM {BigQueryEdits().quoted(dataset)}.__TABLES__ "
        f"WHERE LOWER(table_id) = {sql_string(table)}"
        for dataset, _, table in (relation.rpartition(".") for relation in inputs)
    )
    group = re.sub(r"\W", "_", inputs[0].rpartition(".")[2]) + "_changed"
    return Change(
        action="Add the datagroup to the LookML model, and the last line to its Explore:",
        edit=f"datagroup: {group} {{\n  sql_trigger: SELECT MAX(last_modified_time) FROM (\n"
        f"    {changes}\n  ) ;;\n}}\npersist_with: {group}",
    )
