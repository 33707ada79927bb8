import shutil
from dataclasses import replace
from types import SimpleNamespace

import pytest

from cost_pipeline.settings import Settings
from cost_pipeline.store.layout import marts_folder
from cost_pipeline.workflows.import_files import import_files
from cost_pipeline_tests.savings.company import make_company
from cost_pipeline_tests.savings.metered import add_metered_scenes
from cost_pipeline_tests.savings.reserved import before_and_after


@pytest.fixture(scope="session")
def imported(tmp_path_factory):
    folder, company = tmp_path_factory.mktemp("company"), make_company()
    add_metered_scenes(company)
    company.write(folder / "exports")
    settings = Settings(home=folder / "home")
    import_files([folder / "exports"], settings)
    return settings


@pytest.fixture(scope="session")
def reserved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reserved")
    settings = Settings(home=folder / "home")
    return SimpleNamespace(settings=settings, reports=before_and_after(folder, settings))


@pytest.fixture
def settings(imported, tmp_path):
    """The company's published ledger, with a state of its own."""
    shutil.copytree(marts_folder(imported.home), marts_folder(tmp_path / "home"))
    return replace(imported, home=tmp_path / "home")
