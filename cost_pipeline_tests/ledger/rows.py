"""Synthetic rows in the services' own shapes. Times are UTC text, such as `2026-03-02 10:00`."""

import json
import uuid
from datetime import datetime, timedelta

TIB = 2**40


def comment(node, **more):
    return f"/* {json.dumps({'app': 'dbt', 'target_name': 'prod', 'node_id': node, **more})} */"


def job(job_id, end, tib=1, *, query="select 1", labels=None, **more):
    ended = datetime.fromisoformat(end)
    return {
        "region": "US",
        "project_id": "data",
        "job_id": job_id,
        "creation_time": f"{ended - timedelta(minutes=5)} UTC",
        "end_time": f"{ended} UTC",
        "state": "DONE",
        "user_email": "ana@example.com",
        "job_type": "QUERY",
        "statement_type": "SELECT",
        "total_bytes_billed": None if tib is None else str(int(tib * TIB)),
        "query": query,
        "labels": [{"key": key, "value": value} for key, value in (labels or {}).items()],
    } | more


def bill(start, cost, amount=0, *, sku="Analysis", credit=0, project="data", **more):
    used = datetime.fromisoformat(start)
    is_slots = "Edition" in sku
    return {
        "service": {"description": "BigQuery Reservation API" if is_slots else "BigQuery"},
        "sku": {"description": sku},
        "usage_start_time": f"{used} UTC",
        "export_time": f"{used + timedelta(hours=5)} UTC",
        "project": {"id": project, "labels": []},
        "location": {"location": "US"},
        "labels": [],
        "cost": cost,
        "currency": "USD",
        "usage": {
            "amount_in_pricing_units": amount,
            "pricing_unit": "hour" if is_slots else "tebibyte",
        },
        "credits": [{"amount": credit / 2}, {"amount": credit / 2}] if credit else [],
    } | more


def statement(statement_id, start, minutes, *, warehouse="w", text="select 1", waited=0, **more):
    began = datetime.fromisoformat(start)
    return {
        "statement_id": statement_id,
        "session_id": f"session-{statement_id}",
        "workspace_id": "1",
        "executed_by": "ana@example.com",
        "execution_status": "FINISHED",
        "compute": {"warehouse_id": warehouse},
        "statement_text": text,
        "client_application": "Databricks SQL Editor",
        "start_time": f"{(began - timedelta(minutes=waited)).isoformat()}Z",
        "end_time": f"{(began + timedelta(minutes=minutes)).isoformat()}Z",
        "execution_duration_ms": round(minutes * 60_000),
    } | more


def usage(start, quantity, *, warehouse="w", sku="SQL", kind="ORIGINAL", **more):
    return {
        "record_id": str(uuid.uuid5(uuid.NAMESPACE_OID, f"{start} {warehouse} {sku}")),
        "record_type": kind,
        "workspace_id": "1",
        "sku_name": sku,
        "cloud": "AWS",
        "usage_unit": "DBU",
        "usage_start_time": f"{datetime.fromisoformat(start).isoformat()}Z",
        "usage_date": start[:10],
        "ingestion_date": start[:10],
        "usage_quantity": str(quantity),
        "billing_origin_product": "SQL" if warehouse else "JOBS",
        "usage_metadata": {"warehouse_id": warehouse},
    } | more


def price(amount, *, sku="SQL", since="2020-01-01 00:00", until=None, cloud="AWS"):
    return {
        "sku_name": sku,
        "cloud": cloud,
        "usage_unit": "DBU",
        "currency_code": "USD",
        "price_start_time": since,
        "price_end_time": until,
        "pricing": {"default": "99", "effective_list": {"default": str(amount)}},
    }


def event(time, clusters, *, warehouse="w"):
    return {
        "warehouse_id": warehouse,
        "event_type": "RUNNING" if clusters else "STOPPING",
        "cluster_count": clusters,
        "event_time": time,
    }


def table(name):
    return dict(zip(("project_id", "dataset_id", "table_id"), name.split("."), strict=True))


def node(unique_id, database=None, **more):
    """With a `database`, production builds it in that one's schema `marts`."""
    kind, package, name = unique_id.split(".")[:3]
    relation = {"database": database, "schema": "marts", "alias": name}
    return {
        "unique_id": unique_id,
        "resource_type": kind,
        "package_name": package,
        "name": name,
        "config": {"materialized": "table"},
        "depends_on": {"nodes": []},
        **(relation | {"relation_name": f"`{database}`.`marts`.`{name}`"} if database else {}),
    } | more


def project(name, *nodes, adapter="bigquery"):
    metadata = {"project_name": name, "adapter_type": adapter}
    return {"metadata": metadata, "nodes": {each["unique_id"]: each for each in nodes}}


def manifest(name, adapter, *unique_ids):
    return project(name, *map(node, unique_ids), adapter=adapter)


def write(folder, **tables):
    """Save each list of rows as JSON Lines, and each manifest as JSON."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, rows in tables.items():
        listed = [rows] if isinstance(rows, dict) else rows
        (folder / f"{name}.json").write_text("\n".join(map(json.dumps, listed)) or "[]")
    return [folder / f"{name}.json" for name in tables]
