{{ config(materialized='ephemeral') }}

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
where {{ overlaps_window('submitted_at', 'ended_at', margin=1) }} and is_done
