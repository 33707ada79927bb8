"""The dashboard's cube: DuckDB sums the cells, and pandas codes their labels."""

from collections.abc import Collection
from decimal import Decimal

import pandas as pd

from cost_pipeline.insights.dashboard import BILLED_DIRECTLY, UNITS_PER_CURRENCY, Cube, Share
from cost_pipeline.insights.explanation import Focus
from cost_pipeline.insights.periods import Period
from cost_pipeline.store.database import sql_string
from cost_pipeline.store.queries.costs import IS_IN_THE_BILL
from cost_pipeline.store.queries.ledger_scope import LedgerScope, during, within
from cost_pipeline.store.queries.workloads import TESTED, read_names

_DIMENSIONS = (
    "platform product warehouse client project workload node_type stage target job team basis"
).split()
_KEYS = "platform, product, resource, client, project, workload, stage, target, job, team, basis"
_RANKED = ("team", "workload", "node", "product", "client", "node_type", "basis")
_MOST_RANKED_WORKLOADS = 25
_MOST_READERS = 20
_MOST_DAILY_CELLS = 400_000
_MOST_CELLS = 1_200_000
_MOST_SERIES = 60_000


def read_cube(
    scope: LedgerScope, period: Period, focus: Focus | None, wanted: Collection[str]
) -> tuple[Cube, dict[str, tuple[Share, ...]]]:
    """The cube, and spend by week and by a few keys. `wanted` subjects are never folded."""
    connection = scope.marts.connection
    rows = (
        f"(from fct_costs where {during(period)} and currency = {sql_string(scope.currency)} "
        f"and {within(focus)})"
    )
    keys = ", ".join(f"any_value({key}) as {key}" for key in _KEYS.split(", "))
    # Carrying text through the sum would double its time, so labels come from each one's first day.
    connection.execute(
        f"""
        create or replace temp table series_sums as
        select hash({_KEYS}) as id, min(day) as day, sum(cost) as cost,
            count(cost) < count(*) as is_unknown
        from {rows} group by id
        """
    )
    # Each run of a job can have a cluster and a job id of its own. Those would only swell the page.
    connection.execute(
        f"""
        create or replace temp table series as
        select id, cost, is_unknown, platform, product, client, project, workload, stage, team,
            labels.target, if(workload like '%:%', null, workload) as node,
            split_part(node, '.', 1) as node_type,
            coalesce(resources.name, if(basis = 'unattributed', null, resource)) as warehouse,
            coalesce(jobs.name, if(basis = 'unattributed', null, job)) as job,
            if(basis = 'unattributed' and workload is not null, '{BILLED_DIRECTLY}', basis) as basis
        from (
            select id, {keys} from (
                select *, hash({_KEYS}) as id from {rows} where day in (select day from series_sums)
            ) semi join series_sums using (id, day) group by id
        ) as labels join series_sums using (id)
        left join (select platform, resource, name from dim_resources) as resources
            using (platform, resource)
        left join (select job, min(name) as name from dim_jobs group by job) as jobs using (job)
        """
    )
    series = connection.execute(
        f"select id, {', '.join(_DIMENSIONS)}, coalesce(abs(cost::double), 0) as size from series"
    ).df()

    days = list(period)
    is_daily = len(series) * len(days) <= _MOST_DAILY_CELLS
    buckets = [
        day for day in days if is_daily or day == days[0] or day.weekday() == 0 or day.day == 1
    ]
    folded = _fold_small(series, min(_MOST_SERIES, _MOST_CELLS // len(buckets)), wanted)
    series["position"] = series.groupby(_DIMENSIONS, dropna=False).ngroup()
    calendar = pd.DataFrame({"day": days, "bucket": pd.Series(days).isin(buckets).cumsum() - 1})
    connection.register("positions", series[["id", "position"]])
    connection.register("calendar", calendar)
    connection.execute(
        f"""
        create or replace temp table cells as
        select position, bucket, min(day) as day, sum(cost) as cost,
            count(cost) < count(*) as is_unknown,
            bool_and(cost is not null or ({IS_IN_THE_BILL})) as is_billed
        from {rows} join positions on id = hash({_KEYS}) join calendar using (day)
        group by position, bucket
        """
    )
    cells = connection.execute(
        f"select position, bucket, coalesce(cost::double * {UNITS_PER_CURRENCY}, 0)::bigint "
        "as cost from cells"
    ).df()
    grid = cells.pivot(index="position", columns="bucket", values="cost")
    grid = grid.reindex(columns=range(len(buckets))).fillna(0).astype("int64")

    coded = series.drop_duplicates("position").sort_values("position")
    factors = {
        name: coded[name].factorize(sort=True, use_na_sentinel=False) for name in _DIMENSIONS
    }
    labels = {
        name: tuple(label if isinstance(label, str) else None for label in found)
        for name, (_, found) in factors.items()
    }
    subjects, tests, reads = _links(scope, labels["workload"], is_whole=focus is None)
    names = read_names(scope, [subject for subject in subjects if subject and ":" in subject])
    cube = Cube(
        buckets=tuple(buckets),
        is_daily=is_daily,
        labels=labels | {"workload": subjects},
        codes={name: codes.tolist() for name, (codes, _) in factors.items()},
        costs=[_trimmed(costs) for costs in grid.to_numpy().tolist()],
        unknown=scope.query(
            f"select position, bucket, is_billed and {not focus} from cells "
            "where is_unknown order by all"
        ),
        folded_nodes=folded,
        names=tuple(names.get(subject or "") for subject in subjects),
        tests=tests,
        reads=reads,
    )
    return cube, _shares(scope) | _with_shared(scope, period, focus)


def _fold_small(series: pd.DataFrame, most: int, wanted: Collection[str]) -> int:
    """Give the cheapest workloads of each kind one label, so that about `most` series remain.

    A dbt node goes last, since people look those up by name. Totals are kept.
    """
    if len(series) <= most:
        return 0
    sizes = series.groupby("workload", sort=False)["size"].agg(["sum", "size"])
    is_large = sizes["sum"].rank(ascending=False, method="first") <= most // 10
    sizes["rank"] = 2 * (is_large | sizes.index.isin(wanted)) + ~sizes.index.str.contains(":")
    sizes = sizes.sort_values(["rank", "sum"], ascending=False)
    small = sizes.index[(sizes["size"].cumsum() > most) & (sizes["rank"] < 2)]
    is_small = series["workload"].isin(small)
    kinds = series.loc[is_small, "workload"].str.extract("^([^.:]*)", expand=False)
    series.loc[is_small, "workload"] = "smaller:" + kinds
    return len(small)


def _trimmed(costs: list[int]) -> list[int]:
    first = next((position for position, cost in enumerate(costs) if cost), 0)
    while costs and not costs[-1]:
        costs.pop()
    return [first, *costs[first:]]


def _links(
    scope: LedgerScope, shown: tuple[str | None, ...], *, is_whole: bool
) -> tuple[tuple[str | None, ...], list[tuple[int, int]], list[tuple[int, int]]]:
    """The subjects with nodes that cost nothing added, then who tests and who reads whom."""
    free = scope.query(
        f"""
        select distinct node from dim_nodes anti join series using (node)
        where is_current and node_type != 'test' and {is_whole} order by node
        """
    )
    subjects = (*shown, *(node for (node,) in free))
    places = pd.DataFrame(
        {"subject": pd.Series(subjects, dtype="string"), "place": range(len(subjects))}
    )
    scope.marts.connection.register("places", places)

    def pairs(edges: str) -> list[tuple[int, int]]:
        return scope.query(
            f"""
            select distinct one.place, other.place from ({edges}) as edges(user, used)
            join places as one on one.subject = edges.user
            join places as other on other.subject = edges.used order by all
            """
        )

    reads = f"""
        select node, unnest(parents) from dim_nodes where is_current and {TESTED} is null
        union all (
            select workload, nodes.node
            from (
                select workload, relation, count(*) as days from fct_reads
                where {during(scope.window)} and workload like '%:%'
                    and workload in (select subject from places) group by all
            ) join dim_nodes as nodes using (relation)
            qualify row_number() over (partition by nodes.node order by days desc, workload)
                <= {_MOST_READERS}
        )
    """
    return subjects, pairs(f"select node, {TESTED} from dim_nodes"), pairs(reads)


def _with_shared(
    scope: LedgerScope, period: Period, focus: Focus | None
) -> dict[str, tuple[Share, ...]]:
    rows = scope.query(
        f"""
        select team, sum(cost) from fct_team_costs
        where {during(period)} and currency = {sql_string(scope.currency)} and {within(focus)}
        group by team qualify bool_or(sum(spread_cost) != 0) over () order by 2 desc, 1
        """
    )
    return {"team_with_shared": tuple(Share(*row) for row in rows)} if rows else {}


def _shares(scope: LedgerScope) -> dict[str, tuple[Share, ...]]:
    cost = "if(bool_or(is_unknown), nullif(sum(cost), 0), sum(cost))"
    weeks = scope.query(
        f"select date_trunc('week', day)::date::varchar, {cost} from cells group by 1 order by 1"
    )
    shares = {"week": tuple(Share(*row) for row in weeks)}
    for key in _RANKED:
        is_workload = key in ("workload", "node")
        rows: list[tuple[str | None, Decimal | None]] = scope.query(
            f"select {key}, {cost} from series where {key != 'node'} or node is not null "
            f"group by 1 order by 2 desc nulls last, 1 "
            + (f"limit {_MOST_RANKED_WORKLOADS}" if is_workload else "")
        )
        shares[key] = tuple(Share(*row) for row in rows)
    return shares
