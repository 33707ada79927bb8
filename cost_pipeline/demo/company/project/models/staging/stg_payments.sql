select order_id, amount_cents / 100 as amount, refunded_cents / 100 as refunded
from {{ source('raw', 'payments') }}
