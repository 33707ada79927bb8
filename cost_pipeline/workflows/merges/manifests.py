"""A merge's compiled project: from CI, from dbt Cloud, or compiled here."""

import tempfile
from itertools import takewhile
from pathlib import Path

from cost_pipeline.forges.names import manifest_artifact
from cost_pipeline.manifest.project import Project
from cost_pipeline.settings.repositories import ProjectSettings
from cost_pipeline.workflows.repositories.followed import Followed
from cost_pipeline.workflows.repositories.project_scope import ProjectScope
from cost_pipeline.workflows.repositories.provenance import (
    MANIFEST_FILES,
    fetch_artifact,
    read_stamp,
    require_commit,
)

_LATER_COMMITS = 5


def always_compiles(followed: Followed) -> bool:
    return followed.repository.baselines == "compile" or followed.repository.forge == "local"


def obtain_project(
    followed: Followed, project: ProjectSettings, scope: ProjectScope, branch: str, commit: str
) -> Project:
    if not always_compiles(followed) and (
        found := find_artifact(followed, project, scope, branch, commit)
    ):
        compiled, artifact = found
        with tempfile.TemporaryDirectory() as scratch:
            into = Path(scratch)
            if job := project.dbt_cloud_merge_job:
                if followed.cloud_run(job, compiled, into):
                    return scope.load(into, commit)
            elif fetch_artifact(followed.forge, artifact, MANIFEST_FILES, into):
                require_commit(read_stamp(into), compiled)
                return scope.load(into, commit)
    return followed.compile(scope.git, project, commit, catalog=followed.repository.catalog)


def find_artifact(
    followed: Followed, project: ProjectSettings, scope: ProjectScope, branch: str, commit: str
) -> tuple[str, str] | None:
    """CI compiles only the last commit of a push, which serves if the project is the same."""
    tip, job = f"refs/heads/{branch}", project.dbt_cloud_merge_job
    changing = set(scope.merges(tip, after=commit))
    same = [*takewhile(lambda c: c not in changing, scope.line(tip, after=commit)[::-1])]
    for each in dict.fromkeys([*same[-1:], commit, *same[:_LATER_COMMITS]]):
        if artifact := (
            followed.cloud_run(job, each)
            if job
            else followed.forge.branch_artifact(manifest_artifact(project.folder), each, branch)
        ):
            return each, artifact
    return None
