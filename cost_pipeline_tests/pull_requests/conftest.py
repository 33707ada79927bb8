import dataclasses

import pytest
import tenacity

from cost_pipeline import rest
from cost_pipeline.settings import Settings
from cost_pipeline.settings.repositories import RepositorySettings
from cost_pipeline.store.ledger.ledger_file import Ledger
from cost_pipeline.workflows.merges import follow as merges
from cost_pipeline.workflows.merges.due import is_ready, owed_baselines
from cost_pipeline.workflows.pull_requests import follow as pulls
from cost_pipeline.workflows.pull_requests.due import Watcher
from cost_pipeline.workflows.repositories.followed import Followed
from cost_pipeline_tests.pull_requests.shop import Team
from cost_pipeline_tests.stand_ins.github import GitHubStandIn
from cost_pipeline_tests.stand_ins.gitlab import GitLabStandIn

STAND_INS = {"github": GitHubStandIn, "gitlab": GitLabStandIn}
on_both_forges = pytest.mark.parametrize("forge", STAND_INS, indirect=True)


def repository_on(forge, **options):
    return RepositorySettings(
        name=forge.name,
        forge=forge.kind,
        api_url=forge.api_url,
        token_variable="FORGE_SECRET",
        **options,
    )


class Pipeline:
    """What the sensors and their runs do, without Dagster. Each call is a fresh process's view."""

    def __init__(self, settings):
        self.settings = settings

    @property
    def followed(self):
        return Followed(self.settings, self.settings.repositories[0])

    @property
    def state(self):
        return self.followed.state

    def configure(self, **options):
        repository = dataclasses.replace(self.settings.repositories[0], **options)
        self.settings = dataclasses.replace(self.settings, repositories=(repository,))

    def store_merges(self):
        followed = self.followed
        ready = [o for o in list(owed_baselines(followed)) if is_ready(followed, *o)]
        for project, owed in ready:
            merges.store_baseline(followed, project, owed.commit)
            merges.diff_merge(followed, project, owed.commit)
        return [owed.commit for _, owed in ready]

    def check_pulls(self):
        followed = self.followed
        _, due = Watcher(followed).look()
        for each in due:
            pulls.check_pull_request(followed, each.project, each.pull.number)
            pulls.publish_result(followed, each.project, each.pull.number)
        return [each.reason for each in due]


@pytest.fixture
def forge(request, tmp_path, monkeypatch):
    monkeypatch.setattr(rest, "BACKOFF", tenacity.wait_none())
    with STAND_INS[getattr(request, "param", "github")](tmp_path) as stand_in:
        monkeypatch.setenv("FORGE_SECRET", stand_in.token)
        yield stand_in


@pytest.fixture
def team(forge, tmp_path):
    return Team(forge, tmp_path)


@pytest.fixture
def pipeline(forge, team, tmp_path, monkeypatch):
    """Follows the team's repository, and has its first baseline."""
    # Registering nodes has its own test, and making a ledger for each of these is slow.
    monkeypatch.setattr(Ledger, "register_project", lambda *_: None)
    team.compile(commit=team.first)
    pipeline = Pipeline(Settings(home=tmp_path / "home", repositories=(repository_on(forge),)))
    assert pipeline.store_merges() == [team.first]
    return pipeline
