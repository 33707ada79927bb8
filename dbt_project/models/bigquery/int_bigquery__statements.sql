{{ config(materialized='ephemeral') }}
{% set per_usd %}
    case when pools.day is null then coalesce((select per_usd from newest_bill), 1)
        else pools.per_usd end
{% endset %}

with scripts as (
    select account, region, job_id, node_id, node_label, target, invocation_id, job, application
    from {{ ref('stg_bigquery__jobs') }}
    where {{ overlaps_window('submitted_at', 'submitted_at', margin=2) }}
        and statement_type = 'SCRIPT'
),

finished as (
    select
        jobs.*,
        paid_by,
        case
            when reservation_id is not null then reservation_id
            when edition is not null
                or (paid_by = 'slots' and is_query and has_reservation_column is not true)
            then {{ unnamed_reservation('coalesce(admin, account)', 'region') }}
        end as reservation
    from {{ ref('stg_bigquery__jobs') }} as jobs
    left join {{ ref('int_bigquery__unnamed_slots') }} using (day, account, region)
    where {{ overlaps_window('ended_at', 'ended_at', margin=1) }} and is_done
),

metered as (
    select
        *,
        case when is_reserved then 'reservation' else 'analysis' end as product,
        case when is_reserved then coalesce(edition, 'ENTERPRISE') else 'ON_DEMAND' end as item,
        case when is_reserved then {{ reservation_account('reservation') }} else account end
            as billed_account,
        case when is_reserved then {{ reservation_region('reservation') }} else region end
            as billed_region,
        -- Slot hours or TiB; null where row-level security hides them.
        case
            -- A script's figures are the sum of its children's.
            when is_script then 0
            when is_reserved and slot_ms is not null then slot_ms / 3600e3
            when is_cached or not is_query or error_reason != 'stopped' then 0
            when is_reserved then case when bytes_billed = 0 then 0 end
            when statement_type = 'CREATE_MODEL' and ml_model_type in (
                'LINEAR_REGRESSION', 'LOGISTIC_REGRESSION', 'KMEANS', 'PCA',
                'ARIMA', 'ARIMA_PLUS', 'ARIMA_PLUS_XREG'
            ) then 50 * (bytes_billed / pow(2, 40))
            else bytes_billed / pow(2, 40)
        end as quantity
    from (select *, reservation is not null as is_reserved from finished) as jobs
    where {{ in_window() }}
),

newest_bill as (
    select currency, per_usd
    from {{ ref('int_bigquery__pools') }}
    where per_usd is not null
    order by day desc, cost desc, currency, per_usd
    limit 1
),

-- What an hour of each edition costs, against the average hour of its pool.
editions as (
    select
        day, account, region, currency, edition,
        (cost / hours) / (sum(cost) over pool / sum(hours) over pool) as weight
    from (
        select
            day, account, region, currency, edition,
            cast(sum(cost) as double) as cost, cast(sum(quantity) as double) as hours
        from {{ ref('int_bigquery__bill_lines') }}
        where product = 'reservation' and edition is not null and unit = 'hour'
        group by all
    ) as billed
    where cost > 0 and hours > 0
    window pool as (partition by day, account, region, currency)
),

priced as (
    select
        used.*,
        pools.day is null as is_estimate,
        -- With no `reservation_id`, a job is on demand only if the bill says so.
        coalesce(not is_reserved and used.quantity > 0 and case
            when has_reservation_column then false
            when paid_by = 'both' then true
            else not has_reservation_column and paid_by is null and pools.day is null
        end, false) as is_undecided,
        coalesce(pools.currency, (select currency from newest_bill), 'USD') as currency,
        coalesce(
            cast(listed.price as double) * {{ per_usd }},
            cast(pools.list_cost as double) / nullif(pools.quantity, 0)
        ) as list_rate,
        case
            when pools.quantity > 0
                then cast(pools.cost as double) / pools.quantity * coalesce(editions.weight, 1)
            when pools.quantity <= 0 then 0
            else {{ per_usd }} * cast(coalesce(
                case when used.product = 'analysis' then negotiated.amount
                    else {{ rate('bigquery_price_per_slot_hour') }} end,
                listed.price * cast(1 - {{ rate('bigquery_discount') }} as decimal(11, 10))
            ) as double)
        end as rate
    from metered as used
    left join {{ ref('int_bigquery__pools') }} as pools
        on pools.prices_jobs and pools.day = used.day and pools.product = used.product
        and pools.account = used.billed_account and pools.region = used.billed_region
    left join editions
        on editions.edition = used.edition and editions.day = used.day
        and editions.account = used.billed_account and editions.region = used.billed_region
        and editions.currency = pools.currency
    left join {{ ref('bigquery_list_prices') }} as listed
        on listed.region = used.billed_region and listed.item = used.item
        and used.day >= listed.valid_from and used.day < coalesce(listed.valid_to, date '9999-01-01')
    left join {{ source('settings', 'rates') }} as negotiated
        on negotiated.name = 'bigquery_price_per_tib' and negotiated.item = used.billed_region
),

statements as (
    select
        jobs.day,
        jobs.account,
        jobs.product,
        coalesce(jobs.reservation, jobs.region) as resource,
        jobs.principal,
        case
            when jobs.principal like '%.gserviceaccount.com' then 'service accounts'
            when jobs.principal is not null then 'people'
        end as default_client,
        -- dbt's comment is on a script, and the cost is on its children.
        coalesce(scripts.application, jobs.application) as application,
        case when coalesce(jobs.node_id, scripts.node_id) is null then 'label' else 'id' end
            as hint_kind,
        coalesce(jobs.node_id, scripts.node_id, jobs.node_label, scripts.node_label) as node_hint,
        coalesce(scripts.target, jobs.target) as target,
        coalesce(jobs.job, scripts.job) as job,
        jobs.currency,
        case when jobs.is_reserved then 'allocated' else 'metered' end as basis,
        jobs.is_estimate and jobs.quantity is distinct from 0 as is_estimate,
        case
            when jobs.quantity is null then 'hidden_bytes'
            when jobs.is_undecided then 'no_reservation_id'
            when jobs.quantity > 0 and jobs.rate is null then 'no_price'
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
        case when jobs.is_reserved then 'slot hour' else 'TiB' end as unit,
        case when not jobs.is_undecided then jobs.quantity end as quantity,
        case when jobs.quantity = 0 then 0 when not jobs.is_undecided then jobs.quantity * jobs.rate end
            as cost,
        -- Slots are listed by capacity, so a job in a reservation has no list price of its own.
        case
            when jobs.is_reserved or jobs.is_undecided then null
            when jobs.quantity = 0 then 0
            else jobs.quantity * jobs.list_rate
        end as list_cost
    from priced as jobs
    left join scripts
        on scripts.account = jobs.account and scripts.region = jobs.region
        and scripts.job_id = jobs.parent_job_id
)

{{ shape('statements', 'statements', '
    day account product resource principal application default_client hint_kind node_hint target job
    currency basis is_estimate gap statement_id invocation_id session_id statement_type submitted_at
    started_at ended_at is_failed usage_ms bytes unit quantity cost list_cost
') }}
