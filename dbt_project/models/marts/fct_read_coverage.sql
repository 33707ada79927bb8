select
    platform,
    account,
    case when column_name is null then 'table' else 'column' end as grain,
    min(day) as first_day,
    max(day) as last_day,
    count(distinct day) as days,
    shows_views
from {{ ref('fct_reads') }}
join {{ ref('dim_platforms') }} using (platform)
group by all
