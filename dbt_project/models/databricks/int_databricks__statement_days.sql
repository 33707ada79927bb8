{{ config(materialized='ephemeral') }}

with days as (
    select
        *,
        {{ each_between(
            whole_units('start_ms', 86400000), whole_units('greatest(start_ms, end_ms - 1)', 86400000)
        ) }} as day_number
    from {{ ref('stg_databricks__statements') }}
    where {{ overlaps_window('submitted_at', 'ended_at') }}
),

dated as (
    select
        *,
        date '1970-01-01' + cast(day_number as integer) as day,
        greatest(start_ms, day_number * 86400000) as from_ms,
        least(end_ms, (day_number + 1) * 86400000) as to_ms
    from days
)

select * from dated where {{ in_window() }}
