{{ config(materialized='by_day') }}

with readings as (
    select
        *,
        {{ ten_minutes('start_time') }} as started_at,
        cpu_user_percent + cpu_system_percent + coalesce(cpu_wait_percent, 0) as cpu_percent
    from {{ source('raw', 'databricks_machines') }}
    where {{ overlaps_window('start_time', 'start_time') }}
),

-- A pull's summary and an export's own rows can tell of the same minutes.
roles as (
    select
        cluster_id,
        started_at,
        driver,
        greatest(
            coalesce(max(machine_minutes), 0), count(*) filter (where machine_minutes is null)
        ) as minutes,
        coalesce(max(cpu_percent) filter (where machine_minutes is not null), avg(cpu_percent)) as cpu,
        max(coalesce(peak_cpu_percent, cpu_user_percent + cpu_system_percent)) as peak_cpu,
        max(mem_used_percent) as memory,
        max(mem_swap_percent) as swap
    from readings
    group by cluster_id, started_at, driver
),

slots as (
    select
        cast(started_at as date) as day,
        cluster_id,
        started_at,
        cast(sum(minutes) as bigint) as machine_minutes,
        cast(max(peak_cpu) as double) as peak_cpu_percent,
        {%- for measure in ['cpu', 'memory', 'swap'] %}
        cast(max({{ measure }}) filter (where not driver) as double) as worker_{{ measure }}_percent
            {{- ',' if not loop.last }}
        {%- endfor %}
    from roles
    group by cluster_id, started_at
),

owners as (
    select day, cluster_id, max(account) as account, max(workload) as workload
    from {{ ref('int_databricks__priced_usage') }}
    where {{ in_window() }} and cluster_id is not null
    group by day, cluster_id
)

select
    day,
    workload,
    cluster_id,
    started_at,
    machine_minutes,
    clusters.size - 1 as workers,
    clusters.size_name as worker_type,
    clusters.driver_type,
    peak_cpu_percent,
    worker_cpu_percent,
    worker_memory_percent,
    worker_swap_percent
from slots
join owners using (day, cluster_id)
{{ join_definition(
    'clusters', "'cluster:' || cluster_id", 'owners.account', 'started_at + interval 10 minute'
) }}
