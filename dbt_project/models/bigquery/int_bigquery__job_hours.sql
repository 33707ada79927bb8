{#
  A job's slot time is spread evenly over its run, and over at least a minute: the autoscaler
  holds new slots for that long.
#}
{{ config(materialized='ephemeral') }}

with spans as (
    select
        account, region, job_id, reservation, edition, slot_ms, started_at,
        greatest(ended_at, started_at + interval 1 minute) as held_until,
        unnest(generate_series(
            date_trunc('hour', started_at), date_trunc('hour', held_until), interval 1 hour
        )) as hour
    from {{ ref('int_bigquery__jobs') }}
    where reservation is not null and slot_ms > 0 and not is_script
)

select
    {{ pacific_day('hour') }} as day,
    hour, account, region, job_id, reservation, edition,
    epoch(least(held_until, hour + interval 1 hour) - greatest(started_at, hour))
        / epoch(held_until - started_at) as share,
    share * slot_ms / 3600e3 as used_hours
from spans
