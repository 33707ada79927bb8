"""Whether a dbt project's packages need installing."""

from pathlib import Path
from typing import Any

from cost_pipeline.errors import InputError
from cost_pipeline.manifest.artifacts import PROJECT_FILE
from cost_pipeline.settings.sources import parse_yaml, read_file

_DECLARATIONS = ("packages.yml", "dependencies.yml")
_LOCK = "package-lock.yml"


def project_settings(project_dir: Path) -> dict[str, Any]:
    file = project_dir / PROJECT_FILE
    if not file.exists():
        raise InputError(
            f"There is no {PROJECT_FILE} in {project_dir}.",
            "Name the dbt project's folder with --project-dir.",
        )
    return parse_yaml(read_file(file), str(file))


def are_missing(project_dir: Path) -> bool:
    return bool(_declarations(project_dir)) and not any(_install_dir(project_dir).glob("*"))


def are_stale(project_dir: Path) -> bool:
    """In a working tree: the packages were never installed, or not since their list changed."""
    if are_missing(project_dir):
        return True
    return any(
        file.stat().st_mtime > _install_dir(project_dir).stat().st_mtime
        for file in _declarations(project_dir)
    )


def borrow(project_dir: Path, lender: Path) -> bool:
    """Link to the packages that `lender` has installed, if they are the same ones."""
    installed = _install_dir(lender)
    # dbt installs a local package as a link, which would lead back to the lender's own edits.
    if (
        _listing(project_dir) != _listing(lender)
        or are_stale(lender)
        or any(package.is_symlink() for package in installed.iterdir())
        or _install_dir(project_dir).exists()
    ):
        return False
    _install_dir(project_dir).symlink_to(installed.resolve(), target_is_directory=True)
    return True


def _declarations(project_dir: Path) -> list[Path]:
    files = (project_dir / name for name in _DECLARATIONS)
    return [
        file
        for file in files
        if file.exists() and parse_yaml(read_file(file), str(file)).get("packages")
    ]


def _listing(project_dir: Path) -> list[bytes]:
    files = (project_dir / name for name in (*_DECLARATIONS, _LOCK))
    return [file.read_bytes() for file in files if file.exists()]


def _install_dir(project_dir: Path) -> Path:
    return project_dir / str(
        project_settings(project_dir).get("packages-install-path", "dbt_packages")
    )
