"""`cost-pipeline fix`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cost_pipeline.cli.options import Format, show


def command(
    saving: Annotated[str, Argument(help="A saving's id, as `savings` shows it, or its model.")],
    dry_run: Annotated[
        bool, Option("--dry-run", help="Print the patch, and change nothing.")
    ] = False,
    check: Annotated[bool, Option(help="Check the edited project, as `diff` does.")] = True,
    project_dir: Annotated[
        Path, Option(exists=True, file_okay=False, help="The dbt project, or a folder around it.")
    ] = Path(),
    against: Annotated[
        str | None, Option(metavar="REF", help="For the check: the ref to compare with.")
    ] = None,
    dbt: Annotated[
        str | None,
        Option(envvar="COST_PIPELINE_DBT", help="Your dbt. [default: the first one on PATH]"),
    ] = None,
    profiles_dir: Annotated[Path | None, Option(help="The folder of profiles.yml.")] = None,
    target: Annotated[str | None, Option(help="The profile's target, for the check.")] = None,
    format: Format = "text",
) -> None:
    """Make a saving's edit in the dbt project, and check it. A platform's command is only shown."""
    from cost_pipeline.render.insights.savings import fix_json, fix_text
    from cost_pipeline.settings import load_settings
    from cost_pipeline.workflows.fix import apply_fix, plan_fix
    from cost_pipeline.workflows.saved_state import last_saved

    settings = load_settings()
    fix = plan_fix(last_saved(settings), saving, project_dir)
    is_applied = bool(fix.files) and not dry_run
    if is_applied:
        apply_fix(fix)
    result = fix_json(fix.saving, list(fix.files), fix.patch, is_applied=is_applied)
    if dry_run and fix.files:
        show(format, result, fix.patch.removesuffix("\n"))
        return
    text = fix_text(fix.saving, fix.currency, list(fix.files))
    if not (is_applied and check):
        show(format, result, text)
        return

    from cost_pipeline.checkout.dbt import DbtOptions
    from cost_pipeline.cli.check_options import finish
    from cost_pipeline.cli.progress import spinners
    from cost_pipeline.workflows.diff.request import DiffRequest
    from cost_pipeline.workflows.diff.run import run_diff

    # Said first, so that a check that cannot run does not hide that the files have changed.
    print(f"{text}\n", file=sys.stderr if format == "json" else sys.stdout, flush=True)
    request = DiffRequest(fix.project_dir, against, dbt=DbtOptions(dbt, target, profiles_dir))
    with spinners() as stage:
        checked = run_diff(settings, request, stage)
    finish(checked.report, settings, format, verbose=False, no_color=False, extra_json=result)
