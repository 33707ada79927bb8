"""Writes synthetic query history and bills, shaped like the services' own exports.

Row `i` depends on `i` alone, so any range of days can be written apart from the rest.
"""

from dataclasses import dataclass
from pathlib import Path

import duckdb

NODES = 2000
WAREHOUSES = 8
_FORMATS = {
    "csv": ("csv.gz", "format csv, compression gzip"),
    "jsonl": ("jsonl.gz", "format json, compression gzip"),
    "parquet": ("parquet", "format parquet"),
}
_MACROS = """
create macro pick(i, salt, choices) as (hash(i * 31 + salt) % choices)::bigint;
create macro uid(i) as md5(i::varchar)::uuid::varchar;
create macro iso(t) as strftime(t, '%Y-%m-%dT%H:%M:%S.%gZ');
create macro utc(t) as strftime(t, '%Y-%m-%d %H:%M:%S.%g UTC');
create macro relation(n) as
    {project_id: 'synthetic-data', dataset_id: 'marts', table_id: 'fct_synthetic_' || n};
"""
# Six rows in ten are dbt's, in builds of two statements and invocations of 300 builds.
_WORK = """
create view work as select
    i, i % 10 < 6 as is_dbt, uid(-2 * (i // 1000) - 1) as invocation,
    (i // 2 * 7919) % {nodes} as n,
    'model.synthetic.fct_synthetic_' || n as node,
    timestamp '2025-01-01 08:00:00' + to_milliseconds(i * 86400000 // {per_day}) as submitted,
    300 + pick(i, 1, 100) ** 2 as run_ms,
    submitted + to_milliseconds(400 + run_ms::bigint) as ended,
    if(is_dbt, 'dbt-prod', ['looker', 'airbyte', 'person' || i % 40][1 + pick(i, 2, 3)])
        || '@example.com' as principal,
    'select id, day, sum(amount) from `synthetic-data`.`marts`.`fct_synthetic_'
        || pick(i, 3, {nodes}) || '` join `synthetic-data`.`staging`.`stg_synthetic_' || n
        || '` using (id) where day > ''2024-01-01'' group by 1, 2' as body
from range({first} * {per_day}, {end} * {per_day}) as rows (i);
create view hours as
select h, timestamp '2025-01-01 08:00:00' + to_hours(h) as hour
from range({first} * 24, {end} * 24) as hours (h);
"""
_BIGQUERY_JOBS = """
select 'US' as region, utc(submitted) as creation_time, 'synthetic-data' as project_id,
    '935351532923' as project_number, principal as user_email, 'QUERY' as job_type,
    'INTERACTIVE' as priority, utc(submitted + interval 60 millisecond) as start_time,
    utc(ended) as end_time, 'DONE' as state,
    if(is_dbt, [{key: 'dbt_invocation_id', value: invocation}], []) as labels,
    [relation(if(is_dbt, (n + 1) % 2000, pick(i, 3, 200)))] as referenced_tables,
    if(is_dbt and i % 2 = 0, relation(n), null) as destination_table,
    uid(i) as job_id, if(is_dbt, 'MERGE', 'SELECT') as statement_type,
    if(not is_dbt, body, if(n % 4 = 0, body || chr(10) || stamp, stamp || chr(10) || body))
        as query,
    (pick(i, 4, 900) * 1000000)::varchar as total_bytes_processed,
    (pick(i, 4, 900) * 1048576)::varchar as total_bytes_billed,
    (run_ms::bigint * 9)::varchar as total_slot_ms, false as cache_hit
from (select *, '/* {"app": "dbt", "dbt_version": "1.10.9", "profile_name": "synthetic", '
    || '"target_name": "prod", "node_id": "' || node || '"} */' as stamp from work)
"""
_BIGQUERY_BILLING = """
select '000000-000000-000000' as billing_account_id,
    {id: '24E6-581D-38E5', description: 'BigQuery'} as service,
    {id: '0', description: 'Analysis'} as sku, utc(hour) as usage_start_time,
    {id: 'synthetic-data'} as project, {location: 'US'} as location,
    []::struct(key varchar, value varchar)[] as labels,
    utc(hour + interval 5 hour) as export_time, round(tib * 6.25, 6) as cost, 'USD' as currency,
    {amount_in_pricing_units: tib, pricing_unit: 'tebibyte'} as usage,
    [{amount: round(tib * -0.25, 6)}] as credits
from (
    select date_trunc('hour', submitted) as hour, sum(pick(i, 4, 900)) / 1048576 as tib
    from work group by all
)
"""
_DATABRICKS_QUERIES = """
select uid(0) as account_id, '4062599694298316' as workspace_id, uid(i) as statement_id,
    principal as executed_by, uid(-2 * (i // 2)) as session_id, 'FINISHED' as execution_status,
    {{type: 'WAREHOUSE', cluster_id: null::varchar, warehouse_id: 'warehouse' || n % {warehouses}}}
        as compute,
    '8617786312167186' as executed_by_user_id,
    if(not is_dbt, body, if(n % 8 = 0, '<REDACTED>',
        '/* {{"app": "dbt", "dbt_version": "1.11.8", "dbt_databricks_version": "1.11.8", '
        || '"databricks_sql_connector_version": "4.1.3", "profile_name": "synthetic", '
        || '"target_name": "prod", "invocation_id": "' || invocation || '", "node_id": "' || node
        || '"}} */' || chr(10) || body)) as statement_text,
    'SELECT' as statement_type, null::varchar as error_message,
    if(is_dbt, 'Databricks Dbt', 'Tableau') as client_application,
    'Databricks SQL Connector for Python' as client_driver,
    run_ms::bigint + 400 as total_duration_ms, null::bigint as waiting_for_compute_duration_ms,
    null::bigint as waiting_at_capacity_duration_ms, run_ms::bigint as execution_duration_ms,
    400 as compilation_duration_ms, run_ms::bigint * 3 as total_task_duration_ms,
    pick(i, 5, 90) as result_fetch_duration_ms,
    iso(submitted) as start_time, iso(ended) as end_time, iso(ended) as update_time,
    pick(i, 6, 9) as read_partitions, pick(i, 7, 50) as pruned_files, pick(i, 8, 50) as read_files,
    pick(i, 9, 9000000) as read_rows, pick(i, 10, 9000) as produced_rows,
    pick(i, 11, 900000000) as read_bytes, pick(i, 12, 100) as read_io_cache_percent,
    false as from_result_cache, 0 as spilled_local_bytes, pick(i, 13, 900000) as written_bytes,
    pick(i, 14, 900000) as shuffle_read_bytes,
    {{job_info: null::varchar, dashboard_id: null::varchar, notebook_id: null::varchar}}
        as query_source,
    '8617786312167186' as executed_as_user_id, principal as executed_as,
    pick(i, 15, 9000) as written_rows, pick(i, 16, 9) as written_files,
    uid(i) as cache_origin_statement_id, null::varchar as query_parameters,
    if(is_dbt, map {{'@@dbt_core_version': '1.11.8', '@@dbt_databricks_version': '1.11.8',
        'job': 'main', '@@dbt_model_name': 'fct_synthetic_' || n, '@@dbt_materialized': 'table'
    }}, null) as query_tags,
    pick(i, 17, 900000) as pruned_files_bytes, pick(i, 18, 900000000) as read_files_bytes
from work
""".format(warehouses=WAREHOUSES)  # noqa: UP032
_DATABRICKS_USAGE = f"""
select '4062599694298316' as workspace_id, uid(h * 100 + w) as record_id, 'SQL_COMPUTE' as sku_name,
    'AWS' as cloud, iso(hour) as usage_start_time, hour::date as usage_date, 'DBU' as usage_unit,
    12.0 as usage_quantity, {{warehouse_id: 'warehouse' || w}} as usage_metadata,
    'ORIGINAL' as record_type, hour::date as ingestion_date, 'SQL' as billing_origin_product
from hours, range({WAREHOUSES}) as warehouses (w)
"""
_DATABRICKS_EVENTS = f"""
select 'warehouse' || w as warehouse_id, if(step = 0, 'SCALED_DOWN', 'SCALED_UP') as event_type,
    step + 1 as cluster_count, iso(hour + to_minutes(step * 40)) as event_time
from hours, range({WAREHOUSES}) as warehouses (w), range(2) as steps (step)
"""
_DATABRICKS_PRICES = """
select '2024-01-01T00:00:00.000Z' as price_start_time, null::varchar as price_end_time,
    'SQL_COMPUTE' as sku_name, 'AWS' as cloud, 'USD' as currency_code, 'DBU' as usage_unit,
    {effective_list: {"default": '0.70'}} as pricing
"""
_TABLES = {
    "bigquery": {"jobs": _BIGQUERY_JOBS, "billing": _BIGQUERY_BILLING},
    "databricks": {
        "queries": _DATABRICKS_QUERIES,
        "usage": _DATABRICKS_USAGE,
        "events": _DATABRICKS_EVENTS,
        "prices": _DATABRICKS_PRICES,
    },
}


