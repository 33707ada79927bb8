"""`cost-pipeline demo`."""

import os
from typing import Annotated

import typer

from cost_pipeline.errors import ServiceError

# Meant for the user's own warehouse, dbt project or repository, not for the sample's.
_USERS_OWN = ("COST_PIPELINE_", "DBT_", "GIT_", "DAGSTER_")


def command(
    serve: Annotated[
        bool, typer.Option("--serve", help="Open the Dagster UI on it, with its sensors running.")
    ] = False,
    port: Annotated[int, typer.Option(min=1, max=65535, help="The UI's port.")] = 3000,
) -> None:
    """Run the whole pipeline, offline, on a synthetic sample company."""
    from cost_pipeline.cli.stages import Stages
    from cost_pipeline.settings import load_settings

    home = load_settings().home
    for name in [name for name in os.environ if name.startswith(_USERS_OWN)]:
        del os.environ[name]
    with Stages() as stages:
        stages.start("Load Dagster")
        from cost_pipeline.demo import ui
        from cost_pipeline.demo.company import Company
        from cost_pipeline.demo.tour import tour

        company = Company.under(home)
        with company.alone():
            if not (serve and company.is_ready and company.findings_file.exists()):
                for outcome in tour(company, stages.start):
                    if stages.follow([outcome]):
                        raise ServiceError("The demo stopped.", "See the cause above.")
    print(f"\n{company.findings_file.read_text('utf-8')}")
    if serve:
        ui.serve(company, port)
