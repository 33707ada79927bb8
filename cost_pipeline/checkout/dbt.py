"""Run the user's own dbt as a subprocess, writing only where we tell it to."""

import os
import re
import shutil
import subprocess
import sys
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cost_pipeline.errors import InputError, ServiceError

# Compiling runs the project's code, and `env_var()` copies any variable into the manifest.
_SECRET_VARIABLE = re.compile(
    r"COST_PIPELINE_.*|INPUT_.*|ACTIONS_.*|CI_REPOSITORY_URL|CI_JOB_JWT.*|GITHUB_(ENV|OUTPUT|PATH)"
    r"|(GH|GITHUB|GITLAB|GL|CI|DBT_CLOUD|DAGSTER|SLACK)_(.*_)?(TOKEN|PASSWORD|KEY|WEBHOOK(_URL)?)"
)
_QUIET_AND_REPEATABLE = {
    "DO_NOT_TRACK": "1",
    "DBT_SEND_ANONYMOUS_USAGE_STATS": "false",
    "DBT_USE_COLORS": "false",
    "DBT_WRITE_JSON": "true",
    # Jinja's set() would otherwise order its strings differently on each side.
    "PYTHONHASHSEED": "0",
}
_ERROR_LINES = 25
_POLL_SECONDS = 0.02


@dataclass(frozen=True)
class DbtOptions:
    executable: str | None = None
    """By default the first `dbt` on PATH outside our environment, or else ours."""
    target: str | None = None
    profiles_dir: Path | None = None
    working_dir: Path | None = None
    """Where dbt runs, and so where a profile's relative paths start; by default the project."""
    vars: str | None = None
    """YAML or JSON, as `--vars` takes it."""
    full_refresh: bool = False
    warn_error_options: str | None = None
    catalog: bool = False
    """Also write `catalog.json`."""
    hidden_variables: tuple[str, ...] = ()
    """More environment variables that the project must not see."""


class CompileError(ServiceError):
    """dbt failed. The text quotes dbt, so it may hold SQL and is not for comments."""


def find_dbt(named: str | None = None) -> str:
    """The absolute path of the dbt to run."""
    ours = Path(sys.executable).parent
    if named is None:
        elsewhere = [folder for folder in os.get_exec_path() if Path(folder) != ours]
        found = shutil.which("dbt", path=os.pathsep.join([*elsewhere, str(ours)]))
    else:
        found = shutil.which(named)
    if found is None:
        raise InputError(
            f"There is no dbt executable at `{named or 'dbt'}`.",
            "Activate your dbt environment, or name its executable with --dbt.",
        )
    return str(Path(found).absolute())


def dbt_environment(hidden: Sequence[str] = ()) -> dict[str, str]:
    """Our environment without forge tokens or our own secrets, and with telemetry off."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if name not in hidden and not _SECRET_VARIABLE.fullmatch(name.upper())
    }
    return kept | _QUIET_AND_REPEATABLE


def install_packages(
    project_dir: Path, scratch: Path, options: DbtOptions, stop: threading.Event | None = None
) -> None:
    """`dbt deps`. It writes into `project_dir`, which must therefore be a copy."""
    run_dbt(["deps"], project_dir, scratch, options, stop)


def compile_project(
    project_dir: Path, target_dir: Path, options: DbtOptions, stop: threading.Event | None = None
) -> None:
    """Leave a compiled manifest in `target_dir`. Setting `stop` ends dbt early."""
    target = ["--target-path", str(target_dir.resolve())]
    if options.full_refresh or not options.catalog:
        refresh = ["--full-refresh"] if options.full_refresh else []
        run_dbt(["compile", *target, *refresh], project_dir, target_dir, options, stop)
    if options.catalog:
        compiled = ["--no-compile"] if options.full_refresh else []
        run_dbt(["docs", "generate", *target, *compiled], project_dir, target_dir, options, stop)


def run_dbt(
    command: list[str],
    project_dir: Path,
    scratch: Path,
    options: DbtOptions,
    stop: threading.Event | None = None,
) -> None:
    """Run a dbt command, with its logs in `scratch`."""
    scratch.mkdir(parents=True, exist_ok=True)
    flags = {
        "--project-dir": project_dir.resolve(),
        "--log-path": scratch.resolve(),
        "--profiles-dir": options.profiles_dir and options.profiles_dir.resolve(),
        "--target": options.target,
        "--vars": options.vars,
        "--warn-error-options": options.warn_error_options,
    }
    arguments = [str(part) for flag in flags.items() if flag[1] for part in flag]
    output = scratch / "output.txt"
    with (
        output.open("wb") as sink,
        subprocess.Popen(
            [find_dbt(options.executable), *command, "--quiet", *arguments],
            cwd=options.working_dir or project_dir,
            env=dbt_environment(options.hidden_variables),
            stdin=subprocess.DEVNULL,
            stdout=sink,
            stderr=subprocess.STDOUT,
        ) as process,
    ):
        stop = stop or threading.Event()
        try:
            while process.poll() is None and not stop.wait(_POLL_SECONDS):
                pass
        finally:
            process.kill()
    if process.returncode:
        said = output.read_text(errors="replace").strip().splitlines()[-_ERROR_LINES:]
        raise CompileError(
            "\n".join([f"`dbt {command[0]}` failed:", *said]),
            f"Fix that and run again. The dbt used was {find_dbt(options.executable)}.",
        )
