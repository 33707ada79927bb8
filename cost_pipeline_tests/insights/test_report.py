import json
import re
from contextlib import chdir
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest

from cost_pipeline.errors import InputError
from cost_pipeline.render.insights.report_summary import headline, markdown
from cost_pipeline.settings.reporting import AlertSettings, Budget, ReportSettings
from cost_pipeline.store.ingest.synthetic import mark_synthetic
from cost_pipeline.store.queries.costs import read_costs
from cost_pipeline.store.queries.marts import open_marts
from cost_pipeline.store.state.records import OpenItem
from cost_pipeline.store.state.state_file import State
from cost_pipeline.workflows.insights.report import redraw_report, write_report
from cost_pipeline_tests.insights.shop import MARKUP, NOW, ORDERS, PERSON


@pytest.fixture(scope="module")
def written(shop, tmp_path_factory):
    settings = replace(
        shop.settings,
        report=ReportSettings(title=MARKUP),
        alerts=AlertSettings(budgets=(Budget(MARKUP, Decimal(900)),)),
    )
    with chdir(shop.repository):
        return write_report(settings, tmp_path_factory.mktemp("report"), now=NOW)


def test_the_total_equals_that_of_costs(shop, written):
    with open_marts(shop.settings.home) as marts:
        assert written.report.total == read_costs(marts, "day").total


def test_names_stay_text_in_the_summary(written):
    assert "<" not in re.sub("`[^`]+`", "", markdown(written.report))


def test_a_price_list_that_was_just_loaded_is_fresh_however_old_its_prices(settings):
    sources = write_report(settings, now=datetime.now(UTC)).report.sources
    problems = {source.name: source.problem for source in sources}
    assert problems["databricks_prices"] is None
    assert problems["databricks_usage"].startswith("it ends on 2026-04")


def test_days_that_are_all_unsettled_still_get_a_report(settings):
    settled = write_report(settings, now=NOW).report.settled_until
    report = write_report(settings, since=settled + timedelta(1), now=NOW).report
    assert report.settled_until < report.period.start
    assert (report.why.change, report.what_if) == (None, None)


def test_addresses_appear_only_when_a_setting_asks(written, settings):
    assert "@example.com" not in written.json.read_text() + written.html.read_text()
    shown = write_report(replace(settings, report=ReportSettings(show_emails=True)), now=NOW)
    assert PERSON in shown.report.cube.labels["team"]


def test_it_shows_open_items_dbt_cloud_and_that_data_is_synthetic(settings):
    item = OpenItem(
        id="1",
        project="shop",
        kind="full_refresh",
        node=ORDERS,
        cause=ORDERS,
        message="`orders` needs a full refresh.",
        fix="Run it.",
        commit="a" * 40,
        previous="b" * 40,
        opened_at=NOW,
    )
    State(settings.home).save_items([item])
    mark_synthetic(settings.home)
    result = write_report(settings, now=NOW)
    page = result.html.read_text()
    assert ">orders</a></code> needs a full refresh." in page
    assert "Synthetic data" in page
    [job] = result.report.dbt_cloud_jobs
    assert (job.name, job.runs, job.models_built) == ("Nightly", 34, 34)
    assert headline(result.report)["total"] == float(round(result.report.total, 2))


def test_its_json_draws_the_same_page_with_no_store(written, cli, tmp_path):
    done = cli("report", "--from-json", written.json, "--out", "again.html")
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "again.html").read_text() == written.html.read_text()
    assert [file.name for file in tmp_path.iterdir()] == ["again.html"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"<html>", "not a report's JSON"),
        (b'{"schema_version": 1}', "missing required field"),
        (json.dumps({"schema_version": 99}).encode(), "newer release"),
    ],
)
def test_other_json_is_refused(tmp_path, content, message):
    (tmp_path / "other.json").write_bytes(content)
    with pytest.raises(InputError, match=message):
        redraw_report(tmp_path / "other.json")
