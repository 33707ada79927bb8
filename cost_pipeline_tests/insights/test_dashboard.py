"""The dashboard in a real browser."""

import csv
import gzip
import re
import shutil
from contextlib import chdir
from dataclasses import replace
from datetime import date
from decimal import Decimal
from pathlib import Path

import pytest
from msgspec import structs
from playwright.sync_api import expect, sync_playwright

from cost_pipeline.insights.dashboard import Share
from cost_pipeline.insights.predictions import Outcome
from cost_pipeline.insights.savings import Realized
from cost_pipeline.insights.savings.saving import Saving
from cost_pipeline.money import format_money
from cost_pipeline.render.insights.dashboard import dashboard_html
from cost_pipeline.settings.reporting import AlertSettings, Budget, ReportSettings
from cost_pipeline.store.queries import cube
from cost_pipeline.store.queries.marts import open_marts
from cost_pipeline.workflows.insights.report import redraw_report, write_report
from cost_pipeline_tests.insights.company import TODAY
from cost_pipeline_tests.insights.shop import FORMULA, HOSTILE, MARKUP, NOW, ORDERS

pytestmark = pytest.mark.slow

VIEWS = ("Overview", "Why", "Savings", "Teams", "Workloads", "Explore", "Merges", "Data")
CONTACTS = "model.shop.contacts"
RELEASED = Path(__file__).parents[1] / "released/format-1/report.json.gz"
AMOUNT = re.compile(r"[-+]?\$[\d,]+\.\d\d")
NONSENSE = re.compile(
    r"(?<![\d.,])1 (\w+ )?(day|week|node|test|source|item|model|run|time)s\b"
    r"|\b(None|null|undefined|NaN|Infinity)\b|\S [,.]( |$)|\.\.|\(\)|-\$0\.00|[`{}]"
)
# Words of up to a dozen letters that are broken over two lines.
BROKEN = """() => {
    const texts = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
    const range = new Range(), broken = [];
    const words = /(?<![^\\s_])[a-z]{2,12}(?![^\\s_.,])|\\$[\\d,.]*\\d/gi;
    while (texts.nextNode()) {
        if (texts.currentNode.parentElement.closest("pre, select")) continue;
        for (const {0: word, index} of texts.currentNode.data.matchAll(words)) {
            range.setStart(texts.currentNode, index);
            range.setEnd(texts.currentNode, index + word.length);
            const lines = new Set([...range.getClientRects()].map((box) => box.top));
            if (lines.size > 1) broken.push(word);
        }
    }
    return broken;
}"""
# Visible text that sticks out of the window or of its card, and controls too narrow for theirs.
CUT = """() => [...document.querySelectorAll("main *")].filter((each) => {
    if (!each.checkVisibility() || each.closest("svg, select *, .track")) return false;
    const box = each.getBoundingClientRect(), card = each.closest(".card") ?? document.body;
    if (box.right > Math.min(card.getBoundingClientRect().right, innerWidth) + 1) return true;
    if (each.tagName !== "SELECT")
        return each.clientWidth && each.scrollWidth > each.clientWidth + 1;
    const pen = document.createElement("canvas").getContext("2d");
    pen.font = getComputedStyle(each).font;
    return pen.measureText(each.selectedOptions[0].text).width > each.clientWidth - 20;
}).map((each) => each.outerHTML.slice(0, 120))"""
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def written(shop, tmp_path_factory):
    """The shop's report, with a measured merge and a saving that was made."""
    budgets = (Budget(MARKUP, Decimal(900)), Budget("Ledgers", Decimal(150), team="Finance"))
    settings = replace(
        shop.settings, report=ReportSettings(title=MARKUP), alerts=AlertSettings(budgets=budgets)
    )
    with chdir(shop.repository):
        result = write_report(settings, tmp_path_factory.mktemp("report"), now=NOW)
    report, [step] = result.report, result.report.why.steps
    outcome = Outcome(
        commit=step.commit,
        project="shop",
        merge=step.merge,
        url=None,
        merged_on=step.date,
        status="measured",
        actual=step.monthly + Decimal("3.44"),
        predicted=Decimal(80),
        low=Decimal(60),
        high=Decimal(1200),
        nodes=(),
    )
    made = Realized(
        id="1",
        kind="unread_model",
        subject=ORDERS,
        team="finance",
        state="made",
        title="Stop `orders`",
        since=step.date,
        monthly=Decimal(30),
        predicted=Decimal(33),
        saved_so_far=Decimal(12),
    )
    report = structs.replace(
        report,
        why=structs.replace(report.why, predictions=(outcome,)),
        savings=structs.replace(report.savings, realized=(made,), saved_so_far=Decimal(12)),
    )
    result.html.write_text(dashboard_html(report))
    return replace(result, report=report)


