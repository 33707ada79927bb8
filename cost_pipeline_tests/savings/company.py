"""A synthetic company on BigQuery's on-demand prices: each kind of waste, beside its twins.

Its savings are offered on day 42. Some are made, and others only seem to be, from day 44.
"""

import hashlib
import json
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta

from cost_pipeline.demo.bills.workload import write_rows

FIRST = date(2026, 3, 2)
OFFERED, MADE, BACK, DAYS = 42, 44, 58, 71
TIB = 2**40
A_MONTH = 30 * 6.25
"""What a TiB a day costs."""
OFTEN = (1, 5, 9, 13, 17, 21)
ORDERS, CLICKS = "p.raw.orders", "p.raw.clicks"
TOTALS = "select customer_id, sum(amount) as total from `p`.`raw`.`orders` group by 1"


def day(number):
    return FIRST + timedelta(number)


@dataclass
class Job:
    reads: tuple = ()
    writes: str | None = None
    tib: object = 0
    """A number, or a function of the day."""
    hours: tuple = (12,)
    days: range = range(DAYS)
    node: str | None = None
    sql: str = "select 1"
    statement: str = "CREATE_TABLE_AS_SELECT"

    def rows(self, number):
        for today in self.days:
            for hour in self.hours:
                start = datetime(2026, 3, 2, 8, tzinfo=UTC) + timedelta(today, hours=hour)
                yield self._row(f"scheduled_query_{number}_{today}_{hour}", start, today)

    def _row(self, job_id, start, today):
        comment = {"app": "dbt", "target_name": "prod", "node_id": self.node}
        size = self.tib(today) if callable(self.tib) else self.tib
        return {
            "region": "US",
            "project_id": "p",
            "job_id": job_id,
            "creation_time": start,
            "start_time": start,
            "end_time": start + timedelta(minutes=1),
            "state": "DONE",
            "user_email": "robot@p.iam.gserviceaccount.com",
            "job_type": "QUERY",
            "statement_type": self.statement if self.writes else "SELECT",
            "total_bytes_billed": round(size * TIB),
            "total_slot_ms": 1000,
            "labels": [{"key": "dbt_invocation_id", "value": job_id}] if self.node else [],
            "query": f"/* {json.dumps(comment)} */\nselect 1" if self.node else self.sql,
            "query_info": {"query_hashes": {"normalized_literals": hash_of(self.sql)}},
            "destination_table": _table(self.writes) if self.writes else None,
            "referenced_tables": list(map(_table, self.reads)),
        }


def hash_of(sql):
    return hashlib.sha256(sql.encode()).hexdigest()


def _table(name):
    return dict(zip(("project_id", "dataset_id", "table_id"), name.split("."), strict=True))


def write_jobs(folder, jobs):
    rows = [row for number, job in enumerate(jobs) for row in job.rows(number)]
    write_rows(folder / "jobs.jsonl.gz", rows)


class Company:
    def __init__(self):
        self.nodes, self.catalog, self.jobs = {}, {}, []
        self.sources = {
            f"source.shop.raw.{name}": self._node(name, "raw", "source") | {"identifier": name}
            for name in ("orders", "clicks")
        }

    def model(self, name, sql, *schedules, config=None, package="shop", is_read=True, **more):
        """Each schedule is what a `Job` takes. Its parents are the tables that its SQL names."""
        uid, relation = f"model.{package}.{name}", f"p.marts.{name}"
        known = {**self.nodes, **self.sources}.items()
        parents = [key for key, node in known if (node["relation_name"] or "?") in sql]
        self.nodes[uid] = self._node(name, "marts", "model", package) | {
            "config": {"materialized": "table", **(config or {})},
            "depends_on": {"nodes": parents},
            "raw_code": sql,
            "compiled_code": sql,
            **more,
        }
        reads = self._stored(parents)
        self.jobs += [Job(reads, relation, node=uid, **schedule) for schedule in schedules]
        if is_read:
            self.jobs.append(Job((relation,), sql=f"select * from {name}", hours=(14,)))
        return uid

    def test(self, model, name, *schedules):
        uid, parent = f"test.shop.{name}_{model}.1", f"model.shop.{model}"
        self.nodes[uid] = self._node(f"{name}_{model}", "marts", "test") | {
            "relation_name": None,
            "config": {"materialized": "test"},
            "test_metadata": {"name": name},
            "attached_node": parent,
            "depends_on": {"nodes": [parent]},
            "compiled_code": f"select 1 from `p`.`marts`.`{model}`",
        }
        self.jobs += [Job(self._stored([parent]), node=uid, **each) for each in schedules]

    def _stored(self, uids):
        nodes = [self.nodes.get(uid) or self.sources[uid] for uid in uids]
        return tuple(
            relation
            for node in nodes
            for relation in (
                self._stored(node["depends_on"]["nodes"])
                if node.get("config", {}).get("materialized") == "view"
                else [f"p.{node['schema']}.{node['name']}"]
            )
        )

    def _node(self, name, schema, kind, package="shop"):
        return {
            "resource_type": kind,
            "name": name,
            "alias": name,
            "package_name": package,
            "original_file_path": f"models/marts/{name}.sql",
            "fqn": [package, "marts", name],
            "database": "p",
            "schema": schema,
            "relation_name": f"`p`.`{schema}`.`{name}`",
        }

    def write(self, folder):
        write_jobs(folder, self.jobs)
        metadata = {"project_name": "shop", "adapter_type": "bigquery"}
        manifest = {"metadata": metadata, "nodes": self.nodes, "sources": self.sources}
        (folder / "manifest.json").write_text(json.dumps(manifest))
        (folder / "catalog.json").write_text(json.dumps({"nodes": {}, "sources": self.catalog}))


