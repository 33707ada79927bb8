{# A reservation's id reads `admin-project:US.name`. Its slots are billed to that project. #}

{% macro reservation_account(id) -%}
    regexp_extract({{ id }}, '^(.*):[^:]*$', 1)
{%- endmacro %}

{% macro reservation_region(id) -%}
    lower(split_part(split_part({{ id }}, ':', -1), '.', 1))
{%- endmacro %}

{% macro unnamed_reservation(account, region) -%}
    {{ account }} || ':' || {{ region }} || '.unnamed'
{%- endmacro %}

{% macro autoscaled_slot_seconds() -%}
    {#- Of a minute of the timeline. The first is what is billed; the second is only a sample. -#}
    coalesce(period_autoscale_slot_seconds, 60 * autoscale_current_slots, 0)
{%- endmacro %}

{% macro job_label(key) -%}
    {#- Early builds of dbt's Fusion engine wrap each value: `_prod_`. -#}
    case when starts_with(labels['{{ key }}'], '_')
        then regexp_replace(labels['{{ key }}'][2:], '_$', '') else labels['{{ key }}'] end
{%- endmacro %}

{% macro is_named_table(name) -%}
    {#- Datasets that begin with an underscore hold cached results and scripts' temporary tables. -#}
    case when contains({{ name }}, '._')
        then left(split_part({{ name }}, '.', -2), 1) != '_' else {{ name }} is not null end
{%- endmacro %}

{% macro whole_table(name) -%}
    {#- A job on one partition names it as `events$20260101`. -#}
    lower(split_part({{ name }}, '$', 1))
{%- endmacro %}

{% macro bigquery_prices() -%}
    {#- USD by region and item. The region `*` stands for any. -#}
    select
        split_part(item, '/', 1) as region,
        split_part(item, '/', 2) as item,
        cast(max(amount) filter (where name = 'bigquery_price') as double) as price,
        cast(max(amount) filter (where name = 'bigquery_list_price') as double) as list_price
    from {{ source('settings', 'rates') }}
    where name in ('bigquery_price', 'bigquery_list_price')
    group by 1, 2
{%- endmacro %}

{% macro newest_bigquery_currency() -%}
    select currency, per_usd
    from {{ ref('int_bigquery__bill_lines') }}
    where per_usd is not null
    order by day desc, cost desc, currency, per_usd
    limit 1
{%- endmacro %}

{% macro bigquery_project_tags() -%}
    {#- Only the bill has a project's labels. A day that it does not cover takes the newest. -#}
    with billed as (
        select day, account, arg_max(account_tags, (last_arrived_at, account_tags)) as tags
        from {{ ref('int_bigquery__bill_lines') }}
        where account_tags is not null
        group by all
    )

    select day, account, nullif(coalesce(billed.tags, newest.tags), '') as account_tags
    from (select account, arg_max(tags, day) as tags from billed group by all) as newest
    cross join (select day from raw.days where {{ in_window() }}) as days
    left join billed using (day, account)
{%- endmacro %}

{% macro bigquery_dataset_options() -%}
    {#- The newest options of each dataset. Their values are SQL text, quotes included. -#}
    select
        catalog_name as account,
        schema_name as dataset,
        max(snapshot_date) as measured_on,
        max(lower(trim(option_value, '"'''))) filter (where option_name = 'storage_billing_model')
            as billing_model,
        -- [STRUCT("team", "finance"), STRUCT("env", "prod")]
        max(option_value) filter (where option_name = 'labels') as label_text,
        map(
            {%- for part in (1, 2) %}
            regexp_extract_all(label_text, '"([^"]*)"\s*,\s*"([^"]*)"', {{ part }}){{ ',' if loop.first }}
            {%- endfor %}
        ) as labels
    from (
        select * from {{ source('raw', 'bigquery_dataset_options') }}
        qualify snapshot_date = max(snapshot_date) over (partition by catalog_name, schema_name)
    ) as options
    group by 1, 2
{%- endmacro %}
