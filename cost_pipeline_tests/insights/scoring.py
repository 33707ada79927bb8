"""Grades step detection as it is used: each morning, on the days known so far."""

from datetime import timedelta

from cost_pipeline.insights.alerts import step_alerts
from cost_pipeline.settings.reporting import AlertSettings
from cost_pipeline_tests.insights.histories import FIRST_DAY, company

WARM_UP, QUARTER = 35, 91


def score_step(seed, share, nodes):
    """By the third day after a step: is it reported, its merge blamed, its merge at least named?"""
    made = company(seed, 56, share, nodes)
    made.histories = [history for history in made.histories if history.key == made.node]
    for waited in range(4):
        for step in made.steps_on(made.day + timedelta(waited)):
            if step.monthly > 0 and abs((step.date - made.day).days) <= 3:
                named = made.commit in (step.commit, *step.other_commits)
                return True, step.commit == made.commit, named
    return False, False, False


def false_alerts(seed, nodes):
    """The alerts sent, under default settings, in a quarter with no step."""
    made, told, count = company(seed, WARM_UP + QUARTER, nodes=nodes), set(), 0
    for offset in range(WARM_UP, WARM_UP + QUARTER):
        today = FIRST_DAY + timedelta(offset)
        alerts = step_alerts(
            made.steps_on(today),
            today=today,
            floor=AlertSettings.floor,
            currency="USD",
            owner_of=lambda key: None,
            told=lambda owner: told,
            snoozed=(),
        )
        for alert in list(alerts):
            told.update(alert.keys)
            count += 1
    return count
