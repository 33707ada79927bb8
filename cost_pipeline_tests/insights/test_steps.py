import random
from datetime import UTC, datetime, time, timedelta
from decimal import Decimal

import pytest
from msgspec.structs import replace

from cost_pipeline.insights.alerts import News
from cost_pipeline.insights.blame import Blamer, Build, Estimate, LandedMerge
from cost_pipeline.insights.findings import History, explain_shift
from cost_pipeline.insights.nodes import Lineage, NodeInfo
from cost_pipeline.insights.periods import Period
from cost_pipeline.insights.steps import Day, Shift, find_shifts
from cost_pipeline_tests.insights.histories import FIRST_DAY, NO_EVIDENCE, day_ends
from cost_pipeline_tests.insights.scoring import false_alerts, score_step

WEEK = [10, 11, 10, 9, 10, 3, 3]
WEEKDAYS = [10, 11, 10, 9, 10, 0, 0]


def series(costs, builds=None):
    builds = builds or [int(cost > 0) for cost in costs]
    return [
        Day(FIRST_DAY + timedelta(n), *day) for n, day in enumerate(zip(costs, builds, strict=True))
    ]


def times(factor, costs):
    return [factor * cost for cost in costs]


@pytest.mark.parametrize(
    ("costs", "wanted"),
    [
        pytest.param(WEEK * 5, [], id="weekends"),
        pytest.param(WEEKDAYS * 5, [], id="weekdays only"),
        pytest.param([10] * 20 + [90] + [10] * 14, [], id="a full refresh"),
        pytest.param([10] * 33 + [90, 90], [], id="too soon to tell"),
        pytest.param([10 * 1.01**n for n in range(49)], [], id="growth"),
        pytest.param([0] * 20 + [50] + [0] * 14, [], id="monthly"),
        pytest.param([0.1] * 20 + [0.5] * 15, [], id="under the floor"),
        pytest.param(WEEK * 4 + times(2, WEEK[:3]), [(28, "cost_per_build")], id="three days in"),
        pytest.param(
            WEEK * 3 + WEEK[:5] + times(3, WEEK[5:] + WEEK),
            [(26, "cost_per_build")],
            id="on a Saturday",
        ),
        pytest.param(WEEKDAYS * 3 + times(2, WEEKDAYS), [(21, "cost_per_build")], id="on a Monday"),
        pytest.param([0] * 20 + [5] * 15, [(20, "new")], id="new"),
        pytest.param([5] * 20 + [0] * 15, [(20, "removed")], id="removed"),
        pytest.param(
            [5] * 14 + [20] * 9 + [5] * 12,
            [(14, "cost_per_build"), (23, "cost_per_build")],
            id="reverted",
        ),
        pytest.param(
            [5] * 20 + [20, 0, 20, 20, 20] + [20] * 5, [(20, "cost_per_build")], id="a skipped day"
        ),
    ],
)
def test_only_a_lasting_change_of_level_is_a_step(costs, wanted):
    shifts = find_shifts(series(costs), floor=1)
    assert [((shift.day - FIRST_DAY).days, shift.kind) for shift in shifts] == wanted


@pytest.mark.parametrize(
    ("last_days", "deployed", "early"),
    [([20, 30], 33, True), ([20, 30], 20, False), ([90, 10], 33, False), ([10, 90], 33, False)],
)
def test_a_rise_just_after_an_edit_is_reported_early(last_days, deployed, early):
    deploys = {FIRST_DAY + timedelta(deployed)}
    shifts = find_shifts(series([10] * 33 + last_days), 1, deploys)
    assert [(shift.day, shift.is_early) for shift in shifts] == [(*deploys, True)] * early


def test_fast_growth_with_noise_is_seldom_a_step():
    rng = random.Random(1)
    noisy = ([10 * 1.01**n * rng.gauss(1, 0.04) for n in range(49)] for _ in range(100))
    assert sum(bool(find_shifts(series(costs), floor=0.1)) for costs in noisy) <= 5


def test_more_builds_are_told_from_dearer_ones():
    [shift] = find_shifts(series([4] * 20 + [12] * 9, [2] * 20 + [6] * 9), floor=1)
    assert (shift.kind, shift.cost_after - shift.cost_before) == ("builds", 8)


