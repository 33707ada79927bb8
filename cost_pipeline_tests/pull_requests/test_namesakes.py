"""Two dbt projects of one name must not share a store."""

import pytest

from cost_pipeline.errors import InputError
from cost_pipeline.manifest.load import load_project
from cost_pipeline.platforms.registry import TABLES
from cost_pipeline.settings import Settings
from cost_pipeline.store.ledger.ledger_file import Ledger
from cost_pipeline.store.state.state_file import State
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


def test_an_import_takes_a_project_that_has_changed_but_not_another(tmp_path):
    ledger = Ledger(tmp_path / "home", TABLES)

    def load(names):
        write(tmp_path / names, imitate_dbt({f"models/{name}.sql": "select 1" for name in names}))
        ledger.load_files([], [load_project(tmp_path / names)])

    load("abcd")
    with pytest.raises(InputError, match="another dbt project named `shop`"):
        load("wxyz")
    with ledger.connect() as connection:
        models = "from raw.dbt_nodes select name where is_current and node_type = 'model'"
        assert sorted(connection.execute(models).fetchall()) == [(name,) for name in "abcd"]
    load("cdwx")
    load("wxyz")
