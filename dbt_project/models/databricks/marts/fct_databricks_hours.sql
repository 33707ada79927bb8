{{ config(materialized='by_day') }}
{% set jobs_sku = "replace(billed.sku, 'ALL_PURPOSE', 'JOBS')" %}

select
    day,
    account,
    workload,
    {{ from_epoch_ms('hour * 3600000') }} as started_at,
    {{ money('sum(cost)') }} as cost,
    -- Photon multiplies a machine's DBUs by about 2.9 on jobs compute, and by 2 on all-purpose.
    sum(case when billed.sku like '%ALL_PURPOSE%' then
        cast(quantity as double) * cast({{ price_paid() }} as double)
            * case when billed.sku like '%PHOTON%' then 1.45e0 else 1e0 end
    end) as cost_as_job
from {{ ref('int_databricks__priced_usage') }} as billed
{{ join_price(jobs_sku, 'billed') }}
where {{ in_window() }} and hour is not null and workload not like 'warehouse:%'
    and billed.sku not like '%LAUNCH%'
group by day, account, workload, hour
