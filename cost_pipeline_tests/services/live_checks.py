"""What we assume of each service, as checks that only read."""

from dataclasses import replace

import pytest

from cost_pipeline.dbt_cloud.client import DbtCloud
from cost_pipeline.warehouses.errors import WarehouseError
from cost_pipeline.workflows.pull import connect_bigquery, connect_databricks
from cost_pipeline_tests.services.conftest import pull_everything, stored


def count(settings, rows):
    return stored(settings.home, f"select count(*) from raw.{rows}")[0][0]


def reason(call, *args, **kwargs):
    with pytest.raises(WarehouseError) as caught:
        call(*args, **kwargs)
    return caught.value.reason


def bigquery(settings, window):
    client = connect_bigquery(settings.bigquery)
    statistics = client.dry_run("select 1 as id, ['a'] as tags")
    assert statistics["totalBytesProcessed"] == "0"
    fields = [(field["type"], field.get("mode")) for field in statistics["schema"]["fields"]]
    assert fields == [("INTEGER", "NULLABLE"), ("STRING", "REPEATED")]
    assert reason(client.dry_run, "select no_such_column") == "invalid"
    assert (
        reason(client.dry_run, f"select 1 from `{client.project}.no_such_dataset.t`") == "not_found"
    )

    pull_everything(replace(settings, databricks=None, dbt_cloud=None), window)
    assert count(settings, "bigquery_jobs where labels['dbt_invocation_id'] is not null")
    assert not count(settings, "bigquery_jobs where state = 'DONE' and end_time is null")
    assert not count(settings, "bigquery_jobs where not json_valid(dbt_comment)")
    if settings.bigquery.billing_export:
        assert count(settings, "bigquery_billing")
        analysis = "bigquery_billing where sku_description like 'Analysis%' and cost > 0"
        assert not count(settings, f"{analysis} and usage_pricing_unit != 'tebibyte'")


def databricks(settings, window):
    client = connect_databricks(settings.databricks)
    assert client.rows("select false as no, 1 as one") == [{"no": False, "one": 1}]
    assert reason(client.rows, "select no_such_column") == "invalid"
    assert reason(client.rows, "select 1 from system.billing.no_such_table") == "not_found"

    copying = replace(settings.databricks, build_schema=None)
    pull_everything(replace(settings, bigquery=None, databricks=copying, dbt_cloud=None), window)
    assert count(settings, "databricks_queries where warehouse_id is not null")
    assert count(settings, "databricks_usage join raw.databricks_prices using (sku_name, cloud)")
    assert not count(settings, "databricks_usage where ingestion_date < usage_date")
    assert not count(settings, "databricks_queries where update_time is null")
    assert not count(settings, "databricks_queries where not json_valid(dbt_comment)")


def dbt_cloud(settings, window):
    cloud = DbtCloud(settings.dbt_cloud)
    run = next(run for run in cloud.latest_runs(None, 100) if run.succeeded)
    assert any(step.command not in (None, "deps") for step in cloud.steps(run))

    pull_everything(replace(settings, bigquery=None, databricks=None), window)
    assert count(settings, "dbt_cloud_runs join raw.dbt_cloud_jobs using (job_id)")
    assert count(settings, "dbt_cloud_builds where invocation_id is not null")
