"""What only the project's folder can tell: seed headers, vars, and edits since the compile."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from cost_pipeline.errors import InputError
from cost_pipeline.manifest import raw
from cost_pipeline.manifest.artifacts import PROJECT_FILE
from cost_pipeline.manifest.fixtures import csv_header
from cost_pipeline.manifest.jinja import read
from cost_pipeline.manifest.project import NO_CODE, Fixture, Node, Project
from cost_pipeline.manifest.seeds import matches_checksum, read_seed
from cost_pipeline.manifest.variables import with_project_vars
from cost_pipeline.settings.yaml_files import load_yaml

_ENDINGS = {
    "model": (".sql", ".py"),
    "seed": (".csv",),
    **dict.fromkeys(("snapshot", "test", "macro"), (".sql",)),
}
_YAML_GRACE_SECONDS = 5


def with_files(
    project: Project, folder: Path, manifest: raw.Manifest, file: Path, find_stale: bool
) -> Project:
    """Add what the project's folder shows. `file` is the manifest's path. With `find_stale`, also
    list the files that were edited after the compile."""
    if not (folder / PROJECT_FILE).is_file():
        raise InputError(f"{folder} holds no {PROJECT_FILE}.", "Give the dbt project's folder.")
    document = _project_document((folder / PROJECT_FILE).read_bytes())
    name = document.get("name", project.name)
    packages = folder / str(document.get("packages-install-path", "dbt_packages"))
    nodes, stale = dict(project.nodes), set()
    for uid, node in project.nodes.items():
        if node.resource_type not in ("seed", "unit_test"):
            continue
        root = folder if node.package == name else packages / node.package
        if node.fixtures:
            nodes[uid] = replace(node, fixtures=tuple(_filled(f, root) for f in node.fixtures))
        elif seed := _file(root, node.path):
            nodes[uid] = replace(node, seed=read_seed(seed, node.config.delimiter))
            if node.package == name and not matches_checksum(seed, node.checksum):
                stale.add(node.path)
    if find_stale:
        stale.update(_edited_code(project, folder, name, manifest))
        stale.update(_unknown_or_later(folder, name, document, manifest, file))
    project = replace(project, nodes=nodes, stale_files=tuple(sorted(stale)))
    return with_project_vars(project, document)


def with_vars(project: Project, project_file: bytes) -> Project:
    """Add the vars of a `dbt_project.yml` that is not on disk, such as one from git."""
    return with_project_vars(project, _project_document(project_file))


def _project_document(content: bytes) -> dict[str, Any]:
    document = load_yaml(content, PROJECT_FILE)
    return document if isinstance(document, dict) else {}


def _file(root: Path, path: str) -> Path | None:
    """A file that the manifest names. The manifest is untrusted, so it must lie under `root`."""
    file = (root / path).resolve()
    return file if file.is_relative_to(root.resolve()) and file.is_file() else None


def _content(root: Path, path: str) -> bytes | None:
    file = _file(root, path)
    return file.read_bytes() if file else None


def _text(content: bytes) -> str:
    return content.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")


def _filled(fixture: Fixture, root: Path) -> Fixture:
    content = _content(root, fixture.file) if fixture.file else None
    return fixture if content is None else replace(fixture, columns=csv_header(_text(content)))


def _edited_code(
    project: Project, folder: Path, name: str, manifest: raw.Manifest
) -> Iterator[str]:
    """Files whose text is not what dbt compiled. File times say nothing after a checkout."""
    for node in project.nodes.values():
        if node.package == name and _has_own_file(node):
            try:
                # Making a Path of each name would take as long as reading the file.
                with open(f"{folder}/{node.path}", "rb", buffering=0) as file:  # noqa: PTH123
                    text = _text(file.read())
            except OSError:
                yield node.path
                continue
            code = node.raw_code.lstrip("\ufeff").replace("\r\n", "\n").strip()
            if not (code in text if node.resource_type == "snapshot" else code == text.strip()):
                yield node.path
    texts: dict[str, str] = {}
    for uid in project.macros:
        macro = (manifest.macros or {})[uid]
        if uid.startswith(f"macro.{name}.") and (path := macro.original_file_path):
            if path not in texts:
                texts[path] = _text(_content(folder, path.replace("\\", "/")) or b"")
            if (macro.macro_sql or "").replace("\r\n", "\n").strip() not in texts[path]:
                yield path


def _has_own_file(node: Node) -> bool:
    is_inside = ".." not in node.path and not node.path.startswith("/")
    return is_inside and node.path.endswith((".sql", ".py")) and node.raw_code not in NO_CODE


def _unknown_or_later(
    folder: Path, name: str, document: dict[str, Any], manifest: raw.Manifest, file: Path
) -> Iterator[str]:
    """Files that the manifest has not seen, and YAML saved after the project's own compile."""
    disabled = (node for nodes in (manifest.disabled or {}).values() for node in nodes)
    entries = (*(manifest.nodes or {}).values(), *disabled)
    known = {(entry.original_file_path or "").replace("\\", "/") for entry in entries}
    own = {u: m for u, m in (manifest.macros or {}).items() if u.startswith(f"macro.{name}.")}
    known |= {(macro.original_file_path or "").replace("\\", "/") for macro in own.values()}
    macros = {uid.rpartition(".")[2] for uid in own}

    def is_unseen(kind: str, path: str) -> bool:
        if path in known or not path.endswith(_ENDINGS[kind]):
            return False
        if kind in ("model", "seed"):
            return True
        if kind == "test":
            return "/generic/" not in path and "/fixtures/" not in path
        defined = read(_text(_content(folder, path) or b"")).definitions
        return any(tag == "snapshot" or name not in macros for tag, name in defined)

    sees_all = not (folder / ".dbtignore").exists()
    yaml_files = [PROJECT_FILE]
    for kind in _ENDINGS:
        for top in document.get(f"{kind}-paths") or [f"{kind}s"]:
            for parent, _, names in os.walk(folder / str(top)):
                prefix = Path(os.path.relpath(parent, folder)).as_posix()
                for path in (f"{prefix}/{n}" for n in names if not n.startswith((".", "#"))):
                    if path.endswith((".yml", ".yaml")):
                        yaml_files.append(path)
                    elif sees_all and is_unseen(kind, path):
                        yield path
    if file.resolve().parent.parent == folder.resolve():
        deadline = file.stat().st_mtime + _YAML_GRACE_SECONDS
        yield from (path for path in yaml_files if (folder / path).stat().st_mtime > deadline)
