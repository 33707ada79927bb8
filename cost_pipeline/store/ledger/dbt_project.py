"""What Python needs to know of `dbt_project/`, read from its files without starting dbt."""

import hashlib
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from cost_pipeline.store.layout import dbt_project_folder


@dataclass(frozen=True)
class Mart:
    name: str
    description: str
    columns: tuple[dict[str, str], ...]
    """The `name`, `data_type` and `description` of each."""
    is_by_day: bool
    """A build replaces only its changed days."""
    platform: str | None
    """The platform whose own mart it is."""


@cache
def marts() -> tuple[Mart, ...]:
    """The neutral marts, then each platform's own."""
    models = dbt_project_folder() / "models"
    files = [*models.glob("marts/*.yml"), *sorted(models.glob("*/marts/*.yml"))]
    return tuple(
        Mart(
            model["name"],
            model["description"],
            tuple(model["columns"]),
            "'by_day'" in file.with_name(f"{model['name']}.sql").read_text(),
            None if file.parent.parent == models else file.parent.parent.name,
        )
        for file in files
        for model in _read(file)["models"]
    )


@cache
def platform_facts() -> dict[str, dict[str, Any]]:
    """Each platform's entry in `dbt_project.yml`, by the name of its folder."""
    return dict(_read(dbt_project_folder() / "dbt_project.yml")["vars"]["platforms"])


def project_digest() -> str:
    project = dbt_project_folder()
    digest = hashlib.sha256((project / "dbt_project.yml").read_bytes())
    for folder in ("macros", "models", "tests"):
        for file in sorted((project / folder).rglob("*.*")):
            digest.update(file.name.encode() + file.read_bytes())
    return digest.hexdigest()


def _read(file: Path) -> Any:
    return yaml.load(file.read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
