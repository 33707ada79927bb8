select viewed_on, path, count(distinct session_id) as sessions
from {{ ref('stg_page_views') }}
group by viewed_on, path
