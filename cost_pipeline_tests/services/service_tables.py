"""The services' tables as their documentation types them, filled from exported files."""

from cost_pipeline_tests.stand_ins.tables import open_database

_RELATION = "struct(project_id text, dataset_id text, table_id text)"
_LABELS = "struct(key text, value text)[]"
_NAMED = "struct(id text, description text)"
_PRICE = '"default" decimal(38, 18)'
_LINEAGE = """record_id text, workspace_id text, event_time timestamptz, event_date date,
    statement_id text, entity_type text, entity_id text, created_by text, direct_access boolean,
    source_table_full_name text, source_type text, target_table_full_name text,
    target_type text, entity_run_id text,
    entity_metadata struct(job_info struct(job_id text, job_run_id text))"""
_TAGS = "map(text, text)"
_CHANGE = f"workspace_id text, tags {_TAGS}, change_time timestamptz, delete_time timestamptz"
_SLICE = """workspace_id text, job_id text, run_id text, period_start_time timestamptz,
    period_end_time timestamptz, result_state text, compute_ids text[]"""

BIGQUERY = {
    "JOBS": f"""creation_time timestamptz, start_time timestamptz, end_time timestamptz,
        project_id text, job_id text, parent_job_id text, user_email text, job_type text,
        statement_type text, state text, error_result struct(reason text, message text),
        query text, labels {_LABELS}, cache_hit boolean, total_bytes_processed bigint,
        total_bytes_billed bigint, total_slot_ms bigint, reservation_id text, edition text,
        destination_table {_RELATION},
        referenced_tables {_RELATION}[], ml_statistics struct(model_type text),
        referenced_logical_views {_RELATION}[],
        dml_statistics struct(
            inserted_row_count bigint, deleted_row_count bigint, updated_row_count bigint),
        query_info struct(query_hashes struct(normalized_literals text))""",
    "RESERVATIONS_TIMELINE": f"""period_start timestamptz, project_id text, reservation_id text,
        edition text, slots_assigned bigint, period_autoscale_slot_seconds bigint,
        autoscale struct(current_slots bigint, max_slots bigint), labels {_LABELS}""",
    "CAPACITY_COMMITMENTS": """project_id text, capacity_commitment_id text, commitment_plan text,
        state text, slot_count bigint, edition text""",
    "SCHEMATA_OPTIONS": """catalog_name text, schema_name text, option_name text,
        option_type text, option_value text""",
    "TABLE_STORAGE": """project_id text, table_schema text, table_name text, deleted boolean,
        storage_last_modified_time timestamptz, total_rows bigint, active_logical_bytes bigint,
        long_term_logical_bytes bigint, active_physical_bytes bigint, creation_time timestamptz,
        long_term_physical_bytes bigint, fail_safe_physical_bytes bigint""",
    "billing": f"""billing_account_id text, service {_NAMED}, sku {_NAMED},
        usage_start_time timestamptz, usage_end_time timestamptz,
        project struct(id text, labels {_LABELS}),
        labels {_LABELS}, location struct(location text, region text), export_time timestamptz,
        cost double, cost_at_list double, currency text, currency_conversion_rate double,
        usage struct(amount double, amount_in_pricing_units double, pricing_unit text),
        credits struct(name text, amount double, type text)[], cost_type text,
        invoice struct(month text)""",
}

