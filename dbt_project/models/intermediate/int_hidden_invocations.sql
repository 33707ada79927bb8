-- Redacted text hides the invocation, but a readable statement of the same session may show it.
{% set statements %}
    from {{ ref('int_statements') }} where node is not null
{% endset %}

with hidden as (
    select distinct day, session_id
    {{ statements }} and {{ in_window() }} and invocation_id is null
),

shown as (
    select day, session_id, max(invocation_id) as invocation_id
    {{ statements }} and {{ in_window(margin=1) }} and invocation_id is not null
        and session_id in (select session_id from hidden)
    group by all
)

select
    hidden.day,
    session_id,
    coalesce(max(invocation_id) filter (where shown.day = hidden.day), max(invocation_id))
        as invocation_id
from hidden
join shown using (session_id)
where shown.day between hidden.day - 1 and hidden.day + 1
group by hidden.day, session_id
