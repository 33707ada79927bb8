{{ config(materialized='ephemeral') }}

with scripts as (
    select
        account, region, job_id, node_id, node_label, target, invocation_id, job, application,
        tags, origin, written_relation
    from {{ ref('stg_bigquery__jobs') }}
    where {{ overlaps_window('submitted_at', 'submitted_at', margin=2) }}
        and statement_type = 'SCRIPT'
),

-- Slots are billed by the hour, so a job on slots has a row for each day on which it ran.
job_days as (
    select
        account, region, job_id, day as slot_day,
        sum(share) as share,
        max(sku) as slot_sku,
        sum(cost) as slot_cost,
        sum(prepaid_cost * other_share) as prepaid_cost
    from (
        select
            jobs.*, sku, prepaid_cost,
            autoscaled_hours * coalesce(payg_price, 0) as scaled_cost,
            greatest(jobs.used_hours - autoscaled_hours * scaled_share, 0) as other,
            case when other_hours > 0 then other / other_hours else 0 end as other_share,
            scaled_cost * scaled_share + (used_cost - scaled_cost) * other_share as cost
        from {{ ref('int_bigquery__job_hours') }} as jobs
        left join (select * from {{ ref('fct_bigquery_slots') }} where {{ in_window() }}) as slots
            using (day, hour, reservation)
        where {{ in_window() }}
    ) as job_hours
    group by all
),

-- Row-level security hides a job's bytes, but the detailed export still has its line.
hidden_jobs as (
    select account, region, job_id, cast(sum(quantity) as double) as billed_tib
    from {{ ref('stg_bigquery__billing') }}
    where {{ overlaps_window('used_at', 'used_at', margin=1) }} and job_id in (
        select job_id from {{ ref('stg_bigquery__jobs') }}
        where {{ overlaps_window('ended_at', 'ended_at', margin=1) }}
            and bytes_billed is null and is_query and not is_cached and error_reason is null
    )
    group by all
),

metered as (
    select
        jobs.* exclude (day),
        job_days.* exclude (account, region, job_id),
        coalesce(slot_day, jobs.day) as day,
        slot_day is null or slot_day = jobs.day as is_last_day,
        reservation is not null as is_reserved,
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
            when is_reserved and slot_ms is not null then coalesce(share, 1) * slot_ms / 3600e3
            when is_cached or not is_query or error_reason != 'stopped' then 0
            when is_reserved then case when bytes_billed = 0 then 0 end
            when statement_type = 'CREATE_MODEL' and ml_model_type in (
                'LINEAR_REGRESSION', 'LOGISTIC_REGRESSION', 'KMEANS', 'MATRIX_FACTORIZATION', 'PCA',
                'ARIMA', 'ARIMA_PLUS', 'ARIMA_PLUS_XREG', 'CONTRIBUTION_ANALYSIS', 'TRANSFORM_ONLY'
            ) then 50 * (bytes_billed / pow(2, 40))
            else coalesce(bytes_billed / pow(2, 40), billed_tib)
        end as quantity
    from {{ ref('int_bigquery__jobs') }} as jobs
    left join job_days using (account, region, job_id)
    left join hidden_jobs using (account, region, job_id)
    where {{ in_window('coalesce(slot_day, jobs.day)') }}
),

newest_bill as ({{ newest_bigquery_currency() }}),

