select id as page_view_id, session_id, customer_id, channel, path, viewed_on
from {{ source('raw', 'page_views') }}
