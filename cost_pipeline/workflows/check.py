"""Check compiled artifacts. Settings, git, a store and a warehouse are used if they exist."""

import contextlib
import os
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from cost_pipeline.check.cost.estimator import Estimator
from cost_pipeline.check.cost.extras import CostExtras
from cost_pipeline.check.cost.usage import Usage
from cost_pipeline.check.report import Report
from cost_pipeline.check.run import run_check
from cost_pipeline.checkout.git import Git
from cost_pipeline.errors import CostPipelineError, InputError
from cost_pipeline.manifest.artifacts import PROJECT_FILE, find_manifest
from cost_pipeline.manifest.load import load_project, loading_aside
from cost_pipeline.manifest.project import Project
from cost_pipeline.settings import Settings


def check_artifacts(
    settings: Settings,
    base: str | Path | None,
    head: Path,
    *,
    project_dir: Path | None = None,
    base_project_dir: Path | None = None,
    select: Sequence[str] = (),
    usage_file: Path | None = None,
    dry_run: bool = True,
) -> Report:
    """`base` is a path or a pushed commit. With none, git says what to compare with."""
    head_file = find_manifest(head)
    project_dir = project_dir or _project_around(head_file)
    changed_files: list[str] = []
    with loading_aside(head_file, project_dir) as loaded_head:
        if base is None:
            before, changed_files = _from_git(settings, loaded_head, project_dir or Path())
        elif Path(base).exists() or _looks_like_a_path(str(base)):
            before = _load_base(find_manifest(Path(base)), head_file, base_project_dir, project_dir)
        else:
            from cost_pipeline.workflows.baselines import load_baseline

            before = load_baseline(settings, str(base), loaded_head)
        after = loaded_head()
    if before and before.vars is None and after.vars is not None and project_dir:
        before = _with_vars_from_git(before, after, project_dir)

    estimator, usage = None, None
    if usage_file or settings.bigquery or settings.home.exists():
        from cost_pipeline.workflows.pricing.estimators import build_estimator
        from cost_pipeline.workflows.pricing.usage import load_usage

        estimator = build_estimator(settings, after.adapter, dry_run)
        usage = load_usage(settings, usage_file)
    return check_projects(
        settings,
        before,
        after,
        changed_files=changed_files,
        select=select,
        estimator=estimator,
        usage=usage,
        extras=_extras_from_git(project_dir) if project_dir else None,
    )


def check_projects(
    settings: Settings,
    base: Project | None,
    head: Project,
    *,
    changed_files: Collection[str] = (),
    select: Sequence[str] = (),
    estimator: Estimator | None = None,
    usage: Usage | None = None,
    extras: CostExtras | None = None,
) -> Report:
    if file := settings.check.context_file:
        from cost_pipeline.manifest.context_file import with_context
        from cost_pipeline.settings.sources import read_file

        head, *rest = with_context([head, *([base] if base else [])], read_file(file), str(file))
        base = rest[0] if rest else None
    return run_check(
        base,
        head,
        settings.check,
        estimator,
        usage,
        select=select,
        changed_files=changed_files,
        extras=extras,
    )


def _looks_like_a_path(base: str) -> bool:
    return base.startswith((".", os.sep)) or base.endswith((".json", ".gz", os.sep, "target"))


def _project_around(manifest: Path) -> Path | None:
    folder = manifest.absolute().parent.parent
    return folder if (folder / PROJECT_FILE).is_file() else None


def _load_base(file: Path, head_file: Path, folder: Path | None, head_dir: Path | None) -> Project:
    if file.samefile(head_file):
        raise InputError(
            f"--base and --head are both {file}, so no change could show.",
            "Give production's manifest as --base.",
        )
    around = _project_around(file)
    # Production's artifacts are often put inside head's checkout, whose files are not base's.
    is_own = (
        around and file.parent.name == "target" and not (head_dir and around.samefile(head_dir))
    )
    return load_project(file, folder or (around if is_own else None), find_stale=False)


def _from_git(
    settings: Settings, head: Callable[[], Project], folder: Path
) -> tuple[Project | None, list[str]]:
    """The pushed baseline of the merge base, or else the files changed since it."""
    try:
        git, commit, prefix = _merge_base(folder)
    except CostPipelineError as error:
        raise InputError(
            f"There is no --base, and git cannot say what changed: {error.cause}",
            "Pass --base with production's target folder or a pushed commit.",
        ) from None
    if settings.home.exists():
        from cost_pipeline.workflows.baselines import load_baseline

        with contextlib.suppress(InputError):
            return load_baseline(settings, commit, head), []
    changed = git.changed_files(commit)
    return None, [path.removeprefix(prefix) for path in changed if path.startswith(prefix)]


def _with_vars_from_git(base: Project, head: Project, folder: Path) -> Project:
    """Only a partial compile needs them: it leaves out the models that a var alone changes."""
    from cost_pipeline.manifest.files import with_vars

    if any(n.resource_type == "model" and n.compiled_code is None for n in head.nodes.values()):
        with contextlib.suppress(CostPipelineError):
            git, commit, prefix = _merge_base(folder)
            is_past_it = git.changed_files(commit)
            if is_past_it and (content := git.show(commit, prefix + PROJECT_FILE)):
                return with_vars(base, content)
    return base


def _extras_from_git(folder: Path) -> CostExtras | None:
    """Committed SQL outside the project. Untracked SQL is often a downloaded target folder."""
    from cost_pipeline.workflows.pricing.plain_sql import changed_sql_files

    with contextlib.suppress(CostPipelineError):
        git, commit, prefix = _merge_base(folder)
        if git.show(commit, prefix + PROJECT_FILE):
            files = changed_sql_files(git, commit, "HEAD", prefix)
            return CostExtras(sql_files=files, project_path=prefix)
    return None


def _merge_base(folder: Path) -> tuple[Git, str, str]:
    """The repository, where the work left the default branch, and the project's path in it."""
    git = Git.containing(folder)
    inside = folder.resolve().relative_to(git.root.resolve())
    prefix = "".join(f"{part}/" for part in inside.parts)
    return git, git.merge_base(git.default_branch(), "HEAD"), prefix
