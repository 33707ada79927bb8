"""The dashboard's cube: DuckDB sums the cells, and pandas codes their labels."""

from datetime import timedelta

import pandas as pd

from cost_pipeline.insights.dashboard import UNITS_PER_CURRENCY, Cube
from cost_pipeline.insights.periods import Period
from cost_pipeline.insights.teams import Teams
from cost_pipeline.store.database import sql_string
from cost_pipeline.store.queries.costs import IS_IN_THE_BILL
from cost_pipeline.store.queries.ledger_scope import LedgerScope, during

FOLDED = "(smaller nodes)"
_DIMENSIONS = (
    "platform, product, warehouse, client, project, node, node_type, target, job, team, basis"
)
_MOST_DAILY_CELLS = 400_000
_MOST_CELLS = 1_500_000
_MOST_SERIES = 60_000


def read_cube(scope: LedgerScope, period: Period, teams: Teams) -> Cube:
    connection = scope.marts.connection
    keys = "platform, product, resource, client, project, node, node_type, target, job, basis"
    rows = f"(from fct_costs where {during(period)} and currency = {sql_string(scope.currency)})"
    series = connection.execute(
        f"""
        select series.*, coalesce(resources.name, resource) as warehouse,
            coalesce(jobs.name, job) as job_name
        from (
            select {keys}, hash({keys}) as id, sum(abs(cost))::double as size
            from {rows} group by all
        ) as series
        left join dim_resources as resources using (platform, resource)
        left join dim_jobs as jobs using (job)
        """
    ).df()
    series["job"] = series.pop("job_name")
    owners = series[["project", "node", "client", "warehouse"]].astype("string").fillna("")
    series["team"] = [
        teams.of_spend(project or None, node, client, warehouse)
        for project, node, client, warehouse in owners.to_numpy()
    ]

    days = [period.start + timedelta(offset) for offset in range(period.days)]
    is_daily = len(series) * len(days) <= _MOST_DAILY_CELLS
    buckets = [
        day for day in days if is_daily or day in days[:1] or day.weekday() == 0 or day.day == 1
    ]
    folded = _fold_small_nodes(series, min(_MOST_SERIES, _MOST_CELLS // len(buckets)))

    dimensions = _DIMENSIONS.split(", ")
    series["position"] = series.groupby(dimensions, dropna=False).ngroup()
    calendar = pd.DataFrame({"day": days, "bucket": pd.Series(days).isin(buckets).cumsum() - 1})
    connection.register("positions", series[["id", "position"]])
    connection.register("calendar", calendar)
    cells = connection.execute(
        f"""
        select position, bucket, coalesce(sum(cost) * {UNITS_PER_CURRENCY}, 0)::bigint as cost,
            count(cost) < count(*) as unknown,
            bool_and(cost is not null or ({IS_IN_THE_BILL})) as billed
        from {rows} join positions on id = hash({keys}) join calendar using (day) group by all
        """
    ).df()

    grid = cells.pivot(index="position", columns="bucket", values="cost")
    grid = grid.reindex(columns=range(len(buckets))).fillna(0).astype("int64")
    coded = series.drop_duplicates("position").sort_values("position")
    factors = {name: coded[name].factorize(sort=True, use_na_sentinel=False) for name in dimensions}
    unknown = cells.loc[cells["unknown"], ["position", "bucket", "billed"]].sort_values(
        ["position", "bucket"]
    )
    return Cube(
        buckets=tuple(buckets),
        is_daily=is_daily,
        labels={
            name: tuple(None if pd.isna(label) else label for label in labels)
            for name, (_, labels) in factors.items()
        },
        codes={name: codes.tolist() for name, (codes, _) in factors.items()},
        costs=[_trimmed(costs) for costs in grid.to_numpy().tolist()],
        unknown=list(unknown.itertuples(index=False, name=None)),
        folded_nodes=folded,
    )


def _fold_small_nodes(series: pd.DataFrame, most: int) -> int:
    """Give the cheapest nodes one label, so that about `most` series remain. Totals are kept."""
    nodes = series.groupby("node")["size"].agg(["sum", "size"]).sort_values("sum", ascending=False)
    small = nodes.index[nodes["size"].cumsum() > most]
    series.loc[series["node"].isin(small), "node"] = FOLDED
    return len(small)


def _trimmed(costs: list[int]) -> list[int]:
    first = next((position for position, cost in enumerate(costs) if cost), 0)
    while costs and not costs[-1]:
        costs.pop()
    return [first, *costs[first:]]
