"""`cost-pipeline import`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from cost_pipeline.cli.options import Format, show


def command(
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="PATH...", help="Exported tables, dbt manifests or folders of them."
        ),
    ],
    replace_bill: Annotated[
        bool,
        typer.Option(
            "--replace-bill",
            help="If the store holds another copy of this BigQuery bill, delete that one.",
        ),
    ] = False,
    format: Format = "text",
) -> None:
    """Load exported billing and history tables, and update the ledger.

    Files are CSV, JSON, JSON Lines or Parquet, gzipped or not, and are recognized by their columns.
    A dbt manifest among them names the nodes. Loading the same rows again changes nothing.
    """
    from cost_pipeline.render.ledger.imports import import_text
    from cost_pipeline.settings import load_settings
    from cost_pipeline.store.queries.marts import open_marts
    from cost_pipeline.store.queries.notices import ledger_notices
    from cost_pipeline.workflows.bucket_state import where_the_state_is
    from cost_pipeline.workflows.import_files import import_files

    def progress(step: str) -> None:
        print(f"{step}...", file=sys.stderr)

    with where_the_state_is(load_settings()) as settings:
        result = import_files(paths, settings, progress, replace_bill=replace_bill)
        with open_marts(settings.home) as marts:
            notices = ledger_notices(marts)
    text = import_text(result.tables, result.projects, result.rebuilt, result.passed_over, notices)
    show(format, {**vars(result), "notices": notices}, text)
