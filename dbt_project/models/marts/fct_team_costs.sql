{{ config(materialized='by_day') }}
{% set day = 'day, platform, currency' %}

with spent as (
    select {{ day }}, team, resource, basis = 'idle' as is_idle, {{ money('sum(cost)') }} as cost
    from {{ ref('fct_costs') }}
    where {{ in_window() }} and cost is not null
    group by all
),

-- The first entry of `report.spread` that fits a row decides how it is spread.
sorted as (
    select {{ day }}, spent.team, resource, is_idle, cost, min(priority) as priority
    from spent
    left join (select distinct priority, source from {{ source('settings', 'spread_rules') }}) as rules
        on source = coalesce('team:' || spent.team, 'no_team') or (source = 'idle' and is_idle)
    group by all
),

used as (
    select * from sorted where priority is null and not is_idle and team is not null and cost > 0
),

-- Idle time goes to those who used that compute on that day, if anyone did.
given as (
    select
        sorted.*,
        coalesce(case when is_idle and is_used then resource end, '') as compute
    from sorted
    left join (select distinct {{ day }}, resource, true as is_used from used) as busy
        using ({{ day }}, resource)
    where priority is not null
),

pools as (
    select {{ day }}, priority, compute, {{ money('sum(cost)') }} as cost from given group by all
),

usage as (
    select {{ day }}, resource as compute, team, sum(cost) as weight from used where resource != '' group by all
    union all
    select {{ day }}, '', team, sum(cost) from used group by all
),

weights as (
    select {{ day }}, priority, compute, cost, rules.team, cast(share as double) as weight
    from pools
    join {{ source('settings', 'spread_rules') }} as rules using (priority)
    where share is not null
    union all
    select {{ day }}, priority, compute, cost, usage.team, cast(weight as double)
    from pools
    join usage using ({{ day }}, compute)
    where priority in (select priority from {{ source('settings', 'spread_rules') }} where share is null)
),

shares as (
    select
        *,
        {{ money('round(cast(cost as double) * weight / sum(weight) over pool, 6)') }} as part,
        row_number() over (partition by {{ day }}, priority, compute order by weight desc, team) as place
    from weights
    window pool as (partition by {{ day }}, priority, compute)
),

moves as (
    select {{ day }}, team, cost as direct_cost, 0 as spread_cost from spent
    union all
    -- The largest share takes what rounding leaves over.
    select {{ day }}, team, 0, part + case when place = 1
        then cost - {{ money('sum(part) over (partition by ' ~ day ~ ', priority, compute)') }} else 0 end
    from shares
    union all
    select {{ day }}, team, 0, -cost
    from given
    join (select distinct {{ day }}, priority, compute from shares) as spread
        using ({{ day }}, priority, compute)
)

select
    {{ day }},
    team,
    {{ money('sum(direct_cost)') }} as direct_cost,
    {{ money('sum(spread_cost)') }} as spread_cost,
    {{ money('sum(direct_cost + spread_cost)') }} as cost
from moves
group by all
