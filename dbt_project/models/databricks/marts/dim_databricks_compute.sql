select
    subject as workload,
    account,
    valid_from as changed_at,
    is_deleted,
    size,
    stops_after_minutes,
    min_concurrency
from {{ ref('stg_databricks__definitions') }}
where year(valid_to) = 9999 and (is_all_purpose or subject like 'endpoint:%')
