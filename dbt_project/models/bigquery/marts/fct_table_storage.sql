with newest as (
    select *
    from {{ source('raw', 'bigquery_storage') }}
    where deleted is not true
    qualify snapshot_date = max(snapshot_date) over (partition by project_id, region)
),

prices as (
    select
        region,
        max(price) filter (where item = 'ACTIVE_STORAGE') as active,
        max(price) filter (where item = 'LONG_TERM_STORAGE') as long_term
    from {{ ref('bigquery_list_prices') }}
    where valid_to is null
    group by all
)

select
    'bigquery' as platform,
    lower(concat_ws('.', project_id, table_schema, table_name)) as relation,
    snapshot_date as measured_on,
    total_rows,
    active_logical_bytes + long_term_logical_bytes as bytes,
    {{ money('active_logical_bytes / pow(2, 30) * active + long_term_logical_bytes / pow(2, 30) * long_term') }}
        as monthly_cost,
    storage_last_modified_time as last_modified_at
from newest
left join prices using (region)
