{#
  A `by_day` model has a `day` column and reads only what its window of days needs. Compiled, the
  window is all of time. The materialization runs the model once for each run of changed days, with
  those dates in place of the two below: a day's increment is small, and a rebuild has bounded memory.
#}

{% macro first_day(margin=0) -%}
    (date '1900-01-01' - {{ margin }})
{%- endmacro %}

{% macro last_day(margin=0) -%}
    (date '2999-12-31' + {{ margin }})
{%- endmacro %}

{% macro in_window(day='day', margin=0) -%}
    {{ day }} between {{ first_day(margin) }} and {{ last_day(margin) }}
{%- endmacro %}

{% macro overlaps_window(start_time, end_time, margin=0) -%}
    {{ end_time }} >= cast({{ first_day(margin) }} as timestamp)
    and {{ start_time }} < cast({{ last_day(margin + 1) }} as timestamp)
{%- endmacro %}

{% macro bound_to_window(sql, first, last) %}
    {{ return(sql
        | replace("date '1900-01-01'", "date '" ~ first ~ "'")
        | replace("date '2999-12-31'", "date '" ~ last ~ "'")) }}
{% endmacro %}

{% materialization by_day, default %}
    {% set relation = this.incorporate(type='table') %}
    {% set is_new = load_cached_relation(this) is none %}
    {% set windows = run_query('select first_day, last_day from main.changed_windows order by 1') %}

    {#- With no changed day, a window that holds nothing still creates the table. -#}
    {% for first, last in windows.rows or [('1900-01-01', '1900-01-01')] %}
        {% set rows = bound_to_window(sql, first, last) %}
        {% call statement('main' if loop.first else 'window') %}
            {% if is_new and loop.first %}
                {{ create_table_as(false, relation, rows) }}
            {% else %}
                delete from {{ relation }} where day between date '{{ first }}' and date '{{ last }}';
                insert into {{ relation }} {{ rows }}
            {% endif %}
        {% endcall %}
        {% do adapter.commit() %}
    {% endfor %}
    {{ return({'relations': [relation]}) }}
{% endmaterialization %}

{% macro redo_long_builds() %}
    {#- A build counts on its first day. Before and after a change, that is either a changed day or
        the first of its unchanged days, so later models recompute that one too. -#}
    {% if load_relation(this) is not none %}
    update raw.days set is_changed = true where day in (
        select min(day) filter (where not is_changed)
        from {{ this }} join raw.days using (day)
        group by platform, node, run
        having bool_or(is_changed)
    )
    {% endif %}
{% endmacro %}

{% macro redo_days_that_use(key, users) %}
    {#- A hook for a lookup table that is built whole. When its row for some `key` changes, the days
        on which that key occurs must be built again. `users` gives each model's columns that hold it. -#}
    {% set seen = 'main.last_' ~ this.name %}
    create table if not exists {{ seen }} as from {{ this }} limit 0;
    {% for model, columns in users.items() if execute and adapter.get_relation(this.database, 'main', model) %}
    update raw.days set is_changed = true where day in (
        with changed as (
            select {{ key }} from ((from {{ this }} except from {{ seen }}) union (from {{ seen }} except from {{ this }}))
        )
        select unnest([day - 1, day, day + 1]) from (
            {%- for column in columns %}
            select distinct day from main.{{ model }} where {{ column }} in (from changed)
            {{ 'union' if not loop.last }}
            {%- endfor %}
        )
    );
    {% endfor %}
    create or replace table {{ seen }} as from {{ this }}
{% endmacro %}
