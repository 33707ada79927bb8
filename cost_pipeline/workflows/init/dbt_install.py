"""How CI installs dbt: the version that the project pins, as production has it."""

import re
import shlex
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from cost_pipeline.errors import InputError
from cost_pipeline.settings.sources import read_file

_PIP = "python -m pip install --quiet"
_V2_INSTALLER = "https://public.cdn.getdbt.com/fs/install/install.sh"
# CI reads the lock file itself, so that it follows when the team upgrades.
_LOCKED_VERSIONS = (
    "python -c 'import sys, tomllib; "
    'locked = tomllib.load(open(sys.argv[1], "rb"))["package"]; '
    'print(*(p["name"] + "==" + p["version"] for p in locked if p["name"] in sys.argv))\''
)


@dataclass(frozen=True)
class DbtInstall:
    script: str
    """Shell commands, run from the root of the repository."""
    is_pinned: bool = True
    adapter_versions: SpecifierSet = field(default_factory=SpecifierSet)
    is_v2: bool = False


def find_dbt_install(
    root: Path, folder: str, adapter: str, required: object, v2_version: str | None
) -> DbtInstall:
    """`required` is the project's `require-dbt-version`. Its own folder goes before the root."""
    allowed, package = _allowed_versions(required), f"dbt-{adapter}"
    needs_v2 = any(pin.operator in (">=", ">", "==") and pin.version >= "2" for pin in allowed)
    if v2_version or needs_v2:
        version = f" --version {shlex.quote(v2_version)}" if v2_version else ""
        download = f"curl -fsSL {_V2_INSTALLER} | sh -s -- --update{version}"
        script = f'{download}\nPATH="$HOME/.local/bin:$PATH"'
        return DbtInstall(script, is_pinned=bool(v2_version), is_v2=True)
    for place in dict.fromkeys((Path(folder), Path())):
        for find in (_from_lock, _from_requirements, _from_pyproject):
            if found := next(find(root, place, package), None):
                return found
    return DbtInstall(f"{_PIP} {shlex.quote(f'dbt-core{allowed}')} {package}", bool(allowed))


def _allowed_versions(required: object) -> SpecifierSet:
    """dbt takes a list or one text, and writes an exact version as `=1.9.0` or `1.9.0`."""
    text = ",".join(map(str, required)) if isinstance(required, list) else str(required or "")
    with suppress(InvalidSpecifier):
        return SpecifierSet(re.sub(r"(^|,)\s*=?\s*(?=\d)", r"\1==", text))
    return SpecifierSet()


def _from_lock(root: Path, place: Path, package: str) -> Iterator[DbtInstall]:
    for file in (place / "uv.lock", place / "poetry.lock"):
        for entry in _toml(root / file).get("package", ()):
            if entry["name"] == package:
                names = f"dbt-core dbt-adapters dbt-common {package}"
                script = f"{_LOCKED_VERSIONS} {_quoted(file)} {names} | xargs {_PIP}"
                yield DbtInstall(script, adapter_versions=SpecifierSet(f"=={entry['version']}"))


def _from_requirements(root: Path, place: Path, package: str) -> Iterator[DbtInstall]:
    files = sorted((root / place).glob("*requirements*.txt"), key=lambda file: len(file.name))
    for file in files:
        lines = read_file(file).decode(errors="replace").splitlines()
        # A line can go on with a comment, pip's own options or a backslash.
        plain = [re.split(r"\s+[#\\-]", line)[0] for line in lines]
        yield from _if_named(package, plain, f"{_PIP} -r {_quoted(file.relative_to(root))}")


def _from_pyproject(root: Path, place: Path, package: str) -> Iterator[DbtInstall]:
    file = place / "pyproject.toml"
    document, install = _toml(root / file), f"{_PIP} uv\nuv pip install --quiet --system"
    project = document.get("project", {})
    main = project.get("dependencies", [])
    yield from _if_named(package, main, f"{install} -r {_quoted(file)}")
    for extra, lines in project.get("optional-dependencies", {}).items():
        script = f"{install} -r {_quoted(file)} --extra {shlex.quote(extra)}"
        yield from _if_named(package, [*main, *lines], script)
    for group, lines in document.get("dependency-groups", {}).items():
        script = f"{install} -r {_quoted(file)} --group {shlex.quote(f'{file.as_posix()}:{group}')}"
        yield from _if_named(package, [*main, *lines], script)


def _if_named(package: str, lines: list[Any], script: str) -> Iterator[DbtInstall]:
    versions = {}
    for line in lines:
        with suppress(InvalidRequirement):
            requirement = Requirement(str(line))
            versions[str(canonicalize_name(requirement.name))] = requirement.specifier
    if package in versions:
        yield DbtInstall(
            script, bool(versions[package] or versions.get("dbt-core")), versions[package]
        )


def _toml(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_file(file).decode("utf-8-sig")) if file.is_file() else {}
    except ValueError as error:
        raise InputError(f"{file} is not TOML: {error}.", "Correct it and run again.") from None


def _quoted(file: Path) -> str:
    return shlex.quote(file.as_posix())
