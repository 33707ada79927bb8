select coupon_code, count(*) as orders
from {{ ref('stg_orders') }}
where coupon_code is not null
group by coupon_code
