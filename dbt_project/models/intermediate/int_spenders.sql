{#
  What follows from who spent the money: the client, the tags and the team. Worked out for each
  distinct spender, which is far cheaper than for each statement.
#}
with days as (
    select day, spender_id, {{ spender_names() | join(', ') }}
    from {{ ref('int_daily_statement_costs') }}
    where {{ in_window() }}
    union
    select day, spender_id, {{ spender_names() | join(', ') }}
    from {{ ref('int_charges') }}
    where {{ in_window() }}
),

spenders as (
    select distinct spender_id, {{ spender_names() | join(', ') }} from days
),

senders as (
    select principals.principal, principals.application, min_by(client, priority) as client
    from (select distinct principal, application from spenders) as principals
    join {{ source('settings', 'client_rules') }} as rules
        on lower(coalesce(principals.principal, '')) like rules.principal escape '!'
        and lower(coalesce(principals.application, '')) like rules.application escape '!'
    group by all
),

clients as (
    select
        spenders.*,
        case
            when spenders.application = 'dbt' then 'dbt'
            when basis in ('metered', 'allocated')
                then coalesce(senders.client, spenders.application, default_client, 'other')
        end as client
    from spenders
    left join senders
        on senders.principal is not distinct from spenders.principal
        and senders.application is not distinct from spenders.application
),

tag_lines as (
    select spender_id, text, {{ each_of('split(text, chr(10))') }} as line
    from (
        select spender_id, concat_ws(chr(10), '', tags, resource_tags, account_tags, '') as text
        from spenders
    ) as texts
),

-- The first line of a key wins: a statement's own tag, then its compute's, then its account's.
nearest_tags as (
    select
        spender_id, key,
        substr(min_by(line, instr(text, chr(10) || line || chr(10))), length(key) + 2) as value
    from (select *, split_part(line, '=', 1) as key from tag_lines where line != '') as lines
    group by spender_id, key
),

-- Each value that a rule in the settings can match, under the name of the rule's field.
facts as (
    select spender_id, 'labels' as field, key || '=' || value as value from nearest_tags
    {%- for field, value in [
        ('nodes', 'node'), ('nodes', "split_part(node, '.', 3)"),
        ('clients', 'case when node is null then client end'),
        ('warehouses', 'case when node is null then resource end'),
        ('jobs', 'job'), ('jobs', "regexp_extract(job, '[^:/]*$', 0)"), ('principals', 'principal'),
        ('projects', 'account'), ('projects', 'project'), ('workspaces', 'account'),
        ('resources', 'resource'), ('workloads', 'workload'),
    ] %}
    union all
    select spender_id, '{{ field }}', lower({{ value }}) from clients
    where exists (select 1 from {{ source('settings', 'team_rules') }} where field = '{{ field }}')
    {%- endfor %}
    {%- for value in ("regexp_extract(workload, ':(.*)', 1)", 'workload_name') %}
    union all
    select spender_id, field, lower({{ value }})
    from spenders
    join ({{ fields_of_workloads() }}) as fields on workload like prefix
    where node is null
    {%- endfor %}
),

matches as (
    select facts.field, value, priority, team, first_day, last_day
    from (select distinct field, value from facts where value != '') as facts
    join {{ source('settings', 'team_rules') }} as rules
        on rules.field = facts.field and {{ fits('value', 'rules') }}
),

claims as (
    select spender_id, priority, team, first_day, last_day from facts join matches using (field, value)
    {%- for kind, subject in {
        'node': 'node', 'job': 'job', 'resource': 'resource', 'workload': 'workload',
        'resource without node': 'case when node is null then resource end',
    }.items() %}
    union all
    select spender_id, priority, team, first_day, last_day
    from spenders
    join {{ ref('int_team_claims') }} as claims on kind = '{{ kind }}' and subject = {{ subject }}
        {%- if kind == 'node' %} and coalesce(spenders.project, claims.project) = claims.project{% endif %}
    {%- endfor %}
    union all
    select spender_id, {{ team_priority('tag') }} + priority, value, null, null
    from nearest_tags
    join {{ source('settings', 'team_rules') }} as rules
        on field = 'team_labels' and {{ fits('key', 'rules') }}
),

teams as (
    select day, spender_id, min(priority) as priority, min_by(team, priority) as team
    from (
        select day, spender_id, priority, min(team) as team
        from days
        join claims using (spender_id)
        where day between coalesce(first_day, day) and coalesce(last_day, day)
        group by all
    ) as claimed
    group by all
),

-- A refresh that starts before midnight may be billed after it.
traced as (
    select distinct platform, node, day + cast(shift as integer) as day
    from (
        select platform, node, day, {{ each_between(-1, 1) }} as shift
        from {{ ref('int_charges') }}
        where {{ in_window(margin=1) }} and stage = 'production'
    ) as charged
),

-- A refresh that does not say which view it is for may be that of any.
doubted as (
    select day, platform, node
    from (
        select distinct day, platform from {{ ref('int_statements') }}
        where {{ in_window() }} and application = 'Automatic refreshes' and written_relation is null
            and cost > 0
    ) as untraced
    join {{ ref('int_node_names') }} using (platform)
    where hint_kind = 'id' and refreshes_itself
)

select
    days.day,
    days.spender_id,
    days.node,
    days.job,
    days.resource,
    days.workload,
    days.workload_name,
    clients.client,
    team,
    case when priority < {{ team_priority('group') }} then cast(priority as bigint) end as team_rule,
    merged.tags,
    (days.runs_elsewhere and days.node is not null and traced.node is null)
        or doubted.node is not null as is_incomplete
from days
join clients on clients.spender_id = days.spender_id
left join (
    select spender_id, {{ json_object_of('key', 'value') }} as tags from nearest_tags group by spender_id
) as merged on merged.spender_id = days.spender_id
left join teams on teams.day = days.day and teams.spender_id = days.spender_id
left join traced on traced.platform = days.platform and traced.node = days.node and traced.day = days.day
left join doubted on doubted.platform = days.platform and doubted.node = days.node and doubted.day = days.day
