"""A verdict and a comment for every pull request, and the sensors that notice pull requests."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from cost_pipeline.check.report import Report
from cost_pipeline.defs.attempts import (
    Hold,
    fail_lost_tries,
    is_last_try,
    next_attempt,
    skip_reason,
)
from cost_pipeline.defs.failures import at_work, explained
from cost_pipeline.defs.naming import Names
from cost_pipeline.errors import CostPipelineError
from cost_pipeline.money import format_money
from cost_pipeline.render.pull_requests.comment import split_comment, status_line
from cost_pipeline.settings import Settings
from cost_pipeline.store.state.records import CheckRecord
from cost_pipeline.workflows.pull_requests import follow
from cost_pipeline.workflows.pull_requests.due import Watcher
from cost_pipeline.workflows.repositories.followed import Followed, locate

_ATTEMPTS = 4
_RUNS_AT_ONCE = 25
_REASON_TAG = "cost-pipeline/reason"
# Ahead of backfills and merges in the run queue: someone is waiting for this one.
_PRIORITY = {"dagster/priority": "5"}
_STAGES = {
    "baseline_diff": "The nodes that a pull request changes, against its baseline.",
    "dry_run_costs": "What those changes add to the monthly bill.",
    "verdict": "What the next production run would do, and whether that blocks the merge.",
}


def definitions(settings: Settings) -> dg.Definitions:
    if not settings.repositories:
        return dg.Definitions()
    names = Names.of(settings)
    group = names.name("pull_requests")
    pulls = dg.DynamicPartitionsDefinition(name=group)
    keys = [names.key("pull_requests", stage) for stage in _STAGES]
    baselines = dg.AssetDep(
        names.key("merges", "baseline_manifest"), partition_mapping=dg.AllPartitionMapping()
    )
    inputs = [[baselines], [dg.AssetDep(names.key("ledger", "usage_file"))], []]
    specs = [
        dg.AssetSpec(
            key,
            deps=[*keys[:index], *inputs[index]],
            description=text,
            group_name=group,
            kinds={"python", "dbt"},
        )
        for index, (key, text) in enumerate(zip(keys, _STAGES.values(), strict=True))
    ]

    can_merge = dg.AssetCheckSpec(
        "can_be_merged",
        asset=keys[-1],
        description="Fails when a pull request is blocked, and warns when it needs a review.",
    )

    @dg.multi_asset(
        name=names.name("check"), specs=specs, check_specs=[can_merge], partitions_def=pulls
    )
    def check(context: dg.AssetExecutionContext) -> Iterator[Any]:
        place, _, number = context.partition_key.rpartition("#")
        with at_work(settings.home, context.run.run_id):
            checked = follow.check_pull_request(
                *locate(settings, place), int(number), is_last_try=is_last_try(context)
            )
        facts: list[dict[str, Any]] = [{"outcome": "closed"}] * len(keys)
        if checked:
            result, failure = checked
            facts = _facts(*result)
            facts[-1]["checked because"] = context.run.tags.get(_REASON_TAG, "someone started it")
            if failure:
                crash = None if isinstance(failure, CostPipelineError) else failure
                context.log.warning(str(failure), exc_info=crash)
        for key, metadata in zip(keys, facts, strict=True):
            yield dg.MaterializeResult(asset_key=key, metadata=metadata)
        outcome = facts[-1]["outcome"]
        stops_merge = outcome in ("blocked", "error")
        yield dg.AssetCheckResult(
            passed=outcome in ("safe", "closed"),
            severity=dg.AssetCheckSeverity.ERROR if stops_merge else dg.AssetCheckSeverity.WARN,
            description=f"{context.partition_key}: {facts[-1].get('summary', 'closed')}",
        )

    @dg.asset(
        key=names.key("pull_requests", "comment"),
        group_name=group,
        deps=[keys[-1]],
        partitions_def=pulls,
        kinds={"markdown"},
    )
    def comment(context: dg.AssetExecutionContext) -> dg.MaterializeResult[None]:
        """The pull request's status, and its one comment, edited in place."""
        place, _, number = context.partition_key.rpartition("#")
        with at_work(settings.home, context.run.run_id):
            body = follow.publish_result(*locate(settings, place), int(number))
        shown = split_comment(body)[1] if body else "Not published: the pull request has moved on."
        return dg.MaterializeResult(metadata={"comment": dg.MetadataValue.md(shown)})

    job = dg.define_asset_job(
        names.name("check_pull_request"),
        selection=[check, comment],
        tags=_PRIORITY,
        description="Check one pull request, and publish its status and comment.",
    )

    def sensor_for(watcher: Watcher) -> dg.SensorDefinition:
        repository = watcher.followed.repository

        @dg.sensor(
            name=names.name(f"pull_requests_of_{watcher.followed.slug}"),
            job=job,
            minimum_interval_seconds=repository.interval_seconds,
            default_status=dg.DefaultSensorStatus.RUNNING,
            description=f"Checks each pull request of {repository.name}.",
        )
        def sensor(context: dg.SensorEvaluationContext) -> dg.SensorResult:
            with explained():
                return _tick(context.instance, watcher, pulls)

        return sensor

    return dg.Definitions(
        assets=[check, comment],
        jobs=[job],
        sensors=[sensor_for(Watcher(Followed(settings, each))) for each in settings.repositories],
    )


