{#
  What a statement would have paid from midnight up to an instant is the cost of the earlier spans
  plus its own time in that one. A statement pays the difference between its end and its start.
  Amounts are whole billionths, so that the order of a sum cannot change it.
#}
{{ config(materialized='ephemeral') }}
{% set measures = ['cost', 'list_cost', 'quantity'] %}
{% set edges = [('end', 'to_ms'), ('start', 'from_ms')] %}

with own_times as (
    select resource, span_start_ms, cast(sum(own_ns) as double) as own_ns
    from {{ ref('int_databricks__sweep') }}
    where {{ in_window() }}
    group by all
),

rates as (
    select
        day,
        resource,
        {{ epoch_ms('started_at') }} as span_start_ms,
        {{ epoch_ms('ended_at') }} - {{ epoch_ms('started_at') }} as span_ms,
        {%- for measure in measures %}
        1e3 * cast({{ measure }} as double) / ({{ epoch_ms('ended_at') }} - {{ epoch_ms('started_at') }})
            as {{ measure }}_per_ns{{ ',' if not loop.last }}
        {%- endfor %}
    from {{ ref('fct_uptime') }}
    where platform = 'databricks' and {{ in_window() }}
),

spans as (
    select
        *,
        cast(coalesce(sum(span_ms) over earlier, 0) as bigint) as ms_before,
        {%- for measure in measures %}
        coalesce(sum(round({{ measure }}_per_ns * own_ns)) over earlier, 0) as {{ measure }}_before
            {{- ',' if not loop.last }}
        {%- endfor %}
    from rates
    join own_times using (resource, span_start_ms)
    window earlier as (
        partition by day, resource order by span_start_ms
        rows between unbounded preceding and 1 preceding
    )
),

shares as (
    select
        statements.*,
        from_ms = to_ms or (
            {%- for edge, at_ms in edges %}
            coalesce({{ edge }}_span.ms_before
                + least({{ at_ms }} - {{ edge }}_span.span_start_ms, {{ edge }}_span.span_ms), 0)
            {{- ' >' if loop.first }}
            {%- endfor %}
        ) as is_billed,
        {%- for measure in measures %}
        case when from_ms = to_ms then 0 else (
            {%- for edge, _ in edges %}
            coalesce({{ edge }}_span.{{ measure }}_before
                + round({{ edge }}_span.{{ measure }}_per_ns * at_{{ edge }}.own_ns_so_far), 0)
            {{- ' -' if loop.first }}
            {%- endfor %}
        ) / 1e9 end as {{ measure }}{{ ',' if not loop.last }}
        {%- endfor %}
    from {{ ref('int_databricks__statement_days') }} as statements
    {%- for edge, at_ms in edges %}
    left join (
        select day, resource, at_ms, span_start_ms, own_ns_so_far
        from {{ ref('int_databricks__sweep') }}
        where {{ in_window() }}
    ) as at_{{ edge }}
        on at_{{ edge }}.day = statements.day and at_{{ edge }}.resource = statements.resource
        and at_{{ edge }}.at_ms = {{ at_ms }}
    left join spans as {{ edge }}_span
        on {{ edge }}_span.resource = statements.resource
        and {{ edge }}_span.span_start_ms = at_{{ edge }}.span_start_ms
    {%- endfor %}
),

written as (
    select statement_id, max(lower(target_table_full_name)) as written_relation
    from {{ source('raw', 'databricks_table_lineage') }}
    where {{ overlaps_window('event_time', 'event_time', margin=2) }}
        and statement_id is not null and target_table_full_name is not null
    group by statement_id
),

warehouses as (
    select day, resource, sku, unit, resource_tags from {{ ref('int_databricks__warehouse_days') }}
),

statements as (
    select
        day,
        shares.account,
        'SQL' as product,
        resource,
        sku,
        unit,
        -- A saved job's SQL task is the job's. What people and dashboards run is the warehouse's.
        coalesce(jobs.subject, 'warehouse:' || resource) as workload,
        -- The statement's own tags come first, so that they win.
        nullif(concat_ws(chr(10), own_tags, jobs.tags), '') as tags,
        coalesce(resource_tags, unbilled.tags) as resource_tags,
        written_relation,
        is_freshness_check,
        runs_elsewhere,
        principal,
        application,
        case when node_id is null then 'tag' else 'id' end as hint_kind,
        coalesce(node_id, case when not is_freshness_check then node_tag end) as node_hint,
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
    left join warehouses using (day, resource)
    left join written using (statement_id)
    {{ join_definition('jobs', "'job:' || job_id", 'shares.account', 'submitted_at') }}
    -- Until its bill arrives, a warehouse's tags are those of its definition.
    {{ join_definition(
        'unbilled', "case when sku is null then 'warehouse:' || resource end",
        'shares.account', 'submitted_at'
    ) }}
)

{{ shape('statements', 'statements', '
    day account product resource principal application hint_kind node_hint target job currency basis
    is_estimate gap statement_id invocation_id session_id statement_type submitted_at started_at
    ended_at is_failed usage_ms bytes rows_written quantity cost list_cost sku unit workload tags
    resource_tags written_relation is_freshness_check runs_elsewhere
') }}
