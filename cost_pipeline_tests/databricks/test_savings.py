"""Each of Databricks' own kinds of saving, at a figure worked out by hand, and its twins."""

import pytest
from databricks.sdk.service import compute, jobs, serving

from cost_pipeline.workflows.insights.savings import find_savings
from cost_pipeline_tests.savings.databricks_cli import known_to, request_of

pytestmark = pytest.mark.slow

A_DAY = {
    # Needed from 9:00 to 17:30, and for half an hour after the timeline begins. $24 a day.
    ("idle_cluster", "cluster:forgotten"): 24 - 8.5 - 0.5 / 7,
    # 2.5 hours of 10 DBUs at $0.50 become 2 hours at $0.10.
    ("job_on_all_purpose", "cluster:borrowed"): 12.5 - 2,
    ("oversized_cluster", "job:11"): 4,
    ("failing_job", "job:14"): 0.5,
    ("failing_job", "job:load_orders"): 0.5,
    ("failing_job", "job:17"): 0.5,
    ("failing_job", "job:16"): 1,
    ("idle_endpoint", "endpoint:rare"): 23.5 - 0.07,
}
KINDS = {kind for kind, _ in A_DAY}


@pytest.fixture(scope="module")
def report(settings):
    return find_savings(settings)


@pytest.fixture(scope="module")
def offered(report):
    listed = (part for saving in report.savings for part in saving.parts or [saving])
    return {(saving.kind, saving.subject): saving for saving in listed if saving.kind in KINDS}


def test_each_waste_is_priced_and_no_twin_is_offered(offered):
    daily = {key: float(saving.monthly) / 30 for key, saving in offered.items()}
    assert daily == pytest.approx(A_DAY, rel=0.04)


def test_an_endpoint_with_no_request_on_record_names_the_table(report):
    assert any("system.serving.endpoint_usage" in notice for notice in report.notices)


def test_a_job_that_never_succeeds_is_paused_and_the_others_are_mended(offered):
    assert offered["failing_job", "job:16"].title == "Pause `broken` until it is fixed"
    assert offered["failing_job", "job:14"].edit.startswith("databricks jobs get-run ")


CLUSTER = {"spark_version": "16.4.x-scala2.12", "node_type_id": "m5.large", "num_workers": 8}
MODEL = {"name": "m-1", "entity_name": "main.ml.m", "workload_size": "Small"}
ANSWERS = {
    "clusters": {"spec": CLUSTER | {"cluster_name": "x", "autotermination_minutes": 30}},
    "jobs": {
        "job_id": 1,
        "settings": {
            "name": "kept",
            "tasks": [
                {"task_key": "a", "existing_cluster_id": "borrowed"},
                {"task_key": "b", "existing_cluster_id": "another"},
                {"task_key": "c", "new_cluster": CLUSTER},
            ],
        },
    },
    "serving-endpoints": {
        "config": {
            "served_entities": [MODEL | {"scale_to_zero_enabled": False, "state": {}}],
            "traffic_config": {"routes": [{"served_model_name": "m-1", "traffic_percentage": 100}]},
        }
    },
}


@pytest.fixture
def sent(offered, tmp_path):
    return lambda *key: request_of(offered[key].edit, ANSWERS, tmp_path)


def test_the_edit_for_an_idle_cluster_changes_one_setting(sent):
    request = sent("idle_cluster", "cluster:forgotten")
    assert (request["cluster_id"], request["update_mask"]) == ("forgotten", *request["cluster"])
    cluster = known_to(compute.UpdateClusterResource, request["cluster"])
    assert cluster == {"autotermination_minutes": 30}


def test_the_edit_for_a_borrowed_cluster_moves_only_its_tasks(sent):
    job = known_to(jobs.JobSettings, sent("job_on_all_purpose", "cluster:borrowed")["new_settings"])
    assert job == {
        "name": "kept",
        "job_clusters": [{"job_cluster_key": "from_borrowed", "new_cluster": CLUSTER}],
        "tasks": [
            {"task_key": "a", "job_cluster_key": "from_borrowed"},
            *ANSWERS["jobs"]["settings"]["tasks"][1:],
        ],
    }


def test_the_edit_for_an_oversized_job_halves_its_workers(sent):
    job = known_to(jobs.JobSettings, sent("oversized_cluster", "job:11")["new_settings"])
    assert job["tasks"][2]["new_cluster"] == CLUSTER | {"num_workers": 4}


def test_the_edit_for_an_endpoint_keeps_its_model_and_routes(sent):
    config = sent("idle_endpoint", "endpoint:rare")
    [model] = config["served_entities"]
    assert known_to(serving.ServedEntityInput, model) == MODEL | {"scale_to_zero_enabled": True}
    assert config["traffic_config"] == ANSWERS["serving-endpoints"]["config"]["traffic_config"]
