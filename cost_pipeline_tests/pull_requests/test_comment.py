"""The comment's size and floor, and the two docs pages that are made from the code."""

import os
import re
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import msgspec
import pytest
from msgspec.structs import replace

from cost_pipeline.check.cost.report import CostReport
from cost_pipeline.check.report import Change, Finding, Provenance, Report, Side
from cost_pipeline.forges.protocol import Label
from cost_pipeline.manifest import project
from cost_pipeline.platforms.registry import TABLES
from cost_pipeline.settings import Settings
from cost_pipeline.store.state import records
from cost_pipeline.store.state.state_file import State
from cost_pipeline.workflows.pull_requests import publish
from cost_pipeline.workflows.pull_requests.acknowledgements import Memory
from cost_pipeline_tests.pull_requests.shop import DEARER, NO_COUPON, USAGE, verdict_in

DOCS = Path(__file__).parents[2] / "docs"
CAUSE = "model.shop.stg_orders"
RECORD = records.CheckRecord(
    repository="acme/analytics",
    folder=".",
    number=1,
    title="",
    branch="main",
    head="0" * 40,
    inputs="",
    outcome="waiting",
    message="",
    checked_at=datetime.now(UTC),
)


def report(findings=(), monthly=None):
    return Report(
        verdict="blocked" if findings else "safe",
        changes=(Change(node=CAUSE, kind="modified"),),
        findings=tuple(findings),
        not_checked=(),
        cost=CostReport(monthly_delta=monthly, low=monthly, high=monthly),
        provenance=Provenance(project="shop", adapter="", dialect="", base=Side(), head=Side()),
    )


def finding(node, effect="fails"):
    words = {"message": f"`{node}` " + "breaks " * 30, "fix": "Mend it."}
    return Finding(rule="r", effect=effect, severity="blocking", node=node, cause=CAUSE, **words)


def labelled(result, memory):
    label = Label("1", "cost-ack:stg_orders", "writer", may_write=True)
    record, _ = publish.with_labels(Settings(), RECORD, result, [label], Memory.decode(memory))
    return record


def keep_fresh(page, marker, content):
    """Set REFRESH_DOCS=1 to write the page again."""
    text = page.read_text()
    fresh = f"{text.partition(marker)[0]}{marker}\n\n{content}\n"
    if os.environ.get("REFRESH_DOCS"):
        page.write_text(fresh)
    assert page.read_text() == fresh


def test_thousands_of_acknowledged_findings_still_fit():
    huge = report([finding(f"model.shop.m{number}") for number in range(5000)])
    shown, _ = publish.with_labels(Settings(), RECORD, huge, [], Memory())
    body = publish.markdown(Settings(), labelled(huge, shown.memory), huge)
    assert len(body) <= 65_000
    assert verdict_in(body.splitlines()[1]) == "Blocked"
    assert body.count("<details>") == body.count("</details>")


@pytest.mark.parametrize(
    ("now", "outcome"), [("120", "safe"), ("130", "blocked"), (None, "blocked")]
)
def test_an_acknowledged_cost_may_drift_but_not_grow(now, outcome):
    dearer = [finding(CAUSE, "costs")]
    shown, _ = publish.with_labels(Settings(), RECORD, report(dearer, Decimal(100)), [], Memory())
    accepted = labelled(report(dearer, Decimal(100)), shown.memory)
    assert labelled(report(dearer, now and Decimal(now)), accepted.memory).outcome == outcome


def test_only_a_known_small_cost_goes_without_a_comment(forge, team, pipeline):
    pull = forge.open("main")
    for monthly, comments in ((Decimal("0.99"), 0), (Decimal(-40), 1), (None, 1)):
        forge.comments.clear()
        record = replace(RECORD, head=pull.head)
        result = publish.with_labels(Settings(), record, report(monthly=monthly), [], Memory())
        assert publish.publish(Settings(), pipeline.followed.forge, *result)
        assert (len(forge.comments), team.status(pull)[0]) == (comments, "success")


def test_the_sample_comment_is_a_real_one(forge, team, pipeline):
    (pipeline.settings.home / "usage.json").write_text(USAGE)
    pull = team.open("feature", NO_COUPON | DEARER)
    pipeline.check_pulls()
    forge.label(pull, "cost-ack:order_history")
    pipeline.check_pulls()
    keep_fresh(
        DOCS / "reference/comment.md",
        "\n---",
        re.sub(
            r"\b[0-9a-f]{7,40}\b", lambda m: ("1a2b3c4d5e6f" * 4)[: len(m[0])], team.comment(pull)
        ),
    )


def test_every_stored_field_is_listed(tmp_path):
    def table(heading, rows):
        lines = [f"| `{name}` | {', '.join(fields)} |" for name, fields in rows.items()]
        return "\n".join([f"| {heading} | Fields |", "|---|---|", *lines])

    with State(tmp_path).writing() as connection:
        query = "select table_name, list(column_name order by column_index) from duckdb_columns()"
        state = connection.execute(f"{query} where not internal group by 1 order by 1").fetchall()
    kinds = [records.Merge, records.PendingMerge, records.OpenItem, records.CheckRecord, Report]
    _, parts = msgspec.json.schema_components([project.Project, *kinds])
    structs = {
        name: part["properties"] for name, part in sorted(parts.items()) if "properties" in part
    }
    sources = {name: [column.name for column in each.columns] for name, each in TABLES.items()}
    content = [
        table("Table of `state.duckdb`", dict(state)),
        table("Record in those tables and in baseline files", structs),
        table("Source table of the ledger", sources),
    ]
    keep_fresh(DOCS / "reference/stored-fields.md", "<!-- stored fields -->", "\n\n".join(content))
