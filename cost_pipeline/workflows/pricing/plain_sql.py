"""Changed `.sql` files that are not the dbt project's."""

from pathlib import PurePosixPath

from cost_pipeline.check.cost.extras import SqlFile
from cost_pipeline.checkout.git import Git

_OF_A_TARGET = ("compiled", "run")


def changed_sql_files(git: Git, base: str, head: str | None, project: str) -> tuple[SqlFile, ...]:
    """With no `head`, in the working tree."""
    changed = [path for path in git.changed_files(base, head) if path.lower().endswith(".sql")]
    if not changed:
        return ()
    from cost_pipeline.workflows.repositories.dbt_folders import dbt_folders

    # As the base declares them, so that a change cannot hide a file by claiming its folder.
    folders = dbt_folders(git, base, project) + ([] if head else _untracked_tooling(git))
    files = (
        SqlFile(path, _text(git, base, path), _text(git, head, path))
        for path in changed
        if not any(map(PurePosixPath(path).is_relative_to, folders))
    )
    return tuple(file for file in files if file.base != file.head)


def _untracked_tooling(git: Git) -> list[str]:
    """A downloaded target folder holds compiled SQL, and a virtual environment dbt's macros."""
    found = git.run("ls-files", "-z", "--others", "--exclude-standard", "--", "*.sql")
    folders = {folder for path in found.split("\0") for folder in PurePosixPath(path).parents}
    return [
        str(folder)
        for folder in folders
        if (folder.name in _OF_A_TARGET and any((git.root / folder.parent).glob("manifest.*")))
        or (git.root / folder / "pyvenv.cfg").exists()
    ]


def _text(git: Git, commit: str | None, path: str) -> str | None:
    file = git.root / path
    content = git.show(commit, path) if commit else file.read_bytes() if file.is_file() else None
    return None if content is None else content.decode("utf-8-sig", errors="replace")
