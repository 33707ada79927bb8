"""Run a schedule on the BigQuery stand-in, with the statements that dbt-bigquery sends."""

import statistics
from collections import defaultdict
from datetime import timedelta
from decimal import Decimal
from graphlib import TopologicalSorter

from cost_pipeline.check.cost.usage import NodeUsage, Usage
from cost_pipeline_tests.pricing.shop import TODAY, load_sources, render, unique_id

USD_PER_BYTE = Decimal("6.25") / 2**40


def deploy(warehouse, models, *, over=None, today=TODAY):
    """Build everything once. Incremental tables that `over` has already built are kept."""
    load_sources(warehouse, today)
    for name in _in_order(models):
        old, model = (over or {}).get(name), models[name]
        if model.materialized == "view":
            sql = render(models, name, incremental=False)[0]
            warehouse.execute(f"create or replace view `p.prod.{name}` as {sql}")
        elif model.materialized in ("table", "incremental") and (
            old is None or (old != model and not _keeps_its_table(old, model))
        ):
            _create(warehouse, f"`p.prod.{name}`", models, name, incremental=False)


def replay(warehouse, models, days, *, after=TODAY):
    """The bytes billed for each build of each node, over the next days, as new rows arrive."""
    bills, order = defaultdict(list), _in_order(models)
    for day in range(1, days + 1):
        load_sources(warehouse, after + timedelta(days=day))
        for name in order:
            rate = models[name].runs_a_day
            for _ in range(int(day * rate + 1e-9) - int((day - 1) * rate + 1e-9)):
                warehouse.jobs.clear()
                _build(warehouse, models, name)
                if warehouse.jobs:
                    bills[unique_id(name, models[name])].append(
                        sum(job.bytes_billed for job in warehouse.jobs)
                    )
    return bills


def dollars_a_month(bills, days):
    return sum(map(sum, bills.values())) * USD_PER_BYTE * 30 / days


def usage_of(bills, days, *, prepaid=False):
    nodes = {
        uid: NodeUsage(len(sizes), days, typical * USD_PER_BYTE, typical, prepaid)
        for uid, sizes in bills.items()
        for typical in [statistics.median_low(sizes[-15:])]
    }
    return Usage(first_day=TODAY - timedelta(days - 1), last_day=TODAY, projects={"shop": nodes})


def _keeps_its_table(old, new):
    same_columns = old.sql.partition(" from ")[0] == new.sql.partition(" from ")[0]
    return new.materialized == "incremental" and old.materialized != "view" and same_columns


def _in_order(models):
    parents = {
        name: {uid.split(".")[-1] for uid in render(models, name, incremental=False)[1]}
        for name in models
    }
    return [name for name in TopologicalSorter(parents).static_order() if name in models]


def _create(warehouse, table, models, name, **how):
    partition = models[name].config.get("partition_by")
    layout = f"partition by {partition['field']}" if partition else ""
    sql = render(models, name, **how)[0]
    return warehouse.execute(f"create or replace table {table} {layout} as {sql}")


def _build(warehouse, models, name):
    model, table = models[name], f"`p.prod.{name}`"
    strategy = model.config.get("incremental_strategy", "merge")
    if model.materialized == "test":
        warehouse.execute(f"select count(*) from ({render(models, name, incremental=False)[0]})")
    elif model.materialized == "table":
        _create(warehouse, table, models, name, incremental=False)
    elif model.materialized != "incremental":
        return
    elif strategy == "merge":
        _merge(warehouse, table, models, name)
    elif strategy == "insert_overwrite":
        _overwrite(warehouse, table, models, name)
    else:
        for back in range(model.config.get("lookback", 1), -1, -1):
            day = warehouse.today - timedelta(days=back)

            def one_batch(parent, relation, day=day):
                column = models[parent].config.get("event_time")
                return (
                    f"(select * from {relation} where {column} = '{day}')" if column else relation
                )

            _overwrite(warehouse, table, models, name, wrap=one_batch)


def _columns(warehouse, table):
    return warehouse.execute(f"select * from {table}", dry_run=True).result.column_names


def _merge(warehouse, table, models, name):
    config = models[name].config
    source = render(models, name, incremental=True)[0]
    if config.get("on_schema_change", "ignore") != "ignore":
        _create(warehouse, "`p.prod.tmp`", models, name, incremental=True)
        source = "select * from `p.prod.tmp`"
    columns, key = _columns(warehouse, table), config.get("unique_key")
    match = [f"DBT_INTERNAL_SOURCE.{key} = DBT_INTERNAL_DEST.{key}" if key else "false"]
    update = ", ".join(f"{column} = DBT_INTERNAL_SOURCE.{column}" for column in columns)
    warehouse.execute(
        f"merge into {table} as DBT_INTERNAL_DEST using ({source}) as DBT_INTERNAL_SOURCE "
        f"on {' and '.join(match + config.get('incremental_predicates', []))} "
        f"{f'when matched then update set {update}' if key else ''} {_insert(columns)}"
    )


def _overwrite(warehouse, table, models, name, **how):
    column = models[name].config["partition_by"]["field"]
    _create(warehouse, "`p.prod.tmp`", models, name, incremental=True, **how)
    listed = warehouse.execute(f"select distinct {column} as day from `p.prod.tmp`").rows
    days = ", ".join(f"date '{row['day']}'" for row in listed)
    warehouse.execute(
        f"merge into {table} as DBT_INTERNAL_DEST "
        "using (select * from `p.prod.tmp`) as DBT_INTERNAL_SOURCE on false "
        f"when not matched by source and DBT_INTERNAL_DEST.{column} in ({days}) then delete "
        + _insert(_columns(warehouse, table))
    )


def _insert(columns):
    values = ", ".join(f"DBT_INTERNAL_SOURCE.{column}" for column in columns)
    return f"when not matched then insert ({', '.join(columns)}) values ({values})"
