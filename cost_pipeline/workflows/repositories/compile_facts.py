"""What a manifest leaves out: its commit, and the `--target` and `--vars` of dbt."""

from pathlib import Path
from typing import Any

from msgspec import Struct, field
from msgspec.structs import replace

from cost_pipeline.manifest.artifacts import decode_artifact, find_manifest
from cost_pipeline.manifest.digest import digest
from cost_pipeline.manifest.project import Project


class _Arguments(Struct):
    target: str | None = None
    vars: dict[str, Any] | str | None = None


class _RunResults(Struct):
    args: _Arguments = field(default_factory=_Arguments)


def at_commit(project: Project, commit: str, target: Path | None = None) -> Project:
    """The project with those facts in its metadata, as far as `target` holds them."""
    facts: dict[str, Any] = {"commit": commit}
    if target and (results := find_manifest(target).with_name("run_results.json")).is_file():
        given = decode_artifact(results, _RunResults).args
        # A var can be a secret, so only its hash is kept.
        values = given.vars.items() if isinstance(given.vars, dict) else ()
        facts |= {"target": given.target, "given_vars": {k: digest(repr(v)) for k, v in values}}
    return replace(project, metadata={**project.metadata, **facts})
