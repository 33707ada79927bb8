from pathlib import Path
from typing import Annotated

import typer

from cost_pipeline.cli import check_options as options
from cost_pipeline.cli.options import without_collecting


@without_collecting()
def command(
    base: Annotated[
        str | None,
        typer.Option(
            help="Production's target folder or manifest, or a pushed commit. By default the "
            "pushed baseline of git's merge base."
        ),
    ] = None,
    head: Annotated[
        Path | None,
        typer.Option(
            help="The change's target folder or manifest. By default the project's target."
        ),
    ] = None,
    project_dir: Annotated[
        Path | None, typer.Option(help="Head's dbt project, for seeds, vars and stale files.")
    ] = None,
    base_project_dir: Annotated[
        Path | None, typer.Option(help="Base's dbt project, for seeds and vars.")
    ] = None,
    select: options.Select = None,
    acknowledge: options.Acknowledge = None,
    fail_on: options.FailOnOption = None,
    max_monthly_increase: options.MaxMonthlyIncrease = None,
    usage: options.UsageFile = None,
    dry_run: options.DryRun = True,
    context: options.ContextFile = None,
    dialect: options.DialectOption = None,
    output_format: options.Format = "text",
    verbose: options.Verbose = False,
    no_color: options.NoColor = False,
) -> None:
    """Say what the next production run of a change will break, drop, drift and cost."""
    from cost_pipeline.workflows.check_artifacts import check_artifacts

    settings = options.settings_with_flags(
        acknowledge=acknowledge,
        fail_on=fail_on,
        dialect=dialect,
        context=context,
        max_monthly_increase=max_monthly_increase,
    )
    report = check_artifacts(
        settings,
        base,
        head or (project_dir or Path()) / "target",
        project_dir=project_dir,
        base_project_dir=base_project_dir,
        select=select or (),
        usage_file=usage,
        dry_run=dry_run,
    )
    options.finish(report, settings, output_format, verbose=verbose, no_color=no_color)
