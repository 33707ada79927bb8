select
    platform,
    account,
    case when column_name is null then 'table' else 'column' end as grain,
    min(day) as first_day,
    max(day) as last_day,
    count(distinct day) as days,
    -- BigQuery lists the tables behind a view, and may leave the view out.
    platform != 'bigquery' as shows_views
from {{ ref('fct_reads') }}
group by all
