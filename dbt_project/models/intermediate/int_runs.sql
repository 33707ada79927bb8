with runs as (
    select
        day,
        run_id,
        platform,
        max(project) as project,
        max(principal) as principal,
        max(target) as target,
        max(job) as job,
        bool_or(default_client = 'service accounts') as is_service,
        count(invocation_id) > 0 as is_invocation,
        min(started_at) as started_at,
        count(*) filter (where wrote_production) as production_writes,
        count(*) filter (where not wrote_production) as other_writes,
        max(case when not wrote_production then split_part(written_relation, '.', -2) end)
            as other_schema,
        {{ money('sum(cost)') }} as cost
    from {{ ref('int_statements') }}
    where {{ in_window() }} and run_id is not null and not is_freshness_check
    group by day, run_id, platform
)

select
    *,
    {{ row_hash(['platform', 'project', 'principal', 'target', 'job']) }} as runner_id,
    {{ names_ci('other_schema') }} as wrote_ci_schema
from runs
