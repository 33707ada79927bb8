"""Publishes synthetic marts straight from rows of spend, which takes no dbt build."""

import msgspec

from cost_pipeline.store.layout import marts_folder
from cost_pipeline.store.ledger import dbt_project
from cost_pipeline.store.ledger.publishing import PARQUET
from cost_pipeline.store.queries.marts import INDEX, open_marts, read_index

_FROM_COSTS = {
    "fct_costs": """
        select columns(lambda name: name not in ('name', 'runs', 'size')), 'USD' as currency,
            false as is_estimate, 0 as failed_cost
        from costs""",
    "dim_days": """
        select day, platform, 'USD' as currency, sum(cost) as cost, sum(cost) as bill, 1 as per_usd,
            'final' as status, true as has_history, false as has_unknown_cost,
            true as history_fits_bill
        from costs group by all""",
    "dim_workloads": """
        select platform, workload, regexp_extract(workload, '^[^.:]*') as kind, min(name) as name,
            min(project) as project, mode(team) as team, min(day) as first_day, max(day) as last_day
        from costs where workload is not null group by all""",
    "fct_activity": """
        select day, platform, workload, sum(runs) as runs, sum(usage_ms) as run_ms,
            max(size) as size, sum(bytes) as bytes
        from costs where workload is not null group by all""",
    "fct_team_costs": """
        select day, platform, 'USD' as currency, team, sum(cost) as direct_cost, 0 as spread_cost,
            sum(cost) as cost
        from costs group by all""",
}


def _parts(run, name):
    """The condition on the rows of each file: one for each month, as when a build publishes."""
    if not any(mart.name == name and mart.is_by_day for mart in dbt_project.marts()):
        return {"rest": "true"}
    months = run("select distinct date_trunc('month', day)::date from made order by 1").fetchall()
    return {"rest": "false"} | {
        f"{month:%Y-%m}": f"day between '{month}' and last_day(date '{month}')"
        for (month,) in months
    }


def replace_marts(home, define_costs, **others):
    """Empty a home's published marts, and fill them from the table `costs` and from `others`.

    `define_costs` makes that table on a connection: `fct_costs` with `name`, `runs` and `size`.
    """
    index = read_index(home)
    with open_marts(home) as marts:
        run = marts.connection.execute
        define_costs(marts.connection)
        for name in index.files.keys() - {"dim_platforms"}:
            run(f"create or replace table made as from {name} limit 0")
            if rows := (_FROM_COSTS | others).get(name):
                run(f"insert into made by name {rows}")
            for old in index.files[name].values():
                index.seals.pop(old, None)
            index.files[name] = {}
            for part, rows in _parts(run, name).items():
                file = marts_folder(home) / f"{name}.{part}.made.parquet"
                run(f"copy (from made where {rows} order by 1) to '{file}' ({PARQUET})")
                index.files[name][part] = file.name
    (marts_folder(home) / INDEX).write_bytes(msgspec.json.encode(index))
