"""Grades step detection as it is used: each morning, on the days known so far."""

from datetime import timedelta

from cost_pipeline.insights.alerts import News
from cost_pipeline.settings.reporting import AlertSettings
from cost_pipeline_tests.insights.histories import FIRST_DAY, company

WARM_UP, QUARTER = 35, 91


def score_step(seed, share, nodes):
    """By the third day after a step: is it reported, its merge blamed, or named, and is it sure?"""
    made = company(seed, 56, share, nodes)
    seen = [
        step
        for waited in range(4)
        for step in made.steps_on(made.day + timedelta(waited))
        if step.monthly > 0 and abs((step.date - made.day).days) <= 3
    ]
    if not seen:
        return False, False, False, False
    first = seen[0]
    named = made.commit in (first.commit, *first.other_commits)
    return True, first.commit == made.commit, named, not all(step.is_early for step in seen)


def false_alerts(seed, nodes):
    """In a quarter with no step: the alerts sent by default, and the days with an early step."""
    made, told, count, early = company(seed, WARM_UP + QUARTER, nodes=nodes), set(), 0, 0
    for offset in range(WARM_UP, WARM_UP + QUARTER):
        today = FIRST_DAY + timedelta(offset)
        steps = made.steps_on(today)
        early += any(step.is_early for step in steps)
        news = News(today, AlertSettings.floor, "USD", lambda team: told, ())
        for alert in list(news.step_alerts(steps)):
            told.update(alert.keys)
            count += 1
    return count, early
