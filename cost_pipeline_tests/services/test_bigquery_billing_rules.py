"""The stand-in bills as BigQuery's documentation says. Each figure follows from the table sizes."""
# ruff: noqa: E501

import pytest

from cost_pipeline_tests.stand_ins.bigquery_engine import MIB, Engine, JobError

# Ten days of ten rows. A row counts as 2^20 rows, so a day of an 8-byte column is 80 MiB.
EVENTS = """select i as id, i % 2 as kind, date '2026-01-06' + (i // 10)::int as day, 'abcd' as note
            from range(100) as numbers(i)"""
WHOLE_DAY = 3 * 80 + 60


@pytest.fixture
def engine():
    engine = Engine(scale=MIB)
    engine.add_table("p.d.events", EVENTS, partition_by="day")
    engine.add_table("p.d.flat", EVENTS)
    engine.add_table("p.d.tiny", "select 1 as id", scale=1)
    engine.execute("create view d.recent as select id, day as on_day, note from d.events")
    return engine


@pytest.mark.parametrize(
    ("sql", "mebibytes"),
    [
        ("select id from d.events", 800),
        ("select * from `p.d.events` limit 1", 10 * WHOLE_DAY),
        ("select id from `p`.`d`.`events` where kind = 1", 1600),
        ("select id from d.events where day = '2026-01-15'", 160),
        ("select id from d.events where day > date_sub(current_date(), interval 2 day)", 320),
        ("select id from d.flat where day = '2026-01-15'", 1600),
        ("select id from d.events where day = '2026-01-15' or kind = 1", 2400),
        ("select id from d.events where cast(day as string) = '2026-01-15'", 1600),
        ("select id from d.events where day = (select max(day) from d.flat)", 2400),
        ("select id from d.recent where on_day = '2026-01-15'", 160),
        ("with a as (select * from d.events), unused as (select * from d.flat) select id from a", 800),
        ("with a as (select * from d.events), b as (select * from a) select id from b", 800),
        ("select id from (select distinct id, kind from d.events)", 1600),
        ("select n from (select day, sum(id) n from d.events group by 1) where day = '2026-01-15'", 160),
        ("select id from (select * from d.events limit 5) where day = '2026-01-15'", 1600),
        ("select id from (select id, note from d.events union all select kind, note from d.flat)", 1600),
        ("select a.id from d.events a join d.events b using (id)", 800),
        ("select e.id from d.events e where exists (select * from d.flat f where f.kind = e.kind)", 2400),
        ("select id from d.events qualify row_number() over (partition by kind order by id) = 1", 1600),
        ("select id from d.tiny", 10),
        ("select 1", 0),
        ("create view d.v as select * from d.events", 0),
        ("create or replace table d.t as (select id from d.recent)", 800),
        ("insert into d.flat (id) select id from d.events", 800),
        ("merge d.flat t using (select id from d.events) s on false when not matched then insert (id) values (s.id)", 800),
    ],
)  # fmt: skip
def test_bytes_billed(engine, sql, mebibytes):
    assert engine.execute(sql).bytes_billed == mebibytes * MIB


@pytest.mark.parametrize(("target", "rewritten"), [("events", WHOLE_DAY), ("flat", 10 * WHOLE_DAY)])
def test_a_merge_pays_for_the_key_and_what_it_rewrites(engine, target, rewritten):
    engine.add_table("p.d.new", EVENTS, partition_by="day")
    job = engine.execute(
        f"""merge into d.{target} as DEST
            using (select id from d.new where day = '2026-01-15') as SOURCE
            on SOURCE.id = DEST.id when matched then update set note = 'new'"""
    )
    assert job.bytes_billed == (160 + 800 + rewritten) * MIB
    changed = engine.execute(f"select count(*) as n from d.{target} where note = 'new'")
    assert changed.rows == [{"n": 10}]


def test_a_created_table_is_partitioned_and_clustered(engine):
    engine.execute("create table d.t partition by day cluster by kind as select * from d.flat")
    sql = "select id from d.t where day = '2026-01-15' and kind = 1"
    estimate = engine.execute(sql, dry_run=True)
    assert (estimate.bytes_billed, estimate.accuracy) == (240 * MIB, "UPPER_BOUND")
    assert engine.execute(sql).bytes_billed == 120 * MIB


def test_a_dry_run_changes_nothing(engine):
    engine.execute("create table d.t as select 1 as id", dry_run=True)
    with pytest.raises(JobError, match=r"Not found: Table p:d\.t was not found in location US"):
        engine.execute("select * from d.t")
