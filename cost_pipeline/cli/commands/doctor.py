"""`cost-pipeline doctor`."""

import textwrap
from pathlib import Path
from typing import Annotated

import typer

from cost_pipeline.cli.options import Format, show


def command(
    project_dir: Annotated[
        Path,
        typer.Option(
            exists=True, file_okay=False, help="Try your dbt on the project here, if any."
        ),
    ] = Path(),
    dbt: Annotated[str | None, typer.Option(help="Your dbt executable.")] = None,
    target: Annotated[str | None, typer.Option(help="The dbt target to try.")] = None,
    profiles_dir: Annotated[Path | None, typer.Option(help="The folder of profiles.yml.")] = None,
    format: Format = "text",
) -> None:
    """Test each configured connection and print any missing grant. Exits 1 on a failure."""
    from cost_pipeline.checkout.dbt import DbtOptions
    from cost_pipeline.settings import load_settings
    from cost_pipeline.workflows.doctor import diagnose

    options = DbtOptions(executable=dbt, target=target, profiles_dir=profiles_dir)
    found = []
    for diagnosis in diagnose(load_settings(), project_dir, options):
        found.append(diagnosis)
        if format == "text":
            first, *rest = f"{diagnosis.subject}: {diagnosis.message}\n{diagnosis.fix}".splitlines()
            lines = [
                f"{diagnosis.status:9}{first}",
                *(textwrap.indent(line, " " * 9) for line in rest),
            ]
            print(*lines, sep="\n", flush=True)
    failed = sum(diagnosis.status == "failed" for diagnosis in found)
    summary = f"\n{failed} of {len(found)} checks failed." if failed else "\nNothing failed."
    show(format, {"ok": not failed, "checks": found}, summary)
    raise typer.Exit(1 if failed else 0)