prices as ({{ bigquery_prices() }}),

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
        coalesce(pools.currency, newest_bill.currency, 'USD') as currency,
        coalesce(slot_sku, pools.sku) as sku,
        case when pools.day is null then coalesce(newest_bill.per_usd, 1)
            else pools.per_usd end as exchange_rate,
        prices.list_price * exchange_rate as known_rate,
        pools.list_cost / nullif(pools.quantity, 0) as billed_rate,
        -- The free tier lowers the bill's list price, but a higher one means that ours is out of date.
        case when billed_rate > 1.01 * known_rate then billed_rate
            else coalesce(known_rate, billed_rate) end as list_rate,
        case
            when used.quantity = 0 then 0
            when slot_cost is not null then slot_cost
            when not is_reserved and pools.quantity > 0 then used.quantity * (pools.cost / pools.quantity)
            when not is_reserved and pools.quantity <= 0 then used.quantity * 0
            else used.quantity * (exchange_rate * coalesce(prices.price, anywhere.price))
        end as job_cost
    from metered as used
    left join {{ ref('int_bigquery__pools') }} as pools
        on pools.day = used.day and pools.product = used.product
        and pools.account = used.billed_account and pools.region = used.billed_region
    left join newest_bill on true
    left join prices on prices.region = used.billed_region and prices.item = used.item
        -- Google's prices were lower until this day. Those in the settings hold on any.
        and (used.day >= date '2023-07-05' or prices.price is distinct from prices.list_price)
    left join (select * from prices where region = '*') as anywhere on anywhere.item = used.item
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
        starts_with(coalesce(jobs.node_id, scripts.node_id), 'source.') as is_freshness_check,
        -- The script that refreshes a materialized view names it, and its children may not.
        coalesce(jobs.written_relation, scripts.written_relation) as written_relation,
        -- Loads, copies, failed queries and older exports have no hash.
        coalesce(
            'query:' || jobs.query_hash,
            'table:' || jobs.written_relation,
            'user:' || lower(jobs.principal),
            'project:' || jobs.account
        ) as workload,
        case
            when jobs.query_hash is not null then coalesce(jobs.origin, scripts.origin)
                || coalesce(', writes ' || regexp_extract(jobs.written_relation, '[^.]+\.[^.]+$'), '')
            when jobs.written_relation is not null then 'Writes to ' || jobs.written_relation
            else 'Other jobs of ' || coalesce(lower(jobs.principal), jobs.account)
        end as workload_name,
        coalesce(jobs.tags, scripts.tags) as tags,
        projects.account_tags,
        coalesce(scripts.target, jobs.target) as target,
        coalesce(jobs.job, scripts.job) as job,
        jobs.currency,
        jobs.sku,
        case when jobs.is_reserved then 'allocated' else 'metered' end as basis,
        jobs.is_estimate and jobs.quantity is distinct from 0 as is_estimate,
        case
            when jobs.quantity is null then 'hidden_bytes'
            when jobs.is_undecided then 'no_reservation_id'
            when jobs.job_cost is null then 'no_price'
        end as gap,
        jobs.job_id as statement_id,
        coalesce(jobs.invocation_id, scripts.invocation_id) as invocation_id,
        case when coalesce(jobs.invocation_id, scripts.invocation_id) is null
            then coalesce(jobs.parent_job_id, jobs.job_id) end as session_id,
        jobs.statement_type,
        jobs.query_digest,
        jobs.submitted_at,
        jobs.started_at,
        jobs.ended_at,
        jobs.error_reason is not null as is_failed,
        case when jobs.is_script then 0 else round(jobs.slot_ms * coalesce(jobs.share, 1)) end as usage_ms,
        case
            when jobs.is_script or not jobs.is_last_day then 0
            -- On slots no bytes are billed, and the view may say so.
            when jobs.is_reserved then coalesce(nullif(jobs.bytes_billed, 0), jobs.bytes_processed, jobs.bytes_billed)
            else jobs.bytes_billed
        end as bytes,
        case when jobs.is_last_day then jobs.rows_written end as rows_written,
        case when jobs.is_reserved then 'slot hour' else 'TiB' end as unit,
        case when not jobs.is_undecided then jobs.quantity end as quantity,
        case when not jobs.is_undecided then jobs.job_cost end as cost,
        coalesce(jobs.prepaid_cost, 0) as prepaid_cost,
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
    left join ({{ bigquery_project_tags() }}) as projects
        on projects.day = jobs.day and projects.account = jobs.account
)

{{ shape('statements', 'statements', '
    day account product resource principal application default_client hint_kind node_hint target job
    is_freshness_check written_relation workload workload_name tags account_tags currency sku basis
    is_estimate gap statement_id invocation_id session_id statement_type query_digest submitted_at
    started_at ended_at is_failed usage_ms bytes rows_written unit quantity cost prepaid_cost list_cost
') }}
