"""How to stop or reschedule work on BigQuery, for the savings that serve every platform."""

from collections.abc import Sequence
from dataclasses import dataclass

from cost_pipeline.insights.savings.facts import Facts, Workload
from cost_pipeline.insights.savings.offer import Change
from cost_pipeline.insights.savings.wording import run_later
from cost_pipeline.store.database import sql_string

_QUERY = "query:"
_SCHEDULED = "scheduled_query_"
_IN_A_SCRIPT = "script_job_"
_NO_TOOL = (None, "people", "service accounts", "other")


class BigQueryEdits:
    reads_table = "INFORMATION_SCHEMA.JOBS.referenced_tables"
    account = "project"

    def quoted(self, relation: str) -> str:
        return ".".join("`" + part.replace("`", "\\`") + "`" for part in relation.split("."))

    def stop(self, facts: Facts, workload: Workload) -> Change | None:
        if not workload.subject.startswith(_QUERY):
            return None
        source = sender(facts, workload)
        if source.is_script:
            return Change(action="Its script may do more:", edit=f"Take it out of {source.name}.")
        return Change(
            action="Switch its schedule off:",
            edit=f"Pause {source.name}.",
            terraform="disabled = true  # google_bigquery_data_transfer_config"
            if source.is_scheduled
            else None,
        )

    def run_after_writes(
        self, facts: Facts, workload: Workload, inputs: Sequence[str]
    ) -> Change | None:
        if not workload.subject.startswith(_QUERY):
            return None
        source = sender(facts, workload)
        if source.is_script:  # Its other statements may need every run.
            return None
        time = facts.daily_load_time(inputs)
        if not (time and source.is_scheduled):
            return run_later(source.name, time)
        schedule = f"every day {time:%H:%M}"
        return Change(
            action=f"Give {source.name} this schedule, in UTC:",
            edit=schedule,
            terraform=f'schedule = "{schedule}"  # google_bigquery_data_transfer_config',
        )

    def stop_sooner(self, resource: str, is_serverless: bool) -> None:
        """Nothing on BigQuery waits to stop."""


@dataclass(frozen=True)
class Sender:
    """What sends a query. The history names no schedule, so it goes by its latest job."""

    name: str
    is_scheduled: bool
    """It is BigQuery's own scheduler."""
    is_script: bool


def sender(facts: Facts, workload: Workload) -> Sender:
    [(job, project, principal)] = facts.query(
        f"""
        select statement_id, account, principal from fct_statement_costs
        where {facts.during(workload.platform)} and workload = {sql_string(workload.subject)}
        order by started_at desc limit 1
        """
    ) or [("", "", "")]
    is_scheduled, is_script = job.startswith(_SCHEDULED), job.startswith(_IN_A_SCRIPT)
    tool = "" if workload.client in _NO_TOOL else f"{workload.client} "
    what = "scheduled query" if is_scheduled else "script" if is_script else f"{tool}task"
    name = f"the {what} that ran the job {project}:{job} as {principal}"
    return Sender(name, is_scheduled, is_script)
