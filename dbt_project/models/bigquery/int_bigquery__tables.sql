{{ config(materialized='ephemeral') }}
{% set items = ['ACTIVE_LOGICAL', 'LONG_TERM_LOGICAL', 'ACTIVE_PHYSICAL', 'LONG_TERM_PHYSICAL'] %}

with tables as (
    select *, project_id as account, table_schema as dataset
    from {{ source('raw', 'bigquery_storage') }}
    qualify snapshot_date = max(snapshot_date) over (partition by project_id, region)
        -- An export of the same day that has no `creation_time` lists the same tables.
        and (creation_time is not null or count(creation_time) over (
            partition by snapshot_date, project_id, table_schema, table_name
        ) = 0)
),

newest_bill as ({{ newest_bigquery_currency() }}),

recent as (
    select
        *,
        case when product = 'storage' then if(sku ilike '%physical%', 'physical', 'logical') end as model,
        if(sku ilike '%long%term%', 'LONG_TERM_', 'ACTIVE_') || upper(model) as item
    from {{ ref('int_bigquery__bill_lines') }}
    where (product = 'storage' or is_streaming)
        and day > (select max(day) - 14 from {{ ref('int_bigquery__bill_lines') }})
),

-- Per GiB-month, in the bill's currency: what the bill charges for an item, or else its price.
rates as (
    select
        region
        {%- for item in items %},
        max(rate) filter (where item = '{{ item }}') as {{ item | lower }}
        {%- endfor %}
    from (
        select region, item, coalesce(billed, price * coalesce((select per_usd from newest_bill), 1)) as rate
        from ({{ bigquery_prices() }}) as prices
        full join (
            select region, item, cast(sum(cost) as double) / sum(quantity) as billed
            from recent
            where unit = 'gibibyte month' and cost > 0 and quantity > 0
                and currency = (select currency from newest_bill)
            group by all
        ) as bill using (region, item)
    ) as items
    group by all
),

billed_datasets as (
    select
        account, region, dataset,
        arg_max(model, (day, cost, model)) filter (where model is not null) as model,
        max(day) filter (where model is not null) as billed_on,
        count(distinct model) as models,
        bool_or(is_streaming) as is_streamed
    from recent
    group by all
),

modelled as (
    select
        tables.*,
        case
            when options.measured_on >= own.billed_on and options.billing_model is not null
                then options.billing_model
            when own.model is not null then own.model
            when options.billing_model is not null then options.billing_model
            -- The standard export names no dataset, but may show only one model in the project.
            when project.models = 1 then project.model
            when options.dataset is not null or coalesce(project.models, 0) = 0 then 'logical'
        end as billing_model,
        coalesce(own.is_streamed, false) or coalesce(project.is_streamed, false) as is_streamed
    from tables
    left join ({{ bigquery_dataset_options() }}) as options using (account, dataset)
    left join billed_datasets as own using (account, region, dataset)
    left join (select * exclude (dataset) from billed_datasets where dataset is null) as project
        using (account, region)
)

select
    modelled.*,
    coalesce((select currency from newest_bill), 'USD') as currency,
    -- Logical billing charges nothing for a deleted table. Physical does, for up to two weeks.
    if(coalesce(deleted, false), 0,
        (active_logical_bytes * active_logical + long_term_logical_bytes * long_term_logical) / pow(2, 30)
    ) as logical_cost,
    -- Time travel is within the active bytes, and fail-safe is not.
    (
        (active_physical_bytes + coalesce(fail_safe_physical_bytes, 0)) * active_physical
        + if(long_term_physical_bytes = 0, 0, long_term_physical_bytes * long_term_physical)
    ) / pow(2, 30) as physical_cost
from modelled
left join rates using (region)
