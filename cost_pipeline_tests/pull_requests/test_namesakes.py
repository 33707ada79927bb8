"""Two dbt projects of one name must not share a store."""

import pytest

from cost_pipeline.errors import InputError
from cost_pipeline.settings import Settings
from cost_pipeline.store.state import State
from cost_pipeline.workflows.push import push_target
from cost_pipeline_tests.checkout.repository import commit, write
from cost_pipeline_tests.pull_requests.shop import imitate_dbt


def push(repository, prefix):
    models = {f"models/{prefix}_{number}.sql": "select 1 as id" for number in range(4)}
    commit(repository, models | {".gitignore": "target"})
    write(repository / "target", imitate_dbt(models))
    return push_target(Settings(home=repository.parent / "home"), repository / "target")


def test_another_repositorys_project_is_refused_but_a_rename_of_every_model_is_not(tmp_path):
    pushed = [push(tmp_path / "ours", prefix).merge.commit for prefix in ("old", "new")]
    with pytest.raises(InputError, match="another dbt project named `shop`"):
        push(tmp_path / "theirs", "other")
    assert [merge.commit for merge in State(tmp_path / "home").merges()] == pushed
