"""The options and the ending that `check`, `diff` and `backtest` share."""

import dataclasses
import os
import sys
from collections.abc import Mapping
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, NoReturn

import typer

from cost_pipeline.errors import InputError
from cost_pipeline.settings import Settings, load_settings
from cost_pipeline.settings.policy import FailOn

if TYPE_CHECKING:
    from cost_pipeline.check.report import Report

Format = Annotated[
    Literal["text", "markdown", "json"],
    typer.Option("--format", envvar="COST_PIPELINE_FORMAT", help="How to print the result."),
]
Select = Annotated[
    list[str] | None,
    typer.Option("--select", "-s", help="Report on these nodes only: names, +, tag:, path:."),
]
Acknowledge = Annotated[
    list[str] | None,
    typer.Option(
        envvar="COST_PIPELINE_ACKNOWLEDGE",
        metavar="CAUSE",
        help="A model, macro, var or package whose findings are accepted. Repeat it or use commas.",
    ),
]
FailOnOption = Annotated[
    FailOn | None,
    typer.Option("--fail-on", help="The mildest verdict that exits non-zero. [default: review]"),
]
DialectOption = Annotated[
    str | None, typer.Option("--dialect", help="The SQL dialect, if not the manifest's adapter.")
]
ContextFile = Annotated[
    Path | None, typer.Option("--context", help="YAML of joins and metrics kept outside dbt.")
]
MaxMonthlyIncrease = Annotated[
    str | None, typer.Option(metavar="USD", help="Block a change that adds more than this a month.")
]
UsageFile = Annotated[
    Path | None, typer.Option("--usage", help="A usage file, for run frequency and observed cost.")
]
DryRun = Annotated[bool, typer.Option(help="Dry-run on BigQuery, if the settings connect to it.")]
ProjectFolder = Annotated[
    Path, typer.Option(exists=True, file_okay=False, help="The dbt project, or a folder around it.")
]
Dbt = Annotated[
    str | None,
    typer.Option(envvar="COST_PIPELINE_DBT", help="Your dbt. [default: the first one on PATH]"),
]
ProfilesDir = Annotated[Path | None, typer.Option(help="The folder of profiles.yml.")]
Target = Annotated[str | None, typer.Option(help="The profile's target, for every compile.")]
Vars = Annotated[str | None, typer.Option("--vars", help="dbt vars, as YAML or JSON.")]
Verbose = Annotated[bool, typer.Option("--verbose", "-v", help="Shorten no list.")]
NoColor = Annotated[bool, typer.Option("--no-color", help="Print no colours.")]


def settings_with_flags(
    *,
    acknowledge: list[str] | None = None,
    fail_on: FailOn | None = None,
    dialect: str | None = None,
    context: Path | None = None,
    max_monthly_increase: str | None = None,
) -> Settings:
    settings = load_settings()
    policy = settings.check
    names = (name.strip() for given in acknowledge or () for name in given.split(","))
    cost = policy.cost
    if max_monthly_increase is not None:
        cost = dataclasses.replace(cost, max_monthly_increase=_dollars(max_monthly_increase))
    policy = dataclasses.replace(
        policy,
        acknowledge=(*policy.acknowledge, *filter(None, names)),
        fail_on=fail_on or policy.fail_on,
        dialect=dialect or policy.dialect,
        context_file=context or policy.context_file,
        cost=cost,
    )
    return dataclasses.replace(settings, check=policy)


def finish(
    report: "Report",
    settings: Settings,
    output_format: str,
    *,
    verbose: bool = False,
    no_color: bool = False,
    extra_json: Mapping[str, Any] | None = None,
    lead: str = "",
    preface: str = "",
) -> NoReturn:
    """Print the report, then exit with its code. `lead` and `preface` come before its findings."""
    from cost_pipeline.check.verdict import exit_code

    if output_format == "json":
        from cost_pipeline.render.check.json import render_json

        text = render_json(report, extra_json)
    elif output_format == "markdown":
        from cost_pipeline.render.check.markdown import LIMIT, render_markdown

        text = render_markdown(report, None if verbose else LIMIT, lead=lead, preface=preface)
    else:
        from cost_pipeline.render.check.text import render_text

        color = sys.stdout.isatty() and not no_color and not os.environ.get("NO_COLOR")
        text = render_text(report, color=color, verbose=verbose, lead=lead, preface=preface)
    print(text, end="")
    raise typer.Exit(exit_code(report, settings.check.fail_on))


def _dollars(text: str) -> Decimal:
    try:
        amount = Decimal(text.removeprefix("$"))
    except InvalidOperation:
        amount = Decimal("NaN")
    if not amount.is_finite() or amount < 0:
        raise InputError(f"`{text}` is not an amount of dollars.", "Write it as 250 or 99.50.")
    return amount
