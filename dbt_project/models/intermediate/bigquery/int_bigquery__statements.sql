{{ config(materialized='ephemeral') }}

with scripts as (
    select account, region, job_id, node_id, node_label, target, invocation_id, job, application
    from {{ ref('stg_bigquery__jobs') }}
    where {{ overlaps_window('submitted_at', 'submitted_at', margin=2) }}
        and statement_type = 'SCRIPT'
),

finished as (
    select
        *,
        {{ pacific_day('ended_at') }} as day,
        statement_type is not distinct from 'SCRIPT' as is_script,
        reservation_id is not null as is_reserved
    from {{ ref('stg_bigquery__jobs') }}
    where {{ overlaps_window('ended_at', 'ended_at', margin=1) }} and is_done
),

metered as (
    select
        *,
        case when is_reserved then 'reservation' else 'analysis' end as product,
        case when is_reserved then coalesce(edition, 'ENTERPRISE') else 'ON_DEMAND' end as item,
        case when is_reserved then {{ reservation_account('reservation_id') }} else account end
            as billed_account,
        case when is_reserved then {{ reservation_region('reservation_id') }} else region end
            as billed_region,
        -- Slot hours or TiB; null where row-level security hides them.
        case
            -- A script's figures are the sum of its children's.
            when is_script then 0
            when is_reserved and slot_ms is not null then slot_ms / 3600e3
            when is_cached or not is_query or error_reason != 'stopped' then 0
            when is_reserved then case when bytes_billed = 0 then 0 end
            when statement_type = 'CREATE_MODEL' and ml_model_type in (
                'LINEAR_REGRESSION', 'LOGISTIC_REGRESSION', 'KMEANS', 'PCA', 'ARIMA', 'ARIMA_PLUS'
            ) then 50 * (bytes_billed / pow(2, 40))
            else bytes_billed / pow(2, 40)
        end as quantity
    from finished
    where {{ in_window() }}
),

newest_bill as (
    select currency, per_usd
    from {{ ref('int_bigquery__pools') }}
    where per_usd is not null
    order by day desc, cost desc, currency, per_usd
    limit 1
),

rates as (
    select
        used.*,
        pools.day is null as is_estimate,
        coalesce(pools.currency, newest_bill.currency, 'USD') as currency,
        coalesce(
            cast(listed.price as double) * coalesce(pools.per_usd, newest_bill.per_usd, 1),
            cast(pools.list_cost as double) / nullif(pools.quantity, 0)
        ) as list_rate,
        case
            when pools.quantity > 0 then cast(pools.cost as double) / pools.quantity
            when pools.quantity <= 0 then 0
            else coalesce(pools.per_usd, newest_bill.per_usd, 1) * cast(coalesce(
                case when used.product = 'analysis' then negotiated.amount
                    else {{ rate('bigquery_price_per_slot_hour') }} end,
                listed.price * cast(1 - {{ rate('bigquery_discount') }} as decimal(11, 10))
            ) as double)
        end as rate
    from (select distinct day, product, item, billed_account, billed_region from metered) as used
    left join {{ ref('int_bigquery__pools') }} as pools
        on pools.prices_jobs and pools.day = used.day and pools.product = used.product
        and pools.account = used.billed_account and pools.region = used.billed_region
    left join {{ ref('bigquery_list_prices') }} as listed
        on listed.region = used.billed_region and listed.item = used.item
        and used.day >= listed.valid_from and used.day < coalesce(listed.valid_to, used.day + 1)
    left join {{ source('settings', 'rates') }} as negotiated
        on negotiated.name = 'bigquery_price_per_tib' and negotiated.item = used.billed_region
    left join newest_bill on true
)

select
    jobs.day,
    'bigquery' as platform,
    jobs.account,
    jobs.product,
    coalesce(jobs.reservation_id, jobs.region) as resource,
    jobs.principal,
    -- dbt's comment is on a script, and the cost is on its children.
    coalesce(scripts.application, jobs.application) as application,
    case when coalesce(jobs.node_id, scripts.node_id) is null then 'label' else 'id' end
        as hint_kind,
    coalesce(jobs.node_id, scripts.node_id, jobs.node_label, scripts.node_label) as node_hint,
    coalesce(scripts.target, jobs.target) as target,
    coalesce(jobs.job, scripts.job) as job,
    rates.currency,
    case when jobs.is_reserved then 'allocated' else 'metered' end as basis,
    rates.is_estimate and jobs.quantity is distinct from 0 as is_estimate,
    case
        when jobs.quantity is null then 'hidden_bytes'
        when jobs.quantity > 0 and rates.rate is null then 'no_price'
    end as gap,
    jobs.job_id as statement_id,
    coalesce(jobs.invocation_id, scripts.invocation_id) as invocation_id,
    case when coalesce(jobs.invocation_id, scripts.invocation_id) is null
        then coalesce(jobs.parent_job_id, jobs.job_id) end as session_id,
    jobs.statement_type,
    jobs.submitted_at,
    jobs.started_at,
    jobs.ended_at,
    jobs.error_reason is not null as is_failed,
    case when jobs.is_script then 0 else jobs.slot_ms end as usage_ms,
    case when jobs.is_script then 0 else jobs.bytes_billed end as bytes,
    cast(null as bigint) as rows_written,
    jobs.quantity,
    case when jobs.quantity = 0 then 0 else jobs.quantity * rates.rate end as cost,
    -- Slots are listed by capacity, so a job in a reservation has no list price of its own.
    case
        when jobs.is_reserved then null
        when jobs.quantity = 0 then 0
        else jobs.quantity * rates.list_rate
    end as list_cost
from metered as jobs
join rates using (day, product, item, billed_account, billed_region)
left join scripts
    on scripts.account = jobs.account and scripts.region = jobs.region
    and scripts.job_id = jobs.parent_job_id
