"""Guesses which nodes a commit changed from its files, for merges that have no baseline."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from pathlib import PurePosixPath

from cost_pipeline.check.causes import short_name
from cost_pipeline.insights.nodes import NodeInfo

_NODE_FILES = (".sql", ".py", ".csv")


class NodeFiles:
    def __init__(self, nodes: Iterable[NodeInfo]) -> None:
        self._by_stem = defaultdict(list)
        for info in nodes:
            path = PurePosixPath(info.path.replace("\\", "/")) if info.path else None
            self._by_stem[path.stem if path else short_name(info.node)].append((path, info.node))

    def changed(self, files: Mapping[str, str]) -> dict[str, str]:
        """A node with no known path is taken to live in the file that bears its name."""
        changed = {}
        for name, change in files.items():
            file = PurePosixPath(name)
            for path, node in self._by_stem.get(file.stem, ()):
                if (
                    file.parts[-len(path.parts) :] == path.parts
                    if path
                    else file.suffix in _NODE_FILES
                ):
                    changed[node] = change
        return changed

    def calling(self, files: Iterable[str], callers: Mapping[str, Collection[str]]) -> set[str]:
        """The nodes that call a macro of these files, directly or through other macros."""
        queue = [file for file in files if file in callers]
        reached: set[str] = set()
        for file in queue:
            queue += [caller for caller in callers.get(file, ()) if caller not in reached]
            reached.update(callers.get(file, ()))
        return set(self.changed(dict.fromkeys(reached, "modified")))
