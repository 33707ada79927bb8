"""Run the user's own dbt as a subprocess, writing only where we tell it to."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Sequence
from contextlib import suppress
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
    "DBT_LOG_FORMAT_FILE": "json",
    "DBT_LOG_LEVEL_FILE": "debug",
    # Jinja's set() would otherwise order its strings differently on each side.
    "PYTHONHASHSEED": "0",
}
_LOG = "dbt.log"
_MOST_LEFT_OUT = 10
_ERROR_LINES = 25
_DEBUG_LINES = 8
_DEBUG_SECONDS = 120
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
    # Emptied, not removed: dbt 1.12 would fill a missing one from a `.env` in any folder above.
    kept = {
        name: "" if name in hidden or _SECRET_VARIABLE.fullmatch(name.upper()) else value
        for name, value in os.environ.items()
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
    """Leave a compiled manifest in `target_dir`. Setting `stop` ends dbt early.

    A model that queries another as it compiles fails until that one is built, as when both are new.
    It is then left out, so that the check can judge the rest and say that it did not see this one.
    """
    target = ["--target-path", str(target_dir.resolve())]
    command = ["compile", *target, *["--full-refresh"] * options.full_refresh]
    left_out: set[str] = set()
    while True:
        try:
            excluded = ["--exclude", *sorted(left_out)] if left_out else []
            run_dbt([*command, *excluded], project_dir, target_dir, options, stop)
            break
        except CompileError:
            more = _failed_on_a_query(target_dir) - left_out
            if not more or len(left_out) >= _MOST_LEFT_OUT:
                raise
            left_out |= more
    if options.catalog:
        try:
            run_dbt(
                ["docs", "generate", *target, "--no-compile"],
                project_dir,
                target_dir,
                options,
                stop,
            )
        except CompileError:
            # dbt fails over one unreadable source, yet writes the catalog of all the others.
            if stop and stop.is_set():
                raise


def _failed_on_a_query(target_dir: Path) -> set[str]:
    """A selector for each node that dbt's log shows to have failed, if all of them run queries."""
    log, failed = target_dir / _LOG, set()
    for line in log.read_bytes().splitlines() if log.exists() else ():
        with suppress(ValueError, LookupError, TypeError):
            event = json.loads(line)["data"]
            if event["run_result"]["status"] == "error":
                failed.add(event["node_info"]["unique_id"])
    if not failed:
        return set()
    from cost_pipeline.manifest.load import load_project
    from cost_pipeline.manifest.macros import InputFinder

    project = load_project(target_dir)
    finder, nodes = InputFinder(project.macros), project.nodes

    def runs_queries(uid: str) -> bool:
        inlined = (p for p in nodes[uid].parents if p in nodes and nodes[p].is_ephemeral)
        return finder.of(nodes[uid]).asks_the_warehouse or any(map(runs_queries, inlined))

    if not all(uid in nodes and runs_queries(uid) for uid in failed):
        return set()
    return {f"fqn:{'.'.join(nodes[u].fqn)},file:{Path(nodes[u].path).name}" for u in failed}


def debug_project(project_dir: Path, options: DbtOptions) -> str:
    """`dbt debug`, because `dbt --version` asks the network for the newest release."""
    executable, overdue = find_dbt(options.executable), threading.Event()
    timer = threading.Timer(_DEBUG_SECONDS, overdue.set)
    timer.start()
    try:
        with tempfile.TemporaryDirectory() as scratch:
            said = _failure(["debug"], project_dir, Path(scratch), options, overdue)
    finally:
        timer.cancel()
    if said is None:
        return f"{executable} reads the project and reaches its warehouse"
    verdict = re.split(r"checks? failed:", said)[-1]
    lines = [re.sub(r"^[\d:]{8} +", "", line) for line in verdict.splitlines() if line.strip()]
    ending = f"did not end in {_DEBUG_SECONDS} s" if overdue.is_set() else "failed"
    raise ServiceError(
        "\n".join([f"`dbt debug` {ending}:", *lines[-_DEBUG_LINES:]]),
        f"Run `{executable} debug` in {project_dir.resolve()} to see it all.",
    )


def run_dbt(
    command: list[str],
    project_dir: Path,
    scratch: Path,
    options: DbtOptions,
    stop: threading.Event | None = None,
) -> None:
    """Run a dbt command, with its logs in `scratch`."""
    said = _failure([*command, "--quiet"], project_dir, scratch, options, stop or threading.Event())
    if said is not None:
        raise CompileError(
            "\n".join([f"`dbt {command[0]}` failed:", *said.strip().splitlines()[-_ERROR_LINES:]]),
            f"Fix that and run again. The dbt used was {find_dbt(options.executable)}.",
        )


def _failure(
    command: list[str], project_dir: Path, scratch: Path, options: DbtOptions, stop: threading.Event
) -> str | None:
    """What dbt printed, if it failed or was stopped."""
    scratch.mkdir(parents=True, exist_ok=True)
    (scratch / _LOG).unlink(missing_ok=True)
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
            [find_dbt(options.executable), *command, *arguments],
            cwd=options.working_dir or project_dir,
            env=dbt_environment(options.hidden_variables),
            stdin=subprocess.DEVNULL,
            stdout=sink,
            stderr=subprocess.STDOUT,
        ) as process,
    ):
        try:
            while process.poll() is None and not stop.wait(_POLL_SECONDS):
                pass
        finally:
            process.kill()
    return output.read_text(errors="replace") if process.returncode else None
