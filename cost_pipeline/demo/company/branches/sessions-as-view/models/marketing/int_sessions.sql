{{ config(materialized='view') }}

select
    session_id,
    min(customer_id) as customer_id,
    min(channel) as channel,
    min(viewed_on) as started_on,
    count(*) as page_views
from {{ ref('stg_page_views') }}
group by session_id
