select id as event_id, device_id, feature, happened_on
from {{ source('raw', 'app_events') }}
