"""A few synthetic days on each platform, in the shape of the services' exports."""

import json

EXPORT = "shop.billing.gcp_billing_export_v1_0A"
SECRET = "ann@customer.example"
STAMP = json.dumps({"app": "dbt", "target_name": "prod", "node_id": "model.shop.orders"})
DAYS = range(8, 13)
TEXTS = {
    f"/* {STAMP} */\nselect '{SECRET}'": STAMP,
    f'\n  /*{STAMP[:-1]}, "args": "-s a.* --vars {SECRET}"}}*/ select 1 /* other */': STAMP,
    f"/* note */ select '{SECRET}'\n/* {STAMP} */\n/* other */;\n": STAMP,
    f"select '/* {STAMP} */' as mention": None,
    f'/* {{"owner": "{SECRET}"}} */ select 1': None,
    "<REDACTED>": None,
}
"""Query texts, and the dbt comment that each carries."""


def write_exports(folder):
    for name, rows in (_bigquery() | _databricks()).items():
        file = (
            folder / ("databricks" if name.startswith("system") else "bigquery") / f"{name}.jsonl"
        )
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return folder


def _at(day, hour, minute=0):
    return f"2026-03-{day:02} {hour:02}:{minute:02}:00 UTC"


def _bigquery():
    table = {"project_id": "shop", "dataset_id": "marts", "table_id": "orders"}
    jobs = [
        {
            "region": region, "project_id": project, "job_id": f"{project}-{day}-{n}",
            "creation_time": _at(day, 12, n), "start_time": _at(day, 12, n),
            "end_time": _at(day, 12, n + 1), "state": "DONE", "job_type": "QUERY",
            "statement_type": "SELECT", "user_email": "dbt@example.com", "query": text,
            "total_bytes_billed": 2**37, "total_slot_ms": 900, "cache_hit": False,
            "labels": [{"key": "dbt_invocation_id", "value": f"run-{day}"}] if n < 3 else [],
            "referenced_tables": [table], "destination_table": table if n == 0 else None,
            "query_info": {"query_hashes": {"normalized_literals": f"hash{n}"}},
        }
        for project, region in (("shop", "US"), ("shop-eu", "europe-west2"))
        for day in DAYS
        for n, text in enumerate(TEXTS)
    ]  # fmt: skip

    def charge(day, cost, exported, service="BigQuery"):
        return {
            "service": {"description": service}, "sku": {"description": "Analysis"},
            "usage_start_time": _at(day, 12), "export_time": _at(exported, 20),
            "project": {"id": "shop", "labels": [{"key": "team", "value": "data"}]},
            "location": {"location": "US"}, "labels": [],
            "cost": cost, "cost_at_list": cost, "currency": "USD", "cost_type": "regular",
            "usage": {"amount_in_pricing_units": cost / 6.25, "pricing_unit": "tebibyte"},
            "credits": [{"name": "Discount", "amount": -0.1}] * 2 if cost > 0 else [],
        }  # fmt: skip

    # Two equal rows a day, both real, and a correction that comes weeks late.
    bill = [charge(day, 2.34375, day) for day in DAYS for _ in range(2)] + [charge(8, -1.0, 30)]
    reservation = {
        "region": "US", "project_id": "shop", "reservation_id": "shop:US.main", "slots_assigned": 0,
        "period_start": _at(9, 12), "autoscale": {"current_slots": 50},
        "period_autoscale_slot_seconds": 3000,
    }  # fmt: skip
    storage = {
        "snapshot_date": "2026-01-15", "region": "US", "project_id": "shop",
        "table_schema": "marts", "table_name": "orders", "deleted": False, "total_rows": 5,
        "active_logical_bytes": 2**30, "long_term_logical_bytes": 0,
    }  # fmt: skip
    place = {"snapshot_date": "2026-01-15", "region": "US"}
    commitment = {"capacity_commitment_id": "7", "state": "ACTIVE", "slot_count": 50}
    option = {"option_name": "storage_billing_model", "option_value": "LOGICAL"}
    return {
        "commitments": [place | commitment | {"project_id": "shop"}],
        "schemata_options": [place | option | {"catalog_name": "shop", "schema_name": "marts"}],
        "jobs": jobs,
        "billing_export": bill,
        "reservations": [reservation],
        "storage": [storage],
    }


