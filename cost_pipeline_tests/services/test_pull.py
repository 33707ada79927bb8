import sys
from dataclasses import replace
from datetime import date

import dagster as dg
import pytest

from cost_pipeline.defs.platform_resources import platform_resources
from cost_pipeline.errors import CostPipelineError, InputError
from cost_pipeline.platforms.history import Window
from cost_pipeline.platforms.registry import TABLES
from cost_pipeline.settings import Settings, load_settings
from cost_pipeline.settings.platforms import BigQuerySettings
from cost_pipeline.workflows.pull import offered_tables, open_history, pull, pulled_until
from cost_pipeline_tests.services.conftest import MARCH, stored
from cost_pipeline_tests.services.service_tables import DATABRICKS, typed
from cost_pipeline_tests.services.small_bill import EXPORT, SECRET, TEXTS
from cost_pipeline_tests.stand_ins.server import Reply

EU_JOBS = "shop-eu.region-europe-west2.INFORMATION_SCHEMA.JOBS"


@pytest.fixture
def settings(platforms, tmp_path):
    return platforms.settings(tmp_path)


def days(first, last=None):
    return Window(date(2026, 3, first), date(2026, 3, (last or first) + 1))


def pulled(settings, table, window=MARCH):
    return pull(settings, open_history(settings, TABLES[table].platform), table, window)


def read(settings, table, window=MARCH):
    history = open_history(settings, TABLES[table].platform)
    batches = (b for scope in history.scopes(table) for b in history.read(table, scope, window))
    return [row for batch in batches for row in batch.to_pylist()]


def failure(settings, table):
    with pytest.raises(CostPipelineError) as caught:
        pulled(settings, table)
    return caught.value


@pytest.mark.parametrize("table", ["bigquery_jobs", "databricks_queries"])
def test_only_dbts_comment_leaves_the_warehouse(settings, table):
    rows = sorted(read(settings, table, days(9)), key=lambda row: row["start_time"])
    by_minute = {row["start_time"].minute: row["dbt_comment"] for row in rows}
    assert list(by_minute.values()) == list(TEXTS.values())
    assert SECRET not in str(rows)


@pytest.mark.parametrize("table", ["bigquery_jobs", "bigquery_billing"])
def test_queries_prune_partitions(settings, platforms, table):
    def scanned(window):
        platforms.bigquery.jobs.clear()
        read(settings, table, window)
        return sum(job.bytes_processed for job in platforms.bigquery.jobs)

    assert 0 < scanned(days(12)) < scanned(MARCH) / 2


