-- The sample company's source tables: small, synthetic and the same on every run.
create schema raw;

create table raw.customers as
select
    n as id,
    'Customer ' || n as name,
    ['DE', 'FR', 'GB', 'US', 'US'][1 + n % 5] as country,
    current_date - (60 + n % 300)::int as signed_up_on
from range(1, 501) as numbers (n);

create table raw.orders as
select
    n as id,
    1 + n * 7 % 500 as customer_id,
    current_date - (1 + n % 56)::int as ordered_on,
    case when n % 23 = 0 then 'returned' else 'delivered' end as status,
    case when n % 6 = 0 then 'WELCOME' when n % 11 = 0 then 'SPRING' end as coupon_code
from range(1, 4001) as numbers (n);

create table raw.payments as
select
    id,
    id as order_id,
    1500 + id * 37 % 9000 as amount_cents,
    case when status = 'returned' then amount_cents else 0 end as refunded_cents
from raw.orders;

create table raw.page_views as
select
    n as id,
    n // 4 as session_id,
    1 + session_id % 500 as customer_id,
    ['direct', 'email', 'search', 'social'][1 + session_id % 4] as channel,
    ['/', '/product', '/cart', '/checkout'][1 + n % 4] as path,
    current_date - (1 + session_id % 56)::int as viewed_on
from range(20000) as numbers (n);

create table raw.app_events as
select
    n as id,
    1 + n % 800 as device_id,
    ['search', 'wishlist', 'reorder', 'scan', 'share'][1 + n % 5] as feature,
    current_date - (1 + n % 56)::int as happened_on
from range(20000) as numbers (n);
