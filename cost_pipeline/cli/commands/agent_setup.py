from pathlib import Path
from typing import Annotated

import typer


def command(
    file: Annotated[Path, typer.Option(help="The instruction file that your agent reads.")] = Path(
        "AGENTS.md"
    ),
) -> None:
    """Tell coding agents how to check a dbt change before they push it."""
    from cost_pipeline.mcp.instructions import add_instructions

    changed = add_instructions(file)
    print(f"Wrote the cost-pipeline section of {file}." if changed else f"{file} is up to date.")
