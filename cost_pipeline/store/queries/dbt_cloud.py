"""dbt Cloud's jobs, and its meter of models built."""

from cost_pipeline.insights.dashboard import CloudJob
from cost_pipeline.store.database import sql_string
from cost_pipeline.store.queries.ledger_scope import LedgerScope, during


def read_cloud_jobs(scope: LedgerScope) -> tuple[CloudJob, ...]:
    rows = scope.marts.rows(
        f"""
        with runs as (
            select job, count(*) as runs from fct_dbt_cloud_runs
            where {during(scope.window)} group by job
        ), meter as (
            select job, sum(models_built)::bigint as models_built,
                sum(billable_models)::bigint as billable_models, sum(cost) as meter_cost
            from fct_dbt_cloud_meter where {during(scope.window)} group by job
            -- A run whose log could not be read leaves the rest of its month uncounted.
            having not bool_or(is_incomplete)
        ), warehouse as (
            select job, sum(cost) as warehouse_cost from fct_costs
            where {during(scope.window)} and currency = {sql_string(scope.currency)}
                and job in (select job from runs) group by job
        )
        select coalesce(name, job) as name, cron, coalesce(commands, []) as commands,
            coalesce(runs, 0) as runs, models_built, billable_models, meter_cost, warehouse_cost
        from (from dim_jobs where scheduler = 'dbt_cloud')
        full join runs using (job) left join meter using (job) left join warehouse using (job)
        where is_active or runs > 0 order by warehouse_cost desc nulls last, runs desc, name
        """
    )
    return tuple(CloudJob(**row | {"commands": tuple(row["commands"])}) for row in rows)


def read_meter_saving(scope: LedgerScope, job: str, share: float) -> float | None:
    """Dollars off dbt Cloud's meter without a share of a job's builds, whoever passed the limit."""
    [(saved,)] = scope.query(
        f"""
        select if(bool_or(is_incomplete), null,
            sum(cost * least(1, dropped / greatest(billable, 1))))
        from (
            select sum(cost)::double as cost, sum(billable_models) as billable,
                sum(if(job = {sql_string(job)}, models_built, 0)) * {share} as dropped,
                bool_or(is_incomplete) as is_incomplete
            from fct_dbt_cloud_meter where {during(scope.window)} group by date_trunc('month', day)
        )
        """
    )
    return None if saved is None else float(saved)
