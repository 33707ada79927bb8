"""The Databricks CLI commands that make a saving. They are printed, and never run."""

import json
import shlex
from collections.abc import Mapping


def update_cluster(cluster_id: str, setting: str, value: int) -> str:
    request = {"cluster_id": cluster_id, "update_mask": setting, "cluster": {setting: value}}
    return shlex.join(["databricks", "clusters", "update", "--json", json.dumps(request)])


def resize_job_clusters(job_id: str, workers: int, fewer: int) -> str:
    size = f"(.. | objects | select(.num_workers == {workers})).num_workers = {fewer}"
    return _reset_job(job_id, size)


def pause_job(job_id: str) -> str:
    """Its schedule or trigger is kept, so that it can be resumed as it was."""
    return _reset_job(
        job_id, '(.schedule, .trigger, .continuous | objects).pause_status = "PAUSED"'
    )


def reschedule_job(job_id: str, setting: str, value: Mapping[str, object]) -> str:
    """Give it a `schedule` or a `trigger`, in place of either."""
    new = json.dumps({**value, "pause_status": "UNPAUSED"})
    return _reset_job(job_id, f"del(.schedule, .trigger) | .{setting} = {new}")


def move_to_job_cluster(job_id: str, cluster_id: str) -> str:
    """The job cluster copies the all-purpose one: its machines, runtime and Spark settings."""
    file, key = f"cluster-{cluster_id}.json", json.dumps(f"from_{cluster_id}")
    copy = "$cluster[0].spec | del(.cluster_name, .autotermination_minutes)"
    tasks = f".. | objects | select(.existing_cluster_id == {json.dumps(cluster_id)})"
    move = (
        f".job_clusters += [{{job_cluster_key: {key}, new_cluster: ({copy})}}] "
        f"| ({tasks}) |= del(.existing_cluster_id) + {{job_cluster_key: {key}}}"
    )
    save = f"{shlex.join(['databricks', 'clusters', 'get', cluster_id])} > {shlex.quote(file)}"
    return f"{save} &&\n{_reset_job(job_id, move, '--slurpfile', 'cluster', file)}"


def scale_to_zero(endpoint: str) -> str:
    entities = (
        "[.served_entities[] | del(.state, .creator, .creation_timestamp) "
        "| .scale_to_zero_enabled = true]"
    )
    return _rewrite(
        ["serving-endpoints", "get", endpoint],
        [f".config | {{served_entities: {entities}, traffic_config}}"],
        ["serving-endpoints", "update-config", endpoint],
        "endpoint.json",
    )


def _reset_job(job_id: str, edit: str, *options: str) -> str:
    program = f"{{job_id, new_settings: (.settings | {edit})}}"
    get = ["jobs", "get", job_id]
    return _rewrite(get, [*options, program], ["jobs", "reset"], f"job-{job_id}.json")


def _rewrite(get: list[str], jq: list[str], put: list[str], file: str) -> str:
    """These APIs replace a whole definition, and the system tables hold only part of one."""
    return (
        f"{shlex.join(['databricks', *get])} | {shlex.join(['jq', '-e', *jq])} "
        f"> {shlex.quote(file)} &&\n{shlex.join(['databricks', *put, '--json', f'@{file}'])}"
    )
