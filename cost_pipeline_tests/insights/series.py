"""Seeded, synthetic daily costs of one workload, with a weekly rhythm, a trend and noise."""

import random
from datetime import date, timedelta

from cost_pipeline.insights.spikes import find_peaks
from cost_pipeline.insights.steps import Day, find_shifts

MONDAY = date(2026, 1, 5)
DAYS, WINDOW, LEVEL, FLOOR = 63, 35, 100, 4


def quiet(rng):
    """Noise is up to 25% a day. Some workloads rest at weekends, and some peak on one weekday."""
    week = [1.0] * 5 + [rng.choice([1, 1, 0.8, 0.7, 0.5, 0.2, 0])] * 2
    week[rng.randrange(5)] *= rng.choice([1, 1, 1, 1.2, 3])
    noise, growth = rng.uniform(0.01, 0.25), rng.uniform(-0.002, 0.005)
    return [
        LEVEL * week[n % 7] * (1 + growth) ** n * rng.lognormvariate(0, noise) for n in range(DAYS)
    ]


def findings(costs):
    """The rises in the window: steps as (day's number, daily rise), spikes as (number, amount)."""
    days = [Day(MONDAY + timedelta(n), cost, 0) for n, cost in enumerate(costs)]
    shifts = find_shifts(days, FLOOR)
    peaks = find_peaks(days, [shift.day for shift in shifts], 30 * FLOOR, 30 * FLOOR)
    steps = [((each.day - MONDAY).days, each.cost_after - each.cost_before) for each in shifts]
    spikes = [((each.days.start - MONDAY).days, each.excess) for each in peaks]
    return [
        [(n, amount) for n, amount in found if n >= DAYS - WINDOW and amount > 0]
        for found in (steps, spikes)
    ]


def _grade(found, others, day, amount):
    """Found within two days; and within a fifth of its amount; and nothing else was reported."""
    dated = [said for n, said in found if abs(n - day) < 3]
    is_near = any(abs(said - amount) <= 0.2 * amount for said in dated)
    return bool(dated), is_near, len(found) + len(others) <= 1


def score_rise(seed, factor):
    rng = random.Random(seed)
    costs, day = quiet(rng), rng.randrange(DAYS - WINDOW + 3, DAYS - 9)
    day = next(n for n in range(day, DAYS) if costs[n])
    steps, spikes = findings(costs[:day] + [cost * factor for cost in costs[day:]])
    return _grade(steps, spikes, day, (factor - 1) * sum(costs[day:]) / (DAYS - day))


def score_spike(seed, factor):
    rng = random.Random(seed)
    costs, day, length = quiet(rng), rng.randrange(DAYS - WINDOW, DAYS - 1), rng.choice([1, 1, 2])
    extra = (factor - 1) * LEVEL
    steps, spikes = findings([c + extra * (day <= n < day + length) for n, c in enumerate(costs)])
    return _grade(spikes, steps, day, extra * length)


def false_findings(seed):
    return tuple(map(len, findings(quiet(random.Random(seed)))))
