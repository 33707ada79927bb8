import random
from datetime import date
from decimal import Decimal

import pytest

from cost_pipeline.insights.movement import Spender, Usage, split_change
from cost_pipeline.insights.periods import Period, last_two

BEFORE, AFTER = last_two(Period(date(2026, 1, 1), date(2026, 2, 4)))


def names_of(subjects):
    return {subject: subject for subject in subjects}


def usage(cost=0, builds=0, steady=None):
    return Usage(Decimal(cost), Decimal(cost if steady is None else steady), builds)


@pytest.mark.parametrize(
    ("part", "before", "after", "wanted"),
    [
        (None, usage(), usage(8, 2), {"new_nodes": 8}),
        (None, usage(8, 2), usage(), {"removed_nodes": -8}),
        (None, usage(8, 2), usage(24, 6), {"more_builds": 16}),
        (None, usage(8, 2), usage(24, 2), {"dearer_builds": 16}),
        (None, usage(8, 2), usage(24, 3), {"more_builds": 4, "dearer_builds": 12}),
        (None, usage(8, 2, steady=9), usage(10, 2, steady=9), {"prices": 2}),
        ("idle", usage(8), usage(15, steady=12), {"idle": 4, "prices": 3}),
    ],
)
def test_a_change_goes_to_its_cause(part, before, after, wanted):
    moved = split_change(
        [Spender(part, "bigquery", "shop", "x", before, after)], BEFORE, AFTER, (), names_of
    )
    assert {each.part: each.amount for each in moved.parts if each.amount} == wanted


@pytest.mark.parametrize("seed", range(20))
def test_the_parts_add_up_exactly(seed):
    rng = random.Random(seed)

    def anything():
        cost, steady = (Decimal(rng.randrange(-(10**10), 10**14)).scaleb(-9) for _ in range(2))
        return rng.choice([Usage(), Usage(cost, steady, rng.choice([0, 3, 7, 1001]))])

    parts = [None, None, None, "idle", "other_clients", "ci_and_dev", "unattributed"]
    spenders = [
        Spender(rng.choice(parts), "p", None, str(n), anything(), anything()) for n in range(200)
    ]
    moved = split_change(spenders, BEFORE, AFTER, (), names_of)
    change = sum(each.after.cost - each.before.cost for each in spenders)
    assert sum(part.amount for part in moved.parts) == moved.change == change


@pytest.mark.parametrize(("days", "length"), [(1, None), (2, 1), (13, 6), (27, 7), (35, 14)])
def test_periods_are_whole_weeks_where_they_fit(days, length):
    periods = last_two(Period.ending(date(2026, 3, 1), days))
    assert (periods and periods[0].days) == (periods and periods[1].days) == length
