"""The one description of how our own dbt project is run, for `import` and for Dagster."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import filelock

from cost_pipeline.atomic_files import replace_file
from cost_pipeline.errors import CostPipelineError, ServiceError
from cost_pipeline.store.database import OFFLINE
from cost_pipeline.store.layout import DUCKDB_SETTINGS, dbt_project_folder, ledger_file
from cost_pipeline.store.ledger.dbt_project import project_digest

_PROFILE = "cost_pipeline"
_TARGET = "ledger"
# The models put the wide, long side of each join on the left. DuckDB's estimates would swap them.
_JOIN_AS_WRITTEN = {"disabled_optimizers": "join_order,build_side_probe_side"}
# Collecting dbt's garbage, above all on exit, takes a fifth of a small build and frees little.
_LAUNCH = (
    "import atexit, gc; gc.disable(); atexit.register(gc.freeze); "
    "from dbt.cli.main import cli; cli(prog_name='dbt')"
)
_DBT = (sys.executable, "-P", "-c", _LAUNCH)
_QUIET = {"DO_NOT_TRACK": "1", "DBT_SEND_ANONYMOUS_USAGE_STATS": "false"}
_PARSE = "partial_parse.msgpack"
_SHARED_PARSE = Path(__file__).with_name("__pycache__") / _PARSE
"""Parsing takes a third of a home's first build, and holds nothing of the home. So it is kept
beside Python's bytecode, where that is writable. dbt itself checks whether it still applies."""


@dataclass(frozen=True)
class LedgerDbt:
    project_dir: Path
    profiles_dir: Path
    target_path: Path
    log_path: Path
    executable: str
    left_out: tuple[str, ...] = ()
    """Platforms that have no rows. Their models are not run."""

    @property
    def build_args(self) -> list[str]:
        return ["build", "--exclude-resource-type", "unit_test"]

    def run(self, *args: str, target_path: Path | None = None) -> None:
        """Run dbt, deaf to the `DBT_*` variables that are meant for the user's own project."""
        target_path = target_path or self.target_path
        options = {
            "--project-dir": self.project_dir,
            "--profiles-dir": self.profiles_dir,
            "--target-path": target_path,
            "--log-path": self.log_path,
            "--log-level-file": "info",
        }
        skipped = [f"--exclude=fqn:{_PROFILE}.{platform}" for platform in self.left_out]
        variables = _QUIET | {
            "LEDGER_LEAVES_OUT": " ".join(self.left_out),
            # The same in every home: dbt parses again when the profile differs.
            "LEDGER_FILE": str(ledger_file(Path(".."))),
        }
        parse = target_path / _PARSE
        with suppress(OSError):
            if not parse.exists():
                target_path.mkdir(exist_ok=True)
                shutil.copyfile(_SHARED_PARSE, parse)
        done = subprocess.run(
            [*_DBT, *args, *skipped, "--quiet", *(f"{k}={v}" for k, v in options.items())],
            cwd=self.profiles_dir,
            env={k: v for k, v in os.environ.items() if not k.startswith("DBT_")} | variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
        if done.returncode:
            said = re.sub(r"\d\d:\d\d:\d\d ", "", done.stdout + done.stderr)
            if "Traceback" in said:  # dbt itself broke, as it does when it cannot write its log
                said = "".join(re.findall(r"(?m)^[\w.]+(?:Error|Exception): .*", said)[:1])
            raise ServiceError(
                f"dbt could not build the ledger: {' '.join(said.split())[:600]}",
                f"The loaded rows and the last published ledger are intact. Check the free disk "
                f"space and run again; the log is in {self.log_path}.",
            )
        if "--vars" not in args:
            _share_parse(parse)

    def manifest(self) -> Path:
        """The parsed project, kept apart from the files that a running build rewrites."""
        folder = self.profiles_dir / "parsed"
        folder.mkdir(exist_ok=True)
        manifest = folder / f"{project_digest()[:16]}.json"
        with filelock.FileLock(folder / "parse.lock"):
            if not manifest.exists():
                with tempfile.TemporaryDirectory(dir=folder) as target:
                    self.run("parse", target_path=Path(target))
                    self.target_path.mkdir(exist_ok=True)
                    Path(target, _PARSE).replace(self.target_path / _PARSE)
                    Path(target, "manifest.json").replace(manifest)
        return manifest


def _share_parse(parse: Path) -> None:
    with suppress(OSError, CostPipelineError):
        parsed = parse.read_bytes()
        if not _SHARED_PARSE.exists() or _SHARED_PARSE.read_bytes() != parsed:
            replace_file(_SHARED_PARSE, parsed)


def ledger_dbt(home: Path, left_out: tuple[str, ...] = ()) -> LedgerDbt:
    """An installed package is read-only, so the profile and all output go under the home."""
    folder = home.resolve() / "dbt"
    path = json.dumps(str(ledger_file(home.resolve())), ensure_ascii=False)
    output = {
        "type": "duckdb",
        "path": f"{{{{ env_var('LEDGER_FILE', {path}) }}}}",
        "threads": 1,
        # dbt repeats `settings` for each model, and DuckDB then restarts its threads.
        "config_options": OFFLINE | DUCKDB_SETTINGS | _JOIN_AS_WRITTEN,
        "settings": {"TimeZone": "UTC"},
        "retries": {"connect_attempts": 6},
    }
    profile = json.dumps({_PROFILE: {"target": _TARGET, "outputs": {_TARGET: output}}}, indent=2)
    replace_file(folder / "profiles.yml", profile.encode())
    executable = str(Path(sysconfig.get_path("scripts"), "dbt"))
    return LedgerDbt(
        dbt_project_folder(), folder, folder / "target", folder / "logs", executable, left_out
    )
