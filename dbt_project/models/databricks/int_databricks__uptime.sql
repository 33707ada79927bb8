{{ config(materialized='ephemeral') }}

with hours as (
    select
        day,
        max(account) as account,
        resource,
        warehouse_hour as hour,
        cast(sum(cost) as double) as cost,
        cast(sum(list_cost) as double) as list_cost,
        cast(sum(quantity) as double) as quantity
    from {{ ref('int_databricks__priced_usage') }}
    where {{ in_window() }} and warehouse_hour is not null
    group by day, resource, warehouse_hour
),

states as (
    select
        resource,
        cluster_count,
        greatest({{ epoch_ms('started_at') }}, billed.start_ms) as start_ms,
        least(coalesce({{ epoch_ms('ended_at') }}, billed.end_ms), billed.end_ms) as end_ms
    from {{ ref('fct_warehouse_timeline') }}
    join (
        select resource, min(hour) * 3600000 as start_ms, (max(hour) + 1) * 3600000 as end_ms
        from hours
        group by resource
    ) as billed using (resource)
    where platform = 'databricks' and cluster_count > 0
),

state_hours as (
    select
        *,
        {{ each_between(whole_units('start_ms', 3600000), whole_units('end_ms - 1', 3600000)) }}
            as hour
    from states
    where start_ms < end_ms
),

-- With no events, an hour's cost is spread evenly over it.
spans as (
    select
        hours.*,
        cluster_count,
        greatest(coalesce(start_ms, 0), hour * 3600000) as start_ms,
        least(coalesce(end_ms, (hour + 1) * 3600000), (hour + 1) * 3600000) as end_ms
    from hours
    left join state_hours using (resource, hour)
),

shares as (
    select
        *,
        cast(coalesce(cluster_count, 1) * (end_ms - start_ms) as double)
            / sum(coalesce(cluster_count, 1) * (end_ms - start_ms)) over (partition by resource, hour)
            as share
    from spans
),

active_days as (
    select
        account,
        {{ whole_units('end_ms', 86400000) }} as day_number,
        min({{ whole_units('start_ms', 3600000) }}) as first_hour,
        max({{ whole_units('end_ms', 3600000) }}) as last_hour
    from {{ ref('stg_databricks__statements') }}
    where {{ overlaps_window('ended_at', 'ended_at', margin=2) }}
    group by all
),

-- A quiet hour is idle only where the workspace's history surrounds it: the export may have begun
-- later, ended sooner or missed a day. The last statement vouches for its auto-stop tail.
history as (
    select
        account,
        case when lag(day_number) over days = day_number - 1
            then least(first_hour, day_number * 24) else first_hour end as first_hour,
        case when lead(day_number) over days = day_number + 1
            then greatest(last_hour + 1, day_number * 24 + 23) else last_hour + 1 end as last_hour
    from active_days
    window days as (partition by account order by day_number)
),

history_hours as (
    select distinct account, hour
    from (select account, {{ each_between('first_hour', 'last_hour') }} as hour from history) as each_hour
),

uptime as (
    select
        day,
        shares.account,
        resource,
        {{ from_epoch_ms('start_ms') }} as started_at,
        {{ from_epoch_ms('end_ms') }} as ended_at,
        cluster_count,
        {{ money('cost * share') }} as cost,
        {{ money('list_cost * share') }} as list_cost,
        quantity * share as quantity,
        history_hours.hour is not null as has_history
    from shares
    left join history_hours
        on history_hours.account = shares.account and history_hours.hour = shares.hour
)

{{ shape('uptime', 'uptime', '
    day account resource started_at ended_at cluster_count cost list_cost quantity has_history
') }}
