import pytest

from cost_pipeline.settings import Settings
from cost_pipeline.workflows.import_files import import_files
from cost_pipeline_tests.databricks.company import company, project
from cost_pipeline_tests.ledger.rows import write


@pytest.fixture(scope="package")
def settings(tmp_path_factory):
    """Of a home that holds the whole company."""
    folder = tmp_path_factory.mktemp("databricks")
    write(company().write(folder / "exports"), manifest=project())
    settings = Settings(folder / "home")
    import_files([folder / "exports"], settings)
    return settings
