"""The arithmetic behind a figure: today's rate, the replay and the total."""

import random
from datetime import date

import pytest

from cost_pipeline.insights.replay import Span, Timeline, Work, replay
from cost_pipeline.insights.savings.facts import Workload
from cost_pipeline.insights.savings.offer import Change, Kind, Offer
from cost_pipeline.insights.savings.ranking import Found, total, without_the_stopped
from cost_pipeline.insights.savings.rates import has_ended, recent_weeks, spike


@pytest.mark.parametrize(
    ("weeks", "kept"),
    [
        ([70, 72, 140, 72], 2),
        ([70, 70, 60, 5], 2),
        ([70, 0, 70], 1),
        ([70, 66, 74, 69], 4),
        ([5], 1),
    ],
)
def test_a_rate_rests_on_the_latest_weeks_that_cost_alike(weeks, kept):
    assert recent_weeks(weeks) == kept


def test_one_dear_day_is_no_part_of_a_rate_but_a_weekly_one_is():
    assert (spike([100, 10], 28), spike([100, 95], 28), spike([100, 10], 4)) == (90, 0, 0)


@pytest.mark.parametrize(
    ("days", "ended"),
    [("1111111", False), ("1111110", False), ("1111100", True), ("11111001111100", False)],
)
def test_work_has_ended_after_a_longer_silence_than_it_ever_had(days, ended):
    assert has_ended(int(days, 2)) == ended


@pytest.mark.parametrize(
    ("auto_stop", "kept", "spare", "saved"),
    [
        pytest.param(60, [], [], 320, id="alone: its idle tail goes too"),
        pytest.param(60, [(0, 100, "bi")], [], 0, id="others keep it up"),
        pytest.param(60, [(0, 40, "bi")], [], 120, id="others end sooner"),
        pytest.param(30, [(-10, 0, "dbt"), (100, 130, "dbt")], [], 200, id="its run ends sooner"),
        pytest.param(30, [(100, 130, "dbt"), (0, 90, "bi")], [], 80, id="but BI ends it"),
        pytest.param(60, [(0, 100, "bi")], [(50, 100, 0)], 50, id="it called for a cluster"),
        pytest.param(None, [], [], 0, id="never stops"),
    ],
)
def test_a_replay_saves_only_the_time_that_nothing_else_needs(auto_stop, kept, spare, saved):
    work = [Work(0, 100, 0, "dbt"), *(Work(start, end, None, who) for start, end, who in kept)]
    assert replay(Timeline(auto_stop, [Span(0, 160, 2, 320)], work, spare)).get(0, 0) == saved


@pytest.mark.parametrize("seed", range(20))
def test_a_replay_of_many_cuts_equals_a_bill_counted_by_the_second(seed):
    rng = random.Random(seed)
    starts = (rng.randrange(2000) for _ in range(30))
    work = [
        Work(start, start + rng.randrange(1, 90), rng.choice([None, 0, 1, 2]), str(number))
        for number, start in enumerate(starts)
    ]

    def up(without):
        kept = (each for each in work if each.cut != without)
        return {second for each in kept for second in range(each.start, each.end + 60)}

    spans = [Span(second, second + 1, 1, 1) for second in up("nothing")]
    saved = replay(Timeline(60, spans, work))
    assert [saved.get(cut, 0) for cut in range(3)] == [len(spans) - len(up(c)) for c in range(3)]


def workload(name, cost):
    about = (name, None, "p", name, None, None, None, "metered", date(2026, 1, 1), 28)
    return Workload(*about, cost, cost, 0, 1)


def found(falls, *, stops=False):
    change = Change(action="", edit="")
    daily = sum(falls.values())
    offer = Offer(subject="s", daily=daily, title="", evidence=(), change=change, trade_off="")
    return Found(Kind("kind", lambda _: (), stops=stops), offer, falls, None)


def test_two_savings_on_one_workload_compose():
    dear, other = workload("a", 100), workload("b", 10)
    halves = [found({dear: 50}), found({dear: 50}), found({other: 10})]
    assert total(halves) == 85
    stop = found({dear: 100}, stops=True)
    assert without_the_stopped([*halves, stop]) == [halves[2], stop]


@pytest.mark.parametrize("seed", range(40))
def test_the_total_counts_no_dollar_twice(seed):
    rng = random.Random(seed)
    workloads = [workload(str(number), rng.expovariate(0.1)) for number in range(6)]
    offers = [
        found({each: each.cost * rng.random() for each in rng.sample(workloads, rng.randint(1, 3))})
        for _ in range(rng.randint(1, 12))
    ]
    alone = [each.offer.daily for each in offers]
    most = min(sum(alone), sum(each.cost for each in workloads))
    assert max(alone) <= total(offers) + 1e-9 <= most + 2e-9
