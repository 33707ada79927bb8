"""Fifteen synthetic days of a Databricks account. Each waste has a harmless twin."""

import json
from collections import defaultdict
from datetime import datetime, timedelta

from cost_pipeline_tests.ledger.rows import event, manifest, price, statement, usage

FIRST = datetime.fromisoformat("2026-03-02")
DAYS = 15
HOUR = timedelta(hours=1)
UUID = "0f8fad5b-d9cb-469f-a165-70867728950e"
SKUS = {
    "ALL_PURPOSE": ("PREMIUM_ALL_PURPOSE_COMPUTE", 0.5),
    "JOBS": ("PREMIUM_JOBS_COMPUTE", 0.1),
    "DLT": ("PREMIUM_DLT_CORE_COMPUTE", 0.2),
    "MODEL_SERVING": ("PREMIUM_SERVERLESS_REAL_TIME_INFERENCE", 1),
    "SQL": ("PREMIUM_SERVERLESS_SQL_COMPUTE", 1),
    "PREDICTIVE_OPTIMIZATION": ("PREMIUM_JOBS_SERVERLESS_COMPUTE", 1),
}


def at(day, hour=0):
    return FIRST + timedelta(days=day, hours=hour)


def _hours(start, end):
    """The span, cut at clock hours."""
    while start < end:
        until = min(end, start.replace(minute=0, second=0) + HOUR)
        yield start, until
        start = until


