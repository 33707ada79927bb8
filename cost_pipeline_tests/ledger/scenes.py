"""Small bills whose right answers can be worked out by hand. Each day tells one story."""

import random
from datetime import datetime, timedelta

from cost_pipeline_tests.ledger.rows import (
    bill,
    comment,
    event,
    job,
    manifest,
    price,
    statement,
    usage,
)

ORDERS, ITEMS, SHARED = "model.shop.orders", "model.shop.items", "model.package.shared"
TWINS = [f"test.shop.{'long_' * 12}{end}" for end in "ab"]
RUN = {"dbt_invocation_id": "run-1"}
SLOTS = {"reservation_id": "admin:US.main", "edition": "ENTERPRISE"}
EDITION = "BigQuery Enterprise Edition for US (multi-region)"


def _table(name):
    return {"project_id": "data", "dataset_id": name.split(".")[0], "table_id": name.split(".")[1]}


JOBS = [
    # 2 March: 10 TiB are billed at 6.25, less a fifth in credits, so a TiB costs 5.
    job(
        "comment",
        "2026-03-02 20:00",
        query=f"{comment(ORDERS)}\nselect 1",
        labels=RUN,
        referenced_tables=[_table("raw.Orders")],
        destination_table=_table("marts.orders"),
    ),
    job(
        "script",
        "2026-03-02 21:00",
        2,
        statement_type="SCRIPT",
        query=f"merge;\n{comment(ITEMS)};\n",
        labels=RUN,
    ),
    job("child-1", "2026-03-02 20:58", parent_job_id="script"),
    job("child-2", "2026-03-02 20:59", parent_job_id="script"),
    job("label", "2026-03-03 07:59", labels={**RUN, "node_id": "model_shop_orders"}),
    job("twin", "2026-03-02 20:00", labels={**RUN, "node_id": TWINS[0].replace(".", "_")[:63]}),
    job("decoy", "2026-03-02 20:00", query=f"select '{comment(ORDERS)}' from log"),
    job("failed", "2026-03-02 20:00", error_result={"reason": "invalidQuery"}),
    job("cancelled", "2026-03-02 20:00", error_result={"reason": "stopped"}),
    job("cached", "2026-03-02 20:00", None, cache_hit=True),
    job("load", "2026-03-02 20:00", None, job_type="LOAD", reservation_id="default-pipeline"),
    job("running", "2026-03-02 20:00", state="RUNNING", end_time=None),
    job("hidden", "2026-03-02 20:00", None, query=comment(SHARED), labels=RUN),
    job(
        "dashboard",
        "2026-03-02 20:00",
        user_email="=robot@example.com",
        referenced_tables=[_table("marts.orders")],
        destination_table=_table("_cache.anon"),
    ),
    # 3 March: of 100 slot hours we use 10, another tenant 30, and 60 are idle.
    job("slots", "2026-03-03 20:00", 50, query=comment(ORDERS), total_slot_ms=36e6, **SLOTS),
    # 4 March: the same, but the bill does not say who used the slots.
    job("slots-2", "2026-03-04 20:00", 50, query=comment(ORDERS), total_slot_ms=36e6, **SLOTS),
    # 1 March and 9 March have no bill.
    job("early", "2026-03-01 20:00", region="europe-west2"),
    job("negotiated", "2026-03-01 20:00", region="asia-northeast1"),
    job("nowhere", "2026-03-01 20:00", region="moon-south1"),
    job("late", "2026-03-09 20:00"),
]
BILLS = [
    bill("2026-03-02 20:00", 31.25, 5, credit=-6.25),
    bill("2026-03-02 20:00", 31.25, 5, credit=-6.25),
    bill("2026-03-02 10:00", 2, sku="Active Logical Storage"),
    bill("2026-03-02 20:00", 500, service={"description": "Compute Engine"}),
    bill("2026-03-03 20:00", 6, 100, sku=EDITION, project="admin"),
    bill("2026-03-03 20:00", 0, 10, sku="Analysis Slots Attribution"),
    bill("2026-03-03 20:00", 0, 30, sku="Analysis Slots Attribution", project="tenant"),
    bill("2026-03-04 20:00", 6, 100, sku=EDITION, project="admin"),
    bill("2026-02-10 20:00", 0, sku="Streaming Insert", export_time="2026-03-04 00:00"),
    bill("2026-03-07 20:00", 1, sku="Active Logical Storage"),
]


def _crowd():
    """Three hours of overlapping statements and scaling, in whole minutes."""
    rng, start = random.Random(7), datetime.fromisoformat("2026-04-02 09:00")

    def at(minute):
        return str(start + timedelta(minutes=minute))

    spans = [(rng.randrange(150), rng.randrange(1, 20)) for _ in range(25)]
    clusters = {0: 1} | {rng.randrange(1, 180): rng.randrange(1, 5) for _ in range(8)}
    costs = [rng.randrange(5, 50) for _ in range(3)]
    rows = (
        [statement(f"c{n}", at(a), b, warehouse="crowd") for n, (a, b) in enumerate(spans)],
        [event(at(minute), count, warehouse="crowd") for minute, count in clusters.items()],
        [usage(at(60 * hour), cost, warehouse="crowd") for hour, cost in enumerate(costs)],
    )
    return (spans, clusters, costs), rows


