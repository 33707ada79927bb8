"""A baseline and a diff for every merge, and the sensors that notice merges."""

import dagster as dg

from cost_pipeline.defs.attempts import Hold, fail_lost_tries, next_attempt, skip_reason
from cost_pipeline.defs.failures import at_work, explained
from cost_pipeline.defs.naming import Names
from cost_pipeline.money import format_money
from cost_pipeline.render.merges.items import items_text
from cost_pipeline.render.merges.pushed import coverage
from cost_pipeline.settings import Settings
from cost_pipeline.workflows.merges import due, follow
from cost_pipeline.workflows.repositories.followed import Followed, locate

_ATTEMPTS = 8
_RUNS_AT_ONCE = 25


def definitions(settings: Settings) -> dg.Definitions:
    if not settings.repositories:
        return dg.Definitions()
    names = Names.of(settings)
    commits = dg.DynamicPartitionsDefinition(name=names.name("commits"))

    @dg.asset(
        key=names.key("merges", "baseline_manifest"),
        group_name=names.name("merges"),
        partitions_def=commits,
        kinds={"dbt", "duckdb"},
    )
    def baseline_manifest(context: dg.AssetExecutionContext) -> dg.MaterializeResult[None]:
        """The compiled project at a commit of a followed branch."""
        place, _, commit = context.partition_key.rpartition("@")
        with at_work(settings.home, context.run.run_id):
            baseline = follow.store_baseline(*locate(settings, place), commit)
        merge, models = baseline.merge, coverage(baseline, "model")
        link = (
            {"link": dg.MetadataValue.url(merge.pull.url)} if merge.pull and merge.pull.url else {}
        )
        return dg.MaterializeResult(
            metadata={
                "project": merge.project,
                "title": merge.title,
                "nodes": len(baseline.project.nodes),
                "models": models.total,
                "models in the catalog": models.in_catalog,
                **link,
            }
        )

    @dg.asset(
        key=names.key("merges", "merge_diff"),
        group_name=names.name("merges"),
        deps=[baseline_manifest],
        partitions_def=commits,
        kinds={"python", "duckdb"},
    )
    def merge_diff(context: dg.AssetExecutionContext) -> dg.MaterializeResult[None]:
        """The nodes that a merge changed, its predicted cost, and the items that it left open."""
        place, _, commit = context.partition_key.rpartition("@")
        with at_work(settings.home, context.run.run_id):
            baseline = follow.diff_merge(*locate(settings, place), commit)
        merge = baseline.merge
        opened = [item for item in baseline.items if item.commit == commit]
        predicted = merge.predicted.monthly_delta if merge.predicted else None
        return dg.MaterializeResult(
            metadata={
                "previous baseline": merge.previous or "none",
                "changed nodes": len(merge.changed),
                "changes": dg.MetadataValue.json(dict(list(merge.changed.items())[:200])),
                "predicted a month": format_money(predicted, signed=True),
                "opened": items_text(opened),
            }
        )

    job = dg.define_asset_job(
        names.name("store_merge"),
        selection=[baseline_manifest, merge_diff],
        description="Store a merge's baseline, and compare it with the one before.",
    )

    def sensor_for(followed: Followed) -> dg.SensorDefinition:
        @dg.sensor(
            name=names.name(f"merges_of_{followed.slug}"),
            job=job,
            minimum_interval_seconds=followed.repository.interval_seconds,
            default_status=dg.DefaultSensorStatus.RUNNING,
            description=f"Stores a baseline for each merge in {followed.repository.name}.",
        )
        def sensor(context: dg.SensorEvaluationContext) -> dg.SensorResult | dg.SkipReason:
            with explained():
                requests, holds = _requests(context.instance, followed)
            if not requests:
                return skip_reason(holds, "Every merge has its baseline.")
            added = commits.build_add_request([str(r.partition_key) for r in requests])
            return dg.SensorResult(requests, dynamic_partitions_requests=[added])

        return sensor

    return dg.Definitions(
        assets=[baseline_manifest, merge_diff],
        jobs=[job],
        sensors=[sensor_for(Followed(settings, each)) for each in settings.repositories],
    )


def _requests(
    instance: dg.DagsterInstance, followed: Followed
) -> tuple[list[dg.RunRequest], dict[str, Hold]]:
    fail_lost_tries(instance, followed)
    requests: list[dg.RunRequest] = []
    holds: dict[str, Hold] = {}
    for project, owed in due.owed_baselines(followed):
        if len(requests) + sum(hold.is_running for hold in holds.values()) >= _RUNS_AT_ONCE:
            break
        partition = f"{followed.place(project)}@{owed.commit}"
        since = f"{owed.seen_at:%Y%m%dT%H%M%S%f}"
        attempt = next_attempt(instance, followed.repository, partition, since, _ATTEMPTS)
        if isinstance(attempt, Hold):
            holds[partition] = attempt
        elif due.is_ready(followed, project, owed):
            requests.append(attempt)
        else:
            holds[partition] = Hold("is waiting for CI's artifacts")
    return requests, holds
