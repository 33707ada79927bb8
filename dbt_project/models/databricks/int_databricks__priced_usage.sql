{% set grain %}
    day, account, product, resource, principal, job, sku, unit, cloud, subject, billed_name,
    written_relation, warehouse_id, cluster_id, job_id, job_name, run_id, node_type
{% endset %}

with priced as (
    select
        billed.*,
        billed.quantity * prices.list_price as list_cost,
        billed.quantity * {{ price_paid() }} as cost
    from {{ ref('stg_databricks__usage') }} as billed
    {{ join_price('billed.sku', 'billed') }}
    where {{ in_window('billed.day') }}
),

-- Compute that is paid for while it is up keeps its hours, for statements' shares and for savings.
hourly as (
    select
        *,
        cost is null as is_unpriced,
        cast(custom_tags as string) as tag_set,
        case
            when split_part(subject, ':', 1) in ('warehouse', 'cluster', 'endpoint')
                and cost is not null and cast(used_at as date) = day
            then {{ whole_units(epoch_ms('used_at'), 3600000) }}
        end as hour
    from priced
),

summed as (
    select
        {{ grain }},
        hour,
        is_unpriced,
        any_value(custom_tags) as custom_tags,
        min(used_at) as used_at,
        -- The bill's times are whole hours, and a job's cluster is created within its first.
        max(used_at) + interval 59 minute as defined_at,
        {{ money('sum(cost)') }} as cost,
        {{ money('sum(list_cost)') }} as list_cost,
        sum(quantity) as quantity,
        min(arrived_on) as first_arrived_on,
        max(arrived_on) as last_arrived_on
    from hourly
    group by {{ grain }}, hour, is_unpriced, tag_set
    -- Usage that was retracted whole needs no price.
    having sum(cost) is not null or sum(quantity) != 0
),

timeline as (
    select account, run_id, max(run_type) as run_type, max(run_name) as run_name
    from {{ ref('stg_databricks__job_runs') }}
    group by account, run_id
),

saved_jobs as (
    select distinct workspace_id as account, job_id from {{ source('raw', 'databricks_jobs') }}
),

-- Each one-time run has a new job id, so it goes by its name. With no timeline of runs, it is
-- known by its absence from the workspace's saved jobs, and with no list of those, by its name.
named as (
    select
        summed.*,
        timeline.run_type is not null as is_in_timeline,
        case when summed.subject like 'job:%' and coalesce(
            timeline.run_type = 'SUBMIT_RUN',
            saved_jobs.job_id is null and (
                listed.account is not null or renumbered.account is not null
                or {{ without_uuid('job_name') }} != job_name
            )
        ) then coalesce(timeline.run_name, job_name) end as run_name
    from summed
    left join timeline on timeline.account = summed.account and timeline.run_id = summed.run_id
    left join saved_jobs
        on saved_jobs.account = summed.account and saved_jobs.job_id = summed.job_id
    left join (select distinct account from saved_jobs) as listed on listed.account = summed.account
    left join {{ ref('int_databricks__run_names') }} as renumbered
        on renumbered.account = summed.account and renumbered.run_name = job_name
)

select
    day,
    named.account,
    product,
    resource,
    principal,
    job,
    sku,
    unit,
    cloud,
    coalesce('job:' || {{ without_uuid('run_name') }}, named.subject) as workload,
    coalesce({{ without_uuid('run_name') }}, billed_name) as workload_name,
    -- dbt calls a Python model's run `catalog-schema-alias-UUID`.
    case when substring(run_name, length({{ without_uuid('run_name') }}) + 1, 1) = '-'
        and {{ without_uuid('run_name') }} like '%-%-%'
        then lower({{ without_uuid('run_name') }}) end as node_hint,
    written_relation,
    case when split_part(named.subject, ':', 1) in ('job', 'pipeline') then own.tags end as tags,
    coalesce({{ tag_text('custom_tags') }}, compute.tags) as resource_tags,
    cluster_id,
    run_id,
    is_in_timeline,
    coalesce(compute.size, own.size) as size,
    coalesce(compute.size_name, own.size_name, node_type) as size_name,
    used_at,
    hour,
    -- Only a warehouse's own hours are shared among its statements.
    case when product = 'SQL' and named.subject like 'warehouse:%' then hour end as warehouse_hour,
    is_unpriced,
    cost,
    list_cost,
    quantity,
    first_arrived_on,
    last_arrived_on
from named
{{ join_definition('own', 'named.subject', 'named.account', 'defined_at') }}
{{ join_definition(
    'compute', "coalesce('cluster:' || cluster_id, 'warehouse:' || warehouse_id)",
    'named.account', 'defined_at'
) }}