@pytest.fixture(scope="module")
def whole_bill(company, tmp_path_factory):
    with chdir(company.home):
        return write_report(company, tmp_path_factory.mktemp("bill"), now=TODAY)


@pytest.fixture(scope="module")
def tab():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        permissions = ["clipboard-read", "clipboard-write"]
        page, faults = browser.new_context(offline=True, permissions=permissions).new_page(), []
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog.message) or dialog.dismiss())
        page.on("request", lambda sent: sent.url.startswith("file:") or faults.append(sent.url))
        yield page, faults


@pytest.fixture
def visit(tab):
    """Opens a report in the one tab. It must raise no error, show no dialog and fetch nothing."""
    page, faults = tab
    faults.clear()

    def go(report, fragment="", width=1280):
        page.set_viewport_size({"width": width, "height": 800})
        page.goto("about:blank")
        page.goto(f"{report.html.as_uri()}#{fragment}")
        page.wait_for_selector("body[data-ready]", timeout=10_000)
        return page

    yield go
    assert faults == []


def redrawn(written, folder, **changes):
    report = structs.replace(written.report, **changes)
    (folder / "page.html").write_text(dashboard_html(report))
    return replace(written, html=folder / "page.html", report=report)


def offer(subject, title):
    return Saving(
        kind="no_new_input",
        subject=subject,
        related=(subject,),
        node=None,
        monthly=Decimal(100),
        certainty="measured",
        title=title,
        evidence=(),
        action="",
        edit="",
    )


def every_view(page):
    page.evaluate("for (const each of document.querySelectorAll('details')) each.open = true")
    for view in VIEWS:
        page.click(f"nav >> text={view}")
        expect(page.locator(".view:visible")).to_have_attribute("aria-label", view)
        yield view


def spent(settings, key="null", where="true"):
    with open_marts(settings.home) as marts:
        rows = marts.connection.execute(
            f"select {key}, sum(cost) from fct_costs where {where} group by 1 order by 1 desc"
        ).fetchall()
    return {key or "(none)": format_money(cost) for key, cost in rows if cost}


def total(settings, where="true"):
    return spent(settings, where=where)["(none)"]


