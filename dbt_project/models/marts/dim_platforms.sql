{%- for platform, facts in var('platforms').items() if 'bills' in facts.shapes %}
select
    '{{ platform }}' as platform,
    '{{ facts.title }}' as title,
    '{{ facts.provider }}' as provider,
    '{{ facts.time_zone }}' as time_zone,
    split('{{ facts.compute_products | join(",") }}', ',') as compute_products,
    {{ facts.is_billed_by_uptime }} as is_billed_by_uptime,
    {{ facts.shows_views }} as shows_views
{{ 'union all' if not loop.last }}
{%- endfor %}
