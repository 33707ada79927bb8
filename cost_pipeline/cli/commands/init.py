from pathlib import Path
from typing import Annotated, Literal

import typer


def command(
    project_dir: Annotated[
        Path | None, typer.Option(help="The dbt project; by default the repository's only one.")
    ] = None,
    tier: Annotated[
        Literal["slim", "metadata", "dry-run"],
        typer.Option(
            help="What CI may reach: only your CI target (slim), production's metadata, or "
            "BigQuery dry runs as well."
        ),
    ] = "metadata",
    forge: Annotated[
        Literal["github", "gitlab"] | None, typer.Option(help="By default the remote's.")
    ] = None,
    branch: Annotated[
        str | None, typer.Option(help="The production branch; by default the repository's.")
    ] = None,
    target: Annotated[
        str | None, typer.Option(help="The dbt target to compile: `prod`, or `ci` for slim.")
    ] = None,
    adapter: Annotated[
        str | None, typer.Option(help="The dbt adapter; by default the profile's.")
    ] = None,
    package: Annotated[
        str | None, typer.Option(help="The URL that CI installs cost-pipeline from.")
    ] = None,
    baselines: Annotated[
        str | None,
        typer.Option(help="A gs:// or s3:// URL to keep baselines at; by default `ci.baselines`."),
    ] = None,
    sensors: Annotated[
        bool, typer.Option("--sensors", help="CI only compiles; the Dagster sensors comment.")
    ] = False,
    dbt_v2: Annotated[
        str | None,
        typer.Option("--dbt-v2", metavar="VERSION", help="Compile with this version of dbt v2."),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace existing CI files.")] = False,
) -> None:
    """Write settings and CI files for an existing dbt project."""
    from cost_pipeline.render.formats.terminal import paragraph
    from cost_pipeline.render.setup import CANNOT_KNOW
    from cost_pipeline.workflows.init.plan import InitOptions
    from cost_pipeline.workflows.init.run import initialize

    done = initialize(
        InitOptions(
            project_dir,
            forge,
            tier,
            branch,
            target,
            adapter,
            package,
            baselines,
            sensors,
            force,
            dbt_v2,
        )
    )
    for name in done.written:
        print(f"Wrote {name}")
    for name in done.kept:
        print(f"Kept {name} as it was")
    print("\n" + paragraph(f"Access: {tier}. {CANNOT_KNOW[tier]}") + "\n\nNext:")
    for number, step in enumerate(done.steps, start=1):
        print(f"{number}. {paragraph(step, 3).lstrip()}")
