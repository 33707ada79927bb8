{{ config(materialized='incremental', unique_key=['happened_on', 'device_id', 'feature']) }}

select happened_on, device_id, feature, count(*) as events
from {{ ref('stg_app_events') }}
{% if is_incremental() %}
where happened_on >= (select max(happened_on) from {{ this }})
{% endif %}
group by happened_on, device_id, feature
