{#
  A job's slot time is spread evenly over its run, and over at least a minute: the autoscaler
  holds new slots for that long.

  Each minute's autoscaled slots are caused by the jobs of that minute, which gives a job its
  `scaled_share` of the hour's. Where the timeline does not show the minutes, slot time decides.
#}
with spans as (
    select
        account, region, job_id, reservation, edition, slot_ms, started_at,
        greatest(ended_at, started_at + interval 1 minute) as held_until,
        unnest(generate_series(
            date_trunc('hour', started_at), date_trunc('hour', held_until), interval 1 hour
        )) as hour
    from {{ ref('int_bigquery__jobs') }}
    where reservation is not null and slot_ms > 0 and not is_script
),

hours as (
    select
        {{ pacific_day('hour') }} as day,
        hour, account, region, job_id, reservation, edition,
        greatest(started_at, hour) as since,
        least(held_until, hour + interval 1 hour) as until,
        epoch(until - since) / epoch(held_until - started_at) as share,
        share * slot_ms / 3600e3 as used_hours
    from spans
    where {{ in_window() }}
),

scaled_minutes as (
    select
        reservation_id as reservation,
        date_trunc('hour', period_start) as hour,
        date_trunc('minute', period_start) as minute,
        sum({{ autoscaled_slot_seconds() }}) as slot_seconds
    from {{ source('raw', 'bigquery_reservations') }}
    where {{ overlaps_window('period_start', 'period_start', margin=1) }}
        and {{ autoscaled_slot_seconds() }} > 0
    group by all
),

minutes as (
    select
        *,
        used_hours * epoch(least(until, minute + interval 1 minute) - greatest(since, minute))
            / epoch(until - since) as used
    from (
        select *, unnest(range(date_trunc('minute', since), until, interval 1 minute)) as minute
        from hours
        semi join scaled_minutes using (reservation, hour)
        where used_hours > 0
    ) as each_minute
),

caused as (
    select hour, account, region, job_id, sum(slot_seconds) as slot_seconds
    from (
        select
            hour, account, region, job_id,
            slot_seconds * used / sum(used) over (partition by reservation, minute) as slot_seconds
        from minutes
        join scaled_minutes using (reservation, hour, minute)
    ) as shares
    group by all
)

select
    hours.* exclude (since, until),
    coalesce(
        coalesce(slot_seconds, 0) / sum(slot_seconds) over same_hour,
        used_hours / nullif(sum(used_hours) over same_hour, 0),
        0
    ) as scaled_share
from hours
left join caused using (hour, account, region, job_id)
window same_hour as (partition by reservation, hour)