def table(page, selector, header=1):
    """The cells, without the mark for spend that is not billed yet."""
    rows = page.locator(f"{selector} tr").evaluate_all(
        "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    )
    return [[cell.removesuffix("+") for cell in row] for row in rows[header:]]


def figure(page, selector):
    return page.text_content(selector).removesuffix("+")


def exported(page, button):
    with page.expect_download() as download:
        page.click(button)
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize("width", [390, 1280])
def test_every_view_opens_by_keyboard_and_nothing_is_cut(visit, written, width):
    page = visit(written, width=width)
    page.evaluate("for (const each of document.querySelectorAll('details')) each.open = true")
    page.focus("#theme")
    for view in VIEWS:
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        expect(page.locator(".view:visible")).to_have_attribute("aria-label", view)
        assert page.evaluate(CUT) + page.evaluate(BROKEN) == [], view
    for fragment in (
        "view=explore&platform=databricks&by=workload&grain=day",
        f"view=nodes&node={CONTACTS}",
        "view=teams&team=finance",
    ):
        assert visit(written, fragment, width).evaluate(CUT) == [], fragment


def test_on_a_phone_no_word_or_figure_is_broken_and_filters_wait_to_be_asked_for(visit, whole_bill):
    page = visit(whole_bill, width=390)
    for view in every_view(page):
        assert page.evaluate(CUT) + page.evaluate(BROKEN) == [], view
    page = visit(whole_bill, "view=explore&team=growth", 390)
    assert page.locator("#filters select:visible").count() == 2
    page.click("#more")
    expect(page.locator("[name=product]")).to_be_visible()


def test_every_sentence_is_whole(visit, company, whole_bill, tmp_path):
    day = date(2026, 5, 14)
    one_day = write_report(company, tmp_path, since=day, until=day, now=TODAY)
    for report in (whole_bill, one_day, write_report(company, tmp_path, team="legal", now=TODAY)):
        page = visit(report)
        for view in every_view(page):
            text = page.inner_text("body")
            for edit in page.locator("pre").all_inner_texts():
                text = text.replace(edit, "")
            assert [line for line in text.splitlines() if NONSENSE.search(line)] == [], view
    tiles = " ".join(visit(one_day).inner_text(".tiles").split())
    assert ("over 1 day 14 May $" in tiles, "against 7 May" in tiles) == (True, True)


def test_the_figures_equal_the_ledgers(visit, shop, written):
    page, everything = visit(written, "view=explore"), total(shop.settings)
    assert figure(page, "#total") == figure(page, "#explore-total") == everything
    for by in ("platform", "product", "client", "node_type", "stage", "target", "team"):
        page.select_option("#by", by)
        shown = {row[0]: row[1] for row in table(page, "#explore-table") if row[1] != "unknown"}
        key = "if(team like '%@%', 'person 1', team)" if by == "team" else by
        assert sorted(shown.values()) == sorted([*spent(shop.settings, key).values(), everything])


def test_weekly_buckets_and_folded_workloads_keep_the_totals(visit, company, monkeypatch, tmp_path):
    monkeypatch.setattr(cube, "_MOST_DAILY_CELLS", 0)
    monkeypatch.setattr(cube, "_MOST_SERIES", 30)
    small = write_report(company, tmp_path, now=TODAY)
    page = visit(small, "view=explore&grain=month&by=workload")
    rows = table(page, "#explore-table")
    assert rows[-1][2:] == list(spent(company, "date_trunc('month', day)").values())
    assert {"smaller query workloads", "runaway"} <= {row[0] for row in rows}


def test_a_merge_has_one_figure_on_every_view(visit, written):
    page, actual = (
        visit(written),
        format_money(written.report.why.predictions[0].actual, signed=True),
    )
    for view in ("#view-overview", "#view-why #steps summary", "#predictions"):
        assert actual in page.text_content(view), view
    expect(page.locator("#steps li", has_text="other nodes")).to_contain_text("+$3.44")


def test_where_two_figures_for_one_change_differ_the_page_says_why(visit, whole_bill, tmp_path):
    why = whole_bill.report.why
    rise, fall = (
        next(step for step in why.other_steps if step.subject == subject)
        for subject in ("job:2", "query:v1")
    )
    offered = offer("job:2", "Run `more runs` less")
    made = Realized(
        id="1",
        kind="unread_table",
        subject=fall.subject,
        team=None,
        state="made",
        title="Stop it",
        since=fall.date,
        monthly=Decimal(1900),
        predicted=None,
        saved_so_far=Decimal(600),
    )
    savings = structs.replace(whole_bill.report.savings, savings=(offered,), realized=(made,))
    page = visit(redrawn(whole_bill, tmp_path, savings=savings))
    for card, step in (("#offered", rise), ("#realized", fall)):
        assert format_money(step.monthly, signed=True) in page.text_content(f"{card} .differs")
    assert "predicted" not in page.text_content("#realized")
    first = page.locator("#view-overview .ranked li").first.inner_text()
    spike, rest, both = (Decimal(re.sub("[$,]", "", each)) for each in AMOUNT.findall(first))
    assert spike + rest == both


def test_a_name_links_to_the_workload_that_is_meant_and_no_two_look_alike(
    visit, whole_bill, tmp_path
):
    twin = f"query:{'e' * 64}"
    offers = (offer(twin, "Cache `twin`"), offer("endpoint:ranker", "Let it scale to zero"))
    savings = structs.replace(whole_bill.report.savings, savings=offers)
    page = visit(redrawn(whole_bill, tmp_path, savings=savings), "view=savings")
    links = page.locator("#offered a[title]").evaluate_all("all => all.map(link => link.title)")
    assert links == [twin, "endpoint:ranker"]
    page = visit(whole_bill, "view=nodes&q=twin")
    names = sorted(row[0] for row in table(page, "#node-table"))
    assert names == ["twin (query:dddddddd)", "twin (query:eeeeeeee)"]
    visit(whole_bill, "view=teams&team=finance").click("#team-card .legend >> text=longer runs")
    expect(page.locator("#node-title")).to_have_text("longer runs")


def test_a_teams_page_says_what_changed_hands_and_what_it_shares(visit, whole_bill, tmp_path):
    by = whole_bill.report.by | {"team_with_shared": (Share("payroll", Decimal(4321)),)}
    page = visit(redrawn(whole_bill, tmp_path, by=by), "view=teams&team=payroll")
    assert "moved from payroll to legal with job handed over" in page.inner_text("#team-entries")
    assert "$4,321.00" in next(row for row in table(page, "#team-table") if row[0] == "payroll")
    page.click("#team-entries a >> text=handed over")
    expect(page.locator("#node-about")).to_contain_text(re.compile(r"payroll \$.* legal \$"))


def test_a_first_day_that_the_export_holds_in_part_is_marked(visit, whole_bill, tmp_path):
    page = visit(
        redrawn(whole_bill, tmp_path, settled_from=date(2026, 2, 2)), "view=explore&grain=day"
    )
    periods = exported(page, "#explore-csv")[0][4:]
    assert ["partial" in period for period in periods[:2]] == [True, False]


def test_a_bar_below_zero_is_explained(visit, whole_bill, tmp_path):
    assert not visit(whole_bill).locator("#view-overview .below-zero").is_visible()
    costs = [[0, -(10**12)], *whole_bill.report.cube.costs[1:]]
    credited = structs.replace(whole_bill.report.cube, costs=costs)
    page = visit(redrawn(whole_bill, tmp_path, cube=credited))
    expect(page.locator("#view-overview .below-zero")).to_contain_text("a credit or a correction")
    assert page.locator("#view-overview .below-zero").is_visible()


def test_a_models_page_has_its_tests_parents_readers_and_savings(visit, shop, written):
    page = visit(written, f"view=nodes&node={CONTACTS}")
    tests = spent(shop.settings, "node", "node like 'test.%contacts%'")
    assert figure(page, "#node-total") == total(shop.settings, "node like '%contacts%'")
    assert sorted(row[1] for row in table(page, "[data-title=Tests]", 0)) == sorted(tests.values())
    orders = total(shop.settings, f"node = '{ORDERS}'")
    assert table(page, "[data-title=Parents]", 0) == [["orders model", orders]]
    assert "contacts" in page.text_content("#node-entries [aria-label=Savings]")

    page.click("[data-title=Parents] a")
    expect(page.locator("#node-title")).to_have_text("orders")
    assert {"contacts model", "forgotten model"} <= {
        row[0] for row in table(page, "[data-title=Readers]", 0)
    }
    assert "Merge #12 modified it" in page.text_content("#node-entries")
    marks = page.evaluate("Chart.getChart('node-chart').config.options.plugins.mergeLines.marks")
    assert [mark["label"] for mark in marks] == ["#12"]


def test_an_exact_name_opens_that_node_and_not_the_last_or_its_test(visit, written):
    page = visit(written, f"view=nodes&node={ORDERS}")
    page.fill("#search", "Contacts")
    expect(page.locator("#node-title")).to_have_text("contacts")
    expect(page.locator("#search")).to_be_focused()
    page.fill("#search", "UNIQUE contacts")
    assert [row[0] for row in table(page, "#node-table")] == ["unique_contacts"]
    expect(page.locator("#node-card")).to_be_hidden()


def test_a_search_finds_what_cost_nothing_in_these_days(visit, whole_bill):
    page = visit(whole_bill, "view=nodes&q=month&since=2026-05-01")
    assert [row[:2] for row in table(page, "#node-table")] == [["month end", "$0.00"]]


def test_names_lead_to_the_pages_of_workloads_and_teams(visit, company, whole_bill):
    page = visit(whole_bill, "view=why")
    page.click("#spikes summary a >> text=runaway")
    expect(page.locator("#node-title")).to_have_text("runaway")
    page.click("#node-about a")
    expect(page.locator("#team-title")).to_have_text("science")
    assert figure(page, "#team-total") == total(company, "team = 'science'")
    assert [row[0] for row in table(page, "#team-workloads", 0)][:1] == ["runaway job"]
    entries = page.text_content("#team-entries")
    assert ("larger cluster" in entries, "more runs" in entries) == (True, False)


def test_explore_reaches_every_period_and_last_month(visit, company, whole_bill):
    page = visit(whole_bill, "view=explore&grain=week")
    weeks = table(page, "#explore-table")[-1][2:]
    assert f"{len(weeks)} of 17 weeks" in page.text_content("#pager-text")
    while page.get_attribute("#earlier", "aria-disabled") == "false":
        page.click("#earlier")
        weeks += table(page, "#explore-table")[-1][2:]
    assert weeks == list(spent(company, "date_trunc('week', day)").values())

    page.select_option("[name=period]", label="Apr 2026")
    assert figure(page, "#explore-total") == total(company, "month(day) = 4")
    periods = exported(page, "#explore-csv")[0][4:]
    assert periods[:2] + periods[-1:] == [
        "2026-03-30 (partial)",
        "2026-04-06",
        "2026-04-27 (partial)",
    ]


def test_back_undoes_a_filter_and_not_the_theme(visit, company, whole_bill):
    page = visit(whole_bill, "view=explore")
    page.select_option("[name=team]", "growth")
    page.select_option("[name=since]", "2026-05-01")
    page.click("#theme")
    theme = page.get_attribute("html", "data-theme")
    page.go_back()
    expect(page.locator("#explore-total")).to_have_text(total(company, "team = 'growth'"))
    assert page.get_attribute("html", "data-theme") == theme
    assert visit(whole_bill).get_attribute("html", "data-theme") == theme


def test_a_filter_does_not_follow_the_overviews_links(visit, company, whole_bill):
    page = visit(whole_bill, "view=explore&team=growth")
    page.click("nav >> text=Overview")
    page.click("[data-by=workload] a >> text=huge")
    expect(page.locator("#node-total")).to_have_text(total(company, "workload = 'job:1'"))


@pytest.mark.parametrize(
    ("fragment", "message"),
    [
        ("view=explore&team=nobody", "This report has no team “nobody”"),
        ("view=teams&team=nobody", "This report has no such team"),
        ("view=nodes&node=job:0", "This report has no such workload"),
        ("view=explore&team=finance&platform=bigquery", "There is none"),
        ("view=explore&by=x&grain=y&since=2030&skip=z", "none of those days"),
    ],
)
def test_a_link_to_nothing_says_so(visit, whole_bill, fragment, message):
    page = visit(whole_bill, fragment)
    assert message in page.inner_text("main")
    assert "$" not in "".join(page.locator(".big:visible").all_inner_texts())


def test_the_keyboard_goes_on_from_what_a_link_opened(visit, whole_bill):
    page = visit(whole_bill, "view=explore&by=team")
    page.press("#explore-table a >> text=finance", "Enter")
    expect(page.locator("#view-explore")).to_be_focused()
    page.press("#explore-table a >> text=more runs", "Enter")
    expect(page.locator("#node-title")).to_be_focused()


def test_an_edit_can_be_copied_and_what_was_saved_is_shown(visit, written):
    page = visit(written, "view=savings")
    page.click("#offered button.copy")
    expect(page.locator("#offered button.copy").first).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == written.report.savings.savings[0].edit
    assert "Saved so far: $12.00" in page.text_content(".tiles")
    assert "predicted to save $33.00" in page.text_content("#realized")


def test_names_stay_text_in_the_page_and_the_csv(visit, written):
    page = visit(written, "view=nodes&q=onerror")
    assert page.text_content("h1") == MARKUP
    assert exported(page, "#nodes-csv")[1][:2] == [HOSTILE, HOSTILE]
    page.click("#node-table a")
    expect(page.locator("#node-title")).to_have_text(HOSTILE)
    page.click("nav >> text=Explore")
    page.select_option("#by", "warehouse")
    assert f"'{FORMULA}" in [row[0] for row in exported(page, "#explore-csv")]
    assert page.locator("img").count() == 0


def test_a_report_of_format_1_can_still_be_explored(visit, tmp_path):
    (tmp_path / "old.json").write_bytes(gzip.decompress(RELEASED.read_bytes()))
    old = redraw_report(tmp_path / "old.json")
    page = visit(old, "view=explore&by=workload")
    assert figure(page, "#explore-total") == format_money(old.report.total)
    page.click("#explore-table a")
    expect(page.locator("#node-total")).to_contain_text("$")
