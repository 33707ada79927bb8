{#
  Who runs dbt, and whether that is production. This decides only for the runs that show no write
  of their own, such as `dbt test`; int_run_stages has the rule itself.
#}
{{ config(materialized='table', post_hook="{{ redo_days_that_use('runner_id', {'int_runs': ['runner_id']}) }}") }}

with runners as (
    select
        runner_id, platform, project, principal, target, job,
        lower(target) as target_name,
        lower(split_part(principal, '@', 1)) as user_name,
        coalesce(bool_or(is_service), false) as is_service,
        coalesce(bool_or(wrote_ci_schema), false) as wrote_ci_schema,
        count(*) filter (where production_writes >= greatest(other_writes, 1)) as production_runs,
        count(*) filter (where other_writes > production_writes) as other_runs,
        coalesce(sum(cost), 0) as cost
    from {{ ref('int_runs') }}
    group by all
),

names as (
    select target_name as name from runners union select user_name from runners
),

meanings as (
    select
        name,
        min_by(meaning, priority) filter (where is_setting) as by_settings,
        min_by(meaning, priority) filter (where not is_setting) as by_words
    from names
    join {{ source('settings', 'stage_rules') }} as rules on {{ fits('name', 'rules') }}
    group by name
),

described as (
    select
        runners.*,
        coalesce(targets.by_settings = 'excluded' or jobs.job_type = 'ci', false) as is_excluded,
        case
            when jobs.job_type = 'ci' then 'ci'
            when targets.by_settings = 'production' then 'production'
            when targets.by_words != 'service' then targets.by_words
            when jobs.job_type in ('scheduled', 'merge') then 'production'
            when users.by_words != 'service' then users.by_words
        end as named,
        coalesce(principal like '%@%' and not is_service and users.by_words is null, false)
            as is_person
    from runners
    left join meanings as targets on targets.name = target_name
    left join meanings as users on users.name = user_name
    left join (select job, max(job_type) as job_type from {{ ref('dim_jobs') }} group by job) as jobs
        on jobs.job = runners.job
),

compared as (
    select
        *,
        -- A manifest from a laptop names a developer's tables. It shows in that no one else writes
        -- them, while something that looks like production writes elsewhere.
        bool_or(production_runs > 0 and not (is_person and named is not distinct from 'dev'))
            over in_project
        or not bool_or(other_runs > 0 and not is_excluded and not wrote_ci_schema
            and coalesce(named = 'production', not is_person)) over in_project as trusts_writes,
        {%- for level in ('target', 'principal') %}
        sum(production_runs) over of_{{ level }} as {{ level }}_production_runs,
        sum(other_runs) over of_{{ level }} as {{ level }}_other_runs,
        {%- endfor %}
        bool_or(production_runs > 0) over in_project
            or coalesce(sum(case when not is_person and not is_excluded
                and coalesce(named, 'production') = 'production' then cost end) over in_project
                >= sum(cost) over of_principal, false) as another_deploys
    from described
    window
        in_project as (partition by platform, project),
        of_target as (partition by platform, project, principal, target),
        of_principal as (partition by platform, project, principal)
),

{#- A service that serves CI too is production when it only tests; a person goes by the majority. #}
{%- set by_writes %}
    when trusts_writes and {0}production_runs + {0}other_runs > 0
        then {0}production_runs > case when is_person then {0}other_runs else 0 end
{%- endset %}
decided as (
    select
        *,
        case
            when is_excluded then false
            {{ by_writes.format('') }}
            {{ by_writes.format('target_') }}
            when named is not null then named = 'production'
            {{ by_writes.format('principal_') }}
            else not (is_person and another_deploys)
        end as is_production,
        case when named in ('ci', 'dev') then named when is_person or is_excluded then 'dev' else 'ci' end
            as other_stage
    from compared
),

-- dbt names a new profile's only target `dev`, and many teams deploy with it. So where nothing else
-- is production, the dearest such target is.
candidates as (
    select
        *,
        bool_or(is_production) over (partition by platform) as has_production,
        case when other_stage = 'dev' and not is_excluded and target_other_runs = 0
            then sum(cost) over (partition by platform, target) end as target_cost
    from decided
)

select
    runner_id,
    is_excluded,
    trusts_writes,
    other_stage,
    is_production or (not has_production and target_cost is not null and rank() over (
        partition by platform order by target_cost desc nulls last, target nulls last
    ) = 1) as is_production
from candidates
