"""dbt Cloud's jobs, runs and builds."""

from cost_pipeline.store.ingest.source_table import (
    Arrival,
    Column,
    Kind,
    SourceTable,
    filled,
    needed,
)

TABLES = (
    SourceTable(
        "dbt_cloud_jobs",
        "dbt_cloud",
        "dbt Cloud's jobs",
        (
            filled("job_id"),
            needed("name"),
            Column("job_type"),
            Column("target_name"),
            Column("cron"),
            needed("execute_steps", Kind.TEXT_LIST),
            Column("is_active", Kind.BOOLEAN),
            Column("updated_at", Kind.TIMESTAMP),
        ),
        key=("job_id",),
        marks=("execute_steps", "cron", "is_active"),
        newest="updated_at",
    ),
    SourceTable(
        "dbt_cloud_runs",
        "dbt_cloud",
        "dbt Cloud's runs",
        (
            filled("run_id"),
            filled("job_id"),
            needed("status"),
            filled("created_at", Kind.TIMESTAMP),
            Column("started_at", Kind.TIMESTAMP),
            Column("finished_at", Kind.TIMESTAMP),
            Column("git_sha"),
            Column("pull_request", Kind.INTEGER),
        ),
        key=("run_id",),
        marks=("run_id", "git_sha", "created_at", "pull_request"),
        newest="finished_at",
        days=("created_at", "coalesce(finished_at, created_at)"),
        arrival=Arrival("finished_at", 1),
    ),
    SourceTable(
        "dbt_cloud_builds",
        "dbt_cloud",
        "the results of dbt Cloud's build steps",
        (
            filled("run_id"),
            filled("step_index", Kind.INTEGER),
            filled("node_id"),
            needed("invocation_id"),
            needed("status"),
            Column("materialized"),
            filled("finished_at", Kind.TIMESTAMP),
        ),
        key=("run_id", "step_index", "node_id"),
        marks=("run_id", "step_index", "node_id"),
        days=("finished_at", "finished_at"),
        arrival=Arrival("finished_at", 1),
    ),
)
