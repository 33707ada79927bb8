"""What an edit to one of dbt's YAML files changes. Each side is a document of any shape."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

_WORDS_ONLY = {"description", "meta", "docs", "owner", "group", "access", "policy_tags"}
"""Keys that change nothing that dbt runs."""
_TEST_KEYS = ("tests", "data_tests")
_CONFIG_SECTIONS = {"models": "model", "seeds": "seed", "snapshots": "snapshot"}
_CONFIG_SECTIONS |= dict.fromkeys(_TEST_KEYS, "test")
_CONFIGS_THAT_NEST = {"partition_by", "labels", "tblproperties", "column_types", "contract"}


def changed_properties(before: Any, after: Any) -> set[str]:
    """The models, seeds, snapshots and `source.table`s whose entry differs, tests aside."""

    def properties(document: Any) -> dict[str, Any]:
        entries = _entries(document)
        return {name: kept for name, entry in entries if (kept := _effective(entry))}

    return set(_differences(properties(before), properties(after)))


def changed_tests(before: Any, after: Any) -> dict[str, str]:
    """How each generic test changed, by the start of the name that dbt gives it."""
    return _differences(dict(_tests(before)), dict(_tests(after)))


def changed_configs(before: Any, after: Any) -> Iterator[tuple[str, tuple[str, ...]]]:
    """In dbt_project.yml: the type of node, and the package and folders, of each changed config."""
    for section, kind in _CONFIG_SECTIONS.items():
        for folder in _changed_folders(*(_mapping(d).get(section) for d in (before, after))):
            yield kind, folder


def changed_vars(before: Any, after: Any) -> set[str]:
    old, new = (_mapping(_mapping(document).get("vars")) for document in (before, after))
    names = set(_differences(old, new))
    # A mapping may be one var's value, or a package's vars.
    return names.union(*(_differences(_mapping(old.get(n)), _mapping(new.get(n))) for n in names))


def changed_packages(before: Any, after: Any) -> set[str]:
    """A package is taken to be named as the lock file says, or as its address ends."""

    def packages(document: Any) -> dict[str, Any]:
        named = {}
        for entry in map(_mapping, _sequence(_mapping(document).get("packages"))):
            address = next(filter(None, map(entry.get, ("name", "package", "git", "private"))), "")
            named[str(address).rpartition("/")[2].removesuffix(".git").replace("-", "_")] = entry
        return named

    return set(_differences(packages(before), packages(after))) - {""}


def _changed_folders(before: Any, after: Any) -> Iterator[tuple[str, ...]]:
    old, new = _mapping(before), _mapping(after)
    for key in _differences(old, new):
        is_folder = isinstance(old.get(key) or new.get(key), dict) and not key.startswith("+")
        if key.removeprefix("+") in _WORDS_ONLY:
            continue
        if is_folder and key not in _CONFIGS_THAT_NEST:
            yield from ((key, *inner) for inner in _changed_folders(old.get(key), new.get(key)))
        else:
            yield ()


def _entries(document: Any) -> Iterator[tuple[str, dict[str, Any]]]:
    sections = _mapping(document)
    for section in ("models", "seeds", "snapshots"):
        yield from _named(sections.get(section))
    for source, shared in _named(sections.get("sources")):
        place = {key: shared[key] for key in ("database", "schema") if key in shared}
        for table, entry in _named(shared.get("tables")):
            yield f"{source}.{table}", place | entry


def _tests(document: Any) -> Iterator[tuple[str, Any]]:
    for subject, entry in _entries(document):
        prefix = "source_" if "." in subject else ""
        for column, holder in (("", entry), *_named(entry.get("columns"))):
            for test in (test for key in _TEST_KEYS for test in _sequence(holder.get(key))):
                kind, arguments = next(iter(_mapping(test).items()), (test, None))
                package, _, kind = str(kind).rpartition(".")
                parts = (package, prefix + kind, subject, column)
                name = _mapping(arguments).get("name") or "_".join(filter(None, parts))
                yield re.sub(r"\W+", "_", str(name)), _effective(arguments)


def _effective(value: Any) -> Any:
    """Without names, words and tests, and without whatever that leaves empty."""
    if isinstance(value, list):
        return [kept for kept in map(_effective, value) if kept]
    if not isinstance(value, dict):
        return value
    others = (key for key in value if key not in (*_WORDS_ONLY, *_TEST_KEYS, "name"))
    return {key: kept for key in others if (kept := _effective(value[key]))}


def _differences(before: Mapping[str, Any], after: Mapping[str, Any]) -> dict[str, str]:
    changed = {key: "modified" for key in before if key in after and before[key] != after[key]}
    changed |= dict.fromkeys(after.keys() - before.keys(), "added")
    return changed | dict.fromkeys(before.keys() - after.keys(), "removed")


def _named(entries: Any) -> Iterator[tuple[str, dict[str, Any]]]:
    return ((str(e["name"]), e) for e in map(_mapping, _sequence(entries)) if "name" in e)


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _sequence(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []
