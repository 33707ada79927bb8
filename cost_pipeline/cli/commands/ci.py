from pathlib import Path
from typing import Annotated

import typer


def command(
    target: Annotated[
        Path | None, typer.Argument(help="The compiled artifacts; by default the project's target.")
    ] = None,
    project_dir: Annotated[Path, typer.Option(help="The folder of dbt_project.yml.")] = Path(),
    out: Annotated[
        Path, typer.Option(help="Where to write the baseline to upload, or the report.")
    ] = Path(".cost-pipeline-out"),
) -> None:
    """In GitHub Actions or GitLab CI: check this pull request, or store this merge's baseline."""
    from cost_pipeline.workflows.ci.output import run_job

    log, code = run_job(project_dir, target or project_dir / "target", out)
    print(log)
    raise typer.Exit(code)
