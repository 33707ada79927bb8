select feature, happened_on, count(distinct device_id) as devices
from {{ ref('fct_app_activity') }}
group by feature, happened_on
