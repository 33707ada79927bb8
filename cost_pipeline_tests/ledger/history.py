"""A seeded month on both platforms, and a way to compare two ledgers."""

import random
from datetime import datetime, timedelta

from cost_pipeline.store.queries.marts import open_marts
from cost_pipeline_tests.ledger.rows import bill, comment, event, job, statement, usage

FIRST = datetime.fromisoformat("2026-02-08")
DAYS = 30
"""They cross the end of a month, and the day on which Pacific clocks go forward."""
NODES = [f"model.shop.m{number}" for number in range(5)]
"""The first of them runs on the first day only."""


def day_of_history(number):
    """The rows of one UTC day, by table."""
    rng = random.Random(number)
    rows = {name: [] for name in ("jobs", "bills", "statements", "usage", "events")}
    for hour in range(24):
        start = FIRST + timedelta(days=number, hours=hour)
        # An invocation runs from 22:00 to 02:00, and so on, across both platforms' midnights.
        invocation = f"run-{(number * 24 + hour + 2) // 4}-{hour in (7, 8)}"
        for position in range(3):
            name, node = f"{number}-{hour}-{position}", rng.choice(NODES[1:] if number else NODES)
            at = str(start + timedelta(seconds=rng.randrange(3600)))
            labels = {"dbt_invocation_id": invocation, "node_id": node.replace(".", "_")}
            rows["jobs"].append(job(name, at, rng.randrange(1, 9) / 8, labels=labels))
            text = rng.choice([comment(node, invocation_id=invocation), "<REDACTED>"])
            tags = {"@@dbt_model_name": node.split(".")[-1]}
            minutes = rng.randrange(0, 50)
            rows["statements"].append(statement(name, at, minutes, text=text, query_tags=tags))
        rows["bills"].append(bill(str(start), 12.5, 2, credit=-rng.randrange(4)))
        rows["usage"].append(usage(str(start), rng.randrange(4, 12)))
        if (rng.random() < 0.05 and number < 20) or number == hour == 0:
            rows["events"].append(event(str(start + timedelta(minutes=7)), rng.randrange(1, 4)))
    return rows


def days_of_history(numbers):
    days = [day_of_history(number) for number in numbers]
    return {name: [row for day in days for row in day[name]] for name in days[0]}


def snapshot(home):
    """Every row of every mart."""
    with open_marts(home) as marts:
        return {
            name: marts.connection.execute(f"from {name} order by all").fetchall()
            for name in marts.names
            if name != "source_status"
        }
