"""The Dagster UI and daemon, on the sample company."""

import os
import sys
from typing import NoReturn

from cost_pipeline.defs.instance import instance_folder
from cost_pipeline.demo.company import Company


def serve(company: Company, port: int) -> NoReturn:
    """Become `dagster dev`, so that Ctrl-C and other signals reach it directly."""
    variables = {
        "DAGSTER_HOME": str(instance_folder(company.folder)),
        "COST_PIPELINE_CONFIG": str(company.settings_file),
    }
    location = ["--module-name", "cost_pipeline.definitions"]
    sys.stdout.flush()
    os.chdir(company.folder)
    os.execve(
        sys.executable,
        [sys.executable, "-m", "dagster", "dev", *location, "--port", str(port)],
        os.environ | variables,
    )