DATABRICKS = {
    "system.billing.usage": """record_id text, record_type text, workspace_id text, sku_name text,
        cloud text, usage_unit text, usage_start_time timestamptz, usage_end_time timestamptz,
        usage_date date, ingestion_date date, usage_quantity decimal(38, 18),
        billing_origin_product text, identity_metadata struct(run_as text, owned_by text),
        usage_metadata struct(warehouse_id text, cluster_id text, job_id text, dlt_pipeline_id text,
            app_name text, endpoint_name text, job_run_id text, job_name text, dlt_update_id text,
            notebook_id text, notebook_path text, node_type text, uc_table_catalog text,
            uc_table_schema text, uc_table_name text),
        custom_tags map(text, text)""",
    "system.billing.list_prices": f"""sku_name text, cloud text, usage_unit text,
        currency_code text, price_start_time timestamptz, price_end_time timestamptz,
        pricing struct({_PRICE}, effective_list struct({_PRICE}))""",
    "system.query.history": """statement_id text, workspace_id text, session_id text,
        executed_by text, execution_status text, compute struct(type text, warehouse_id text),
        statement_text text, statement_type text, client_application text, start_time timestamptz,
        end_time timestamptz, update_time timestamptz, execution_duration_ms bigint,
        read_bytes bigint, written_rows bigint, query_source struct(job_info struct(job_id text)),
        query_tags map(text, text)""",
    "system.compute.warehouses": f"""{_CHANGE}, warehouse_id text, warehouse_name text,
        warehouse_type text, warehouse_size text, min_clusters int, max_clusters int,
        auto_stop_minutes int""",
    "system.compute.warehouse_events": """warehouse_id text, workspace_id text, event_type text,
        cluster_count int, event_time timestamptz""",
    "system.lakeflow.jobs": f"""{_CHANGE}, job_id text, name text, paused boolean,
        trigger struct(schedule struct(quartz_cron_expression text, timezone_id text))""",
    "system.lakeflow.pipelines": f"{_CHANGE}, pipeline_id text, name text, pipeline_type text",
    "system.lakeflow.job_run_timeline": f"""{_SLICE}, run_type text, run_name text,
        trigger_type text""",
    "system.lakeflow.job_task_run_timeline": f"{_SLICE}, job_run_id text, task_key text",
    "system.compute.clusters": f"""{_CHANGE}, cluster_id text, cluster_name text,
        cluster_source text, driver_node_type text, worker_node_type text, worker_count bigint,
        auto_termination_minutes bigint""",
    "system.compute.node_timeline": """workspace_id text, cluster_id text, instance_id text,
        start_time timestamptz, driver boolean, cpu_user_percent double, cpu_system_percent double,
        cpu_wait_percent double, mem_used_percent double, mem_swap_percent double""",
    "system.serving.served_entities": """workspace_id text, served_entity_id text,
        endpoint_name text, endpoint_config_version int, change_time timestamptz,
        custom_model_config struct(min_concurrency int, max_concurrency int, compute_type text),
        endpoint_delete_time timestamptz""",
    "system.serving.endpoint_usage": """workspace_id text, served_entity_id text,
        databricks_request_id text, request_time timestamptz, requester text""",
    "system.access.table_lineage": _LINEAGE,
    "system.access.column_lineage": f"{_LINEAGE}, source_column_name text",
}


def typed(columns, file=None):
    """An Arrow table of these columns, from a CSV or JSON Lines file that may lack some."""
    with open_database() as db:
        db.execute(f"create table typed ({columns})")
        types = {name: kind for name, kind, *_ in db.sql("describe typed").fetchall()}
        if file and file.exists() and ".csv" in file.name:
            # Exports overlap, but the service holds each row once.
            source = f"(select distinct * from read_csv('{file}', all_varchar = true))"
            values = [
                f"from_json({name}, {_shape(types[name])})" if _is_nested(types[name]) else name
                for name in types
                if name in db.sql(f"from {source}").columns
            ]
            names = [name for name in types if name in db.sql(f"from {source}").columns]
            db.execute(
                f"insert into typed ({', '.join(names)}) select {', '.join(values)} from {source}"
            )
        elif file and file.exists():
            db.execute(f"insert into typed from read_json('{file}', columns = {types})")
        return db.sql("from typed").to_arrow_table()


def serve_bigquery(server, folder, export):
    """Give the stand-in a folder's rows as the service holds them: each job once, where it ran."""
    with open_database() as db:
        files = {
            "JOBS": "jobs",
            "RESERVATIONS_TIMELINE": "reservations",
            "CAPACITY_COMMITMENTS": "commitments",
            "TABLE_STORAGE": "storage",
            "SCHEMATA_OPTIONS": "schemata_options",
        }
        tables = {
            view: typed(f"{BIGQUERY[view]}, region text", next(folder.glob(f"*{name}*"), None))
            for view, name in files.items()
        }
        projects, regions = (
            sorted(set(tables["JOBS"][c].to_pylist())) for c in ("project_id", "region")
        )
        for view, rows in tables.items():
            db.register("given", rows)
            latest = (
                "qualify row_number() over (partition by job_id order by state = 'DONE' desc) = 1"
            )
            owner = "catalog_name" if view == "SCHEMATA_OPTIONS" else "project_id"
            for project in projects:
                for region in regions:
                    held = db.sql(f"""select * exclude (region) from given
                        where ({owner}, region) = ('{project}', '{region}')
                        {latest if view == "JOBS" else ""}""")
                    server.add_table(
                        f"{project}.region-{region.lower()}.INFORMATION_SCHEMA.{view}",
                        held.to_arrow_table(),
                        partition_by="creation_time::date" if view == "JOBS" else None,
                    )
        db.register("given", typed(BIGQUERY["billing"], next(folder.glob("billing_export.*"))))
        bill = db.sql("""select *, timezone('America/Los_Angeles', export_time)::date::timestamptz
            as _PARTITIONTIME from given""")
        server.add_table(export, bill.to_arrow_table(), partition_by="_PARTITIONTIME")
    return tuple(projects), tuple(regions)


def serve_databricks(server, folder):
    for name, columns in DATABRICKS.items():
        server.add_table(name, typed(columns, next(folder.glob(f"{name}.*"), None)))


def _is_nested(kind):
    return kind.startswith(("STRUCT", "MAP")) or kind.endswith("[]")


def _shape(kind):
    return "'\"" + kind.replace('"', '\\"') + "\"'"
