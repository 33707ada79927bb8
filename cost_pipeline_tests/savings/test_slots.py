"""BigQuery's own savings, against a bill that is worked out again with each of them made."""

import random
from datetime import date, timedelta

import pytest

from cost_pipeline.platforms.bigquery.savings.autoscaler import Demand
from cost_pipeline_tests.savings.reserved import (
    BASELINES,
    HEAVY,
    OFFERED,
    PER_TIB,
    monthly,
    moved,
    scaled_by_hour,
)


@pytest.mark.parametrize("seed", range(20))
def test_the_replay_bills_what_stepping_through_each_second_does(seed):
    rng = random.Random(seed)
    starts = [rng.randrange(3000) for _ in range(25)]
    jobs = [(at, at + rng.choice([1, 20, 61, 300]), rng.randrange(1, 400)) for at in starts]
    baseline, kept, cut = rng.choice([0, 100]), jobs[3:], jobs[:3]
    whole, less = (sum(scaled_by_hour(each, baseline, 3600).values()) for each in (jobs, kept))
    assert Demand(jobs).scaled(baseline) == whole
    near = pytest.approx(whole - less, abs=whole / 200)
    assert Demand(kept).scaled_more_with(cut, baseline) == near
    assert -Demand(jobs).scaled_more_with([(a, b, -n) for a, b, n in cut], baseline) == near
    grown = Demand(kept[3:])
    for job in kept[:3]:
        grown.add([job])
    assert grown.scaled(baseline) == less
    assert grown.scaled_more_with(cut, baseline) == Demand(kept).scaled_more_with(cut, baseline)


@pytest.fixture
def reports(reserved):
    return reserved.reports


def expected():
    today = monthly()
    return {
        ("slot_baseline", "reservation:idle:US.main"): today
        - monthly(baselines=BASELINES | {"idle": 0}),
        ("pricing_model", "query:many bytes"): today
        - monthly(queries=moved("many bytes", "elastic")),
        ("storage_billing", "dataset:data.packs_well"): 1000 * (2 - 0.4),
        ("pricing_model", "query:much compute"): today
        - monthly(queries=moved("much compute", None)),
        ("pricing_model", HEAVY): today - monthly(queries=moved(HEAVY, None)),
        # It takes the idle committed slots, so "many bytes", which runs with it, has to pay.
        ("pricing_model", "query:more bytes"): 30 * 9 * PER_TIB,
        ("repeated_query", "query:dashboard"): 30 * 5 * PER_TIB,
    }


def figures(savings):
    return {(each.kind, each.subject): float(each.monthly) for each in savings}


@pytest.mark.slow
def test_each_figure_is_the_bills_fall_and_no_twin_is_offered(reports):
    assert figures(reports[0].savings) == pytest.approx(expected(), rel=0.01)


@pytest.mark.slow
def test_edits_name_real_ids_and_keep_the_capacity(reports):
    edits = {each.subject: each.edit for each in reports[0].savings}
    assert edits["reservation:idle:US.main"] == (
        "ALTER RESERVATION `idle.region-us.main`\n"
        "SET OPTIONS (slot_capacity = 0, autoscale_max_slots = 700);"
    )
    assert "/reservations/main';" in edits["query:many bytes"]
    assert edits["query:much compute"] == "SET @@reservation = 'none';"
    assert edits[HEAVY] == "{{ config(reservation='none') }}"
    assert "`data`.`raw`.__TABLES__" in edits["query:dashboard"]


@pytest.mark.slow
def test_nothing_is_called_unread_while_a_project_that_runs_queries_is_not_on_record(reports):
    assert "unread_model" not in {each.kind for each in reports[1].savings}
    assert any("referenced_tables` of the project bi." in each for each in reports[1].notices)


@pytest.mark.slow
def test_those_that_were_made_are_proved_and_no_longer_offered(reports):
    made = dict(list(expected().items())[:3])
    assert figures(reports[1].realized) == pytest.approx(made, rel=0.02)
    assert {each.since for each in reports[1].realized} == {date(2026, 1, 5) + timedelta(OFFERED)}
    assert figures(reports[1].savings).keys() == expected().keys() - made.keys()
