"""The MCP server's answers about the bill."""

from decimal import Decimal

import pytest

from cost_pipeline_tests.agents.test_server import call
from cost_pipeline_tests.checkout.repository import fingerprint
from cost_pipeline_tests.insights.shop import ORDERS


@pytest.fixture(autouse=True)
def _home(settings, monkeypatch):
    monkeypatch.setenv("COST_PIPELINE_HOME", str(settings.home))


def test_the_pages_of_costs_add_up_to_the_total():
    answer = call("costs", by="day,workload", since="2026-04-14")
    rows, count = answer["rows"], len(answer["rows"]) + answer["left_out"]["rows"]
    while len(rows) < count:
        more = call("costs", by="day,workload", since="2026-04-14", part="rows", offset=len(rows))
        rows += more["items"]
    assert sum(Decimal(row["cost"]) for row in rows) == Decimal(answer["total"])


def test_why_names_the_merge(shop):
    assert [(step["node"], step["commit"]) for step in call("why")["steps"]] == [
        (ORDERS, shop.commit)
    ]
    assert call("why", subject="nothing")["verdict"] == "error"


def test_savings_come_largest_first_and_nothing_is_written(settings):
    before = fingerprint(settings.home)
    answer = call("savings")
    amounts = [Decimal(saving["monthly"]) for saving in answer["savings"]]
    assert len(amounts) > 1
    assert amounts == sorted(amounts, reverse=True)
    assert fingerprint(settings.home) == before
