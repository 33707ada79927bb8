{% macro without_uuid(name) -%}
    {#- dbt and Data Factory end each one-time run's name in a new UUID. -#}
    regexp_replace({{ name }}, '[-_][0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$', '')
{%- endmacro %}

{% macro ten_minutes(time) -%}
    {{ from_epoch_ms(whole_units(epoch_ms(time), 600000) ~ ' * 600000') }}
{%- endmacro %}

{% macro join_definition(alias, subject, account, time) -%}
    {#- What a job, cluster or the like was set to at that time. -#}
    left join {{ ref('stg_databricks__definitions') }} as {{ alias }}
        on {{ alias }}.subject = {{ subject }}
        and coalesce({{ alias }}.account, {{ account }}) = {{ account }}
        and {{ alias }}.valid_from <= {{ time }} and {{ time }} < {{ alias }}.valid_to
{%- endmacro %}

{% macro join_price(sku, usage) -%}
    left join {{ ref('stg_databricks__prices') }} as prices
        on prices.sku = {{ sku }} and prices.cloud = {{ usage }}.cloud
        and prices.unit = {{ usage }}.unit
        and prices.valid_from <= {{ usage }}.used_at and {{ usage }}.used_at < prices.valid_to
    left join {{ source('settings', 'rates') }} as negotiated
        on negotiated.name = 'databricks_price' and negotiated.item = {{ sku }}
{%- endmacro %}

{% macro price_paid() -%}
    {#- Of the tables that `join_price` adds. -#}
    cast(coalesce(
        negotiated.amount,
        prices.list_price * cast(1 - {{ rate('databricks_discount') }} as decimal(11, 10))
    ) as decimal(14, 8))
{%- endmacro %}

{% macro has_failed(state) -%}
    upper({{ state }}) in ('FAILED', 'ERROR', 'TIMED_OUT', 'TIMEDOUT')
{%- endmacro %}
