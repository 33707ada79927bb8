{{ config(
    materialized='table', pre_hook='{{ redo_long_builds() }}', post_hook='{{ redo_long_builds() }}'
) }}

-- Runs are far fewer than builds, and usually none is long.
with long_runs as (
    select run from {{ ref('int_node_statements') }} group by run having max(day) > min(day) + 1
),

days as (
    select distinct platform, node, run, day
    from {{ ref('int_node_statements') }}
    join long_runs using (run)
),

builds as (
    select *, min(day) over build as first_day, max(day) over build as last_day
    from days
    window build as (partition by platform, node, run)
)

select * from builds where last_day > first_day + 1
