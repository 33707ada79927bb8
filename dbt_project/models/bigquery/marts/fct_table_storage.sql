select
    'bigquery' as platform,
    lower(concat_ws('.', account, dataset, table_name)) as relation,
    'dataset:' || account || '.' || dataset as workload,
    snapshot_date as measured_on,
    total_rows,
    active_logical_bytes + long_term_logical_bytes as bytes,
    billing_model,
    currency,
    {{ money("case billing_model when 'logical' then logical_cost when 'physical' then physical_cost end") }}
        as monthly_cost,
    storage_last_modified_time as last_modified_at,
    is_streamed
from {{ ref('int_bigquery__tables') }}
where deleted is not true
