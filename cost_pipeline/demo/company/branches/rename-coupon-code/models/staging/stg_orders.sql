select id as order_id, customer_id, ordered_on, status, coupon_code as promo_code
from {{ source('raw', 'orders') }}
