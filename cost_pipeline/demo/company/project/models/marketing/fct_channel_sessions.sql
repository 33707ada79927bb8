select started_on, channel, count(*) as sessions, sum(page_views) as page_views
from {{ ref('int_sessions') }}
group by started_on, channel
