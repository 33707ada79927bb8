"""`why`, alerts, budgets and the report on a bill that is mostly not dbt's."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, chdir
from dataclasses import replace
from datetime import date, timedelta
from decimal import Decimal

import pytest
from filelock import FileLock

from cost_pipeline.errors import InputError
from cost_pipeline.insights.digest import cause_lines
from cost_pipeline.insights.periods import Period
from cost_pipeline.render.insights.report_summary import asset_metadata, markdown
from cost_pipeline.render.insights.why import why_text
from cost_pipeline.settings.reporting import AlertSettings, Budget
from cost_pipeline.store.state.state_file import State
from cost_pipeline.workflows.insights.alerts import send_alerts, snooze
from cost_pipeline.workflows.insights.analysis import open_analysis
from cost_pipeline.workflows.insights.budgets import budgets_of, forecast_of, team_forecast
from cost_pipeline.workflows.insights.report import write_report
from cost_pipeline.workflows.insights.why import days_meant, explain
from cost_pipeline_tests.insights.company import DAYS, HASH, ROSE, SPIKED, TODAY, make_company

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", autouse=True)
def outside_a_repository(company):
    with chdir(company.home):
        yield


@pytest.fixture(scope="module")
def why(company):
    return explain(company)


@pytest.fixture
def own(company, tmp_path):
    shutil.copytree(company.home, tmp_path / "home")
    return replace(company, home=tmp_path / "home")


@pytest.mark.parametrize(
    ("subject", "monthly", "team", "factor", "sentence"),
    [
        ("job:2", 3000, "finance", "runs", "Runs a day went from 1 to 3."),
        ("job:3", 3600, "finance", "run_time", "A run took 30 min, against 10 min before."),
        ("job:4", 4200, "science", "size", "Its mean size went from 4 to 12"),
        (f"query:{HASH}", 2400, "growth", "bytes", "A query read 3 TiB, against 1 TiB before."),
        ("query:b", 2700, "sales", "readers", "from `crm`, who had not run it before"),
        ("endpoint:ranker", 4800, "science", "price", "mostly as `GPU`, no longer `CPU`"),
        ("sku:DLT", 6000, None, "price", "With the same usage"),
    ],
)
def test_a_step_has_its_team_and_its_evidence(why, subject, monthly, team, factor, sentence):
    [step] = [step for step in why.other_steps if step.subject == subject]
    assert (step.date, step.team, step.factors) == (ROSE, team, (factor,))
    assert float(step.monthly) == pytest.approx(monthly, rel=0.05)
    assert sentence in " ".join(step.evidence)


def test_what_did_not_raise_the_bill_is_not_a_rise(why):
    rises = {step.subject: step for step in why.other_steps if step.monthly > 0}
    # Idle slots took the place of a query, and the pipeline only pays its SKU's new price.
    assert not {"reservation:slots", "pipeline:9", "job:1", "job:6", "job:8"} & rises.keys()
    assert rises["query:v3"].replaces == "query:v1"


@pytest.mark.parametrize("name", ["more runs", "finance"])
def test_a_step_has_one_figure_whatever_is_asked_about(company, why, name):
    [whole], [part] = (
        [step.monthly for step in each.other_steps if step.subject == "job:2"]
        for each in (why, explain(company, name))
    )
    assert whole == part


def test_a_workload_that_changes_hands_neither_stopped_nor_began(company, why):
    [handover] = why.change.handovers
    assert (handover.subject, handover.old_team, handover.new_team) == ("job:9", "payroll", "legal")
    assert "from `payroll` to `legal` with job `handed over`" in " ".join(why_text(why).split())
    for team, said in (("payroll", "went to the team `legal`"), ("legal", "came from the team `p")):
        [step] = explain(company, team).other_steps
        assert (step.factors, said in step.evidence[1]) == (("team",), True)
        assert step.evidence[0].startswith("Its daily cost went")


def test_a_week_is_explained_by_what_happened_in_the_week_before(company):
    why = explain(company, since=date(2026, 5, 15), until=date(2026, 5, 20))
    assert why.spikes == why.other_steps == ()
    lines = "\n".join(cause_lines(why, 20))
    assert "job `longer runs` (finance): a step on 2026-05-11" in lines


def test_a_month_end_job_is_called_that(company):
    why = explain(company, since=date(2026, 4, 27), until=date(2026, 5, 3))
    assert cause_lines(why)[0].endswith("job `month end` (audit): its monthly peak on 2026-04-30")


def test_a_person_has_one_number_in_every_answer(company):
    names = [explain(company, subject).focus.name for subject in ("query:p2", "query:p1")]
    assert names == ["person 2 asks", "person 1 asks"]


def test_the_report_has_each_teams_part_of_shared_cost_when_any_is_spread(company, shop, tmp_path):
    assert "team_with_shared" not in write_report(company, tmp_path, now=TODAY).report.by
    spread = """select day, platform, 'USD' as currency, 'legal' as team, 1 as spread_cost,
        3 as cost from costs where workload = 'job:1'"""
    sharing = make_company(shop, tmp_path / "home", fct_team_costs=spread)
    [legal] = write_report(sharing, now=TODAY).report.by["team_with_shared"]
    assert (legal.key, legal.cost) == ("legal", 3 * DAYS.days)


def test_an_unknown_name_gets_those_that_hold_it(company, tmp_path):
    with pytest.raises(InputError) as unknown:
        explain(company, "cluster")
    assert unknown.value.fix == "Did you mean `job:4`?"
    with pytest.raises(InputError, match="no team `nobody`") as unknown:
        write_report(company, tmp_path, team="nobody")
    assert "audit, finance" in unknown.value.fix


def test_spikes_are_named_even_when_spread_over_many_queries(why):
    spikes = {spike.subject: (spike.date, round(spike.amount, -3)) for spike in why.spikes}
    assert spikes == {"job:6": (SPIKED, 15_000), "client:Looker": (date(2026, 5, 6), 2000)}
    assert "job `runaway` (science)" in why_text(why)


def test_parts_and_teams_both_add_up_and_known_workloads_are_not_unattributed(why):
    parts = {part.part: part.amount for part in why.change.parts}
    assert sum(parts.values()) == sum(team.change for team in why.change.teams) == why.change.change
    assert (parts["unattributed"], why.change.causes[0].name) == (0, "runaway")


@pytest.mark.parametrize(
    ("name", "subjects"),
    [
        ("Tiny", {"job:5"}),
        ("job:4", {"job:4"}),
        ("ranker", {"endpoint:ranker"}),
        (HASH[:10], {f"query:{HASH}"}),
        ("FINANCE", {"job:2", "job:3"}),
        ("team:support", {"job:5"}),
    ],
)
def test_why_takes_a_workload_or_a_team(company, name, subjects):
    why = explain(company, name)
    assert {step.subject for step in why.other_steps} == subjects
    assert {cause.subject for cause in why.change.causes} == subjects


@pytest.mark.parametrize(
    ("week", "month", "before", "after"),
    [
        ("last", None, "05-04 05-10", "05-11 05-17"),
        ("2026-W20", None, "05-04 05-10", "05-11 05-17"),
        ("2026-05-19", None, "05-11 05-13", "05-18 05-20"),
        (None, "last", "03-01 03-31", "04-01 04-30"),
        (None, "2026-03", "02-01 02-28", "03-01 03-31"),
        (None, "2026-05", "04-01 04-20", "05-01 05-20"),
    ],
)
def test_a_week_or_month_is_compared_with_the_one_before(company, week, month, before, after):
    since, until = days_meant(company, None, None, week, month)
    change = explain(company, "huge", since=since, until=until).change
    wanted = [
        Period(*(date.fromisoformat(f"2026-{day}") for day in days.split()))
        for days in (before, after)
    ]
    assert [change.before, change.after] == wanted
    assert change.change == 20_000 * (wanted[1].days - wanted[0].days)


@pytest.mark.parametrize("until", [date(2026, 2, 7), date(2026, 2, 28)])
def test_the_first_week_or_month_is_not_compared_with_itself(company, until):
    why = explain(company, since=date(2026, 2, 1), until=until)
    assert (why.change, why.notices[0][:22]) == (None, "There is no comparison")


@pytest.mark.parametrize(
    ("since", "week", "month", "message"),
    [
        (None, "May", None, "not a week"),
        (None, None, "2026-13", "not a month"),
        (ROSE, "last", None, "each choose"),
    ],
)
def test_days_that_make_no_sense_are_refused(company, since, week, month, message):
    with pytest.raises(InputError, match=message):
        days_meant(company, since, None, week, month)


def test_each_team_hears_once_of_its_steps_and_spikes_however_small(own):
    snooze(own, "longer runs", 7, today=TODAY.date())
    sent = send_alerts(own, now=TODAY).sent
    titles = {(alert.kind, alert.owner): alert.title for alert in sent}
    assert "on `tiny` since 2026-05-11" in titles["step", "support"]
    assert "on `more runs` since" in titles["step", "finance"]
    assert "on `more bytes` since" in titles["step", "growth"]
    assert "on `runaway` on 2026-05-14" in titles["spike", "science"]
    assert [owner for kind, owner in titles if kind == "spike"] == ["science"]
    assert "By team: `platform`: $" in " ".join(sent[-1].lines)
    assert send_alerts(own, now=TODAY + timedelta(1)).sent == ()


def test_a_spike_is_spent_once_and_a_month_end_job_is_expected(company):
    with open_analysis(company) as analysis:
        whole, audit = forecast_of(analysis), team_forecast(analysis, "audit")
        daily_spend = analysis.daily_spend
    # Without the spike, the last 14 days average 21,790. The month-end job adds 3,000 once.
    assert daily_spend == pytest.approx(21_790 + 100, abs=60)
    assert float(whole.month_end - whole.spent) == pytest.approx(11 * 21_790 + 3000, abs=900)
    assert (audit.spent, round(audit.month_end, -3)) == (0, 3000)


def test_a_team_is_not_within_budget_while_spend_with_no_team_could_put_it_over(company):
    budgets = tuple(Budget("b", Decimal(limit), team="Support") for limit in (50, 1000, 9000))
    with open_analysis(replace(company, alerts=AlertSettings(budgets=budgets))) as analysis:
        statuses = budgets_of(analysis)
    assert [status.state for status in statuses] == ["over", "unknown", "within"]
    assert round(statuses[1].without_team, -2) == 5100


def test_the_reports_metadata_puts_each_figure_beside_its_days(company, tmp_path):
    report = write_report(company, tmp_path, now=TODAY).report
    metadata = asset_metadata(report)
    for label in ("whole period", "latest period"):
        since, until = map(date.fromisoformat, metadata[label].split(" to "))
        with open_analysis(company) as analysis:
            [(spent,)] = analysis.scope.query(
                f"select sum(cost) from fct_costs where day between '{since}' and '{until}'"
            )
        assert metadata[f"{label}: spend"] == float(round(spent, 2))
    assert all(name in markdown(report) for name in ("`runaway`", "`huge`", "`finance`"))


def test_why_and_the_report_take_no_lock_and_write_nothing_in_the_home(own, tmp_path):
    State(own.home).save_items([])
    before = {file: file.stat().st_mtime_ns for file in own.home.rglob("*")}
    with ExitStack() as held, ThreadPoolExecutor(1) as pool:
        for name in ("state", "ledger"):
            held.enter_context(FileLock(own.home / f"{name}.lock"))
            before[own.home / f"{name}.lock"] = (own.home / f"{name}.lock").stat().st_mtime_ns
        try:
            pool.submit(explain, own).result(60)
            pool.submit(write_report, own, tmp_path / "out.html").result(60)
            assert {file: file.stat().st_mtime_ns for file in own.home.rglob("*")} == before
        finally:
            held.close()


def test_a_teams_page_holds_no_other_teams_spend(company, cli, tmp_path):
    env = {"COST_PIPELINE_HOME": str(company.home)}
    done = cli("report", "--team", "Finance", "--week", "last", "--out", tmp_path, env=env)
    assert done.returncode == 0, done.stderr
    text = (tmp_path / "report-finance.json").read_text()
    assert float(json.loads(text)["total"]) == pytest.approx(7 * 330, rel=0.02)
    assert not [name for name in ("science", "runaway", "huge", "growth") if name in text]
