"""Asks the user's own dbt whether it can read its project and reach its warehouse."""

import re
import subprocess
import tempfile
from pathlib import Path

from cost_pipeline.checkout.dbt import DbtOptions, dbt_environment, find_dbt
from cost_pipeline.errors import ServiceError

_SECONDS = 120
_QUOTED_LINES = 8


def debug_project(project_dir: Path, options: DbtOptions) -> str:
    """`dbt debug`, because `dbt --version` asks the network for the newest release."""
    executable = find_dbt(options.executable)
    fix = f"Run `{executable} debug` in {project_dir.resolve()} to see it all."
    flags = {
        "--target": options.target,
        "--profiles-dir": options.profiles_dir and options.profiles_dir.resolve(),
    }
    arguments = [str(part) for flag in flags.items() if flag[1] for part in flag]
    try:
        with tempfile.TemporaryDirectory() as logs:
            done = subprocess.run(
                [executable, "debug", "--log-path", logs, *arguments],
                cwd=project_dir,
                env=dbt_environment(options.hidden_variables),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                errors="replace",
                timeout=_SECONDS,
            )
    except subprocess.TimeoutExpired:
        raise ServiceError(f"`dbt debug` did not end in {_SECONDS} s.", fix) from None
    if done.returncode:
        verdict = re.split(r"checks? failed:", done.stdout)[-1]
        lines = [re.sub(r"^[\d:]{8} +", "", line) for line in verdict.splitlines() if line.strip()]
        raise ServiceError("\n".join(["`dbt debug` failed:", *lines[-_QUOTED_LINES:]]), fix)
    return f"{executable} reads the project and reaches its warehouse"
