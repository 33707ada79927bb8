"""A synthetic bill of jobs, queries and endpoints, with one of each kind of rise."""

import random
import shutil
from datetime import UTC, date, datetime

import pandas as pd

from cost_pipeline.insights.periods import Period, month_of
from cost_pipeline.settings import Settings
from cost_pipeline.store.layout import marts_folder
from cost_pipeline_tests.insights.made_marts import replace_marts

DAYS = Period(date(2026, 2, 1), date(2026, 5, 20))
TODAY = datetime(2026, 5, 21, 9, tzinfo=UTC)
ROSE, SPIKED = date(2026, 5, 11), date(2026, 5, 14)
HASH = "9456640cdef7324518f4677a5c615f9691dab35e5321f8d03607c44b78ce4396"
_QUERY = {"platform": "bigquery", "product": "analysis", "basis": "metered", "sku": "Analysis"}
_NO_WORK = {"bytes": 0, "usage_ms": 0}
_SLOTS = _QUERY | {"product": "reservation", "resource": "slots", "sku": "Slots"}


def _row(workload, name, team, cost, price=1, **more):
    statements = int(more.get("basis") in ("metered", "allocated"))
    return {
        "platform": "databricks",
        "product": "JOBS",
        "basis": "unattributed",
        "sku": "JOBS",
        "workload": workload,
        "name": name,
        "team": team,
        "cost": cost * price,
        "quantity": cost,
        "unit": "units",
        "runs": 1,
        "size": 4,
        "usage_ms": 600_000,
        "bytes": 2**40,
        "statements": statements,
        "builds": 0,
        "principal": "robot",
        "client": "Looker" if statements else None,
        "project": None,
        "resource": None,
        **more,
    }


def _day(day):
    """Whatever changes does so on `ROSE`, when `k` goes from 1 to 3."""
    k = 3 if day >= ROSE else 1
    yield _row("job:1", "huge", "platform", 20_000)
    yield _row("job:2", "more runs", "finance", 50 * k, runs=k, usage_ms=600_000 * k, bytes=None)
    yield _row("job:3", "longer runs", "finance", 60 * k, usage_ms=600_000 * k)
    yield _row("job:4", "larger cluster", "science", 70 * k, size=4 * k)
    yield _row("job:5", "tiny", "support", 2 * k)
    yield _row("job:6", "runaway", "science", 15_040 if day == SPIKED else 40)
    yield _row("job:7", "nobody's", None, 100)
    yield _row("job:9", "handed over", "payroll" if day < ROSE else "legal", 30)
    for cost, person in enumerate(("zed@example.com", "ann@example.com"), 1):
        yield _row(f"query:p{cost}", f"{person} asks", "growth", cost, principal=person, **_QUERY)
    for key in "de":
        yield _row(f"query:{key * 64}", "twin", "growth", 1, **_QUERY)
    if day == month_of(day).end:
        yield _row("job:8", "month end", "audit", 3000)
    yield _row("endpoint:ranker", "ranker", "science", 80, k, sku="GPU" if k > 1 else "CPU")
    yield _row("pipeline:9", "stream", "platform", 200, (k + 1) / 2, sku="DLT")
    yield _row(f"query:{HASH}", "more bytes", "growth", 40 * k, bytes=2**40 * k, **_QUERY)
    yield _row("query:b", "new reader", "growth", 45, **_QUERY)
    if k > 1:
        yield _row(
            "query:b", "new reader", "sales", 90, principal="crm", runs=0, **_QUERY | _NO_WORK
        )
    yield _row(f"query:v{k}", f"edited {k}", "growth", 65, **_QUERY)
    if k == 1:
        yield _row("query:c", "left the slots", "growth", 300, **_SLOTS | {"basis": "allocated"})
    idle = _SLOTS | {"basis": "idle"}
    yield _row("reservation:slots", "slots", "platform", 100 if k == 1 else 400, **idle)
    if day == date(2026, 5, 6):
        for n in range(400):
            yield _row(f"query:{n}", f"ad hoc {n}", None, 5, **_QUERY)


def make_company(shop, home, **marts):
    rng = random.Random(1)
    rows = [row | {"day": day} for day in DAYS for row in _day(day)]
    for row in rows:
        noise = 1 if row["workload"] == "job:1" else rng.uniform(0.97, 1.03)
        row |= {"cost": round(row["cost"] * noise, 4), "quantity": row["quantity"] * noise}
    frame = pd.DataFrame(rows).astype({"project": "string"})
    shutil.copytree(marts_folder(shop.settings.home), marts_folder(home))
    replace_marts(home, lambda connection: connection.register("costs", frame), **marts)
    return Settings(home=home)
