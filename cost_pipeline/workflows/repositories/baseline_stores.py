"""Find and keep baselines: in the state file, in a folder, or among the forge's artifacts."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol
from urllib.parse import quote

from cost_pipeline.errors import InputError
from cost_pipeline.forges.names import baseline_artifact
from cost_pipeline.forges.protocol import Forge
from cost_pipeline.forges.sealing import sealed
from cost_pipeline.manifest.name_clash import RENAME, refuse_unrelated
from cost_pipeline.manifest.project import Project
from cost_pipeline.store.remote_files import Folder
from cost_pipeline.store.state.baseline_files import (
    BASELINE_FILE,
    Baseline,
    decode_baseline,
    encode_baseline,
)
from cost_pipeline.store.state.records import Merge
from cost_pipeline.store.state.state_file import State
from cost_pipeline.workflows.pricing.usage import USAGE_FILE
from cost_pipeline.workflows.repositories.project_scope import ProjectScope
from cost_pipeline.workflows.repositories.provenance import fetch_artifact

_ARTIFACT_LOOKUPS = 25


@dataclass(frozen=True)
class Found:
    baseline: Baseline
    usage: bytes | None = None
    """The usage file beside it."""


def name_taken(holder: Merge) -> InputError:
    """Baselines, open items and the ledger's nodes all go by the project's name."""
    return InputError(
        f"The dbt project in `{holder.place}` is also named `{holder.project}`.",
        RENAME,
    )


def refuse_namesake(
    state: State, commit: str, project: Project, scope: ProjectScope | None
) -> None:
    """Refuse to store a project over an unrelated one that has the same name."""
    stored = state.merges(project=project.name)
    if not stored or (scope and scope.holds(commit, stored[-1].commit)):
        return
    last = stored[-1].commit
    if baseline := state.baseline(project.name, last):
        if_same = f"push from a clone whose history holds {last[:12]}"
        refuse_unrelated(project, baseline.nodes, if_same)


class BaselineStore(Protocol):
    def find(self, project: str, commits: list[str]) -> Found | None:
        """The baseline of the first of these commits that has one."""

    def save(self, baseline: Baseline, usage: bytes | None) -> None: ...


@dataclass(frozen=True)
class StateBaselines:
    state: State

    def find(self, project: str, commits: list[str]) -> Found | None:
        merges = {m.commit: m for m in self.state.merges(project=project, every_branch=True)}
        merge = next((merges[commit] for commit in commits if commit in merges), None)
        if merge is None or (stored := self.state.baseline(project, merge.commit)) is None:
            return None
        return Found(Baseline(merge=merge, project=stored, items=tuple(self.state.items(project))))

    def save(self, baseline: Baseline, usage: bytes | None) -> None:
        known = self.state.items(baseline.merge.project)
        changed = set(baseline.items).difference(known)
        self.state.save_merge(baseline.merge, baseline.project, changed)


@dataclass(frozen=True)
class FolderBaselines:
    folder: Folder

    def find(self, project: str, commits: list[str]) -> Found | None:
        names = self.folder.names(quote(project, safe=""))
        name = next((f"{c}.json.gz" for c in commits if f"{c}.json.gz" in names), None)
        path = f"{quote(project, safe='')}/{name}"
        if name is None or (content := self.folder.read(path)) is None:
            return None
        baseline = decode_baseline(content, f"{self.folder.url}/{path}")
        return Found(baseline, self.folder.read(USAGE_FILE))

    def save(self, baseline: Baseline, usage: bytes | None) -> None:
        merge = baseline.merge
        name = f"{quote(merge.project, safe='')}/{quote(merge.commit, safe='')}.json.gz"
        self.folder.write(name, encode_baseline(baseline))
        if usage:
            self.folder.write(USAGE_FILE, usage)


@dataclass(frozen=True)
class ArtifactBaselines:
    """Reads the base branch's artifacts. It saves into `out`, for the workflow to upload."""

    forge: Forge
    folder: str
    branch: str
    out: Path
    is_exposed: bool
    """Anyone can download and read what is saved, so the usage file is left out."""

    def find(self, project: str, commits: list[str]) -> Found | None:
        for commit in commits[:_ARTIFACT_LOOKUPS]:
            name = baseline_artifact(self.folder)
            artifact = self.forge.branch_artifact(name, commit, self.branch)
            with tempfile.TemporaryDirectory() as scratch:
                if fetch_artifact(self.forge, artifact, (BASELINE_FILE, USAGE_FILE), Path(scratch)):
                    files = Folder(scratch)
                    origin = f"The artifact {name} of commit {commit[:12]}"
                    baseline = decode_baseline(files.read(BASELINE_FILE) or b"", origin)
                    return Found(baseline, files.read(USAGE_FILE))
        return None

    def save(self, baseline: Baseline, usage: bytes | None) -> None:
        files = Folder(str(self.out))
        files.write(BASELINE_FILE, sealed(encode_baseline(baseline)))
        if usage and not self.is_exposed:
            files.write(USAGE_FILE, sealed(usage))
