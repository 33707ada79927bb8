"""Tells which nodes a commit changed from its files alone, for merges that have no baseline."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import PurePosixPath
from typing import Any

from cost_pipeline.check.edits.cause_names import short_name
from cost_pipeline.insights.nodes import NodeInfo, node_type
from cost_pipeline.insights.yaml_edits import (
    changed_configs,
    changed_packages,
    changed_properties,
    changed_tests,
    changed_vars,
)

_NODE_FILES = (".sql", ".py", ".csv")
_PACKAGE_LISTS = ("packages.yml", "dependencies.yml", "package-lock.yml")


class ChangedNodes:
    """`dependents` gives the SQL files that name each var, package or file of macros."""

    def __init__(
        self, nodes: Iterable[NodeInfo], dependents: Callable[[], Mapping[str, Collection[str]]]
    ) -> None:
        self._dependents = dependents
        self._paths = {
            info.node: PurePosixPath(info.path.replace("\\", "/")) if info.path else None
            for info in nodes
        }
        self._by_name, self._by_stem = defaultdict(list), defaultdict(list)
        for node, path in self._paths.items():
            self._by_name[short_name(node)].append(node)
            # A YAML file holds many nodes, and is traced entry by entry.
            if path is None or path.suffix in _NODE_FILES:
                self._by_stem[path.stem if path else short_name(node)].append(node)

    def directly(
        self, files: Mapping[str, str], yaml: Mapping[str, tuple[Any, Any]]
    ) -> dict[str, str]:
        """Those whose own file, properties or config changed, and how."""
        changed: dict[str, str] = {}
        for path, edit in yaml.items():
            if PurePosixPath(path).name == "dbt_project.yml":
                for kind, folder in changed_configs(*edit):
                    changed |= dict.fromkeys(self._within(kind, folder), "modified")
                continue
            for name in changed_properties(*edit):
                changed |= dict.fromkeys(self._by_name.get(name, ()), "modified")
            for name, change in changed_tests(*edit).items():
                changed |= dict.fromkeys(self._tests_named(name), change)
        return changed | {node: how for file, how in files.items() for node in self._in_file(file)}

    def indirectly(self, files: Iterable[str], yaml: Mapping[str, tuple[Any, Any]]) -> set[str]:
        """Those that use a changed macro, var or package, and that package's own."""
        causes = [file for file in files if file.endswith(".sql") and not self._in_file(file)]
        reached = set()
        for path, edit in yaml.items():
            if PurePosixPath(path).name == "dbt_project.yml":
                causes += [f"var:{name}" for name in changed_vars(*edit)]
            elif PurePosixPath(path).name in _PACKAGE_LISTS:
                for package in changed_packages(*edit):
                    causes.append(f"package:{package}")
                    reached |= {node for node in self._paths if self._fqn(node)[0] == package}
        seen = set(causes)
        for cause in causes:
            for file in {*self._dependents().get(cause, ())} - seen:
                seen.add(file)
                causes.append(file)
                reached.update(self._in_file(file))
        return reached

    def _in_file(self, name: str) -> list[str]:
        """A node with no known path is taken to live in the file that bears its name."""
        file = PurePosixPath(name)
        return [
            node
            for node in self._by_stem.get(file.stem, ())
            if (path := self._paths[node]) or file.suffix in _NODE_FILES
            if path is None or file.parts[-len(path.parts) :] == path.parts
        ]

    def _within(self, kind: str, folder: tuple[str, ...]) -> list[str]:
        return [
            node
            for node in self._paths
            if node_type(node) == kind and self._fqn(node)[: len(folder)] == folder
        ]

    def _fqn(self, node: str) -> tuple[str, ...]:
        """Its package, folders and name, as dbt_project.yml nests them."""
        package, path = node.partition(".")[2].partition(".")[0], self._paths[node]
        return (package, *(path.parts[1:-1] if path else ()), short_name(node))

    def _tests_named(self, start: str) -> list[str]:
        """dbt adds a test's arguments to its name."""
        return [
            node
            for name, nodes in self._by_name.items()
            if name == start or name.startswith(f"{start}_")
            for node in nodes
            if node_type(node) == "test"
        ]
