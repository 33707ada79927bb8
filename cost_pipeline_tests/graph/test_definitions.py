from dataclasses import replace
from datetime import UTC, date, datetime
from pathlib import Path

import dagster as dg
import pytest
import yaml

from cost_pipeline.defs import failures
from cost_pipeline.defs.graph import build_definitions
from cost_pipeline.defs.instance import CONFIGURATION, open_instance
from cost_pipeline.errors import InputError
from cost_pipeline.platforms.history import Window
from cost_pipeline.settings import Settings
from cost_pipeline.settings.pipeline import PipelineSettings
from cost_pipeline.settings.platforms import BigQuerySettings, DatabricksSettings
from cost_pipeline.settings.repositories import RepositorySettings
from cost_pipeline.workflows.pull import open_history, pull


@pytest.fixture(scope="module")
def settings(tmp_path_factory, bills):
    return Settings(
        home=tmp_path_factory.mktemp("home"),
        bigquery=BigQuerySettings(exports=bills.folder / "bigquery"),
        databricks=DatabricksSettings(exports=bills.folder / "databricks"),
        repositories=(RepositorySettings("acme/analytics"),),
        pipeline=PipelineSettings(key_prefix="cost"),
    )


@pytest.fixture(scope="module")
def graph(settings):
    definitions = build_definitions(settings)
    dg.Definitions.validate_loadable(definitions)
    return definitions


def test_every_name_carries_the_prefix(graph):
    specs = graph.resolve_all_asset_specs()
    assert {spec.key.path[0] for spec in specs} == {"cost"}
    assert {spec.group_name for spec in specs} == {
        f"cost_{group}"
        for group in ("bigquery", "databricks", "merges", "pull_requests", "ledger", "reports")
    }
    named = [*graph.jobs, *graph.sensors, *graph.schedules]
    assert [each.name for each in named if not each.name.startswith("cost_")] == []


def test_every_asset_is_described_and_everything_starts_running(graph):
    assert [spec.key for spec in graph.resolve_all_asset_specs() if not spec.description] == []
    checks = (check for asset in graph.assets for check in getattr(asset, "check_specs", ()))
    named = [*graph.jobs, *graph.sensors, *graph.schedules, *checks]
    assert [each.name for each in named if not each.description] == []
    assert {each.default_status.value for each in (*graph.sensors, *graph.schedules)} == {"RUNNING"}


def test_a_verdict_descends_from_the_bills_and_the_merges(graph):
    verdict = dg.AssetSelection.assets(["cost", "pull_requests", "verdict"])
    upstream = verdict.upstream().resolve(graph.resolve_asset_graph())
    assert {"bigquery_jobs", "baseline_manifest"} <= {key.path[-1] for key in upstream}


def test_dbts_tests_are_asset_checks(graph):
    checks = {key.name for key in graph.resolve_asset_graph().asset_check_keys}
    assert {"ledger_adds_up_to_the_bill", "usage_has_a_price"} <= checks


def test_a_platform_that_is_not_configured_is_not_shown(settings):
    specs = build_definitions(replace(settings, databricks=None)).resolve_all_asset_specs()
    assert {spec.key.path[1] for spec in specs} & {"bigquery", "databricks"} == {"bigquery"}
    models = " ".join(spec.key.path[-1] for spec in specs)
    assert ("stg_bigquery" in models, "stg_databricks" in models, "stg_dbt_cloud" in models) == (
        True,
        False,
        False,
    )


def test_the_names_of_nodes_descend_from_the_merges(graph):
    upstream = dg.AssetSelection.assets(["cost", "ledger", "dim_nodes"]).upstream()
    assert "merge_diff" in {key.path[-1] for key in upstream.resolve(graph.resolve_asset_graph())}


@pytest.fixture(scope="module")
def instance(settings):
    with open_instance(settings.home) as instance:
        yield instance


def tick(graph, instance, today):
    context = dg.build_schedule_context(
        instance,
        scheduled_execution_time=datetime(2026, 3, today, 6, tzinfo=UTC),
        repository_def=graph.get_repository_def(),
    )
    return graph.resolve_schedule_def("cost_bigquery_schedule").evaluate_tick(context)


def test_a_schedule_frees_the_pool_of_a_killed_run_and_of_no_other(
    graph, instance, settings, monkeypatch
):
    monkeypatch.setattr(failures, "_POOL_SILENCE_SECONDS", 0)
    killed, working, in_no_pool = (
        instance.create_run_for_job(graph.resolve_job_def(job), status=dg.DagsterRunStatus.STARTED)
        for job in ("cost_build_ledger", "cost_build_ledger", "cost_report_and_alert")
    )
    with failures.at_work(settings.home, working.run_id):
        tick(graph, instance, 1)
    assert {run.run_id: run.is_failure for run in instance.get_runs()} == {
        killed.run_id: True,
        working.run_id: False,
        in_no_pool.run_id: False,
    }


def test_a_schedule_starts_far_back_and_then_resumes_after_downtime(graph, instance, settings):
    def days_requested(today):
        [request] = tick(graph, instance, today).run_requests
        return [request.tags[f"dagster/asset_partition_range_{end}"] for end in ("start", "end")]

    assert days_requested(1) == ["2026-01-04", "2026-03-01"]
    window = Window(date(2026, 1, 4), date(2026, 3, 2))
    pull(settings, open_history(settings, "bigquery"), "bigquery_jobs", window)
    assert days_requested(9) == ["2026-03-01", "2026-03-09"]


@pytest.mark.parametrize("wrong", [{"pull_cron": "daily"}, {"first_day": date.max}])
def test_impossible_timing_is_named(settings, wrong):
    with pytest.raises(InputError, match=next(iter(wrong))):
        build_definitions(replace(settings, pipeline=PipelineSettings(**wrong)))


def test_the_checkouts_instance_is_configured_like_those_that_we_make():
    root = Path(__file__).parents[2]
    assert yaml.safe_load((root / "dagster.yaml").read_text()) == CONFIGURATION
