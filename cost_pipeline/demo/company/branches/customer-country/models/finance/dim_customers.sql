select customer_id, name, signed_up_on, country
from {{ ref('stg_customers') }}
