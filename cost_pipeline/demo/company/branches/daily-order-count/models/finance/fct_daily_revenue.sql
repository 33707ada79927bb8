select ordered_on, sum(revenue) as revenue, count(*) as orders
from {{ ref('fct_orders') }}
group by ordered_on