def test_a_day_of_skipped_builds_does_not_move_the_date():
    [shift] = find_shifts(series([4] * 20 + [5] + [20] * 9, [4] * 20 + [1] + [4] * 9), floor=1)
    assert (shift.day - FIRST_DAY).days == 20


def test_steps_are_found_and_blamed_and_quiet_data_is_quiet():
    assert sum(score_step(seed, 0.05, 200)[1] for seed in range(50)) >= 45
    assert sum(false_alerts(seed, 60)[0] for seed in (1, 2, 3)) <= 3


DAY = FIRST_DAY + timedelta(30)
LINEAGE = Lineage(
    [
        NodeInfo("p", "model.p.mart", "table", parents=("model.p.view",)),
        NodeInfo("p", "model.p.view", "view", parents=("model.p.table",)),
        NodeInfo("p", "model.p.table", "table", parents=("model.p.far",)),
    ]
)


def merge(commit, days_before, node, project="p", **more):
    at = datetime.combine(DAY - timedelta(days_before), time(12), UTC)
    changed = {f"model.p.{node}": "modified"}
    return LandedMerge(
        commit=commit, merged_at=at, title="", project=project, changed=changed, **more
    )


def step_after(merges, kind="cost_per_build", node="model.p.mart", day=DAY, costs=(1, 9)):
    builds = [Build(datetime.combine(DAY, time(3), UTC), 9)]
    blamer = Blamer(merges, LINEAGE, 7, lambda key, day: builds, day_ends)
    shift = Shift(day, kind, *costs, 1, 1, 5, Period(day, day), Period(day, day))
    history = History(node, node, "databricks", (), "p")
    return explain_shift(history, shift, NO_EVIDENCE, blamer, "USD")


FORESEEN = {"model.p.mart": Estimate(Decimal(200), None, None, "dry_run")}


@pytest.mark.parametrize(
    ("merges", "blamed"),
    [
        pytest.param([merge("a", 6, "mart")], "a", id="deployed days later"),
        pytest.param([merge("a", 12, "mart")], None, id="too long ago"),
        pytest.param([merge("a", -1, "mart")], None, id="afterwards"),
        pytest.param([merge("a", 1, "other")], None, id="unrelated"),
        pytest.param([merge("a", 1, "mart", project="q")], None, id="another project"),
        pytest.param([merge("a", 4, "mart"), merge("b", 1, "view")], "a", id="the node itself"),
        pytest.param([merge("a", 7, "mart"), merge("b", 1, "view")], "b", id="overdue"),
        pytest.param(
            [merge("a", 3, "mart"), merge("b", 1, "mart", indirect={"model.p.mart"})],
            "a",
            id="its own SQL before a macro",
        ),
        pytest.param([merge("a", 4, "table"), merge("b", 1, "far")], "a", id="nearer input"),
        pytest.param([merge("a", 4, "mart"), merge("b", 1, "mart")], "b", id="the later"),
        pytest.param([merge("a", 4, "mart"), merge("b", 0, "mart")], "a", id="after the build"),
        pytest.param(
            [merge("a", 4, "view", estimates=FORESEEN), merge("b", 1, "mart")], "a", id="foreseen"
        ),
    ],
)
def test_the_likeliest_merge_is_blamed(merges, blamed):
    step = step_after(merges)
    assert step.commit == blamed
    assert ("No merge explains it" in step.evidence[-1]) == (blamed is None)


def test_an_edit_upstream_does_not_explain_more_builds():
    assert step_after([merge("a", 1, "view")], kind="builds").commit is None


def alerts_for(steps, told=()):
    news = News(DAY + timedelta(3), Decimal(25), "USD", lambda team: told, ())
    return list(news.step_alerts(steps))


def test_the_steps_of_one_merge_make_one_alert_of_their_net():
    merges = [merge("a", 1, "view")]
    up = step_after(merges)
    [alert] = alerts_for([up, step_after(merges, node="model.p.view", costs=(3, 0))])
    assert alert.title.startswith("+$150.00 a month on 2 nodes")
    assert alerts_for([up, step_after(merges, node="model.p.view", costs=(8, 0))]) == []


def test_an_early_step_does_not_alert():
    assert alerts_for([replace(step_after([]), is_early=True)]) == []


def test_a_step_whose_date_moves_is_not_told_again():
    [alert] = alerts_for([step_after([])])
    assert alerts_for([step_after([], day=DAY + timedelta(1))], told=alert.keys) == []