class Account:
    def __init__(self):
        self.tables = defaultdict(list)
        self._ids = iter(range(1000, 10**6))
        for sku, amount in SKUS.values():
            self.add("billing.list_prices", **price(amount, sku=sku))

    def add(self, table, **row):
        self.tables[f"system.{table}"].append({"workspace_id": "1"} | row)

    def write(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        for name, rows in self.tables.items():
            text = "\n".join(json.dumps(row, default=str) for row in rows)
            (folder / f"{name}.jsonl").write_text(text)
        return folder

    def bill(self, product, start, end, dbus_an_hour, tags=None, **metadata):
        for since, until in _hours(start, end):
            quantity = round(dbus_an_hour * ((until - since) / HOUR), 6)
            row = usage(str(since.replace(minute=0)), quantity, sku=SKUS[product][0]) | {
                "record_id": str(next(self._ids)),
                "billing_origin_product": product,
                "usage_metadata": metadata,
                "custom_tags": tags or {},
            }
            self.add("billing.usage", **row)

    def cluster(self, cluster_id, workers, stops_after=0, source="UI", since=None):
        self.add(
            "compute.clusters",
            cluster_id=cluster_id,
            cluster_name=f"The {cluster_id}",
            cluster_source=source,
            change_time=since or at(-30),
            worker_count=workers,
            **dict.fromkeys(("worker_node_type", "driver_node_type"), "m5.large"),
            auto_termination_minutes=stops_after,
        )

    def machines(self, cluster_id, start, end, workers, cpu, memory=30):
        """The first minute of every ten."""
        while start < end:
            for number in range(workers + 1):
                self.add(
                    "compute.node_timeline",
                    cluster_id=cluster_id,
                    instance_id=str(number),
                    start_time=start,
                    cpu_user_percent=cpu,
                    cpu_system_percent=0,
                    driver=number == 0,
                    mem_used_percent=memory,
                )
            start += timedelta(minutes=10)

    def job(self, job_id, name, since=None, **tags):
        self.add("lakeflow.jobs", job_id=job_id, name=name, change_time=since or at(-30), tags=tags)

    def run(self, job, start, hours, result="SUCCEEDED", *, on=None, retry=False, **options):
        """A saved job's run if `job` is an id, or else a one-time run of that name."""
        run_id, end, is_saved = str(next(self._ids)), start + hours * HOUR, job.isdecimal()
        job_id, cluster_id = job if is_saved else str(next(self._ids)), on or f"job-{run_id}"

        def slices(table, since, until, state, **row):
            for first, last in _hours(since, until):
                times = {"period_start_time": first, "period_end_time": last}
                ending = {"result_state": state if last == until else None}
                self.add(f"lakeflow.{table}", job_id=job_id, **times, **ending, **row)

        slices(
            *("job_run_timeline", start, end, result),
            run_id=run_id,
            run_type="JOB_RUN" if is_saved else "SUBMIT_RUN",
            run_name=None if is_saved else job,
            trigger_type="ONETIME_RETRY" if retry else "CRON" if is_saved else "ONETIME",
        )
        retried_at = start + options.get("task_fails_after", 0) * HOUR
        for attempt in ((start, retried_at, "FAILED"), (retried_at, end, result)):
            task = {"run_id": str(next(self._ids)), "job_run_id": run_id, "task_key": "main"}
            slices("job_task_run_timeline", *attempt, **task, compute_ids=[cluster_id])
        if not on:
            workers = options.get("workers", 0)
            self.cluster(cluster_id, workers, source="JOB", since=start)
            names = {"job_id": job_id, "job_run_id": run_id, "job_name": job}
            tags = {"Team": "Platform"}
            self.bill("JOBS", start, end, 10 * (workers + 1), tags, cluster_id=cluster_id, **names)
            if "load" in options:
                self.machines(cluster_id, start, end, workers, *options["load"])

    def endpoint(self, name, least, calls):
        config = {"min_concurrency": least, "max_concurrency": 4}
        self.add(
            "serving.served_entities",
            served_entity_id=name,
            endpoint_name=name,
            endpoint_config_version=1,
            change_time=at(-30),
            custom_model_config=config,
        )
        self.bill("MODEL_SERVING", at(0), at(DAYS), 1, endpoint_name=name)
        for time in calls:
            request = {"databricks_request_id": str(next(self._ids)), "request_time": time}
            self.add("serving.endpoint_usage", served_entity_id=name, **request)


def company():
    account = Account()
    for part in (_clusters, _jobs, _endpoints, _dbt_and_the_rest):
        part(account)
    return account


def _clusters(account):
    for name, stops_after in (("forgotten", 0), ("stream", 0), ("borrowed", 30), ("shared", 30)):
        account.cluster(name, 0, stops_after)
    account.cluster("lingering", 0, 10)
    for job_id, name in (("1", "alone"), ("2", "among people"), ("3", "then a person")):
        account.job(job_id, name)
    for name in ("forgotten", "stream"):
        account.bill("ALL_PURPOSE", at(0), at(DAYS), 2, {"TEAM": "Science"}, cluster_id=name)
    for day in range(DAYS):
        for job_id, cluster, runs, up in (
            ("1", "borrowed", 2, (2, 4.5)),
            ("2", "shared", 12, (8, 18)),
            ("3", "lingering", 2, (2, 4.9)),
        ):
            account.run(job_id, at(day, runs), 2, on=cluster)
            account.bill("ALL_PURPOSE", at(day, up[0]), at(day, up[1]), 10, cluster_id=cluster)
    for day in range(DAYS - 7, DAYS):
        account.machines("stream", at(day), at(day + 1), 0, 40)
        for start, end, cpu in ((0, 9, 2), (9, 17, 8), (17, 24, 2)):
            account.machines("forgotten", at(day, start), at(day, end), 0, cpu)


def _jobs(account):
    names = ("roomy", "full memory", "resized", "flaky", "mended", "broken", "flaky task")
    for job_id, name in enumerate(names, 11):
        account.job(str(job_id), name)
    account.job("11", "roomy", since=at(10), team="Ads")
    for day in range(DAYS):
        account.run("11", at(day, 1), 1, workers=8, load=(25, 35))
        account.run("12", at(day, 1), 1, workers=8, load=(15, 95))
        before = {"workers": 8, "load": (25, 35)}
        account.run("13", at(day, 1), 1, **before if day < 12 else {"workers": 4})
        for job, fails in (("14", True), ("15", day < 6), ("load_orders", True)):
            if fails:
                account.run(job, at(day, 23), 0.5, "TIMED_OUT")
            account.run(job, at(day, 23.5), 1.5, retry=fails and job.isdecimal())
        account.run("16", at(day, 3), 1, "FAILED")
        account.run("17", at(day, 3), 2, task_fails_after=0.5)


def _endpoints(account):
    account.endpoint("rare", 4, [at(day, 12) for day in range(DAYS)])
    account.endpoint("busy", 4, [at(0) + n * timedelta(minutes=25) for n in range(DAYS * 57)])
    account.endpoint("untracked", 4, [])
    account.endpoint("sleeps", 0, [at(0)])


def _dbt_and_the_rest(account):
    account.add("lakeflow.pipelines", pipeline_id="p1", name="events", change_time=at(-30))
    for name in ("main-pr_7-py", "main-dbt_ana-py", "nightly-copy-orders"):
        account.run(f"{name}-{UUID}", at(1, 9), 1)
    table = {"uc_table_catalog": "Main", "uc_table_schema": "core", "uc_table_name": "mv"}
    for day in range(DAYS):
        update = {"dlt_pipeline_id": "p1", "dlt_update_id": f"u{day}", "cluster_id": f"dlt-{day}"}
        account.bill("DLT", at(day, 5), at(day, 6), 10, **update)
        account.bill("PREDICTIVE_OPTIMIZATION", at(day, 5), at(day, 6), 1)
        account.bill("SQL", at(day, 6), at(day, 7), 3, dlt_pipeline_id="p2", **table)
        account.run(f"main-core-py-{UUID[:-2]}{day:02}", at(day, 6), 2)
        account.bill("SQL", at(day, 6), at(day, 7), 6, {"team": "bi"}, warehouse_id="w")
        for hour, clusters in ((6, 1), (7, 0)):
            account.add("compute.warehouse_events", **event(str(at(day, hour)), clusters))
        dbt = {"@@dbt_core_version": "1.11.8", "@@dbt_model_name": "orders"}
        built = dbt | {"@@dbt_materialized": "table"}
        for n, (name, tags, schema) in enumerate(
            (
                ("build", built, "core"),
                ("ana@example.com", built, "dbt_ana"),
                ("freshness", dbt, None),
                ("untagged", {"@@dbt_core_version": "1.11.8"}, "core"),
                ("person", {"Team": "Finance"}, None),
            )
        ):
            row = statement(f"{name}-{day}", str(at(day, 6 + n / 6)), 10, text="<REDACTED>")
            sent = {"query_tags": tags, "executed_by": name, "update_time": row["end_time"]}
            account.add("query.history", **row | sent)
            account.add(
                "access.table_lineage",
                record_id=f"{name}-{day}",
                statement_id=f"{name}-{day}",
                event_time=at(day, 6),
                event_date=at(day).date(),
                source_table_full_name=None,
                source_type="PATH",
                target_table_full_name=schema and f"main.{schema}.orders",
            )


def project():
    made = manifest("shop", "databricks", *(f"model.shop.{n}" for n in ("orders", "mv", "py")))
    for node in made["nodes"].values():
        node |= {"database": "main", "schema": "core", "alias": node["name"]}
    made["nodes"]["model.shop.mv"]["config"]["materialized"] = "materialized_view"
    made["nodes"]["model.shop.py"] |= {"language": "python", "original_file_path": "models/py.py"}
    return made
