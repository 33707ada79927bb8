select customer_id, name, signed_up_on
from {{ ref('stg_customers') }}
