{#
  An export of JOBS may lack `reservation_id`. Where the bill charges for slots, it decides how such
  jobs were paid for.
#}
with billed as (
    select day, region, account, product, sum(cost) as cost, sum(quantity) as quantity
    from {{ ref('int_bigquery__bill_lines') }}
    where {{ in_window() }}
    group by all
),

regions as (
    select
        day,
        region,
        bool_or(product = 'slot_attribution') as names_users,
        max(case when product = 'reservation' and place = 1 then account end) as admin
    from (
        select
            *, row_number() over (partition by day, region, product order by cost desc, account) as place
        from billed
    ) as ranked
    where product in ('reservation', 'slot_attribution')
    group by day, region
),

projects as (
    select
        day, account, region, admin, names_users,
        bool_or(reservation_id is not null or edition is not null) as names_slots,
        sum(bytes_billed) filter (where error_reason is null) / pow(2, 40) as tib
    from {{ ref('stg_bigquery__jobs') }}
    join regions using (day, region)
    where {{ overlaps_window('ended_at', 'ended_at', margin=1) }} and is_done and not is_script
        and (reservation_id is not null or edition is not null or has_reservation_column is not true)
    group by all
),

decided as (
    select
        projects.*,
        case
            -- The export tells slots apart, so the jobs that name none are on demand.
            when names_slots then 'on_demand'
            when names_users and attributed.day is null then 'on_demand'
            when coalesce(on_demand.quantity, 0) <= 0 then 'slots'
            when coalesce(tib, 0) <= 1.05 * on_demand.quantity then 'on_demand'
            else 'both'
        end as paid_by
    from projects
    {%- for alias, product in [('on_demand', 'analysis'), ('attributed', 'slot_attribution')] %}
    left join billed as {{ alias }}
        on {{ alias }}.product = '{{ product }}' and {{ alias }}.day = projects.day
        and {{ alias }}.account = projects.account and {{ alias }}.region = projects.region
    {%- endfor %}
)

select day, account, region, paid_by, coalesce(admin, account) as admin
from decided
