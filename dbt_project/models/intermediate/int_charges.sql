with named as (
    select
        charges.*,
        coalesce(by_hint.project, by_relation.project, by_alias.project) as project,
        coalesce(by_hint.node, by_relation.node, by_alias.node) as node,
        case
            when coalesce(by_hint.node, by_relation.node) is not null then 'production'
            when by_alias.node is null then null
            when {{ names_ci("split_part(charges.node_hint, '-', -2)") }} then 'ci'
            else 'dev'
        end as stage,
        coalesce(idle_share, 0) as idle
    from {{ all_platforms('charges') }}
    left join {{ ref('int_node_names') }} as by_hint
        on by_hint.platform = charges.platform and by_hint.hint_kind = charges.hint_kind
        and by_hint.node_hint = charges.node_hint
    left join {{ ref('int_node_names') }} as by_relation
        on by_relation.platform = charges.platform and by_relation.hint_kind = 'relation'
        and by_relation.node_hint = charges.written_relation
    -- CI and developers run a Python model under their own schema's name.
    left join {{ ref('int_node_names') }} as by_alias
        on by_alias.platform = charges.platform and by_alias.hint_kind = 'table'
        and by_alias.node_hint = {{ run_alias('charges.node_hint') }} and by_alias.runs_elsewhere
),

parts as (
    select *, true as is_idle from named where idle != 0
    union all
    select *, false from named
),

owned as (
    select
        day,
        {{ spender_columns(
            basis="case when is_idle then 'idle' when node is not null then 'metered' else 'unattributed' end",
            application="case when node is not null then 'dbt' end",
            target='cast(null as string)', default_client='cast(null as string)',
            is_freshness_check='false', runs_elsewhere='false',
        ) }},
        workload as billed_workload,
        stage,
        node_hint,
        written_relation,
        {%- for amount in ('cost', 'list_cost', 'prepaid_cost') %}
        {%- set idle_part = money(amount ~ ' * idle') %}
        {{ money('case when is_idle then ' ~ idle_part ~ ' else ' ~ amount ~ ' - ' ~ idle_part ~ ' end') }}
            as {{ amount }},
        {%- endfor %}
        quantity * case when is_idle then idle else 1 - idle end as quantity
    from parts
)

select *, {{ row_hash(spender_names()) }} as spender_id
from owned
where cost != 0 or list_cost != 0 or gap is not null
