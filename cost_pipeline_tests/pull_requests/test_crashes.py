"""The process dies just after each of its writes in turn, and starts again."""

from contextlib import suppress

import pytest

from cost_pipeline.forges.http import Api
from cost_pipeline.store.state.state_file import State
from cost_pipeline_tests.pull_requests.conftest import on_both_forges
from cost_pipeline_tests.pull_requests.shop import DRIFT

pytestmark = pytest.mark.slow

WRITES = [
    (Api, "write"),
    (Api, "create"),
    *(
        (State, name)
        for name in ("follow", "save_merge", "save_items", "settle_merge", "save_check")
    ),
]


class Killed(BaseException):
    pass


@pytest.fixture
def dying(monkeypatch):
    """Repeats a step, letting it get one write further each time, until it ends by itself."""
    left = [0]

    def fatal(write):
        def wrapped(*arguments):
            result = write(*arguments)
            left[0] -= 1
            if left[0] == 0:
                raise Killed
            return result

        return wrapped

    for owner, name in WRITES:
        monkeypatch.setattr(owner, name, fatal(getattr(owner, name)))

    def run(step):
        for deaths in range(20):
            left[0] = deaths + 1
            with suppress(Killed):
                step()
                return deaths
        raise AssertionError("The step never ended")

    return run


@on_both_forges
def test_nothing_is_lost_and_nothing_is_posted_twice(forge, team, pipeline, dying):
    team.commit("main", {"cost-pipeline.yml": "ci: {file_issues: true}"})
    pull = team.open("feature", DRIFT)
    assert dying(pipeline.check_pulls) >= 3
    assert len(forge.comments) == 1
    assert team.status(pull)[1].startswith("Review")

    commit = team.merge(pull)
    assert dying(pipeline.store_merges) >= 3
    assert [merge.commit for merge in pipeline.state.merges()] == [team.first, commit]
    assert len(pipeline.state.open_items()) == len(forge.issues) == 1
    assert pipeline.store_merges() == pipeline.check_pulls() == []
