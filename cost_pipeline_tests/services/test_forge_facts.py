"""What the forges really do, where it differs from what a client would guess."""

from datetime import UTC, datetime

import pytest

from cost_pipeline.checkout.git import Commit
from cost_pipeline.errors import ServiceError
from cost_pipeline.forges.github import GitHub
from cost_pipeline.forges.gitlab import GitLab
from cost_pipeline.forges.messages import pull_in_message
from cost_pipeline.forges.protocol import Status
from cost_pipeline_tests.pull_requests.shop import Team
from cost_pipeline_tests.stand_ins.github import GitHubStandIn
from cost_pipeline_tests.stand_ins.gitlab import GitLabStandIn
from cost_pipeline_tests.stand_ins.server import Reply

FILES = {"a": "b"}
FAILURE = Status("cost-pipeline", "failure", "Blocked.")


@pytest.fixture
def github(tmp_path):
    with GitHubStandIn(tmp_path) as forge:
        yield forge, GitHub(forge.name, forge.token, forge.api_url, None), Team(forge, tmp_path)


@pytest.fixture
def gitlab(tmp_path):
    with GitLabStandIn(tmp_path) as forge:
        yield forge, GitLab(forge.name, forge.token, forge.api_url), Team(forge, tmp_path)


def test_a_write_that_is_redirected_into_a_read_is_no_success(github):
    forge, client, _ = github
    pull = client.pull_request(forge.open("main").number)
    forge.fail(Reply(b"", 301, {"Location": f"{forge.api_url}/user"}), on="POST")
    with pytest.raises(ServiceError, match="nothing was written"):
        client.set_status(pull, FAILURE)


def test_an_hourly_workflow_on_the_same_commit_does_not_use_up_the_rate_limit(github):
    forge, client, team = github
    wanted = forge.upload("baseline", FILES, team.first)
    for _ in range(72):
        hourly = forge.upload("logs", FILES, team.first)
        hourly.workflow, hourly.event = 2, "schedule"
    assert client.branch_artifact("baseline", team.first, "main") == str(wanted.id)
    assert len(forge.requests) <= 5


def test_a_status_waits_for_another_update_of_the_commit(gitlab):
    forge, client, _ = gitlab
    pull = client.pull_request(forge.open("main").number)
    forge.fail(Reply({"message": "Another update is in progress"}, 409), on="POST")
    client.set_status(pull, FAILURE)
    assert [status[2] for status in forge.statuses] == ["failed"]


def test_only_a_repeated_pending_status_may_be_refused(gitlab):
    forge, client, _ = gitlab
    pull, pending = client.pull_request(forge.open("main").number), Status("x", "pending", "Wait.")
    client.set_status(pull, pending)
    client.set_status(pull, pending)
    forge.fail(Reply({"message": {"name": ["name has already been taken"]}}, 400), on="POST")
    with pytest.raises(ServiceError, match="400"):
        client.set_status(pull, pending)


def test_a_job_whose_commit_is_gone_hides_no_other(gitlab):
    forge, client, team = gitlab
    forge.upload("manifest", FILES, "1" * 40)
    forge.upload("manifest", FILES, team.first)
    assert team.first in client.recent_artifacts("manifest")


def test_a_trial_merge_that_is_gone_hides_no_other_pipeline(gitlab):
    forge, client, team = gitlab
    pull = forge.open("main")
    forge.upload("manifest", FILES, team.first, pull)
    forge.upload("manifest", FILES, "1" * 40, pull)
    assert client.pull_artifact("manifest", client.pull_request(pull.number))


def test_a_branch_whose_name_ends_in_merge_is_no_trial_merge(gitlab):
    forge, client, team = gitlab
    commit = team.commit("fix/merge", FILES)
    forge.upload("manifest", FILES, commit, branch="fix/merge")
    assert list(client.recent_artifacts("manifest")) == [commit]


@pytest.mark.parametrize(
    "trailer",
    [
        "See merge request data/dbt!12",
        "See merge request !12",
        "See merge request https://gitlab.example.com/data/dbt/-/merge_requests/12",
        "See merge request data/dbt!12\n\nMerged-by: A <a@example.com>\nApproved-by: B <b@b.test>",
    ],
)
def test_gitlabs_merge_messages(trailer):
    subject, body = "Merge branch 'a' into 'main'", f"Add regions\n\n{trailer}"
    pull = pull_in_message(Commit("0", (), datetime.now(UTC), subject, body))
    assert (pull.number, pull.title) == (12, "Add regions")
