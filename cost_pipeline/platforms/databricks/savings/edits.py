"""How to stop or reschedule work on Databricks, for the savings that serve every platform."""

import json
import shlex
from collections.abc import Sequence

from cost_pipeline.insights.savings.facts import Facts, Workload
from cost_pipeline.insights.savings.offer import Change
from cost_pipeline.store.database import sql_string

_LEAST_AUTO_STOP = 10
_LEAST_SERVERLESS_AUTO_STOP = 1
_MOST_TRIGGER_TABLES = 10


class DatabricksEdits:
    reads_table = "system.access.table_lineage"

    def quoted(self, relation: str) -> str:
        return ".".join("`" + part.replace("`", "``") + "`" for part in relation.split("."))

    def stop(self, facts: Facts, workload: Workload) -> Change | None:
        kind, _, name = workload.subject.partition(":")
        if kind == "pipeline":
            return Change(
                action="Pause any job that starts the pipeline, then run:",
                edit=shlex.join(["databricks", "pipelines", "stop", name]),
                terraform="continuous = false  # databricks_pipeline",
            )
        if kind != "job":
            return None
        if not name.isdigit():
            return Change(
                action="In the scheduler that submits it:", edit=f"Pause the task {name}."
            )
        cron = facts.query(
            f"select cron from dim_jobs where ends_with(job, {sql_string(f'/{name}')}) "
            "and cron is not null"
        )
        # A schedule is replaced whole, and must have a cron and a time zone even when paused.
        paused = {"timezone_id": "UTC", "pause_status": "PAUSED"}
        settings: dict[str, object] = (
            {"new_settings": {"schedule": {"quartz_cron_expression": cron[0][0], **paused}}}
            if cron
            else {"fields_to_remove": ["schedule", "trigger", "continuous"]}
        )
        return Change(
            action="Stop its runs:",
            edit=_update_job(name, settings),
            terraform='schedule { pause_status = "PAUSED" }  # databricks_job',
        )

    def run_after_writes(
        self, facts: Facts, workload: Workload, inputs: Sequence[str]
    ) -> Change | None:
        kind, _, name = workload.subject.partition(":")
        if kind not in ("job", "pipeline"):
            return None
        if kind == "pipeline" or not name.isdigit() or len(inputs) > _MOST_TRIGGER_TABLES:
            time = facts.daily_load_time(inputs)
            when = f"once a day at {time:%H:%M} UTC" if time else "after each load of its input"
            return Change(action="In its scheduler:", edit=f"Run {workload.name} {when}.")
        trigger = {"table_update": {"table_names": list(inputs)}, "pause_status": "UNPAUSED"}
        return Change(
            action="Replace its schedule with a trigger on its inputs:",
            edit=_update_job(
                name, {"new_settings": {"trigger": trigger}, "fields_to_remove": ["schedule"]}
            ),
            terraform=f"trigger {{ table_update {{ table_names = {json.dumps(list(inputs))} }} }}"
            "  # databricks_job",
        )

    def stop_sooner(self, resource: str, is_serverless: bool) -> tuple[int, Change]:
        minutes = _LEAST_SERVERLESS_AUTO_STOP if is_serverless else _LEAST_AUTO_STOP
        command = ["databricks", "warehouses", "edit", resource, "--auto-stop-mins", str(minutes)]
        return minutes, Change(
            action="Run:",
            edit=shlex.join(command),
            terraform=f"auto_stop_mins = {minutes}  # databricks_sql_endpoint",
        )


def _update_job(job_id: str, change: dict[str, object]) -> str:
    request = json.dumps({"job_id": int(job_id), **change})
    return shlex.join(["databricks", "jobs", "update", "--json", request])
