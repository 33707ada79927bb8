"""Each costly pattern, and its harmless twins."""

import pytest

from cost_pipeline_tests.pricing.changes import CHANGES, edit
from cost_pipeline_tests.pricing.harness import price
from cost_pipeline_tests.pricing.shop import changed, not_null

CASES = [
    (CHANGES["A partition filter is removed"], ["lost_partition_filter"]),
    (CHANGES["A partition filter is defeated"], ["defeated_partition_filter"]),
    (edit("daily_events", " group by", " or kind = 'x' group by"), ["defeated_partition_filter"]),
    (CHANGES["A window is widened"], []),
    (edit("daily_events", "where event_date", "where date(event_date)"), []),
    (edit("paid_orders", "where status = 'paid'", ""), []),
    (CHANGES["A table turns to `select *`"], ["select_star"]),
    (edit("orders_export", "*", "*, 1 as one"), []),
    (edit("paid_orders", "user_id, total", "user_id, total, status"), []),
    (CHANGES["A table gains a join"], ["new_join"]),
    (edit("revenue", " }}", " }} cross join {{ source('users') }}"), ["cross_join"]),
    (edit("revenue", " }}", " }} cross join unnest([1, 2]) as n"), []),
    (edit("user_spend", "join", "left join"), []),
    (CHANGES["A MERGE loses its incremental filter"], ["lost_incremental_filter"]),
    (CHANGES["A model moves to microbatches"], []),
    (CHANGES["An incremental model becomes a table"], ["incremental_to_table"]),
    (CHANGES["A new test on a view"], ["test_on_view"]),
    ({"kind_is_known": not_null("stg_events", "kind")}, []),
    ({"total_is_known": not_null("orders_wide", "total")}, []),
]


@pytest.mark.parametrize(("edits", "rules"), CASES)
def test_patterns(edits, rules):
    found = [finding for finding in price(changed(edits)).findings if finding.effect == "costs"]
    assert [finding.rule for finding in found] == rules
    assert all(finding.severity == "info" for finding in found)


def test_compiling_in_an_empty_schema_loses_no_filter():
    head = changed(edit("fct_events", "amount", "amount + 0 as amount"))
    report = price(head, compiled={"schema": "pr_7", "built": {}})
    assert [finding for finding in report.findings if finding.effect == "costs"] == []
