"""How to stop or reschedule work on Databricks, for the savings that serve every platform."""

import json
import shlex
from collections.abc import Sequence

from cost_pipeline.insights.savings.facts import Facts, Workload
from cost_pipeline.insights.savings.offer import Change
from cost_pipeline.insights.savings.wording import run_later
from cost_pipeline.platforms.databricks.savings import commands

_LEAST_AUTO_STOP = 10
_LEAST_SERVERLESS_AUTO_STOP = 1
_MOST_TRIGGER_TABLES = 10


class DatabricksEdits:
    reads_table = "system.access.table_lineage"
    account = "workspace"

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
        if not name.isdecimal():
            return Change(
                action="In the scheduler that submits it:", edit=f"Pause the task {name}."
            )
        return Change(
            action="Stop its runs, and any task in another scheduler that starts it:",
            edit=commands.pause_job(name),
            terraform='schedule { pause_status = "PAUSED" }  # databricks_job',
        )

    def run_after_writes(
        self, facts: Facts, workload: Workload, inputs: Sequence[str]
    ) -> Change | None:
        kind, _, name = workload.subject.partition(":")
        if kind not in ("job", "pipeline"):
            return None
        time = facts.daily_load_time(inputs)
        if kind == "pipeline" or not name.isdecimal():
            return run_later(workload.name, time)
        # A trigger on several tables would start a run for each one's load.
        if time and len(inputs) > 1:
            cron = f"0 {time.minute} {time.hour} * * ?"
            schedule = {"quartz_cron_expression": cron, "timezone_id": "UTC"}
            return Change(
                action=f"Run it once a day, at {time:%H:%M} UTC:",
                edit=commands.reschedule_job(name, "schedule", schedule),
                terraform=f'quartz_cron_expression = "{cron}"  # databricks_job, in `schedule`\n'
                'timezone_id = "UTC"',
            )
        if len(inputs) > _MOST_TRIGGER_TABLES:
            return run_later(workload.name, time)
        tables = {"table_names": list(inputs), "condition": "ANY_UPDATED"}
        return Change(
            action="Replace its schedule with a trigger on its inputs:",
            edit=commands.reschedule_job(name, "trigger", {"table_update": tables}),
            terraform=f"table_names = {json.dumps(list(inputs))}"
            '  # databricks_job, in `trigger.table_update`\ncondition = "ANY_UPDATED"',
        )

    def stop_sooner(self, resource: str, is_serverless: bool) -> tuple[int, Change]:
        minutes = _LEAST_SERVERLESS_AUTO_STOP if is_serverless else _LEAST_AUTO_STOP
        command = ["databricks", "warehouses", "edit", resource, "--auto-stop-mins", str(minutes)]
        return minutes, Change(
            action="Run:",
            edit=shlex.join(command),
            terraform=f"auto_stop_mins = {minutes}  # databricks_sql_endpoint",
        )
