"""A synthetic Databricks account whose habits could pass for waste, before and after two fixes."""

import pytest
from databricks.sdk.service.jobs import JobSettings

from cost_pipeline.settings import Settings
from cost_pipeline.workflows.import_files import import_files
from cost_pipeline.workflows.insights.savings import find_savings
from cost_pipeline_tests.databricks.company import Account, at
from cost_pipeline_tests.savings.databricks_cli import known_to, request_of

pytestmark = pytest.mark.slow

OFFERED, DAYS = 36, 46
"""The bill of each export's last two days counts as provisional."""
JOBS = {
    "loads": "1",
    "fails after its work": "2",
    "just mended": "3",
    "unlucky": "4",
    "keeps it up": "5",
    "has left": "6",
    "unread": "7",
    "of one input": "8",
    "of two inputs": "9",
}


def access(account, name, time, source=None, target=None):
    account.add(
        "access.table_lineage",
        record_id=f"{name} {time} {source} {target}",
        event_time=time,
        event_date=time.date(),
        entity_type="JOB" if name in JOBS else "DASHBOARD_V3",
        entity_id=JOBS.get(name, name),
        source_table_full_name=source and f"main.core.{source}",
        target_table_full_name=target and f"main.core.{target}",
    )


def _failures(account, day):
    account.run(JOBS["fails after its work"], at(day, 3), 1, "FAILED")
    access(account, "fails after its work", at(day, 3.5), target="report")
    access(account, "board", at(day, 9), "report")
    failures = {"just mended": day < OFFERED - 4, "unlucky": 3 if day >= OFFERED - 9 else 1}
    for name, count in failures.items():
        for attempt in range(count + 1):
            result = "FAILED" if attempt < count else "SUCCEEDED"
            account.run(JOBS[name], at(day, 3 + attempt), 1, result, retry=attempt > 0)
    # The run after the failure is the next of its schedule, and no retry.
    for run in range(4):
        account.run("poll", at(day, 8 + run / 2), 0.25, "FAILED" if run == 1 else "SUCCEEDED")


def _clusters(account, day):
    account.bill("ALL_PURPOSE", at(day), at(day + 1), 10, cluster_id="team")
    for hour in range(0, 24, 2):
        account.run(JOBS["keeps it up"], at(day, hour), 0.25, on="team")
    account.bill("ALL_PURPOSE", at(day, 9), at(day, 12), 10, cluster_id="left")
    if day < OFFERED - 4:
        account.run(JOBS["has left"], at(day, 2), 2, on="left")
        account.bill("ALL_PURPOSE", at(day, 2), at(day, 4.5), 10, cluster_id="left")
    if day >= OFFERED:
        return
    for name in ("forgotten", "weekend"):
        account.bill("ALL_PURPOSE", at(day), at(day + 1), 2, cluster_id=name)
    if day >= OFFERED - 7:
        account.machines("team", at(day, 9), at(day, 17), 0, 80)
        account.machines("forgotten", at(day), at(day + 1), 0, 2)
    if day >= OFFERED - 3:
        account.machines("weekend", at(day), at(day + 1), 0, 2)


def _tables(account, day):
    account.run(JOBS["loads"], at(day, 1), 0.5)
    for table in ("a", "b"):
        access(account, "loads", at(day, 1.25), target=table)
    if day < OFFERED:
        account.run(JOBS["unread"], at(day, 5), 2)
        access(account, "unread", at(day, 6), "a", "unread")
    for name, inputs in (("of one input", "a"), ("of two inputs", "ab")):
        access(account, "board", at(day, 9), f"from_{inputs}")
        for hour in (2, 8, 14, 20):
            account.run(JOBS[name], at(day, hour), 1)
            for table in inputs:
                access(account, name, at(day, hour + 0.5), table, f"from_{inputs}")


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    folder, account, found = tmp_path_factory.mktemp("account"), Account(), []
    settings = Settings(folder / "home")
    for name, job_id in JOBS.items():
        account.job(job_id, name)
    for name, stops_after in (("team", 120), ("left", 30), ("forgotten", 0), ("weekend", 0)):
        account.cluster(name, 0, stops_after)
    for days in (range(OFFERED), range(OFFERED, DAYS)):
        for day in days:
            for scenes in (_failures, _clusters, _tables):
                scenes(account, day)
        import_files([account.write(folder / str(days.start))], settings)
        found.append(find_savings(settings))
        account.tables.clear()
        account.cluster("forgotten", 0, 30, since=at(OFFERED))
    return found


def daily(entries):
    return {(each.kind, each.subject): float(each.monthly) / 30 for each in entries}


def test_only_the_wastes_are_offered(reports):
    assert daily(reports[0].savings) == pytest.approx(
        {
            ("failing_job", "job:4"): (1 + 1 + 1 + 3) / 4,
            ("idle_cluster", "cluster:forgotten"): 24,
            ("unread_table", "job:7"): 2,
            ("no_new_input", "job:8"): 3,
            ("no_new_input", "job:9"): 3,
        },
        rel=0.01,
    )


def test_a_cluster_that_was_never_busy_may_run_a_light_stream(reports):
    [idle] = (each for each in reports[0].savings if each.kind == "idle_cluster")
    assert idle.certainty == "at_most"


def test_a_cluster_that_never_starts_again_and_a_paused_job_are_proved(reports):
    made = {("idle_cluster", "cluster:forgotten"): 24, ("unread_table", "job:7"): 2}
    assert daily(reports[1].realized) == pytest.approx(made, rel=0.01)


SCHEDULE = {"quartz_cron_expression": "0 0 2/6 * * ?", "timezone_id": "Asia/Tokyo"}
ON = {"pause_status": "UNPAUSED"}
DAILY = {"quartz_cron_expression": "0 0 2 * * ?", "timezone_id": "UTC"}
ON_A_WRITE = {"table_update": {"table_names": ["main.core.a"], "condition": "ANY_UPDATED"}}


@pytest.mark.parametrize(
    ("subject", "wanted"),
    [
        ("job:7", {"schedule": SCHEDULE | {"pause_status": "PAUSED"}}),
        ("job:8", {"trigger": ON_A_WRITE | ON}),
        ("job:9", {"schedule": DAILY | ON}),
    ],
)
def test_an_edit_to_a_schedule_changes_nothing_else(reports, tmp_path, subject, wanted):
    [edit] = (each.edit for each in reports[0].savings if each.subject == subject)
    job = {"job_id": 1, "settings": {"name": "kept", "schedule": SCHEDULE | ON}}
    request = request_of(edit, {"jobs": job}, tmp_path)
    assert known_to(JobSettings, request["new_settings"]) == {"name": "kept", **wanted}