CROWD, (_crowd_statements, _crowd_events, _crowd_usage) = _crowd()
_TAG = {"@@dbt_model_name": "orders"}
STATEMENTS = [
    # 1 April: the warehouse is up for 40 minutes at $1 a minute, and then over midnight.
    statement(
        "first",
        "2026-04-01 10:00",
        20,
        text=comment(ORDERS, invocation_id="cloud-1"),
        session_id="one",
        waited=5,
    ),
    statement("hook", "2026-04-01 10:20", 0, text="<REDACTED>", session_id="one", query_tags=_TAG),
    statement("second", "2026-04-01 10:10", 20, execution_status="FAILED"),
    statement("night", "2026-04-01 23:50", 20, text="", query_tags={"dbt_model_name": "items"}),
    statement("serverless", "2026-04-01 10:00", 60, warehouse=None),
    statement("no-events", "2026-04-02 10:00", 15, warehouse="dark"),
    statement("unbilled", "2026-04-05 10:00", 5),
    *_crowd_statements,
]
EVENTS = [
    event("2026-04-01 10:00", 1),
    event("2026-04-01 10:40", 0),
    event("2026-04-01 23:50", 1),
    event("2026-04-02 00:10", 0),
    event("2026-04-01 00:00", 1, warehouse="elsewhere"),
    *_crowd_events,
]
USAGE = [
    usage("2026-04-01 10:00", 70),
    usage("2026-04-01 10:00", -70, kind="RETRACTION"),
    usage("2026-04-01 10:00", 20, kind="RESTATEMENT"),
    usage("2026-04-01 23:00", 5),
    usage("2026-04-02 00:00", 10),
    usage("2026-04-02 10:00", 8, warehouse="dark"),
    usage("2026-04-01 10:00", 3, warehouse="elsewhere", workspace_id="2"),
    usage("2026-04-03 10:00", 9, warehouse=None, sku="NEW_SKU"),
    usage("2026-04-03 10:00", 4, warehouse=None, sku="JOBS"),
    *_crowd_usage,
]
PRICES = [
    price(2),
    price(1, since="2026-04-02 00:00"),
    price(50, cloud="AZURE"),
    price(1, sku="JOBS"),
]


def _built(node, status="success", **more):
    known = {"run_id": "7", "step_index": 4, "invocation_id": "cloud-1", "status": status}
    return known | {"node_id": node, "finished_at": "2026-04-01 10:20"} | more


def _lineage(record, **more):
    known = {"record_id": record, "workspace_id": "1", "event_time": "2026-04-01 10:20"}
    return known | {"target_table_full_name": None, "entity_type": None} | more


FILES = {
    "jobs": JOBS,
    "bills": BILLS,
    "statements": STATEMENTS,
    "events": EVENTS,
    "usage": USAGE,
    "prices": PRICES,
    "shop": manifest("shop", "duckdb", ORDERS, ITEMS, SHARED, *TWINS),
    "other": manifest("other", "bigquery", SHARED),
    "warehouses": [
        {"warehouse_id": "w", "warehouse_name": name, "change_time": at, "auto_stop_minutes": stop}
        for name, at, stop in [("old", "2026-01-01", 45), ("transform", "2026-02-01", 10)]
    ],
    "storage": [
        {
            "snapshot_date": day,
            "region": "US",
            "project_id": "data",
            "table_schema": "marts",
            "table_name": "orders",
            "active_logical_bytes": gib * 2**30,
            "long_term_logical_bytes": 50 * 2**30,
        }
        for day, gib in [("2026-03-01", 1), ("2026-03-02", 100)]
    ],
    "tables": [
        _lineage(
            "1",
            statement_id="first",
            source_table_full_name="main.raw.orders",
            target_table_full_name="main.marts.orders",
        ),
        _lineage("2", source_table_full_name="main.marts.orders", entity_type="DASHBOARD_V3"),
    ],
    "columns": [
        _lineage(
            "3",
            source_table_full_name="main.marts.orders",
            source_column_name="Coupon",
            entity_type="DASHBOARD_V3",
        )
    ],
    "cloud_jobs": [
        {"job_id": "5", "name": "Nightly", "execute_steps": ["dbt build"], "cron": "0 10 * * *"}
    ],
    "cloud_runs": [
        {"run_id": run, "job_id": "5", "status": "error", "created_at": "2026-04-01"}
        for run in "78"
    ],
    "cloud_builds": [
        _built(ORDERS),
        _built(ITEMS),
        _built(SHARED),
        _built("model.shop.broken", "error"),
        _built("model.shop.inlined", materialized="ephemeral"),
        _built(TWINS[0]),
        _built("unknown", "unknown", run_id="8", invocation_id=None, finished_at="2026-04-02"),
    ],
}