@dataclass(frozen=True)
class History:
    platform: str
    format: str
    rows_per_day: int

    def write(self, folder: Path, first: int, end: int) -> list[Path]:
        """Write the days numbered from `first` up to `end`."""
        folder.mkdir(parents=True, exist_ok=True)
        suffix, options = _FORMATS[self.format]
        files = []
        with duckdb.connect(config={"memory_limit": "2GB"}) as connection:
            connection.execute(_MACROS + "set enable_progress_bar = false;")
            connection.execute(
                _WORK.format(nodes=NODES, per_day=self.rows_per_day, first=first, end=end)
            )
            for name, query in _TABLES[self.platform].items():
                files.append(folder / f"{name}.{suffix}")
                rows = connection.sql(query)
                columns = (
                    f"to_json({column}) as {column}"
                    if self.format == "csv" and kind.id in ("struct", "list", "map")
                    else column
                    for column, kind in zip(rows.columns, rows.types, strict=True)
                )
                exported = f"select {', '.join(columns)} from ({query})"
                connection.execute(f"copy ({exported}) to '{files[-1]}' ({options})")
        return files


def manifest(platform: str) -> dict[str, object]:
    nodes = {
        (unique_id := f"model.synthetic.fct_synthetic_{n}"): {
            "unique_id": unique_id,
            "resource_type": "model",
            "package_name": "synthetic",
            "name": f"fct_synthetic_{n}",
            "config": {"materialized": "table"},
            "depends_on": {"nodes": []},
        }
        for n in range(NODES)
    }
    return {"metadata": {"project_name": "synthetic", "adapter_type": platform}, "nodes": nodes}
