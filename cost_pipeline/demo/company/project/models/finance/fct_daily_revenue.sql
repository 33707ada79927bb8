select ordered_on, sum(revenue) as revenue
from {{ ref('fct_orders') }}
group by ordered_on
