import csv
import json
import re
import shutil
from contextlib import chdir, contextmanager
from dataclasses import replace
from datetime import date
from decimal import Decimal

import pytest
from playwright.sync_api import expect, sync_playwright

from cost_pipeline.errors import InputError
from cost_pipeline.money import format_money
from cost_pipeline.render.insights.report_summary import headline, markdown
from cost_pipeline.settings.reporting import AlertSettings, Budget, ReportSettings
from cost_pipeline.settings.teams import TeamRule
from cost_pipeline.store.ingest.synthetic import mark_synthetic
from cost_pipeline.store.queries import cube
from cost_pipeline.store.queries.costs import read_costs
from cost_pipeline.store.queries.marts import open_marts
from cost_pipeline.store.state.records import OpenItem
from cost_pipeline.store.state.state_file import State
from cost_pipeline.workflows.insights.report import redraw_report, write_report
from cost_pipeline_tests.insights.shop import FORMULA, HOSTILE, MARKUP, NOW, ORDERS, PERSON

VIEWS = ("Overview", "Why", "Savings", "Explore", "Nodes", "Merges", "Data")
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def written(shop, tmp_path_factory):
    settings = replace(
        shop.settings,
        report=ReportSettings(title=MARKUP, teams=(TeamRule("Analytics", clients=("tableau",)),)),
        alerts=AlertSettings(budgets=(Budget(MARKUP, Decimal(900)),)),
    )
    with chdir(shop.repository):
        return write_report(settings, tmp_path_factory.mktemp("report"), now=NOW)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@contextmanager
def opened(browser, file, fragment="", **options):
    """The page, which must raise no error, show no dialog and fetch nothing."""
    page, faults = browser.new_page(offline=True, **options), []
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: faults.append(dialog.message) or dialog.dismiss())
    page.on("request", lambda sent: sent.url.startswith(file.as_uri()) or faults.append(sent.url))
    page.goto(f"{file.as_uri()}#{fragment}")
    page.wait_for_selector("body[data-ready]")
    yield page
    page.close()
    assert faults == []


def costs(settings, by, **options):
    with open_marts(settings.home) as marts:
        return read_costs(marts, by, **options)


def table(page, selector):
    """The cells below the header, without the mark for spend that is not billed yet."""
    rows = page.locator(f"{selector} tr").evaluate_all(
        "rows => rows.slice(1).map(row => [...row.cells].map(cell => cell.textContent))"
    )
    return [[cell.removesuffix("+") for cell in row] for row in rows]


def exported(page, button):
    with page.expect_download() as download:
        page.click(button)
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 375)])
def test_every_view_opens_by_keyboard_and_fits(browser, written, scheme, width):
    viewport = {"width": width, "height": 800}
    with opened(browser, written.html, color_scheme=scheme, viewport=viewport) as page:
        assert page.get_attribute("html", "data-theme") == scheme
        page.focus("#theme")
        for view in VIEWS:
            page.keyboard.press("Tab")
            page.keyboard.press("Enter")
            expect(page.locator(".view:visible")).to_have_attribute("aria-label", view)
            assert page.evaluate("document.documentElement.scrollWidth") <= width
        page.click("#theme")
        assert page.get_attribute("html", "data-theme") != scheme


def test_the_figures_equal_costs(browser, shop, written):
    with opened(browser, written.html, "view=explore") as page:
        total = format_money(costs(shop.settings, "day").total)
        assert page.text_content("#total") == total
        assert page.text_content("#explore-total") == f"{total}+"
        for by in (
            "platform",
            "product",
            "warehouse",
            "client",
            "node_type",
            "target",
            "job",
            "basis",
        ):
            page.select_option("#by", by)
            rows = costs(shop.settings, "resource" if by == "warehouse" else by).rows
            wanted = {row.name or row.key or "(none)": format_money(row.cost) for row in rows}
            assert {row[0]: row[1] for row in table(page, "#explore-table")} == wanted | {
                "Total": total
            }
        for grain in ("week", "month"):
            page.select_option("#grain", grain)
            wanted = [format_money(row.cost) for row in reversed(costs(shop.settings, grain).rows)]
            assert table(page, "#explore-table")[-1][2:] == wanted


def test_filters_live_in_the_url(browser, shop, written):
    wanted = costs(shop.settings, "day", since=date(2026, 4, 6), where={"node_type": "test"})
    with opened(browser, written.html, "view=explore") as page:
        page.select_option("[name=node_type]", "test")
        page.select_option("[name=since]", "2026-04-06")
        fragment = page.url.partition("#")[2]
    with opened(browser, written.html, fragment) as page:
        assert page.text_content("#explore-total") == f"{format_money(wanted.total)}+"
        page.click("#clear")
        page.select_option("#by", "team")
        teams = {row[0] for row in table(page, "#explore-table")}
        assert teams == {"finance", "Analytics", "person 1", "(none)", "Total"}
    with opened(browser, written.html, "view=explore&by=x&grain=y&job=z&since=%") as page:
        assert page.text_content("#explore-total") == "$0.00"


def test_a_cause_leads_to_its_node_with_the_merge_marked(browser, shop, written):
    with opened(browser, written.html) as page:
        page.locator("#view-overview .ranked a", has_text="orders").first.click()
        expect(page.locator("#node-title")).to_have_text(ORDERS)
        cost = next(row.cost for row in costs(shop.settings, "node").rows if row.key == ORDERS)
        assert page.text_content("#node-total") == format_money(cost)
        marks = page.evaluate(
            "Chart.getChart('node-chart').config.options.plugins.mergeLines.marks"
        )
        assert [mark["label"] for mark in marks] == ["#12"]
        page.fill("#search", "UNIQUE contacts")
        assert [row[0] for row in table(page, "#node-table")] == ["unique_contacts"]


def test_names_stay_text_in_the_page_and_the_csv(browser, written):
    with opened(browser, written.html, "view=nodes&q=onerror") as page:
        assert page.text_content("h1") == MARKUP
        assert page.text_content("#node-title") == HOSTILE
        assert exported(page, "#nodes-csv")[1][0] == HOSTILE
        page.click("nav >> text=Explore")
        page.select_option("#by", "warehouse")
        assert f"'{FORMULA}" in [row[0] for row in exported(page, "#explore-csv")]
        assert page.locator("img").count() == 0
    assert "<" not in re.sub("`[^`]+`", "", markdown(written.report))


def test_weekly_buckets_and_folded_nodes_keep_the_totals(browser, settings, monkeypatch):
    monkeypatch.setattr(cube, "_MOST_DAILY_CELLS", 0)
    monkeypatch.setattr(cube, "_MOST_SERIES", 6)
    small = write_report(settings, now=NOW)
    assert small.report.cube.folded_nodes
    with opened(browser, small.html, "view=explore") as page:
        for grain in ("month", "week"):
            page.select_option("#grain", grain)
            wanted = [format_money(row.cost) for row in reversed(costs(settings, grain).rows)]
            assert table(page, "#explore-table")[-1][2:] == wanted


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
    assert "<code>orders</code> needs a full refresh." in page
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
