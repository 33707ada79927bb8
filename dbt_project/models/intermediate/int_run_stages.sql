{#
  The one rule for production. A run is production's if it wrote the relations that the manifest
  names, and is not if it wrote those tables elsewhere. One that shows no write goes by who ran it.
#}
with runs as (
    select
        day, run_id, runner_id, is_invocation, started_at,
        sum(production_writes) over nearby as production_writes,
        sum(other_writes) over nearby as other_writes,
        bool_or(wrote_ci_schema) over nearby as wrote_ci_schema
    from {{ ref('int_runs') }}
    where {{ in_window(margin=1) }}
    window nearby as (
        partition by run_id order by day
        range between interval 1 day preceding and interval 1 day following
    )
),

written as (
    select
        *,
        case
            when production_writes >= greatest(other_writes, 1) then 'production'
            when wrote_ci_schema then 'ci'
            when other_writes > 0 then 'elsewhere'
        end as wrote
    from runs
    where {{ in_window() }}
),

-- With redacted text each node is a session of its own, so a test follows the last model built.
followed as (
    select
        *,
        case when is_invocation then wrote else {{ last_known('wrote') }} over (
            partition by day, runner_id order by started_at, wrote nulls last rows unbounded preceding
        ) end as evidence
    from written
)

select
    day,
    run_id,
    case
        when not is_excluded and coalesce(
            case when trusts_writes then evidence = 'production' end, is_production
        ) then 'production'
        when evidence = 'ci' then 'ci'
        else other_stage
    end as stage
from followed
join {{ ref('int_runners') }} using (runner_id)
