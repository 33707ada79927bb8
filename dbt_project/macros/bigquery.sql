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
