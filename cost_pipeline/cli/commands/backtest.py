import signal
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from cost_pipeline.cli import check_options as options


def command(
    last: Annotated[int, Option(min=1, help="How many merges that change the dbt project.")] = 10,
    branch: Annotated[
        str | None,
        Option(metavar="REF", help="The production branch. [default: origin/HEAD, main or master]"),
    ] = None,
    project_dir: options.ProjectFolder = Path(),
    dbt: options.Dbt = None,
    profiles_dir: options.ProfilesDir = None,
    target: options.Target = None,
    variables: options.Vars = None,
    context: options.ContextFile = None,
    dialect: options.DialectOption = None,
    output_format: Annotated[
        Literal["text", "json"],
        Option("--format", envvar="COST_PIPELINE_FORMAT", help="How to print the result."),
    ] = "text",
) -> None:
    """Check the production branch's last merges, and show what made the noise."""
    from cost_pipeline.checkout.dbt import DbtOptions
    from cost_pipeline.cli.progress import spinners
    from cost_pipeline.render.check.backtest import backtest_json, backtest_text
    from cost_pipeline.workflows.backtest import BacktestRequest, run_backtest

    settings = options.settings_with_flags(dialect=dialect, context=context)
    compiling = DbtOptions(dbt, target, profiles_dir, vars=variables)
    # Being told to stop then cleans up as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with spinners() as stage:
        backtest = run_backtest(
            settings, BacktestRequest(last, branch, project_dir, compiling), stage
        )
    print(backtest_json(backtest) if output_format == "json" else backtest_text(backtest))
