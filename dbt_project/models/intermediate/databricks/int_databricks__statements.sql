{{ config(materialized='ephemeral') }}

with sweep as (
    select * from {{ ref('int_databricks__sweep') }} where {{ in_window() }}
),

shares as (
    select
        statements.*,
        from_ms = to_ms or at_end.billed_ms_so_far > at_start.billed_ms_so_far as is_billed,
        {%- for measure in ['cost', 'list_cost', 'quantity'] %}
        coalesce(at_end.{{ measure }}_so_far - at_start.{{ measure }}_so_far, 0) / 1e9
            as {{ measure }}{{ ',' if not loop.last }}
        {%- endfor %}
    from {{ ref('int_databricks__statement_days') }} as statements
    left join sweep as at_start
        on at_start.day = statements.day and at_start.resource = statements.resource
        and at_start.at_ms = from_ms
    left join sweep as at_end
        on at_end.day = statements.day and at_end.resource = statements.resource
        and at_end.at_ms = to_ms
)

select
    day,
    'databricks' as platform,
    account,
    'SQL' as product,
    resource,
    principal,
    application,
    case when node_id is null then 'tag' else 'id' end as hint_kind,
    coalesce(node_id, node_tag) as node_hint,
    target,
    job,
    'USD' as currency,
    'allocated' as basis,
    false as is_estimate,
    case when not is_billed then 'no_bill' end as gap,
    statement_id,
    invocation_id,
    session_id,
    statement_type,
    submitted_at,
    {{ from_epoch_ms('start_ms') }} as started_at,
    ended_at,
    is_failed,
    to_ms - from_ms as usage_ms,
    -- A statement that crosses midnight has a row on each day, and its totals on the first.
    case when from_ms = start_ms then read_bytes end as bytes,
    case when from_ms = start_ms then written_rows end as rows_written,
    case when is_billed then quantity end as quantity,
    case when is_billed then cost end as cost,
    case when is_billed then list_cost end as list_cost
from shares