def test_a_pull_over_the_byte_cap_is_split_until_it_fits(settings, platforms):
    jobs = f'from "{EU_JOBS}"'
    name = "large.region-us.INFORMATION_SCHEMA.JOBS"
    platforms.bigquery.add_table(name, jobs, scale=10**5, partition_by="creation_time::date")

    def capped(cap):
        changes = {"projects": ("large",), "regions": ("US",), "max_bytes_billed": cap}
        return replace(settings, bigquery=replace(settings.bigquery, **changes))

    assert len(read(capped(2**40), "bigquery_jobs", days(8, 12))) == 30
    whole = platforms.bigquery.jobs[-1].bytes_billed
    assert len(read(capped(whole // 2), "bigquery_jobs", days(8, 12))) == 30
    with pytest.raises(CostPipelineError, match="Even one day is over it"):
        read(capped(whole // 10), "bigquery_jobs", days(8, 9))


def test_only_bigquerys_part_of_the_bill_is_read(settings, platforms):
    bill = f'from "{EXPORT}"'
    other = f"select * replace ({{'id': '', 'description': 'Cloud Run'}} as service) {bill}"
    platforms.bigquery.add_table("shop.billing.all", f"{bill} union all {other}")
    bigquery = replace(settings.bigquery, billing_export="`shop:billing.all`")
    assert len(read(replace(settings, bigquery=bigquery), "bigquery_billing")) == 11


@pytest.mark.parametrize(
    ("table", "day"), [("bigquery_billing", "usage_start_time"), ("databricks_usage", "usage_date")]
)
def test_a_late_correction_comes_with_the_day_it_arrives(settings, table, day):
    assert [row[day].day for row in read(settings, table, days(30))] == [8]


def test_recent_days_are_read_again_and_count_once(settings):
    first = pulled(settings, "bigquery_jobs", days(10))
    assert (first.window, first.rows, first.rows_changed) == (days(8, 10), 36, 36)
    second = pulled(settings, "bigquery_jobs", days(11))
    assert (second.window, second.rows, second.rows_changed) == (days(8, 11), 48, 12)
    assert pulled_until(settings, "bigquery") == date(2026, 3, 12)
    assert pulled_until(settings, "databricks") is None


def test_a_pull_leaves_no_gap_after_downtime_or_before_a_backfill(settings):
    pulled(settings, "databricks_queries", days(20))
    assert pulled(settings, "databricks_queries", days(29)).window == days(17, 29)
    assert pulled(settings, "databricks_queries", days(8)).window == days(5, 16)
    assert pulled(settings, "databricks_table_lineage", days(29)).window == days(5, 29)


def test_a_window_starts_with_each_warehouses_last_event_before_it(settings):
    events = read(settings, "databricks_warehouse_events", days(10))
    assert sorted((row["event_time"].day, row["event_type"]) for row in events) == [
        (9, "STOPPED"),
        (10, "RUNNING"),
        (10, "STOPPED"),
    ]


def test_a_read_that_is_too_broad_is_split(settings, platforms):
    platforms.databricks.most_rows = 12
    assert pulled(settings, "databricks_queries", days(11, 12)).rows == 30
    platforms.databricks.most_rows = 1
    assert "too much data" in failure(settings, "databricks_queries").cause


def test_a_workspace_without_query_tags_is_still_read(settings, platforms, exports):
    name = "system.query.history"
    whole = typed(DATABRICKS[name], exports / "databricks" / f"{name}.jsonl")
    try:
        platforms.databricks.add_table(name, whole.drop_columns("query_tags"))
        assert pulled(settings, "databricks_queries").rows == 30
        platforms.databricks.add_table(name, whole.drop_columns("execution_duration_ms"))
        assert "execution_duration_ms" in failure(settings, "databricks_queries").cause
    finally:
        platforms.databricks.add_table(name, whole)


def test_a_denied_project_names_its_grant_and_stops_no_other(settings, platforms):
    platforms.bigquery.deny(EU_JOBS)
    error = failure(settings, "bigquery_jobs")
    assert "from shop-eu/europe-west2" in error.cause
    assert "add-iam-policy-binding shop-eu --role=roles/bigquery.resourceViewer" in error.fix
    assert stored(settings.home, "select distinct project_id from raw.bigquery_jobs") == [("shop",)]
    failed = "select scope from raw.source_status where error is not null"
    assert stored(settings.home, failed) == [("shop-eu/europe-west2",)]

    platforms.bigquery.denied.clear()
    assert pulled(settings, "bigquery_jobs", days(30)).rows_changed == 30
    assert stored(settings.home, failed) == []


def test_a_denied_schema_names_its_grants(settings, platforms):
    platforms.databricks.deny("system.query")
    assert (
        "GRANT SELECT ON TABLE system.query.history" in failure(settings, "databricks_queries").fix
    )
    assert pulled(settings, "databricks_usage").rows == 8


def test_a_reply_that_breaks_off_stores_nothing(settings, platforms, monkeypatch):
    monkeypatch.setattr(platforms.databricks, "chunk_rows", 10)
    platforms.databricks.fail(Reply({}), on="chunks/2")
    assert "20 of 30 rows" in failure(settings, "databricks_queries").cause
    assert stored(settings.home, "select count(*) from raw.databricks_queries") == [(0,)]
    assert pulled_until(settings, "databricks") is None


def test_a_folder_is_pulled_by_window_and_a_table_with_no_file_is_not_covered(exports, tmp_path):
    folder = tmp_path / "exports"
    folder.mkdir()
    (folder / "any name").write_bytes((exports / "bigquery" / "jobs.jsonl").read_bytes())
    settings = Settings(tmp_path / "home", bigquery=BigQuerySettings(exports=folder))
    assert pulled(settings, "bigquery_jobs", days(9)).rows == 24
    assert pulled(settings, "bigquery_billing").rows == 0
    assert stored(settings.home, "select source_table from raw.source_status") == [
        ("bigquery_jobs",)
    ]
    gone = replace(settings, bigquery=BigQuerySettings(exports=tmp_path / "gone"))
    assert "does not exist" in failure(gone, "bigquery_jobs").cause


def test_dagsters_resources_do_the_connecting(settings):
    @dg.asset(required_resource_keys={"bigquery", "databricks"})
    def rows(context):
        return [
            pull(
                settings, getattr(context.resources, TABLES[table].platform).history(), table, MARCH
            ).rows
            for table in ("bigquery_billing", "databricks_usage")
        ]

    resources = platform_resources(settings)
    libraries = {
        base.__module__.partition(".")[0] for r in resources.values() for base in type(r).mro()
    }
    assert {"dagster_gcp", "dagster_databricks"} <= libraries
    assert dg.materialize([rows], resources=resources).output_for_node("rows") == [11, 8]


def test_a_missing_extra_names_its_install_command_and_stops_no_other(settings, monkeypatch):
    for module in ("dagster_resource", "client"):
        monkeypatch.delitem(
            sys.modules, f"cost_pipeline.platforms.bigquery.{module}", raising=False
        )
    monkeypatch.setitem(sys.modules, "dagster_gcp", None)
    monkeypatch.setitem(sys.modules, "google.auth", None)
    resources = platform_resources(settings)
    with pytest.raises(CostPipelineError, match="uv sync --extra bigquery"):
        pull(settings, resources["bigquery"].history(), "bigquery_billing", MARCH)
    assert pull(settings, resources["databricks"].history(), "databricks_usage", MARCH).rows == 8


def test_only_what_is_configured_is_offered():
    assert offered_tables(Settings(bigquery=BigQuerySettings(execution_project="ci"))) == {}
    settings = Settings(
        bigquery=BigQuerySettings(("a", "a"), regions=("us", "region-US", "Asia-East1"))
    )
    assert offered_tables(settings) == {"bigquery": ("bigquery_jobs",)}
    assert open_history(settings, "bigquery").scopes("bigquery_jobs") == ("a/US", "a/asia-east1")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("projects: [My Project]", "by its id"),
        ("regions: ['us`']", "europe-west2"),
        ("billing_export: billing.export", "project.dataset.table"),
        ("max_bytes_billed: 200", "in bytes"),
    ],
)
def test_names_that_would_reach_sql_are_checked(tmp_path, line, words):
    (tmp_path / "settings.yml").write_text(f"bigquery:\n  {line}\n")
    with pytest.raises(InputError, match=words):
        load_settings(tmp_path / "settings.yml")