def _databricks():
    place = {"workspace_id": "1234567890123456"}
    sku = {"sku_name": "SQL", "cloud": "AWS", "usage_unit": "DBU"}

    def usage(day, quantity, ingested, kind="ORIGINAL"):
        return place | sku | {
            "record_id": f"r{day}", "record_type": kind, "usage_start_time": _at(day, 12),
            "usage_date": f"2026-03-{day:02}", "ingestion_date": f"2026-03-{ingested:02}",
            "usage_quantity": quantity, "billing_origin_product": "SQL",
            "usage_metadata": {"warehouse_id": "w"}, "identity_metadata": {"run_as": None},
            "custom_tags": {"Team": "Data"},
        }  # fmt: skip

    statements = [
        place | {
            "statement_id": f"s{day}-{n}", "session_id": f"{day}-{n}", "executed_by": "dbt",
            "execution_status": "FINISHED", "compute": {"type": "WAREHOUSE", "warehouse_id": "w"},
            "statement_text": text, "client_application": "Databricks Dbt",
            "start_time": _at(day, 12, n), "end_time": _at(day, 12, n + 2),
            "update_time": _at(day, 12, n + 2), "execution_duration_ms": 90_000,
            "query_tags": {"@@dbt_model_name": "orders", "team": None} if n % 2 else None,
        }
        for day in DAYS
        for n, text in enumerate(TEXTS)
    ]  # fmt: skip
    events = [
        {"warehouse_id": "w", "event_type": kind, "cluster_count": count}
        | {"event_time": _at(day, 12, at)}
        for day in DAYS
        for kind, count, at in (("RUNNING", 1, 0), ("STOPPED", 0, 30))
    ]
    read = place | {
        "record_id": "l1", "event_time": _at(9, 12), "event_date": "2026-03-09", "entity_id": "d1",
        "entity_type": "DASHBOARD_V3", "source_table_full_name": "main.marts.orders",
        "target_table_full_name": None, "source_type": "TABLE",
    }  # fmt: skip
    price = sku | {
        "currency_code": "USD", "price_start_time": _at(1, 0), "price_end_time": None,
        "pricing": {"default": "0.70", "effective_list": {"default": "0.60"}},
    }  # fmt: skip
    changed = place | {"change_time": _at(1, 0), "delete_time": None}
    warehouse = {"warehouse_id": "w", "warehouse_name": "dbt", "warehouse_size": "SMALL"}
    job = {"job_id": "5", "job_run_id": "50", "cluster_id": "c5"}
    off_the_warehouse = [
        usage(9, "1", 9) | {"record_id": product, "billing_origin_product": product}
        | {"usage_metadata": metadata}
        for product, metadata in (("JOBS", job), ("MODEL_SERVING", {"endpoint_name": "rank"}))
    ]  # fmt: skip
    run = place | {
        "job_id": "5", "period_start_time": _at(9, 12), "period_end_time": _at(9, 12, 25),
        "result_state": "FAILED",
    }  # fmt: skip
    cluster = changed | {
        "cluster_id": "c5", "cluster_name": "job-5", "cluster_source": "JOB", "worker_count": 2,
        "worker_node_type": "m5.large", "auto_termination_minutes": 0, "change_time": _at(9, 12),
    }  # fmt: skip
    machines = [
        {
            "cluster_id": "c5", "instance_id": f"i-{n}", "driver": n == 0,
            "start_time": _at(9, 12, minute), "cpu_user_percent": 10.25 * n + minute,
            "cpu_system_percent": 1.5, "mem_used_percent": 30.5 + minute,
        }
        for minute in range(25)
        for n in range(3)
    ]  # fmt: skip
    model = changed | {
        "served_entity_id": "e", "endpoint_name": "rank", "endpoint_config_version": 1,
        "custom_model_config": {"min_concurrency": 4, "max_concurrency": 4},
    }  # fmt: skip
    requests = [
        {"served_entity_id": "e", "databricks_request_id": str(at), "request_time": _at(9, 12, at)}
        for at in (1, 7, 44)
    ]
    return {
        "system.lakeflow.job_run_timeline": [run | {"run_id": "50", "run_type": "JOB_RUN"}],
        "system.lakeflow.job_task_run_timeline": [
            run | {"run_id": "51", "job_run_id": "50", "task_key": "main", "compute_ids": ["c5"]}
        ],
        "system.lakeflow.pipelines": [changed | {"pipeline_id": "p", "name": "events"}],
        "system.compute.clusters": [cluster],
        "system.compute.node_timeline": machines,
        "system.serving.served_entities": [model],
        "system.serving.endpoint_usage": requests,
        "system.billing.usage": off_the_warehouse
        + [usage(day, "6.000001", day) for day in DAYS]
        + [usage(8, "-6.000001", 30, "RETRACTION")],
        "system.billing.list_prices": [price],
        "system.query.history": statements,
        "system.compute.warehouses": [changed | warehouse | {"auto_stop_minutes": 10}],
        "system.compute.warehouse_events": events,
        "system.lakeflow.jobs": [changed | {"job_id": "5", "name": "nightly"}],
        "system.access.table_lineage": [read],
        "system.access.column_lineage": [read | {"source_column_name": "id"}],
    }