def _tick(
    instance: dg.DagsterInstance, watcher: Watcher, partitions: dg.DynamicPartitionsDefinition
) -> dg.SensorResult:
    followed = watcher.followed
    fail_lost_tries(instance, followed)
    pulls, due = watcher.look()
    requests: list[dg.RunRequest] = []
    holds: dict[str, Hold] = {}
    for each in due:
        if len(requests) + sum(hold.is_running for hold in holds.values()) >= _RUNS_AT_ONCE:
            break
        partition = f"{followed.place(each.project)}#{each.pull.number}"
        attempt = next_attempt(instance, followed.repository, partition, each.inputs, _ATTEMPTS)
        if isinstance(attempt, Hold):
            holds[partition] = attempt
        else:
            tags = {**attempt.tags, _REASON_TAG: each.reason}
            requests.append(attempt.with_replaced_attrs(tags=tags))

    places = {str(followed.place(project)) for project in followed.repository.projects}
    known = instance.get_dynamic_partitions(str(partitions.name))
    closed = {key for key in known if key.rpartition("#")[0] in places}
    closed -= {f"{place}#{pull.number}" for place in places for pull in pulls}
    added = [str(request.partition_key) for request in requests]
    idle = f"All {len(pulls)} open pull requests have their result."
    return dg.SensorResult(
        requests,
        skip_reason=None if requests else skip_reason(holds, idle),
        dynamic_partitions_requests=[
            *([partitions.build_add_request(added)] if added else []),
            *([partitions.build_delete_request(sorted(closed))] if closed else []),
        ],
    )


def _facts(record: CheckRecord, report: Report | None) -> list[dict[str, Any]]:
    link = {"link": dg.MetadataValue.url(record.url)} if record.url else {}
    verdict = {
        "outcome": record.outcome,
        "summary": status_line(record, advisory=False),
        "title": record.title,
        "branch": record.head_branch,
        "base branch": record.branch,
        "head": record.head,
        "out of date": record.out_of_date,
        **link,
    }
    if report and (alarms := [f for f in report.findings if f.severity != "info"]):
        verdict["reason"] = alarms[0].message
    diff: dict[str, Any] = {"head": record.head, "baseline": record.baseline or "none"}
    monthly = report.cost.monthly_delta if report else None
    costs: dict[str, Any] = {"a month": format_money(monthly, signed=True)}
    if report:
        changes = {change.node: change.kind for change in report.changes[:200]}
        diff |= {"changed nodes": len(report.changes), "changes": dg.MetadataValue.json(changes)}
        costs["priced nodes"] = len(report.cost.nodes)
    return [diff, costs, verdict]
