import shutil
from dataclasses import replace

import pytest

from cost_pipeline.store.layout import marts_folder
from cost_pipeline_tests.insights.company import make_company
from cost_pipeline_tests.insights.shop import make_shop


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    return make_shop(tmp_path_factory.mktemp("shop"))


@pytest.fixture
def settings(shop, tmp_path, monkeypatch):
    """The shop's published ledger with a state of its own, seen from inside its repository."""
    home = tmp_path / "home"
    shutil.copytree(marts_folder(shop.settings.home), marts_folder(home))
    monkeypatch.chdir(shop.repository)
    return replace(shop.settings, home=home)


@pytest.fixture(scope="session")
def company(shop, tmp_path_factory):
    return make_company(shop, tmp_path_factory.mktemp("company"))
