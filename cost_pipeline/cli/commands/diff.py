import math
import signal
from pathlib import Path
from typing import Annotated

from typer import Option

from cost_pipeline.cli import check_options as options
from cost_pipeline.errors import InputError


def command(
    against: Annotated[
        str | None,
        Option(
            *("--against", "--base"),
            metavar="REF",
            help="Compare with the merge base of this ref. [default: origin/HEAD, main or master]",
        ),
    ] = None,
    select: options.Select = None,
    project_dir: options.ProjectFolder = Path(),
    dbt: options.Dbt = None,
    profiles_dir: options.ProfilesDir = None,
    target: options.Target = None,
    variables: options.Vars = None,
    warn_error_options: Annotated[str | None, Option(help="Passed on to dbt.")] = None,
    full_refresh: Annotated[
        bool, Option("--full-refresh", help="Also compile and price the full-refresh SQL.")
    ] = False,
    full_refresh_vars: Annotated[
        str | None, Option(help="Vars laid over --vars for the full-refresh compiles.")
    ] = None,
    execution_project: Annotated[
        str | None, Option(help="The BigQuery project that runs our dry runs and queries.")
    ] = None,
    execute: Annotated[
        bool, Option("--execute", help="Compare data too, with capped aggregate queries.")
    ] = False,
    column: Annotated[
        list[str] | None, Option(help="Count the rows for each value of a column, and print them.")
    ] = None,
    max_values: Annotated[int, Option(min=1, help="The most values that --column prints.")] = 20,
    key: Annotated[
        list[str] | None,
        Option(help="Match rows by these columns. [default: unique_key, or a unique test's]"),
    ] = None,
    increment: Annotated[
        bool, Option("--increment", help="Compare only what incremental models would next select.")
    ] = False,
    max_gib: Annotated[
        float, Option(min=0, max=10**9, help="The most that --execute may bill on BigQuery.")
    ] = 200,
    max_seconds: Annotated[
        int, Option(min=1, max=86_400, help="The longest that one query may run elsewhere.")
    ] = 300,
    acknowledge: options.Acknowledge = None,
    fail_on: options.FailOnOption = None,
    max_monthly_increase: options.MaxMonthlyIncrease = None,
    usage: options.UsageFile = None,
    dry_run: Annotated[bool, Option(help="Dry-run on BigQuery, as the dbt profile.")] = True,
    context: options.ContextFile = None,
    dialect: options.DialectOption = None,
    output_format: options.Format = "text",
    verbose: options.Verbose = False,
    no_color: options.NoColor = False,
) -> None:
    """Compile a git ref and the working tree, then check the change and compare its data."""
    from cost_pipeline.check.data.options import DataOptions
    from cost_pipeline.checkout.dbt import DbtOptions
    from cost_pipeline.cli.progress import spinners
    from cost_pipeline.workflows.diff.request import DiffRequest
    from cost_pipeline.workflows.diff.run import run_diff

    for flag, given in (("--column", column), ("--key", key), ("--increment", increment)):
        if given and not execute:
            raise InputError(f"{flag} reads data, so it needs --execute.", "Add --execute.")
    if math.isnan(max_gib):
        raise InputError("--max-gib is not a number.", "Write it as 200 or 0.5.")
    settings = options.settings_with_flags(
        acknowledge=acknowledge,
        fail_on=fail_on,
        dialect=dialect,
        context=context,
        max_monthly_increase=max_monthly_increase,
    )
    data = DataOptions(
        columns=tuple(column or ()),
        max_values=max_values,
        key=tuple(name.strip() for names in key or () for name in names.split(",")),
        max_bytes=int(max_gib * 2**30),
        max_seconds=max_seconds,
        increment=increment,
    )
    request = DiffRequest(
        project_dir=project_dir,
        against=against,
        select=tuple(select or ()),
        dbt=DbtOptions(
            dbt, target, profiles_dir, vars=variables, warn_error_options=warn_error_options
        ),
        full_refresh=full_refresh or (full_refresh_vars is not None and not execute),
        full_refresh_vars=full_refresh_vars,
        execution_project=execution_project,
        dry_run=dry_run,
        usage_file=usage,
        data=data if execute else None,
    )
    # Being told to stop then cleans up as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with spinners() as stage:
        result = run_diff(settings, request, stage)

    from cost_pipeline.render.check.data_diff import data_headline, render_diff_text

    options.finish(
        result.report,
        settings,
        output_format,
        verbose=verbose,
        no_color=no_color,
        extra_json={"schemas": result.schemas} | ({"data": result.data} if execute else {}),
        lead=data_headline(result.data),
        preface=render_diff_text(result.schemas, result.data, verbose=verbose),
    )
