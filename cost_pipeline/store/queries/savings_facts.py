"""The facts that the savings rules need."""

from collections.abc import Mapping
from datetime import date

from cost_pipeline.check.cost.usage import DAYS_A_MONTH
from cost_pipeline.insights.nodes import Lineage, NodeKey
from cost_pipeline.insights.savings.facts import (
    AUTO_STOP_CHOICES,
    Facts,
    NodeRate,
    ReadCoverage,
    SideSpend,
    StaleRelation,
    Warehouse,
)
from cost_pipeline.store.database import sql_string
from cost_pipeline.store.queries.ledger_scope import LedgerScope, during
from cost_pipeline.store.queries.timeline import read_auto_stops

_LARGEST = 3
_SILENT_DAYS = 31
_LEAST_DAYS_OF_GROWTH = 14


def read_facts(
    scope: LedgerScope, lineage: Lineage, daily_spend: float, last_steps: Mapping[NodeKey, date]
) -> Facts:
    _define_observed_days(scope, last_steps)
    return Facts(
        window=scope.window,
        currency=scope.currency,
        daily_spend=daily_spend,
        lineage=lineage,
        rates=_rates(scope),
        coverage=_coverage(scope),
        readers=_readers(scope),
        storage=_storage(scope),
        stale_relations=_stale_relations(scope),
        warehouses=_warehouses(scope),
        side_spend=_side_spend(scope),
    )


def _define_observed_days(scope: LedgerScope, last_steps: Mapping[NodeKey, date]) -> None:
    """`observed` has the days that count, and how many of them each platform has."""
    days = [
        f"({sql_string(platform)}, date '{day}')"
        for platform in scope.days_with_queries
        for day in scope.observed_days(platform)
    ]
    steps = [
        f"({sql_string(key.project or '')}, {sql_string(key.node)}, date '{day}')"
        for key, day in last_steps.items()
    ]
    scope.query(
        f"""
        create or replace temp table observed as
        select platform, day, count(*) over (partition by platform) as days,
            count(*) over (partition by platform order by day desc) as days_since
        from (values {", ".join([*days, "(null::varchar, null::date)"])}) as t(platform, day);
        create or replace temp table last_steps as
        from (values {", ".join([*steps, "('', '', null::date)"])}) as t(in_project, of_node, since)
        """
    )


def _rates(scope: LedgerScope) -> dict[NodeKey, NodeRate]:
    rows = scope.query(
        f"""
        with costs as (
            select project, node, platform, day, basis, cost - coalesce(failed_cost, 0) as cost,
                builds, 0 as unchanged, bytes / nullif(builds, 0) as size
            from spend where node is not null and stage = 'production'
            union all
            -- Only a merge can be known to have changed nothing; a replaced table may differ.
            select project, node, platform, day, null, 0, 0, count(*), null from fct_builds
            where {during(scope.window)} and node not like 'test.%' and rows_written = 0
                and currency = {sql_string(scope.currency)} and stage_of(target, job) = 'production'
                and node in (
                    select node from dim_nodes where materialized in ('incremental', 'snapshot')
                )
            group by all
        ), totals as (
            select project, node, platform, since, max(days) as days,
                sum(cost::double) as cost, sum(builds) as builds, sum(unchanged) as unchanged,
                bool_or(basis = 'allocated') as shared,
                regr_slope(size, epoch(day) / 86400) / nullif(avg(size), 0) as growth,
                regr_r2(size, epoch(day)) as fit, count(size) as sizes,
                count(distinct day) as days_run
            from costs join observed using (platform, day)
            left join last_steps on in_project = coalesce(project, '') and of_node = node
            where day >= coalesce(since, day) group by all
        )
        select project, node, totals.platform, cost / span, builds / span,
            greatest(builds - unchanged, 0) / span, coalesce(shared, false),
            -- The slope is at least three standard errors from zero.
            if(days_run >= {_LEAST_DAYS_OF_GROWTH} and fit * (sizes - 2) > 9 * (1 - fit),
                growth, null)
        from totals
        left join observed on observed.platform = totals.platform and observed.day = since,
        lateral (select coalesce(days_since, totals.days) as span)
        where cost is not null order by cost
        """
    )
    return {NodeKey(project, node): NodeRate(*rate) for project, node, *rate in rows}


def _coverage(scope: LedgerScope) -> dict[str, ReadCoverage]:
    rows = scope.query(
        f"""
        select platform, count(distinct day), list(distinct coalesce(account, 'unknown')),
            list(distinct split_part(relation, '.', 1))
        from fct_reads where {during(scope.window)} group by all
        """
    )
    return {
        platform: ReadCoverage(days, tuple(sorted(accounts)), frozenset(databases))
        for platform, days, accounts, databases in rows
    }


