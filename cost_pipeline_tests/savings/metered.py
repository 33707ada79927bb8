"""Scenes whose bytes come from the BigQuery stand-in, which also judges what a fix would save."""

from datetime import timedelta

from cost_pipeline_tests.savings.company import DAYS, MADE, OFFERED, TIB, day
from cost_pipeline_tests.stand_ins.bigquery_engine import Engine

SCALE = 2 * 10**7
RECENT = "select url from `p`.`marts`.`visits` where visit_date >= current_date - 6"
WIDE = "select id, kind, payload from `p`.`raw`.`clicks`"
_CLICKS = """select range as id, range % 7 as kind, repeat('p', 60 + range % 70) as payload
    from range(500)"""


def recent_tib(today, *, partitioned):
    """What a read of the last week costs, when the table has 300 days and then gains one a day."""
    engine = Engine(scale=SCALE)
    engine.today = day(today)
    rows = f"""select date '{day(0) - timedelta(300)}' + range::int as visit_date,
        repeat('u', 90 + range % 20) as url from range({301 + today})"""
    engine.add_table("p.marts.visits", rows, partition_by="visit_date" if partitioned else None)
    return engine.execute(RECENT).bytes_billed / TIB


def clicks_tib(sql):
    engine = Engine(scale=SCALE)
    engine.add_table("p.raw.clicks", _CLICKS)
    return engine.execute(sql).bytes_billed / TIB


def add_metered_scenes(company):
    first, last = (recent_tib(today, partitioned=False) for today in (0, OFFERED))
    sizes = [first + (last - first) * today / OFFERED for today in range(DAYS)]
    company.model("visits", "select * from `p`.`raw`.`clicks` where rand() < 1", {"tib": 0.001})
    company.model("last_week", RECENT, {"tib": sizes.__getitem__, "days": range(MADE)})
    company.model("hits", "select * from `p`.`raw`.`clicks`", {"tib": 0.001})
    company.model("purchases", "select url from `p`.`marts`.`hits` where kind = 3", {"tib": 1})

    for name, reader in (("wide", "select id, kind from"), ("all_used", "select * from")):
        company.model(name, WIDE, {"tib": clicks_tib(WIDE)}, is_read=False)
        company.model(f"after_{name}", f"{reader} `p`.`marts`.`{name}`", {"tib": 0.001})
    company.model("read_outside", WIDE, {"tib": clicks_tib(WIDE)})
    company.model("after_outside", "select id from `p`.`marts`.`read_outside`", {"tib": 0.001})
    types = {"id": "INT64", "kind": "INT64", "payload": "STRING"}
    stats = {"num_rows": 500 * SCALE, "num_bytes": round(clicks_tib(WIDE) * TIB)}
    company.catalog["source.shop.raw.clicks"] = {
        "metadata": {"database": "p", "schema": "raw", "name": "clicks"},
        "columns": {
            name: {"name": name, "type": kind, "index": number}
            for number, (name, kind) in enumerate(types.items())
        },
        "stats": {
            key: {"id": key, "value": value, "include": True} for key, value in stats.items()
        },
    }
