"""What we assume of each service. A check that has nothing to look at is skipped."""

from dataclasses import replace
from datetime import timedelta

import pytest

from cost_pipeline.forges.archive import unpack
from cost_pipeline.forges.messages import pull_in_message
from cost_pipeline.forges.names import manifest_artifact
from cost_pipeline.platforms.bigquery.history import connect_bigquery, scopes_by_table
from cost_pipeline.platforms.databricks.history import connect_databricks
from cost_pipeline.platforms.dbt_cloud.artifacts import download_artifacts, find_ci_run
from cost_pipeline.platforms.dbt_cloud.client import DbtCloud
from cost_pipeline.platforms.errors import WarehouseError
from cost_pipeline.settings.secrets import read_secret
from cost_pipeline.slack import probe_webhook
from cost_pipeline.workflows.repositories.followed import Followed
from cost_pipeline_tests.services.conftest import pull_everything, stored

CHECKS = {}


def check(function):
    CHECKS[function.__name__] = function


def needs(found, what):
    if not found:
        pytest.skip(f"there is no {what}")
    return found


def pull_only(platform, settings, window):
    others = dict.fromkeys({"bigquery", "databricks", "dbt_cloud"} - {platform})
    pull_everything(replace(settings, **others), window)


def count(settings, rows):
    return stored(settings.home, f"select count(*) from raw.{rows}")[0][0]


def reason(call, *args, **kwargs):
    with pytest.raises(WarehouseError) as caught:
        call(*args, **kwargs)
    return caught.value.reason


def followed(settings):
    hosted = [each for each in settings.repositories if each.forge != "local"]
    return [Followed(settings, each) for each in needs(hosted, "GitHub or GitLab repository")]


@check
def bigquery_dry_runs_give_bytes_types_and_reasons(settings, window):
    client = connect_bigquery(needs(settings.bigquery, "`bigquery` section"))
    statistics = client.dry_run("select 1 as id, ['a'] as tags")
    assert statistics["totalBytesProcessed"] == "0"
    fields = [(field["type"], field.get("mode")) for field in statistics["schema"]["fields"]]
    assert fields == [("INTEGER", "NULLABLE"), ("STRING", "REPEATED")]
    assert reason(client.dry_run, "select no_such_column") == "invalid"
    assert (
        reason(client.dry_run, f"select 1 from `{client.project}.no_such_dataset.t`") == "not_found"
    )


@check
def bigquery_jobs_carry_dbts_marks_and_meet_the_bill(settings, window):
    section = needs(settings.bigquery, "`bigquery` section")
    pull_only("bigquery", settings, window)
    assert count(settings, "bigquery_jobs where labels['dbt_invocation_id'] is not null")
    assert not count(settings, "bigquery_jobs where state = 'DONE' and end_time is null")
    assert not count(settings, "bigquery_jobs where not json_valid(dbt_comment)")
    if section.billing_export:
        assert count(settings, "bigquery_billing")
        analysis = "bigquery_billing where sku_description like 'Analysis%' and cost > 0"
        assert not count(settings, f"{analysis} and usage_pricing_unit != 'tebibyte'")
        met = "bigquery_billing b join raw.bigquery_jobs j using (project_id)"
        assert count(settings, f"{met} where lower(b.location) = j.region")


@check
def bigquery_bill_rows_lie_in_the_partitions_that_we_read(settings, window):
    section = needs(settings.bigquery, "`bigquery` section")
    [export] = needs(scopes_by_table(section).get("bigquery_billing"), "`billing_export`")
    [counts] = connect_bigquery(section).rows(
        f"""SELECT COUNT(*) AS total, COUNTIF(
                export_time >= TIMESTAMP_ADD(_PARTITIONTIME, INTERVAL 2 DAY)
                OR export_time < TIMESTAMP_SUB(_PARTITIONTIME, INTERVAL 7 DAY)) AS elsewhere
            FROM `{export}` WHERE _PARTITIONTIME >= TIMESTAMP '{window.start - timedelta(60)}'""",
        max_bytes_billed=section.max_bytes_billed,
    )
    assert counts["total"] > counts["elsewhere"] == 0


