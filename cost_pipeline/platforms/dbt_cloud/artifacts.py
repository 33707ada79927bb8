"""Finds the run that checked out a commit, and fetches what it compiled."""

from pathlib import Path

from cost_pipeline.platforms.dbt_cloud.client import DbtCloud
from cost_pipeline.platforms.dbt_cloud.records import Run, RunStep

_RUNS_SEARCHED = 500


def find_ci_run(cloud: DbtCloud, commit: str, *, job_id: int | None = None) -> Run | None:
    """The newest run of the commit that was not cancelled. The API has no filter for commits."""
    runs = cloud.latest_runs(job_id, _RUNS_SEARCHED)
    return next((run for run in runs if run.commit == commit and run.outcome != "cancelled"), None)


def download_artifacts(cloud: DbtCloud, run: Run, folder: Path) -> bool:
    """Save the most fully compiled manifest, and any catalog. False if no manifest is left."""
    steps = cloud.steps(run)[::-1]
    compiling = [step for step in steps if _compiles(step)]
    building = [step for step in steps if step.builds]
    documenting = [step for step in steps if step.command == "docs" and step.succeeded]
    if not _save_first(cloud, run, compiling + building, folder / "manifest.json"):
        return False
    _save_first(cloud, run, documenting, folder / "catalog.json")
    return True


def _compiles(step: RunStep) -> bool:
    """These compile every selected node, whereas a build stops at a failure."""
    return (
        step.succeeded and step.command in ("compile", "docs") and "--no-compile" not in step.name
    )


def _save_first(cloud: DbtCloud, run: Run, steps: list[RunStep], file: Path) -> bool:
    for step in steps:
        if content := cloud.artifact(run, step, file.name):
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
            return True
    return False