def _readers(scope: LedgerScope) -> dict[str, frozenset[str | None]]:
    rows = scope.query(
        f"""
        select relation, list(reader_node) from (
            select distinct relation, reader_node from fct_reads
            where day >= date '{scope.window.start}' and relation in (select relation from dim_nodes
                union select relation from fct_writes)
        ) group by all
        """
    )
    return {relation: frozenset(readers) for relation, readers in rows}


def _storage(scope: LedgerScope) -> dict[str, float]:
    if scope.currency != "USD":
        return {}
    return dict(
        scope.query(
            f"select relation, sum(monthly_cost::double) / {DAYS_A_MONTH} from fct_table_storage "
            "where monthly_cost is not null group by all"
        )
    )


def _stale_relations(scope: LedgerScope) -> list[StaleRelation]:
    """Tables that a node built in production, in a schema where it had or has its relation."""
    rows = scope.query(
        f"""
        with built as (
            select relation, platform, project, node, max(day) as day from fct_writes
            where node is not null and not contains(relation, '__dbt_')
                and stage_of(target, null) = 'production'
            group by all
            union all
            select relation, platform, project, node, max(day) from dim_nodes
            join fct_costs using (project, node)
            where not is_current and materialized in ('table', 'incremental', 'snapshot', 'seed')
                and stage_of(target, job) = 'production' and relation is not null
            group by all
        ), measured as (
            select platform, split_part(relation, '.', 1) as database from fct_table_storage
        )
        select relation, platform, arg_max(project, day), arg_max(node, day), max(day) from built
        where node not like 'test.%'
            and split_part(node, '.', 2) in (select package from dim_nodes where is_current)
            and relation not in (select coalesce(relation, '') from dim_nodes where is_current)
            and regexp_replace(relation, '[^.]*$', '') in (
                select regexp_replace(relation, '[^.]*$', '') from dim_nodes
            )
            -- Where storage is measured, a table that is not there has been dropped already.
            and (relation in (select relation from fct_table_storage)
                or (platform, split_part(relation, '.', 1)) not in (from measured))
        group by all
        -- A node in no manifest may only be newer than the manifests, so it must also be silent.
        having max(day) < date '{scope.window.end}'
            - if(bool_or(node in (select node from dim_nodes)), 1, {_SILENT_DAYS})
        """
    )
    return [
        StaleRelation(relation, platform, NodeKey(project, node), day)
        for relation, platform, project, node, day in rows
    ]


def _warehouses(scope: LedgerScope) -> list[Warehouse]:
    past = ", ".join(
        f"sum(cost::double * greatest(0, 1 - {minutes * 60} / epoch(ended_at - started_at)) / days)"
        for minutes in AUTO_STOP_CHOICES
    )
    rows = scope.query(
        f"""
        with bills as (
            select resource, sum(cost::double / days) as cost,
                sum(cost::double / days) filter (basis = 'idle') as idle
            from spend join observed using (platform, day)
            where platform = 'databricks' group by all
        ), stretches as (
            select resource, [{past}] as past from fct_idle_periods
            join (from observed where platform = 'databricks') using (day) group by resource
        )
        select resource, coalesce(name, resource), cost, idle,
            coalesce(upper(warehouse_type) = 'SERVERLESS', false), past
        from bills join stretches using (resource)
        left join (from dim_resources where platform = 'databricks') using (resource)
        where idle > 0 and cost > 0 and not coalesce(is_deleted, false)
        """
    )
    auto_stops = read_auto_stops(scope) if rows else {}
    return [
        Warehouse(
            name,
            cost,
            idle,
            auto_stops.get(resource),
            serverless,
            {minutes: saved or 0 for minutes, saved in zip(AUTO_STOP_CHOICES, past, strict=True)},
        )
        for resource, name, cost, idle, serverless, past in rows
    ]


def _side_spend(scope: LedgerScope) -> list[SideSpend]:
    rows = scope.query(
        f"""
        select kind, sum(cost), max_by(name, cost, {_LARGEST}) from (
            select if(stage = 'production', 'failed', stage) as kind,
                coalesce(nullif(split_part(node, '.', 3), ''), client, 'unknown') as name,
                sum(if(stage = 'production', failed_cost, cost)::double / days) as cost
            from spend join observed using (platform, day)
            where stage != 'production' or failed_cost > 0 group by all
            union all
            select 'idle_slot', coalesce(resource, 'unknown'), sum(cost::double / days)
            from spend join observed using (platform, day)
            where platform = 'bigquery' and basis = 'idle' group by all
        ) where cost > 0 group by all
        """
    )
    return [SideSpend(kind, cost, tuple(largest)) for kind, cost, largest in rows]
