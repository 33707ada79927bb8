"""The REST layer under limits, outages, redirects and odd archives."""

import io
import time
import zipfile

import pytest

from cost_pipeline.errors import InputError, ServiceError
from cost_pipeline.forges import archive
from cost_pipeline.forges.protocol import Status
from cost_pipeline.rest import RefusedError, UnavailableError
from cost_pipeline.settings import Settings
from cost_pipeline.workflows.repositories import followed
from cost_pipeline_tests.pull_requests.conftest import on_both_forges, repository_on
from cost_pipeline_tests.pull_requests.shop import HARMLESS
from cost_pipeline_tests.stand_ins.server import DROP, Reply


@pytest.fixture
def client(forge, tmp_path):
    return followed.Followed(Settings(home=tmp_path / "home"), repository_on(forge)).forge


@pytest.fixture
def naps(monkeypatch):
    taken = []
    monkeypatch.setattr(time, "sleep", lambda seconds: seconds and taken.append(seconds))
    return taken


@on_both_forges
def test_every_page_is_read_and_unchanged_pages_are_not_sent_again(forge, team, client):
    forge.page_size = 2
    for _ in range(5):
        forge.open("main")
    assert sorted(pull.number for pull in client.open_pull_requests()) == [1, 2, 3, 4, 5]
    assert client.pull_request(1).head_branch == forge.pulls[1].source
    forge.requests.clear()
    assert len(client.open_pull_requests()) == 5
    assert ["If-None-Match" in request.headers for request in forge.requests] == [True] * 3
    forge.pulls[1].state = "closed"
    assert len(client.open_pull_requests()) == 4


@pytest.mark.parametrize(
    ("reply", "wait"),
    [
        (Reply({}, 429, {"Retry-After": "7"}), 7),
        (Reply({}, 403, {"Retry-After": "3"}), 3),
        (Reply({"message": "You have exceeded a secondary rate limit"}, 403), 60),
        (Reply({}, 403, {"x-ratelimit-remaining": "0", "x-ratelimit-reset": "1"}), 1),
    ],
)
def test_a_rate_limit_is_waited_out(forge, client, naps, reply, wait):
    forge.fail(reply)
    assert client.open_pull_requests() == []
    assert naps == [wait]


def test_a_long_rate_limit_is_left_to_the_next_tick(forge, client, naps):
    forge.fail(Reply({}, 429, {"Retry-After": "1800"}))
    with pytest.raises(ServiceError, match="another 1800 seconds"):
        client.open_pull_requests()
    assert naps == []


def test_reads_outlast_a_short_outage_and_report_a_long_one(forge, client):
    forge.fail(Reply("", 502))
    forge.fail(DROP)
    assert client.open_pull_requests() == []
    forge.fail(Reply("", 503), times=9)
    with pytest.raises(UnavailableError, match="503"):
        client.open_pull_requests()


@on_both_forges
def test_a_refusal_names_the_grant_and_never_the_token(forge, team, client):
    forge.open("main")
    forge.read_only = True
    with pytest.raises(RefusedError, match=r"`statuses: write`|`api` scope") as refusal:
        client.set_status(client.pull_request(1), Status("x", "success", "Fine."))
    assert forge.token not in str(refusal.value)


@on_both_forges
def test_the_token_does_not_follow_a_download(forge, team, client, tmp_path):
    team.open("feature", HARMLESS)
    artifact = client.pull_artifact("cost-pipeline-manifest", client.pull_request(1))
    assert client.download(artifact, tmp_path / "a.zip")
    [request] = forge.downloads.requests
    assert forge.token not in str(request.headers)
    forge.runs[0].expired = True
    assert not client.download(artifact, tmp_path / "a.zip")


@on_both_forges
def test_a_pull_requests_artifact_is_never_a_branchs(forge, team, client):
    pull = forge.open("main", fork=True)
    forge.upload("cost-pipeline-baseline", {"a": "b"}, team.first, pull)
    assert client.branch_artifact("cost-pipeline-baseline", team.first, "main") is None
    forge.upload("cost-pipeline-baseline", {"a": "b"}, team.first)
    assert client.branch_artifact("cost-pipeline-baseline", team.first, "main")


def test_an_app_that_is_not_named_leaves_no_comment_it_cannot_find_again(forge, team, client):
    forge.open("main")
    forge.login = "our-app[bot]"
    with pytest.raises(RefusedError, match=r'login: "our-app\[bot\]"'):
        client.add_comment(1, "Hello")
    assert forge.comments == []


@on_both_forges
def test_the_connection_test_names_a_grant_and_leaves_nothing_behind(forge, team, tmp_path):
    settings = Settings(home=tmp_path / "home")
    assert "0 open pull requests" in followed.test_connection(settings, repository_on(forge))
    stored = b"".join(file.read_bytes() for file in settings.home.rglob("*") if file.is_file())
    assert forge.token.encode() not in stored
    assert b"extraHeader" not in stored
    team.commit("main", {"cost-pipeline.yml": "ci: {file_issues: true}"})
    team.open("feature", {}, ci=False)
    followed.test_connection(settings, repository_on(forge))
    assert forge.comments == forge.issues == forge.statuses == []
    forge.read_only = True
    with pytest.raises(RefusedError, match=r"`statuses: write`|the `api` scope"):
        followed.test_connection(settings, repository_on(forge))
    forge.token = "another"
    with pytest.raises(RefusedError, match="wrong or has expired"):
        followed.test_connection(settings, repository_on(forge))


def zipped(tmp_path, *members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as file:
        for member in members:
            file.writestr(*member)
    (tmp_path / "a.zip").write_bytes(content.getvalue())
    (tmp_path / "out").mkdir()
    return tmp_path / "a.zip", ["manifest.json"], tmp_path / "out"


def test_an_archive_writes_only_known_names_inside_its_folder(tmp_path):
    members = [("../../manifest.json", "deep"), ("t/manifest.json", "shallow"), ("../other", "")]
    archive.unpack(*zipped(tmp_path, *members))
    assert [file.name for file in tmp_path.rglob("*") if file.is_file()] == [
        "a.zip",
        "manifest.json",
    ]
    assert (tmp_path / "out/manifest.json").read_text() == "shallow"


def test_an_archive_may_not_expand_past_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "MAX_BYTES", 1000)
    with pytest.raises(InputError, match="expands to more than"):
        archive.unpack(*zipped(tmp_path, ("manifest.json", " " * 1001)))


def test_a_symlink_in_an_archive_is_refused(tmp_path):
    link = zipfile.ZipInfo("manifest.json")
    link.external_attr = 0o120777 << 16
    with pytest.raises(InputError, match="symlink"):
        archive.unpack(*zipped(tmp_path, (link, "elsewhere.json")))
