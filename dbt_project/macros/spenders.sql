{% macro spender_names() %}
    {#- What a platform and the manifest say of who spent the money. `spender_id` is their hash. -#}
    {{ return([
        'platform', 'account', 'product', 'resource', 'principal', 'project', 'node', 'target', 'job',
        'currency', 'basis', 'is_estimate', 'gap', 'sku', 'unit', 'invoice_month', 'workload',
        'workload_name', 'tags', 'resource_tags', 'account_tags', 'application', 'default_client',
        'is_freshness_check', 'runs_elsewhere',
    ]) }}
{% endmacro %}

{% macro spender_columns() -%}
    {#- Selects those, from rows of a shape that have their node. Arguments replace columns. -#}
    {%- set values = dict({
        'workload': 'coalesce(node, workload)',
        'workload_name': 'case when node is null then workload_name end',
        'is_estimate': 'coalesce(is_estimate, false)',
    }, **kwargs) -%}
    {%- for name in spender_names() -%}
        {{ values[name] ~ ' as ' if name in values }}{{ name }}{{ ', ' if not loop.last }}
    {%- endfor -%}
{%- endmacro %}

{% macro owner_columns() %}
    {#- What the bill can be split by. With `day`, this is the grain of fct_costs. -#}
    {{ return([
        'platform', 'account', 'product', 'resource', 'client', 'principal', 'project', 'node',
        'node_type', 'target', 'job', 'currency', 'basis', 'is_estimate', 'gap', 'workload', 'team',
        'team_rule', 'stage', 'sku', 'unit', 'invoice_month', 'tags', 'is_incomplete',
    ]) }}
{% endmacro %}

{% macro owner_column(name, rows) -%}
    {#- One of those, where `rows` are joined to int_spenders. -#}
    {%- if name in ('client', 'team', 'team_rule', 'tags', 'is_incomplete') -%}
        spenders.{{ name }}
    {%- elif name == 'node_type' -%}
        split_part({{ rows }}.node, '.', 1) as node_type
    {%- elif name == 'invoice_month' -%}
        coalesce({{ rows }}.invoice_month, substr(cast(day as string), 1, 7)) as invoice_month
    {%- else -%}
        {{ rows }}.{{ name }}
    {%- endif -%}
{%- endmacro %}

{% macro statement_stage() -%}
    case when is_freshness_check then 'freshness' else stages.stage end
{%- endmacro %}

{% macro team_priority(source) -%}
    {#- Rules in the settings are numbered from 1, and come before all of these. -#}
    {{ {'group': 1000000, 'tag': 2000000, 'owner': 3000000}[source] }}
{%- endmacro %}

{% macro fields_of_workloads() -%}
    {#- The fields of a team's rule that match a workload's name or id, by its subject. -#}
    select * from (
        values ('workloads', '%'), ('jobs', 'job:%'), ('warehouses', 'warehouse:%'),
            ('warehouses', 'reservation:%'), ('resources', 'warehouse:%'), ('resources', 'reservation:%'),
            ('resources', 'cluster:%'), ('resources', 'pipeline:%'), ('resources', 'endpoint:%'),
            ('resources', 'dataset:%')
    ) as fields (field, prefix)
    where field in (select field from {{ source('settings', 'team_rules') }})
{%- endmacro %}

{% macro fits(value, rule) -%}
    {#- A pattern from the settings. `like` is quick; `regex` is there for what it cannot say. -#}
    case when {{ value }} like {{ rule }}.pattern escape '!'
        then {{ rule }}.regex is null or regexp_extract({{ value }}, {{ rule }}.regex, 0) != ''
        else false end
{%- endmacro %}

{% macro table_name(relation) -%}
    split_part({{ relation }}, '.', -1)
{%- endmacro %}

{% macro run_alias(name) -%}
    split_part({{ name }}, '-', -1)
{%- endmacro %}

{% macro names_ci(schema) -%}
    {#- Such as `dbt_cloud_pr_12_345`. -#}
    regexp_extract({{ schema }}, '(^|[^a-z])(ci|pr|mr)([^a-z]|$)', 2) != ''
{%- endmacro %}

{% macro workloads_of_nodes() -%}
    {#- The pipelines and runs whose whole cost on a day is one node's. -#}
(
    select
        day, platform, billed_workload as workload,
        max(project) as billed_project, max(node) as billed_node, max(stage) as billed_stage
    from {{ ref('int_charges') }}
    where {{ in_window() }}
    group by all
    having count(node) = count(*) and min(node) = max(node)
) as workloads_of_nodes
{%- endmacro %}

{% macro accesses_by_node(access) -%}
    {#- What a materialized view's pipeline reads and writes, its node does. -#}
(
    select
        day, platform, account, relation, column_name, principal, target, entity_type, entity_id,
        statements, accessed_at,
        {%- for column, value in {
            'project': 'billed_project', 'node': 'billed_node', 'workload': 'billed_node',
            'client': "'dbt'", 'stage': 'billed_stage',
        }.items() %}
        case when billed_node is null then {{ column }} else {{ value }} end as {{ column }}
        {{- ',' if not loop.last }}
        {%- endfor %}
    from {{ all_platforms('accesses') }}
    left join {{ workloads_of_nodes() }} using (day, platform, workload)
    where {{ in_window() }} and access = '{{ access }}'
) as accesses
{%- endmacro %}
