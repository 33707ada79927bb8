with spenders as (
    select
        workload, platform, project, node_type, team, client, principal,
        min(day) as first_day, max(day) as last_day, sum(cost) as cost
    from {{ ref('fct_costs') }}
    where workload is not null
    group by all
),

spans as (
    select workload, min(first_day) as first_day, max(last_day) as last_day from spenders group by all
),

-- A workload is described by its dearest spender among those of its last week.
ranked as (
    select
        workload, platform, project, node_type, team, client, principal, spans.first_day, spans.last_day,
        row_number() over (
            partition by workload
            order by spenders.last_day > spans.last_day - 7 desc, cost desc nulls last,
                platform, team nulls last, project nulls last, client nulls last, principal nulls last
        ) as place
    from spenders
    join spans using (workload)
),

names as (
    select workload, 1 as priority, max(name) as name from {{ all_platforms('workloads') }} group by all
    union all
    select node, 1, max(name) from {{ source('raw', 'dbt_nodes') }} group by all
    union all
    -- The date in front makes `max` pick the newest.
    select workload, 2, substr(max(cast(day as string) || workload_name), 11)
    from {{ ref('int_spenders') }}
    where workload_name is not null
    group by all
),

{%- for verb, mart in [('reading', 'fct_reads'), ('writing', 'fct_writes')] %}

{{ verb }} as (
    select
        workload,
        ' {{ verb }} ' || min(regexp_extract(relation, '([^.]*[.])?[^.]*$', 0)) || case
            when count(distinct relation) > 1
            then ' and ' || cast(count(distinct relation) - 1 as string) || ' more' else ''
        end as words
    from {{ ref(mart) }}
    join spans using (workload)
    where workload like 'query:%' and day > last_day - 7 and relation not like 'path:%'
    group by workload
){{ ',' if loop.first }}
{%- endfor %}

select
    platform,
    workload,
    coalesce(node_type, split_part(workload, ':', 1)) as kind,
    case
        when named.name is not null then named.name
        when node_type is not null then coalesce(nullif(split_part(workload, '.', 3), ''), workload)
        when workload like 'query:%' then coalesce(
            case when client not in ('people', 'service accounts', 'other') then client end,
            principal, 'Queries'
        ) || coalesce(reading.words || ',' || writing.words, reading.words, writing.words, '')
        else substr(workload, instr(workload, ':') + 1)
    end as name,
    project,
    team,
    first_day,
    last_day
from ranked
left join (
    select workload, min_by(name, priority) as name from names where name is not null group by all
) as named using (workload)
left join reading using (workload)
left join writing using (workload)
where place = 1
