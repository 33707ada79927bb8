"""How to stop or reschedule work on BigQuery, for the savings that serve every platform."""

from collections.abc import Sequence

from cost_pipeline.insights.savings.facts import Facts, Workload
from cost_pipeline.insights.savings.offer import Change
from cost_pipeline.store.database import sql_string

_QUERY = "query:"
_SCHEDULED = "scheduled_query_"


class BigQueryEdits:
    reads_table = "INFORMATION_SCHEMA.JOBS.referenced_tables"

    def quoted(self, relation: str) -> str:
        return ".".join("`" + part.replace("`", "\\`") + "`" for part in relation.split("."))

    def stop(self, facts: Facts, workload: Workload) -> Change | None:
        if not workload.subject.startswith(_QUERY):
            return None
        who, is_scheduled = sender(facts, workload)
        return Change(
            action="Switch its schedule off:",
            edit=f"Pause {who}.",
            terraform="disabled = true  # google_bigquery_data_transfer_config"
            if is_scheduled
            else None,
        )

    def run_after_writes(
        self, facts: Facts, workload: Workload, inputs: Sequence[str]
    ) -> Change | None:
        if not workload.subject.startswith(_QUERY):
            return None
        who, is_scheduled = sender(facts, workload)
        time = facts.daily_load_time(inputs)
        if not (time and is_scheduled):
            when = f"once a day at {time:%H:%M} UTC" if time else "after each load of its input"
            return Change(action="In its scheduler:", edit=f"Run {who} {when}.")
        schedule = f"every day {time:%H:%M}"
        return Change(
            action=f"Give {who} this schedule, in UTC:",
            edit=schedule,
            terraform=f'schedule = "{schedule}"  # google_bigquery_data_transfer_config',
        )

    def stop_sooner(self, resource: str, is_serverless: bool) -> None:
        """Nothing on BigQuery waits to stop."""


def sender(facts: Facts, workload: Workload) -> tuple[str, bool]:
    """What sends a query, and whether that is BigQuery's own scheduler.

    The job history does not name a schedule, so its latest job is given, whose page links to it.
    """
    [(job, project, principal)] = facts.query(
        f"""
        select statement_id, account, principal from fct_statement_costs
        where {facts.during(workload.platform)} and workload = {sql_string(workload.subject)}
        order by started_at desc limit 1
        """
    ) or [("", "", "")]
    is_scheduled = job.startswith(_SCHEDULED)
    what = "scheduled query" if is_scheduled else f"{workload.client or 'scheduled'} task"
    return f"the {what} that ran the job {project}:{job} as {principal}", is_scheduled
