"""A synthetic company on BigQuery's on-demand prices: each kind of waste, beside its twins.

Its savings are offered on day 42. Some are made, and others only seem to be, from day 44.
"""

import hashlib
import json
from dataclasses import dataclass, replace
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
    project: str = "p"
    id_prefix: str = "scheduled_query"

    def rows(self, number):
        for today in self.days:
            for hour in self.hours:
                start = datetime(2026, 3, 2, 8, tzinfo=UTC) + timedelta(today, hours=hour)
                yield self._row(f"{self.id_prefix}_{number}_{today}_{hour}", start, today)

    def _row(self, job_id, start, today):
        comment = {"app": "dbt", "target_name": "prod", "node_id": self.node}
        size = self.tib(today) if callable(self.tib) else self.tib
        return {
            "region": "US",
            "project_id": self.project,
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
            for name in ("orders", "clicks", "merged")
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
    company.model("sales_eu", TOTALS, {"tib": 1}, is_read=False)
    company.jobs.append(Job(("p.marts.sales_*",), sql="select * from sales_*"))
    company.model("under_new_work", TOTALS, {"tib": 1}, is_read=False)
    new_work = "select * from `p`.`marts`.`under_new_work`"
    company.model("new_work", new_work, {"days": range(OFFERED - 1, DAYS)}, is_read=False)
    company.model("handed_over", TOTALS, {"tib": 1}, is_read=False)
    handed_over = company._node("handed_over", "marts", "source") | {"identifier": "handed_over"}
    company.sources["source.shop.marts.handed_over"] = handed_over

    company.jobs += [
        Job((ORDERS,), "p.own.forgotten", 3, days=before, sql="select 'forgotten'"),
        Job((ORDERS,), "p.own.reworded", 1, days=before, sql="select 'reworded'"),
        Job((ORDERS,), "p.own.reworded", 1, days=range(MADE, DAYS), sql="select 'reworded', 2"),
        Job((ORDERS,), "q.own.alone", 1, project="q", sql="select 'alone'"),
        Job((ORDERS,), "p.own.scripted", 1, id_prefix="script_job", sql="select 'scripted'"),
        Job((ORDERS,), "p.own.wanted", 1, sql="select 'wanted'"),
        Job(("p.own.wanted",), days=range(0, DAYS, 7), sql="select * from wanted"),
    ]


def _repeats(company):
    often, once = {"tib": 1, "hours": OFTEN}, {"tib": 1, "hours": (5,)}
    before, after = {"days": range(MADE)}, {"days": range(MADE, DAYS)}
    # It is fixed on the afternoon of the day before.
    eve = often | {"days": range(MADE - 1, MADE), "hours": OFTEN[:-2]}
    company.model("hourly", TOTALS, often | {"days": range(MADE - 1)}, eve, once | after)
    spell, again = {"days": range(MADE, BACK)}, {"days": range(BACK, DAYS)}
    company.model("relapse", TOTALS, often | before, once | spell, often | again)
    company.model("shrinks", TOTALS, often | before, often | after | {"tib": 0.3})
    company.model("deleted", TOTALS, often | before | {"hours": range(0, 24, 2)})
    until, since = {"days": range(OFFERED - 3)}, {"days": range(OFFERED - 3, DAYS)}
    company.model("just_fixed", TOTALS, often | until, once | since)
    company.model("fed_unseen", TOTALS, *({"tib": 1 + n / 999, "hours": (n,)} for n in OFTEN))
    company.model("expires", TOTALS, often, config={"hours_to_expiration": 12})

    company.model("clocked", TOTALS.replace("customer_id", "current_date() as today"), often)
    for number, now in enumerate(("2026-04-01", "2026-04-01T08:00", "20260401", "1775030400")):
        stamped = TOTALS.replace("customer_id", f"'{now}' as today")
        raw = f"select '{{{{ var('today', '{now}') }}}}'"
        company.model(f"stamped_{number}", stamped, often, raw_code=raw)
    new = "select * from `p`.`raw`.`orders` where id > (select max(id) from `p`.`marts`.`{}`)"
    incremental = {"materialized": "incremental"}
    company.model("follows", new.format("follows"), often, config=incremental)
    company.model("in_batches", new.format("in_batches") + " limit 9", often, config=incremental)
    company.model("appends", TOTALS, often, config=incremental)
    company.model("streamed", TOTALS.replace("orders", "clicks"), often)
    clock = "select *, current_date() as today from `p`.`raw`.`orders`"
    company.model("dated", clock, {}, config={"materialized": "view"})
    company.model("behind_a_clock", "select * from `p`.`marts`.`dated`", often)
    hourly = Job((ORDERS,), tib=1, hours=OFTEN)
    for name, job in {
        "steady": hourly,
        "timed": replace(hourly, sql="select current_timestamp()"),
        "through_a_clock": replace(hourly, reads=(ORDERS, "p.marts.dated")),
        "through_a_view": replace(hourly, reads=("p.own.a_view",)),
        "in_a_script": replace(hourly, id_prefix="script_job"),
        "shared": replace(hourly, statement="UPDATE"),
        "of_the_week": Job(("p.own.weekly",), tib=1),
    }.items():
        sql = f"select {name!r}" if job.sql == hourly.sql else job.sql
        company.jobs.append(replace(job, writes=f"p.own.{name}", sql=sql))
        company.jobs.append(Job((f"p.own.{name}",), sql=f"select * from {name}"))
    company.jobs += [
        Job(writes="p.own.a_view", days=range(20, 21), statement="CREATE_VIEW", sql="a view"),
        Job(writes="p.own.shared", hours=range(0, 24, 4), statement="INSERT", sql="more rows"),
        Job(writes="p.own.weekly", hours=(3,), days=range(0, DAYS, 7), sql="weekly load"),
    ]

    company.model("tested", TOTALS, {"tib": 0.01})
    company.test("tested", "not_null", {"tib": 0.04, "hours": OFTEN})
    company.model("joined", TOTALS.replace("orders", "clicks"), {}, config={"materialized": "view"})
    for name in ("unique", "not_null", "accepted_values"):
        company.test("joined", name, {"tib": 1})
    own_rows = "select * from `p`.`raw`.`clicks` where owner = session_user()"
    company.model("own_rows", own_rows, {}, config={"materialized": "view"})
    for name in ("unique", "not_null", "accepted_values"):
        company.test("own_rows", name, {"tib": 1})
    was_a_table = {"tib": 1.5, "days": range(7)}, {"days": range(7, DAYS)}
    sql = TOTALS.replace("orders", "clicks")
    company.model("was_a_table", sql, *was_a_table, config={"materialized": "view"})
    dearer = {"tib": 0.25, "days": range(7)}, {"tib": 1, "days": range(7, DAYS)}
    company.model("its_reader", "select * from `p`.`marts`.`was_a_table`", *dearer)
    for name in ("unique", "not_null", "accepted_values"):
        company.test("was_a_table", name, {"tib": 1, "days": range(7, DAYS)})


def _growing(company):
    grows = {"tib": lambda today: 1 + today / 200}
    company.model("copied", "select id, created_at from `p`.`raw`.`orders`", grows)
    company.model("lifetime", TOTALS.replace("customer_id", "created_at"), grows)
    company.model("mutable", "select id, status, created_at from `p`.`raw`.`orders`", grows)
    company.model("of_merged", "select id, created_at from `p`.`raw`.`merged`", grows)
    company.jobs.append(Job(writes="p.raw.merged", node="model.loader.merged", statement="MERGE"))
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
