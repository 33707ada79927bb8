from pathlib import Path
from typing import Annotated

import typer

from cost_pipeline.cli.options import Format, show


def command(
    target: Annotated[Path, typer.Argument(help="A target folder or a manifest.")] = Path("target"),
    commit: Annotated[str | None, typer.Option(help="By default git's HEAD.")] = None,
    commit_message: Annotated[str | None, typer.Option(help="By default the commit's.")] = None,
    pr_title: Annotated[
        str | None, typer.Option(help="By default the forge's in CI, else the commit message's.")
    ] = None,
    pr_description: Annotated[str | None, typer.Option(help="Found as the title is.")] = None,
    project_dir: Annotated[
        Path | None, typer.Option(help="The project's files; by default those beside the target.")
    ] = None,
    to: Annotated[
        str | None, typer.Option(help="A folder or bucket URL to write to, in place of the store.")
    ] = None,
    format: Format = "text",
) -> None:
    """Store a compiled project as the baseline of a commit, and list what it leaves open."""
    from cost_pipeline.render.merges.pushed import pushed_text
    from cost_pipeline.settings import load_settings
    from cost_pipeline.workflows.push import push_target

    pushed = push_target(
        load_settings(),
        target,
        commit=commit,
        message=commit_message,
        pr_title=pr_title,
        pr_description=pr_description,
        project_dir=project_dir,
        to=to,
    )
    show(format, pushed, pushed_text(pushed))
