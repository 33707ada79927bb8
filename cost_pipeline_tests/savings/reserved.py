"""A synthetic company with reservations, and its bill with any set of savings made.

Its biller steps through every second, and shares no code with the replay.
"""

import math
from collections import Counter
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from cost_pipeline.workflows.import_files import import_files
from cost_pipeline.workflows.insights.savings import find_savings
from cost_pipeline_tests.ledger.rows import bill, comment, job, manifest, write

PER_TIB, PER_SLOT_HOUR = 6.25, 0.06
FIRST, OFFERED, DAYS = datetime.fromisoformat("2026-01-05 08:00"), 22, 34
GIB = 2**30
HEAVY = "model.shop.heavy"


def scaled_by_hour(jobs, baseline, seconds=86_400):
    """Slot seconds."""
    demand, billed = Counter(), Counter()
    for start, end, slots in jobs:
        demand.update(dict.fromkeys(range(start, end), slots))
    level = held_until = 0
    for second in range(seconds):
        needed = 50 * math.ceil(max(demand[second] - baseline, 0) / 50)
        if needed > level:
            level, held_until = needed, second + 60
        elif second >= held_until:
            level = needed
        billed[second // 3600] += level
    return billed


@dataclass(frozen=True)
class Query:
    """Runs at these hours of each day, and reads a table that is loaded at its start."""

    hours: tuple
    seconds: int
    slots: int
    tib: float
    admin: str | None = None
    text: str = "select {day}, {hour}"
    user: str = "etl@data.iam.gserviceaccount.com"


LOOKER = {"user": "looker@data.iam.gserviceaccount.com", "hours": tuple(range(2, 8))}
QUERIES = {
    "many bytes": Query((3,), 600, 90, 8),
    "more bytes": Query((3,), 600, 90, 9),
    "over the commitment": Query((9,), 600, 190, 1, "committed"),
    HEAVY: Query((2,), 2400, 330, 0.1, "elastic"),
    "seconds on many slots": Query((4,), 2, 4000, 0.5),
    "much compute": Query((5,), 3000, 480, 0.2, "elastic"),
    "much compute, committed": Query((6,), 3000, 90, 0.01, "committed"),
    "fairly priced": Query((7,), 1800, 190, 1, "elastic"),
    "on the baseline": Query((8, 9), 20, 170, 1, "idle"),
    "dashboard": Query(seconds=3000, slots=500, tib=1, text="select 1", **LOOKER),
    "filtered dashboard": Query(seconds=3000, slots=500, tib=1, **LOOKER),
    "live dashboard": Query(seconds=3000, slots=500, tib=1, text="select current_date", **LOOKER),
}
INVESTIGATION = {"investigation": Query((1,), 600, 90, 8, user="ana@example.com")}
"""It would be cheaper on slots, but one person runs it for only a few days."""
BASELINES = {"elastic": 0, "idle": 200, "committed": 100}
DATASETS = {"packs well": 10, "packs badly": 60}
"""The physical GiB of each 100 logical."""


def a_day(queries=QUERIES, baselines=BASELINES):
    """The bill's lines: (hour, project, SKU, quantity, cost)."""
    lines = [
        (hour, "data", "Analysis", query.tib, query.tib * PER_TIB)
        for query in queries.values()
        for hour in query.hours
        if not query.admin
    ]
    lines.append((12, "bi", "Analysis", 2, 2 * PER_TIB))  # Its jobs are not exported.
    for admin, baseline in baselines.items():
        jobs = [
            (hour * 3600, hour * 3600 + query.seconds, query.slots)
            for query in queries.values()
            for hour in query.hours
            if query.admin == admin
        ]
        scaled = scaled_by_hour(jobs, baseline, 10 * 3600)
        committed = baseline * (admin == "committed")
        for hour in range(24):
            plans = {" 1 Year": committed, "": baseline - committed + scaled[hour] / 3600}
            lines += [
                (hour, admin, f"BigQuery Enterprise Edition{plan} for US", n, n * PER_SLOT_HOUR)
                for plan, n in plans.items()
                if n
            ]
        used = sum((end - start) * slots for start, end, slots in jobs) / 3600
        lines.append((0, "data", "Analysis Slots Attribution", used, 0))
    return lines


def monthly(**changes):
    return 30 * sum(line[-1] for line in a_day(**changes))


def moved(name, admin):
    return QUERIES | {name: replace(QUERIES[name], admin=admin)}


def history(days, queries, baselines, physical=()):
    rows, usual = {"jobs": [], "bills": [], "timeline": []}, a_day(queries, baselines)
    busier = a_day(queries | INVESTIGATION, baselines)
    source = {"project_id": "data", "dataset_id": "raw", "table_id": "events"}
    for day in days:
        is_busier = OFFERED - 6 <= day < OFFERED
        lines, run = (busier, queries | INVESTIGATION) if is_busier else (usual, queries)

        def at(hour, seconds=0, day=day):
            return str(FIRST + timedelta(day, seconds, hours=hour))

        load = {"job_type": "LOAD", "statement_type": None, "destination_table": source}
        rows["jobs"].append(job(f"load-{day}", at(1), None, **load))
        rows["jobs"] += [
            job(
                f"{name}-{day}-{hour}",
                at(hour, query.seconds),
                query.tib,
                query=(comment(name) if name == HEAVY else f"-- run {day} {hour}")
                + "\n"
                + query.text.format(day=day, hour=hour),
                creation_time=at(hour),
                user_email=query.user,
                total_slot_ms=query.seconds * query.slots * 1000,
                reservation_id=query.admin and f"{query.admin}:US.main",
                referenced_tables=[source],
                query_info={"query_hashes": {"normalized_literals": name}},
            )
            for name, query in run.items()
            for hour in query.hours
        ]
        rows["bills"] += [
            bill(at(hour), cost, quantity, sku=sku, project=project)
            for hour, project, sku, quantity, cost in lines
        ]
        for name, share in DATASETS.items():
            model, cost = ("Physical", share * 0.04) if name in physical else ("Logical", 2)
            resource = {"name": name.replace(" ", "_")}
            sku = f"Active {model} Storage"
            rows["bills"].append(bill(at(0), cost * 1000 / 30, sku=sku, resource=resource))
        scaled = Counter()
        for hour, admin, sku, slots, _ in lines:
            scaled[hour, admin] += slots * ("Edition" in sku)
        rows["timeline"] += [
            {
                "region": "US",
                "reservation_id": f"{admin}:US.main",
                "period_start": at(hour),
                "slots_assigned": baseline,
                "autoscale": {"max_slots": 500},
                "period_autoscale_slot_seconds": round((scaled[hour, admin] - baseline) * 3600),
            }
            for admin, baseline in baselines.items()
            for hour in range(24)
        ]
    return rows


def before_and_after(folder, settings):
    """What is offered before some savings are made, and the report twelve days after."""
    tables = [
        {
            "snapshot_date": "2026-01-25", "region": "US", "project_id": "data", "table_name": "t",
            "table_schema": name.replace(" ", "_"), "active_logical_bytes": 100_000 * GIB,
            "long_term_logical_bytes": 0, "active_physical_bytes": share * 500 * GIB,
            "long_term_physical_bytes": 0, "fail_safe_physical_bytes": share * 500 * GIB,
        }
        for name, share in DATASETS.items()
    ]  # fmt: skip
    project, found = manifest("shop", "bigquery", HEAVY), []
    place = {"database": "data", "schema": "marts", "original_file_path": "models/heavy.sql"}
    project["nodes"][HEAVY] |= place | {"alias": "heavy", "config": {"materialized": "table"}}
    for name, rows in {
        "before": history(range(OFFERED), QUERIES, BASELINES)
        | {"tables": tables, "manifest": project},
        "after": history(
            range(OFFERED, DAYS),
            moved("many bytes", "elastic"),
            BASELINES | {"idle": 0},
            physical=["packs well"],
        ),
    }.items():
        import_files(write(folder / name, **rows), settings)
        found.append(find_savings(settings))
    return found
