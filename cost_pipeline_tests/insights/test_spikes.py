import random
from datetime import timedelta

import pytest

from cost_pipeline.insights.spikes import find_peaks
from cost_pipeline.insights.steps import Day, find_shifts
from cost_pipeline_tests.insights.series import MONDAY, false_findings, score_rise, score_spike

WEEK = [10, 11, 10, 9, 10, 3, 3]


def peaks(costs):
    days = [Day(MONDAY + timedelta(n), cost, 0) for n, cost in enumerate(costs)]
    found = find_peaks(days, [shift.day for shift in find_shifts(days, 1)], 20, 100)
    return [
        ((peak.days.start - MONDAY).days, peak.days.days, round(peak.excess))
        for peak in found
        if not peak.is_monthly
    ]


def but(costs, **days):
    return [days.get(f"d{n}", cost) for n, cost in enumerate(costs)]


@pytest.mark.parametrize(
    ("costs", "wanted"),
    [
        pytest.param(but(WEEK * 6, d21=90), [(21, 1, 80)], id="a day"),
        pytest.param(but(WEEK * 6, d26=90, d27=50), [(26, 2, 134)], id="a weekend"),
        pytest.param([10] * 20 + [90] * 4 + [10] * 18, [(20, 4, 320)], id="four days"),
        pytest.param([10] * 41 + [90], [(41, 1, 80)], id="yesterday"),
        pytest.param(but([10] * 42, d20=90, d27=90), [(20, 1, 80), (27, 1, 80)], id="twice"),
        pytest.param(but(WEEK * 6, d21=25), [], id="under the floor"),
        pytest.param([10] * 20 + [90] * 22, [], id="a step"),
        pytest.param([90] * 10 + [10] * 32, [], id="before a fall"),
        pytest.param([90, 10, 10, 10, 10, 10, 10] * 6, [], id="every Monday"),
        pytest.param([0, 0, 500, 0, 0, 0, 0] * 6, [], id="a weekly job"),
        pytest.param(but([0, 0, 50, 0, 0, 0, 0] * 9, d44=900), [(44, 1, 850)], id="its bad week"),
        pytest.param(but([10] * 63, d20=500, d51=450), [], id="every month"),
        pytest.param(but([0] * 42, d30=500), [(30, 1, 500)], id="a one-off"),
        pytest.param(but([0] * 42, d30=50), [], id="a small one-off"),
        pytest.param([500, 500] + [0] * 40, [], id="what stopped long ago"),
    ],
)
def test_only_days_far_above_the_usual_are_a_spike(costs, wanted):
    assert peaks(costs) == wanted


def test_an_erratic_workload_has_no_spike_but_a_huge_one():
    rng = random.Random(1)
    costs = [rng.choice([0, 1]) * 20 * rng.lognormvariate(0, 1) for _ in range(63)]
    assert (peaks(costs), [day for day, *_ in peaks(but(costs, d50=15_000))]) == ([], [50])


def test_noisy_series_give_their_steps_and_spikes_and_little_else():
    assert sum(all(score_rise(seed, 2)) for seed in range(100)) >= 92
    assert sum(all(score_spike(seed, 5)) for seed in range(100)) >= 92
    assert sum(sum(false_findings(seed)) for seed in range(300)) <= 2