def _unread(company):
    before = range(MADE)
    company.model("big", TOTALS, {"tib": 2, "days": before}, is_read=False, group="finance")
    leaf = "select * from `p`.`marts`.`big`"
    company.model("leaf", leaf, {"tib": 0.5, "hours": (13,), "days": before}, is_read=False)
    company.test("leaf", "unique", {"tib": 0.1, "hours": (14,), "days": before})
    company.model("packaged", TOTALS, {"tib": 1}, package="vendor", is_read=False)
    for number in range(6):
        company.model(f"small_{number}", TOTALS, {"tib": 0.01 + number / 1000}, is_read=False)

    company.model(
        "young", TOTALS, {"tib": 1, "days": range(OFFERED - 8, OFFERED + 3)}, is_read=False
    )
    company.model("ended", TOTALS, {"tib": 1, "days": range(OFFERED - 4)}, is_read=False)
    hook = {"post-hook": [{"sql": "export data"}]}
    company.model("hooked", TOTALS, {"tib": 1}, config=hook, is_read=False)
    company.model("quarterly", TOTALS, {"tib": 1}, is_read=False)
    company.jobs.append(Job(("p.marts.quarterly",), days=range(2, 3), sql="select 'audit'"))
    company.model("behind_a_view", TOTALS, {"tib": 1}, is_read=False)
    view = "select * from `p`.`marts`.`behind_a_view`"
    company.model("in_front", view, {}, config={"materialized": "view"}, is_read=False)
    company.jobs.append(Job(("p.marts.behind_a_view",), sql="select * from in_front"))

    company.jobs += [
        Job((ORDERS,), "p.own.forgotten", 3, days=before, sql="select 'forgotten'"),
        Job((ORDERS,), "p.own.reworded", 1, days=before, sql="select 'reworded'"),
        Job((ORDERS,), "p.own.reworded", 1, days=range(MADE, DAYS), sql="select 'reworded', 2"),
        Job((ORDERS,), "p.own.wanted", 1, sql="select 'wanted'"),
        Job(("p.own.wanted",), days=range(0, DAYS, 7), sql="select * from wanted"),
    ]


def _repeats(company):
    often, once = {"tib": 1, "hours": OFTEN}, {"tib": 1, "hours": (5,)}
    before, after = {"days": range(MADE)}, {"days": range(MADE, DAYS)}
    company.model("hourly", TOTALS, often | before, once | after)
    spell, again = {"days": range(MADE, BACK)}, {"days": range(BACK, DAYS)}
    company.model("relapse", TOTALS, often | before, once | spell, often | again)
    company.model("shrinks", TOTALS, often | before, often | after | {"tib": 0.3})
    company.model("deleted", TOTALS, often | before)

    company.model("clocked", TOTALS.replace("customer_id", "current_date() as today"), often)
    stamped = TOTALS.replace("customer_id", "'2026-04-01' as today")
    company.model("stamped", stamped, often, raw_code="select '{{ var(\"today\") }}'")
    new = "select * from `p`.`raw`.`orders` where id > (select max(id) from `p`.`marts`.`{}`)"
    incremental = {"materialized": "incremental"}
    company.model("follows", new.format("follows"), often, config=incremental)
    company.model("in_batches", new.format("in_batches") + " limit 9", often, config=incremental)
    company.model("appends", TOTALS, often, config=incremental)
    company.model("streamed", TOTALS.replace("orders", "clicks"), often)
    clock = "select *, current_date() as today from `p`.`raw`.`orders`"
    company.model("dated", clock, {}, config={"materialized": "view"})
    company.model("behind_a_clock", "select * from `p`.`marts`.`dated`", often)
    for name, sql in (("steady", "select 'steady'"), ("timed", "select current_timestamp()")):
        company.jobs.append(Job((ORDERS,), f"p.own.{name}", 1, OFTEN, sql=sql))
        company.jobs.append(Job((f"p.own.{name}",), sql=f"select * from {name}"))

    company.model("tested", TOTALS, {"tib": 0.01})
    company.test("tested", "not_null", {"tib": 0.04, "hours": OFTEN})
    company.model("joined", TOTALS.replace("orders", "clicks"), {}, config={"materialized": "view"})
    for name in ("unique", "not_null", "accepted_values"):
        company.test("joined", name, {"tib": 1})
    was_a_table = {"tib": 1.5, "days": range(7)}, {"days": range(7, DAYS)}
    sql = TOTALS.replace("orders", "clicks")
    company.model("was_a_table", sql, *was_a_table, config={"materialized": "view"})
    for name in ("unique", "not_null", "accepted_values"):
        company.test("was_a_table", name, {"tib": 1, "days": range(7, DAYS)})


def _growing(company):
    grows = {"tib": lambda today: 1 + today / 200}
    company.model("copied", "select id, created_at from `p`.`raw`.`orders`", grows)
    company.model("lifetime", TOTALS.replace("customer_id", "created_at"), grows)
    company.model("mutable", "select id, status, created_at from `p`.`raw`.`orders`", grows)
    company.model("untimed", "select id, amount from `p`.`raw`.`orders`", grows)


def _ci(company):
    orders = company.model("orders", TOTALS, {"tib": 0.01})
    company.jobs.append(Job((ORDERS,), "p.dbt_cloud_pr_7_12.orders", 4, (15,), range(MADE), orders))


def make_company():
    company = Company()
    company.jobs.append(Job(writes=ORDERS, hours=(3,), sql="insert", statement="INSERT"))
    for scenes in (_unread, _repeats, _growing, _ci):
        scenes(company)
    return company
