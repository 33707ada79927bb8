"""The Dagster instance that `run` and `demo` keep under the home."""

from pathlib import Path
from typing import Any

import dagster as dg
import yaml
from dagster._core.instance import InstanceRef

from cost_pipeline.defs.event_log import KeptOpenEventLog

CONFIGURATION = {
    "telemetry": {"enabled": False},
    "nux": {"enabled": False},
    "concurrency": {
        "runs": {"max_concurrent_runs": 4},
        "pools": {"default_limit": 1, "granularity": "run"},
    },
}
# Capturing a step's output starts `tail` processes that copy it to the terminal.
_NO_OUTPUT_CAPTURE = {
    "module": "dagster._core.storage.noop_compute_log_manager",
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
    folder = instance_folder(home)
    overrides: dict[str, Any] = {"compute_logs": _NO_OUTPUT_CAPTURE}
    if "storage" not in (yaml.safe_load((folder / "dagster.yaml").read_bytes()) or ()):
        overrides["event_log_storage"] = {
            "module": KeptOpenEventLog.__module__,
            "class": KeptOpenEventLog.__name__,
            "config": {"base_dir": str(folder / "history" / "runs")},
        }
    return dg.DagsterInstance.from_ref(InstanceRef.from_dir(str(folder), overrides=overrides))


def runs_file(home: Path) -> Path:
    """Dagster's list of runs, without their events."""
    return home / "dagster" / "history" / "runs.db"
