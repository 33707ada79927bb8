"""The Dagster instance that `run` and `demo` keep under the home."""

from pathlib import Path

import dagster as dg
import yaml

CONFIGURATION = {
    "telemetry": {"enabled": False},
    "nux": {"enabled": False},
    "concurrency": {
        "runs": {"max_concurrent_runs": 4},
        "pools": {"default_limit": 1, "granularity": "run"},
    },
}
# Capturing a step's output starts `tail` processes that copy it to the terminal. This is how
# Dagster's reference for `dagster.yaml` turns that off.
_NO_OUTPUT_CAPTURE = {
    "module": "dagster.core.storage.noop_compute_log_manager",
    "class": "NoOpComputeLogManager",
}


def instance_folder(home: Path) -> Path:
    """A folder fit to be `DAGSTER_HOME`. A `dagster.yaml` that is already there is kept."""
    folder = home / "dagster"
    folder.mkdir(parents=True, exist_ok=True)
    if not (file := folder / "dagster.yaml").exists():
        file.write_text(yaml.safe_dump(CONFIGURATION))
    return folder


def open_instance(home: Path) -> dg.DagsterInstance:
    """Despite its name, `local_temp` opens a lasting instance when it is given a folder."""
    folder = str(instance_folder(home))
    return dg.DagsterInstance.local_temp(folder, overrides={"compute_logs": _NO_OUTPUT_CAPTURE})


def delete_run(instance: dg.DagsterInstance, home: Path, run_id: str) -> None:
    """Dagster empties the file of the run's events, but leaves it on the disk."""
    instance.delete_run(run_id)
    for file in (home / "dagster" / "history" / "runs").glob(f"{run_id}.db*"):
        file.unlink(missing_ok=True)


def runs_file(home: Path) -> Path:
    """Dagster's list of runs, without their events."""
    return home / "dagster" / "history" / "runs.db"
