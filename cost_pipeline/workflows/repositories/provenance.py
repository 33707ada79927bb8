"""Fetch CI's artifacts, and establish which commit they were compiled from."""

import re
from dataclasses import dataclass
from pathlib import Path

from cost_pipeline.errors import InputError
from cost_pipeline.forges.archive import unpack
from cost_pipeline.forges.protocol import Forge
from cost_pipeline.forges.sealing import unseal
from cost_pipeline.manifest.artifacts import find_manifest
from cost_pipeline.workflows.repositories.project_scope import ProjectScope

STAMP_FILE = "commit.txt"
MANIFEST_FILES = ("manifest.json", "catalog.json", "run_results.json", STAMP_FILE)
_COMMITS = re.compile(rb"\s*(?:[0-9a-f]{40,64}\s+)*[0-9a-f]{40,64}\s*")
_STAMP_BYTES = 4096
_RERUN = "Run the CI job that compiles it again."


@dataclass(frozen=True)
class Stamp:
    """What CI had checked out."""

    commit: str
    parents: tuple[str, ...] = ()


def fetch_artifact(forge: Forge, artifact: str | None, names: tuple[str, ...], into: Path) -> bool:
    """False when there is none, or it has expired."""
    archive = into / "artifact.zip"
    if artifact is None or not forge.download(artifact, archive):
        return False
    unpack(archive, names, into)
    for name in names:
        unseal(into / name)
    return True


def read_stamp(target: Path) -> Stamp:
    if not (target / STAMP_FILE).is_file():
        raise InputError(
            f"The artifact has no {STAMP_FILE}, so its commit is unknown.",
            "Write it beside the manifest, as the workflows from `cost-pipeline init` do.",
        )
    with (target / STAMP_FILE).open("rb") as file:
        content = file.read(_STAMP_BYTES)
    if not _COMMITS.fullmatch(content):
        raise InputError(f"{STAMP_FILE} does not hold a commit and its parents.", _RERUN)
    commit, *parents = content.decode().split()
    return Stamp(commit, tuple(parents))


def require_commit(stamp: Stamp, commit: str) -> None:
    if stamp.commit != commit:
        raise InputError(
            f"The manifest was compiled from commit `{stamp.commit[:12]}`, not `{commit[:12]}`.",
            _RERUN,
        )


def base_of(scope: ProjectScope, stamp: Stamp, head: str, branch_tip: str) -> str:
    """The commit to compare with, so that only the pull request's own changes differ."""
    if stamp.parents[1:] != (head,):
        require_commit(stamp, head)
        return scope.git.merge_base(branch_tip, head)
    if not scope.holds(branch_tip, stamp.parents[0]):
        raise InputError(
            f"The manifest is of a trial merge into `{stamp.parents[0][:12]}`, which is not on "
            "the base branch.",
            "Push to the pull request, or update its branch, so that CI compiles it again.",
        )
    return stamp.parents[0]


def refuse_planted(scope: ProjectScope, target: Path, commit: str) -> None:
    """A manifest counts only if dbt wrote it in this run, and the author did not supply it."""
    manifest = find_manifest(target).absolute()
    for file in (manifest, *(manifest.with_name(name) for name in MANIFEST_FILES)):
        refuse_symlink(scope, file)
    tree = scope.git.run("ls-tree", "-r", "--object-only", commit).split()
    for file in (manifest, manifest.with_name("catalog.json")):
        if file.exists() and scope.git.run("hash-object", "--no-filters", str(file)) in tree:
            raise InputError(
                f"{file.name} is the copy that is committed in the repository, not a new compile.",
                "Remove it from git, ignore the target folder, and run dbt before the check.",
            )


def refuse_symlink(scope: ProjectScope, path: Path) -> None:
    """Links above the repository, such as macOS's /tmp, are not a pull request's doing."""
    root, path = scope.git.root.resolve(), path.absolute()
    inside = (part for part in path.parents if part.parent.resolve().is_relative_to(root))
    if link := next((part for part in (path, *inside) if part.is_symlink()), None):
        raise InputError(
            f"`{path.name}` is reached through the symlink `{link.name}`.", "Remove the symlink."
        )
