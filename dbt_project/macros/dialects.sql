{# Everything that DuckDB and Spark SQL spell differently. Both sessions run in UTC. #}

{% macro spelling(name) %}
    {#- Not `adapter.dispatch`: dbt-duckdb also compiles the SQL that a Databricks warehouse runs. -#}
    {{ return(context[var('dialect', 'duckdb') ~ '__' ~ name]) }}
{% endmacro %}

{% macro epoch_ms(time) -%}
    {{ spelling('epoch_ms')(time) }}
{%- endmacro %}
{% macro duckdb__epoch_ms(time) -%}
    epoch_ms({{ time }})
{%- endmacro %}
{% macro spark__epoch_ms(time) -%}
    unix_millis({{ time }})
{%- endmacro %}

{% macro from_epoch_ms(ms) -%}
    {{ spelling('from_epoch_ms')(ms) }}
{%- endmacro %}
{% macro duckdb__from_epoch_ms(ms) -%}
    epoch_ms(cast({{ ms }} as bigint))
{%- endmacro %}
{% macro spark__from_epoch_ms(ms) -%}
    timestamp_millis({{ ms }})
{%- endmacro %}

{% macro pacific_day(time) -%}
    {{ spelling('pacific_day')(time) }}
{%- endmacro %}
{% macro duckdb__pacific_day(time) -%}
    {#- Time zones are slow, and summer time changes the day only in the hour after 07:00 UTC. -#}
    cast(case when hour({{ time }}) = 7
        then timezone('America/Los_Angeles', to_timestamp(epoch({{ time }})))
        else {{ time }} - interval 8 hour end as date)
{%- endmacro %}
{% macro spark__pacific_day(time) -%}
    to_date(from_utc_timestamp({{ time }}, 'America/Los_Angeles'))
{%- endmacro %}

{% macro whole_units(amount, unit) -%}
    {{ spelling('whole_units')(amount, unit) }}
{%- endmacro %}
{% macro duckdb__whole_units(amount, unit) -%}
    (({{ amount }}) // {{ unit }})
{%- endmacro %}
{% macro spark__whole_units(amount, unit) -%}
    (({{ amount }}) div {{ unit }})
{%- endmacro %}

{% macro each_between(first, last) -%}
    {{ spelling('each_between')(first, last) }}
{%- endmacro %}
{% macro duckdb__each_between(first, last) -%}
    unnest(generate_series({{ first }}, {{ last }}))
{%- endmacro %}
{% macro spark__each_between(first, last) -%}
    explode(sequence({{ first }}, {{ last }}))
{%- endmacro %}

{% macro each_of(array) -%}
    {{ spelling('each_of')(array) }}
{%- endmacro %}
{% macro duckdb__each_of(array) -%}
    unnest({{ array }})
{%- endmacro %}
{% macro spark__each_of(array) -%}
    explode({{ array }})
{%- endmacro %}

{% macro last_known(value) -%}
    {{ spelling('last_known')(value) }}
{%- endmacro %}
{% macro duckdb__last_known(value) -%}
    last_value({{ value }} ignore nulls)
{%- endmacro %}
{% macro spark__last_known(value) -%}
    last_value({{ value }}, true)
{%- endmacro %}

{% macro json_fields(text, names) -%}
    {{ spelling('json_fields')(text, names) }}
{%- endmacro %}
{% macro duckdb__json_fields(text, names) -%}
    try(from_json({{ text }}, '{ {% for name in names %}"{{ name }}": "varchar"{{ ", " if not loop.last }}{% endfor %} }'))
{%- endmacro %}
{% macro spark__json_fields(text, names) -%}
    from_json({{ text }}, '{{ names | join(" string, ") }} string')
{%- endmacro %}

{% macro duckdb__text_list() -%}
    varchar[]
{%- endmacro %}
{% macro spark__text_list() -%}
    array<string>
{%- endmacro %}

{% macro duckdb__tag_lines(tags, dropped) -%}
    {#- Most statements have only dbt's `@@` tags, and this test is four times quicker than the rest. -#}
    case when len(list_filter(map_keys({{ tags }}), lambda k: not starts_with(k, '@@dbt_'))) > 0
    then array_to_string(list_sort([
        replace(lower(replace(tag.key, '=', '_') || '=' || tag.value), chr(10), ' ')
        for tag in map_entries({{ tags }})
        if tag.value != '' and not regexp_matches(lower(tag.key), '{{ dropped }}')
    ]), chr(10)) end
{%- endmacro %}
{% macro spark__tag_lines(tags, dropped) -%}
    array_join(array_sort(transform(
        filter(map_entries({{ tags }}), tag -> tag.value != '' and not lower(tag.key) rlike '{{ dropped }}'),
        tag -> replace(lower(replace(tag.key, '=', '_') || '=' || tag.value), chr(10), ' ')
    )), chr(10))
{%- endmacro %}

{% macro row_hash(columns) -%}
    {{ spelling('row_hash')(columns | join(', ')) }}
{%- endmacro %}
{% macro duckdb__row_hash(columns) -%}
    hash({{ columns }})
{%- endmacro %}
{% macro spark__row_hash(columns) -%}
    {#- By itself it skips nulls, so that (a, null) would equal (null, a). -#}
    xxhash64(to_json(struct({{ columns }})))
{%- endmacro %}

{% macro only_item(array) -%}
    {{ spelling('only_item')(array) }}
{%- endmacro %}
{% macro duckdb__only_item(array) -%}
    case when len({{ array }}) = 1 then {{ array }}[1] end
{%- endmacro %}
{% macro spark__only_item(array) -%}
    case when size({{ array }}) = 1 then {{ array }}[0] end
{%- endmacro %}

{% macro sorted_list_of(value) -%}
    {{ spelling('sorted_list_of')(value) }}
{%- endmacro %}
{% macro duckdb__sorted_list_of(value) -%}
    coalesce(list_sort(list({{ value }}) filter ({{ value }} is not null)), [])
{%- endmacro %}
{% macro spark__sorted_list_of(value) -%}
    array_sort(collect_list({{ value }}))
{%- endmacro %}

{% macro json_object_of(key, value) -%}
    cast(to_json(map_from_entries({{ sorted_list_of(spelling('pair')(key, value)) }})) as string)
{%- endmacro %}
{% macro duckdb__pair(key, value) -%}
    row({{ key }}, {{ value }})
{%- endmacro %}
{% macro spark__pair(key, value) -%}
    struct({{ key }}, {{ value }})
{%- endmacro %}
