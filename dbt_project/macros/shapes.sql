{#
  The shapes in which a platform's models end. The marts read nothing else of a platform.

  statements    One row per statement and day, with its share of the bill or an estimate.
  charges       The rest of the bill. With the statements that are not estimates, it adds up to it.
  bills         One row per day and currency that is billed.
  accesses      The relations and columns that were read and written.
  workloads     What each workload is called.
  runs          Runs that are not statements, such as those of jobs and pipelines.
  activity      What a workload did on a day, where its statements and runs do not show it.
  resources     Warehouses and other compute, as last configured.
  jobs          Scheduled jobs, as last configured.
  invocations   The job that ran each dbt invocation.
  uptime, timeline, idle_periods
                Of compute that is billed by uptime: its billed time, its events and its idle time.

  marts.yml describes the columns that reach a mart. The others are:

  tags, resource_tags, account_tags   Those of the statement or job, of its compute or dataset, and
                                      of its cloud project or workspace, each made by `tag_text`.
  workload          Who spent it if no dbt node did, such as `job:17` or `query:HASH`.
  hint_kind         How `node_hint` names a node: `id`, `label`, `tag`, or `run` for the
                    `catalog-schema-alias` of a Python model's run.
  application       The tool that the statement says it comes from.
  default_client    Its client if neither that nor a rule in the settings names one.
  runs_elsewhere    It only starts work that is billed elsewhere, as a REFRESH does.
  idle_share        The fraction of the charge that paid for compute on which nothing ran.
  has_every_hour    The day's bill is whole, even if it came before the first load.
  accessed_at       When it happened; null for a write that is known to have changed nothing.
#}
{% macro shape_columns(name) %}
    {% set owner %}
        day:date account product resource principal job currency is_estimate:boolean gap sku unit
        invoice_month workload workload_name tags resource_tags account_tags hint_kind node_hint
        written_relation cost:money list_cost:money prepaid_cost:money quantity:double
    {% endset %}
    {% set shapes = {
        'statements': owner ~ '
            application default_client target basis statement_id invocation_id session_id
            statement_type submitted_at:timestamp started_at:timestamp ended_at:timestamp
            is_failed:boolean usage_ms:bigint bytes:bigint rows_written:bigint
            is_freshness_check:boolean runs_elsewhere:boolean query_digest',
        'charges': owner ~ ' idle_share:double',
        'bills': '
            day:date currency bill:money per_usd:double has_every_hour:boolean
            first_arrived_on:date last_arrived_on:date',
        'accesses': '
            day:date account access relation column_name entity_type entity_id statements:bigint
            accessed_at:timestamp client principal project node target workload stage',
        'workloads': 'workload name',
        'runs': '
            day:date account workload run_id job resource started_at:timestamp ended_at:timestamp
            is_failed:boolean currency cost:money size:double size_name',
        'activity': '
            day:date workload runs:bigint failed_runs:bigint run_ms:bigint size:double size_name
            bytes:bigint readers:bigint',
        'resources': '
            resource name warehouse_type warehouse_size min_clusters:bigint max_clusters:bigint
            auto_stop_minutes:bigint is_deleted:boolean billing is_serverless:boolean',
        'jobs': 'job name job_type target cron commands:list is_active:boolean',
        'invocations': 'invocation_id job',
        'uptime': '
            day:date account resource started_at:timestamp ended_at:timestamp cluster_count:bigint
            cost:money list_cost:money quantity:double has_history:boolean',
        'timeline': '
            resource event_type cluster_count:bigint started_at:timestamp ended_at:timestamp',
        'idle_periods': '
            day:date resource currency started_at:timestamp ended_at:timestamp cost:money
            ends_in_stop:boolean',
    } %}
    {% set types = {'': 'string', 'money': 'decimal(28, 9)', 'list': spelling('text_list')()} %}
    {% set columns = {} %}
    {% for entry in shapes[name].split() %}
        {% set column, _, type = entry.partition(':') %}
        {% do columns.update({column: types.get(type, type)}) %}
    {% endfor %}
    {{ return(columns) }}
{% endmacro %}

{% macro shape(name, rows, given) -%}
    {#- The last select of a platform's model: the `given` columns of `rows`, and null for the rest. -#}
    {%- set columns, given = shape_columns(name), given.replace(',', ' ').split() -%}
    {%- for column in given if column not in columns -%}
        {{ exceptions.raise_compiler_error('The shape `' ~ name ~ '` has no column `' ~ column ~ '`.') }}
    {%- endfor -%}
select
    {%- for column, type in columns.items() %}
    cast({{ column if column in given else 'null' }} as {{ type }}) as {{ column }}{{ ',' if not loop.last }}
    {%- endfor %}
from {{ rows }}
{%- endmacro %}

{% macro all_platforms(name) -%}
    {#- A shape's rows from every platform. A build leaves out the platforms that have no rows;
        parsing never does, so that one parse serves every build. -#}
    {%- set left_out = env_var('LEDGER_LEAVES_OUT', '').split() if execute else [] -%}
(
    {%- for platform, facts in var('platforms').items() if name in facts.shapes and platform not in left_out %}
    select '{{ platform }}' as platform, * from {{ ref('int_' ~ platform ~ '__' ~ name) }}
    {{- '\n    union all' if not loop.last }}
    {%- else %}
    select cast(null as string) as platform, * from ({{ shape(name, '(select 1) as one', '') }}) as nulls
    where false
    {%- endfor %}
) as {{ name }}
{%- endmacro %}

{% macro reader_columns() -%}
    {#- The columns of `accesses` that a platform takes from fct_statement_costs. -#}
    client, principal, project, node, target, workload, stage
{%- endmacro %}

{% macro tag_text(tags) -%}
    {#- A map as text that can be grouped by: {Team: Ads, env: prod} gives "env=prod\nteam=ads".
        Keys that name one run or one node are dropped: they would make a row of every statement. -#}
    {%- set dropped = '^(@@)?dbt_|^(node_id|target_name|profile_name|connection_name|query_comment)$'
        ~ '|(run|invocation|history|request|trace|session|execution|query|statement)[_-]?(id|slug)$' -%}
    nullif({{ spelling('tag_lines')(tags, dropped) }}, '')
{%- endmacro %}
