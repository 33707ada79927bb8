"""`fix`: make a saving's edit in the dbt project's working tree."""

import difflib
from dataclasses import dataclass
from pathlib import Path

from cost_pipeline.atomic_files import replace_file
from cost_pipeline.checkout.model_files import (
    CannotEditError,
    split_at_query,
    with_config,
    with_project_config,
)
from cost_pipeline.errors import InputError
from cost_pipeline.insights.savings.dbt_changes import PROJECT_FILE, wrapped
from cost_pipeline.insights.savings.offer import ModelEdit
from cost_pipeline.insights.savings.saving import Saving
from cost_pipeline.settings import Settings
from cost_pipeline.settings.sources import parse_yaml, read_file
from cost_pipeline.workflows.diff.compiling import find_project
from cost_pipeline.workflows.insights.savings import offer_named


@dataclass(frozen=True)
class Fix:
    saving: Saving
    currency: str
    project_dir: Path
    files: dict[str, tuple[str, str]]
    """By path in the project, the text before and after. Empty for a platform's setting."""

    @property
    def patch(self) -> str:
        lines = (
            line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"
            for path, (before, after) in self.files.items()
            for line in difflib.unified_diff(
                before.splitlines(keepends=True),
                after.splitlines(keepends=True),
                f"a/{path}",
                f"b/{path}",
            )
        )
        return "".join(lines)


def plan_fix(settings: Settings, wanted: str, start: Path = Path()) -> Fix:
    """Work out every file's new text. Nothing in the project is written."""
    saving, edits, currency = offer_named(settings, wanted)
    if not edits:
        return Fix(saving, currency, start, {})
    project_dir = find_project(start)
    name = parse_yaml(read_file(project_dir / PROJECT_FILE), PROJECT_FILE).get("name")
    if name != edits[0].project:
        raise InputError(
            f"This saving is in the project `{edits[0].project}`, and {project_dir} is `{name}`.",
            "Name that project's folder with --project-dir.",
        )
    return Fix(saving, currency, project_dir, edited_files(project_dir, edits))


def edited_files(project_dir: Path, edits: tuple[ModelEdit, ...]) -> dict[str, tuple[str, str]]:
    files: dict[str, tuple[str, str]] = {}
    for edit in edits:
        path = PROJECT_FILE if edit.is_in_project_file else edit.path
        before, text = files.get(path) or (_read(project_dir, path),) * 2
        try:
            after = _edited(text.replace("\r\n", "\n"), edit)
        except CannotEditError as error:
            raise InputError(
                f"{path} cannot be edited safely: {error}.",
                "Nothing was changed. Make the edit that `cost-pipeline savings` shows by hand.",
            ) from None
        files[path] = before, after.replace("\n", "\r\n") if "\r\n" in before else after
    return {path: texts for path, texts in files.items() if texts[0] != texts[1]}


def apply_fix(fix: Fix) -> None:
    for path, (_, after) in fix.files.items():
        replace_file((fix.project_dir / path).resolve(), after.encode())


def _edited(text: str, edit: ModelEdit) -> str:
    if edit.is_in_project_file:
        return with_project_config(text, edit.fqn, edit.config)
    if edit.new_rows or edit.kept_columns:
        # What made this safe was the SQL as production has it.
        if "".join(text.split()) != "".join((edit.judged_sql or "").split()):
            raise CannotEditError("it is no longer the SQL that production runs")
        head, query = split_at_query(text)
        text = f"{head}\n\n{wrapped(query.strip(), edit)}\n".lstrip("\n")
    return with_config(text, edit.config)


def _read(project_dir: Path, path: str) -> str:
    file = (project_dir / path).resolve()
    if not (file.is_relative_to(project_dir.resolve()) and file.is_file()):
        raise InputError(
            f"{project_dir} has no file `{path}`, where production's manifest has this model.",
            "Check out the production branch, or `import` or `push` a newer manifest.",
        )
    try:
        return read_file(file).decode()
    except UnicodeDecodeError:
        raise InputError(f"{file} is not UTF-8.", "Save it as UTF-8, as dbt expects.") from None
