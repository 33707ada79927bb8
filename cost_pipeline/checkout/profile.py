"""Read the output of `profiles.yml` that dbt would use, so that we connect as the user does."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jinja2
import yaml
from dotenv import dotenv_values
from jinja2.sandbox import SandboxedEnvironment

from cost_pipeline.checkout.packages import project_settings
from cost_pipeline.errors import InputError
from cost_pipeline.settings.sources import parse_yaml, read_file

PROFILES = "profiles.yml"


@dataclass(frozen=True)
class Profile:
    file: Path
    target: str
    output: dict[str, Any] = field(repr=False)
    """The target's keys, rendered. They may hold secrets."""

    @property
    def adapter(self) -> str:
        return str(self.output.get("type", ""))

    def database_file(self, working_dir: Path) -> Path | None:
        """The file of a DuckDB profile."""
        return (
            local_file(self.output.get("path"), working_dir) if self.adapter == "duckdb" else None
        )


def local_file(path: str | None, working_dir: Path) -> Path | None:
    """None for a DuckDB path that is in memory or remote."""
    if not path or path.startswith((":memory:", "md:", "motherduck:")) or "://" in path:
        return None
    return working_dir / Path(path).expanduser()


def profiles_file(profiles_dir: Path | None, working_dir: Path) -> Path:
    """Where dbt, run in `working_dir`, looks."""
    if profiles_dir:
        return profiles_dir.expanduser().resolve() / PROFILES
    if named := _dbt_variable("PROFILES_DIR"):
        return (working_dir / Path(named).expanduser()).resolve() / PROFILES
    if (working_dir / PROFILES).exists():
        return working_dir / PROFILES
    return Path.home() / ".dbt" / PROFILES


def read_profile(
    project_dir: Path,
    profiles_dir: Path | None = None,
    target: str | None = None,
    variables: dict[str, Any] | None = None,
) -> Profile:
    file = profiles_file(profiles_dir, project_dir)
    if not file.exists():
        raise InputError(f"There is no {file}.", "Name its folder with --profiles-dir.")
    renderer = _Renderer(file, variables or {}, _environment(project_dir))
    name = _dbt_variable("PROFILE") or renderer(project_settings(project_dir).get("profile"))
    profile = _entry(parse_yaml(read_file(file), str(file)), name, f"{file} has no profile")
    target = target or _dbt_variable("TARGET") or renderer(profile.get("target", "default"))
    output = _entry(profile.get("outputs"), target, f"Profile `{name}` in {file} has no target")
    return Profile(file, str(target), renderer(output))


def _entry(mapping: Any, key: Any, complaint: str) -> dict[str, Any]:
    entries = mapping if isinstance(mapping, dict) else {}
    if not isinstance(found := entries.get(key), dict):
        known = ", ".join(map(str, entries)) or "none"
        raise InputError(f"{complaint} `{key}`.", f"It has: {known}.")
    return found


def _environment(project_dir: Path) -> dict[str, str | None]:
    """dbt 1.12 takes the variables that are not set from the nearest `.env`."""
    files = (folder / ".env" for folder in (project_dir, *project_dir.resolve().parents))
    nearest = next(filter(Path.is_file, files), None)
    return {**(dotenv_values(nearest) if nearest else {}), **os.environ}


def _dbt_variable(name: str) -> str | None:
    return os.environ.get(f"DBT_ENGINE_{name}") or os.environ.get(f"DBT_{name}")


class _Renderer:
    """dbt parses the file as YAML first, then renders each value as Jinja."""

    def __init__(
        self, file: Path, variables: dict[str, Any], environment: dict[str, str | None]
    ) -> None:
        self._file = file
        self._environment = environment
        self._jinja = SandboxedEnvironment()
        self._jinja.globals |= {
            "env_var": self._env_var,
            "var": lambda name, default=None: variables.get(name, default),
            "fromjson": yaml.safe_load,
        }
        self._jinja.filters |= dict.fromkeys(("as_number", "as_bool", "as_native", "as_text"), str)

    def __call__(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self(inner) for key, inner in value.items()}
        if isinstance(value, list):
            return [self(inner) for inner in value]
        if not isinstance(value, str) or not ("{{" in value or "{%" in value):
            return value
        try:
            return self._jinja.from_string(value).render()
        except jinja2.TemplateError as error:
            raise InputError(
                f"A value in {self._file} cannot be rendered: {error}.",
                "Check it with `dbt debug`.",
            ) from None

    def _env_var(self, name: str, default: Any = None) -> Any:
        if (value := self._environment.get(name, default)) is None:
            raise InputError(f"{self._file} needs the variable {name}.", "Set it and run again.")
        return value
