"""Each costly pattern, and its harmless twins."""

import json

import pytest

from cost_pipeline.check.cost.extras import CostExtras, SqlFile
from cost_pipeline.checkout.git import Git
from cost_pipeline_tests.checkout.repository import commit, write
from cost_pipeline_tests.pricing.changes import CHANGES, edit
from cost_pipeline_tests.pricing.harness import price
from cost_pipeline_tests.pricing.shop import SHOP, changed, not_null, write_manifest


def joined(rest):
    return edit("revenue", " }}", f" }}}} as o {rest}")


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
    (CHANGES["A table gains a join"], []),
    (edit("revenue", " }}", " }} cross join {{ source('users') }}"), ["cross_join"]),
    (edit("revenue", " }}", " }} cross join unnest([1, 2]) as n"), []),
    (joined("join {{ source('users') }} as u on true"), ["cross_join"]),
    (joined("left join {{ source('users') }} as u on 1 = 1"), ["cross_join"]),
    (joined("join {{ source('users') }} as u on u.points > 0"), ["cross_join"]),
    (joined(", {{ source('users') }} as u where u.points > 0"), ["cross_join"]),
    (joined(", {{ source('users') }} as u where u.user_id = o.user_id"), []),
    (joined("join {{ source('users') }} as u using (user_id)"), []),
    (joined("join (select max(points) as top from {{ source('users') }}) on true"), []),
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


@pytest.mark.parametrize(
    ("sql", "rules"),
    [
        ("select kind from raw.events", ["lost_partition_filter"]),
        ("select * from raw.events where event_date > '2026-01-01'", ["select_star"]),
        (
            "select e.kind from raw.events e, raw.users where e.event_date > '2026-01-01'",
            ["cross_join"],
        ),
        ("select url from raw.events where event_date > '2026-01-01'", []),
        ("not sql at all (", []),
    ],
)
def test_patterns_in_a_plain_file(sql, rules):
    file = SqlFile("jobs/a.sql", "select kind from raw.events where event_date > '2026-01-01'", sql)
    found = price(SHOP, extras=CostExtras(sql_files=(file,))).findings
    assert [(finding.rule, finding.file) for finding in found] == [(r, file.path) for r in rules]


def test_compiling_in_an_empty_schema_loses_no_filter():
    head = changed(edit("fct_events", "amount", "amount + 0 as amount"))
    report = price(head, compiled={"schema": "pr_7", "built": {}})
    assert [finding for finding in report.findings if finding.effect == "costs"] == []


def test_check_finds_a_plain_file_before_it_is_committed(cli, tmp_path):
    root = tmp_path / "repo"
    commit(root, {"dbt/dbt_project.yml": "name: shop", "jobs/a.sql": "select kind from raw.events"})
    Git(root).run("switch", "--create", "topic")
    write(root, {"jobs/a.sql": "select * from raw.events"})
    write(root, {"downloaded/compiled/b.sql": "select 1"})
    base, head = (write_manifest(root / side, SHOP) for side in ("downloaded", "dbt/target"))
    result = json.loads(cli("check", "--base", base, "--head", head, "--format", "json").stdout)
    assert [row["node"] for row in result["cost"]["nodes"]] == ["jobs/a.sql"]
    assert "select_star" in [finding["rule"] for finding in result["findings"]]