@check
def databricks_statements_give_types_and_reasons(settings, window):
    client = connect_databricks(needs(settings.databricks, "`databricks` section"))
    assert client.rows("select false as no, 1 as one") == [{"no": False, "one": 1}]
    assert reason(client.rows, "select no_such_column") == "invalid"
    assert reason(client.rows, "select 1 from system.billing.no_such_table") == "not_found"


@check
def databricks_system_tables_join(settings, window):
    copying = replace(needs(settings.databricks, "`databricks` section"), build_schema=None)
    pull_only("databricks", replace(settings, databricks=copying), window)
    assert count(settings, "databricks_queries where warehouse_id is not null")
    assert count(settings, "databricks_usage join raw.databricks_prices using (sku_name, cloud)")
    assert not count(settings, "databricks_usage where ingestion_date < usage_date")
    assert not count(settings, "databricks_queries where update_time is null")
    assert not count(settings, "databricks_queries where not json_valid(dbt_comment)")


@check
def dbt_cloud_steps_name_their_commands_and_keep_artifacts(settings, window):
    cloud = DbtCloud(needs(settings.dbt_cloud, "`dbt_cloud` section"))
    run = needs(next((run for run in cloud.latest_runs(None, 100) if run.succeeded), None), "run")
    assert any(step.is_own for step in cloud.steps(run))
    assert download_artifacts(cloud, run, settings.home / "artifacts")

    pull_only("dbt_cloud", settings, window)
    assert count(settings, "dbt_cloud_runs join raw.dbt_cloud_jobs using (job_id)")
    assert count(settings, "dbt_cloud_builds where invocation_id is not null")


@check
def dbt_cloud_ci_runs_check_out_the_head(settings, window):
    cloud = DbtCloud(needs(settings.dbt_cloud, "`dbt_cloud` section"))
    heads = [
        (pull.head, project.dbt_cloud_ci_job)
        for each in followed(settings)
        for project in each.repository.projects
        if project.dbt_cloud_ci_job
        for pull in each.forge.open_pull_requests()[:5]
    ]
    needs(heads, "open pull request with a `dbt_cloud_ci_job`")
    assert any(find_ci_run(cloud, head, job_id=job) for head, job in heads)


@check
def forge_pull_requests_agree_with_git(settings, window):
    pulls = [(each, p) for each in followed(settings) for p in each.forge.open_pull_requests()[:3]]
    for each, pull in needs(pulls, "open pull request"):
        assert each.fetch(pull).resolve(f"refs/pulls/{pull.number}") == pull.head
        assert each.forge.pull_request(pull.number).head == pull.head
        assert pull.landed is None
        labels = each.forge.labels(pull.number, list(pull.labels))
        assert [label.name for label in labels] == list(pull.labels)
        own = [comment.id for comment in each.forge.own_comments(pull.number)]
        assert own == sorted(own)


@check
def forge_merges_name_the_commit_that_landed(settings, window):
    merges = []
    for each in followed(settings):
        branch = each.repository.branches[0]
        log = each.fetch().first_parent_log(f"refs/heads/{branch}", limit=5)
        found = ((commit, each.forge.merged_by(commit.sha, branch)) for commit in log)
        merges += [(commit, pull, log) for commit, pull in found if pull]
    for commit, pull, log in needs(merges, "merge among the last five commits"):
        assert pull.landed in [later.sha for later in log[log.index(commit) :]]
        assert (pull_in_message(commit) or pull).number == pull.number


@check
def forge_artifacts_download(settings, window):
    artifacts = []
    for each in followed(settings):
        name = manifest_artifact(each.repository.projects[0].folder)
        recent = each.forge.recent_artifacts(name)
        pulls = [pull for pull in each.forge.open_pull_requests() if pull.head in recent]
        artifacts += [(each.forge, each.forge.pull_artifact(name, pull)) for pull in pulls[:1]]
    for number, (forge, artifact) in enumerate(needs(artifacts, "pull request with a manifest")):
        folder = settings.home / f"artifact-{number}"
        folder.mkdir(parents=True)
        assert forge.download(artifact, folder / "archive.zip")
        unpack(folder / "archive.zip", ["manifest.json"], folder)
        assert (folder / "manifest.json").exists()


@check
def slack_webhooks_exist(settings, window):
    for variable in needs(settings.alerts.webhook_variables, "webhook"):
        probe_webhook(read_secret(variable, "alerts"))
